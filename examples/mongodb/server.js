// A wallet on MongoDB. One transaction records a payment and debits the payer's account.
import express from "express";
import { MongoClient } from "mongodb";
import { flaws } from "./flaws.js";

const client = new MongoClient(process.env.MONGODB_URL, { socketTimeoutMS: 1000 });
const payments = client.db().collection("payments");
const accounts = client.db().collection("accounts");

const { createIndexes, runTransaction } = {
  // Two concurrent requests can both find no payment for their key. This index rejects the second insert.
  createIndexes: (collection) => collection.createIndex({ key: 1 }, { unique: true }),
  // withTransaction repeats the transaction after a transient error, and the commit while its result is unknown.
  runTransaction: (session, runCommands) => session.withTransaction(runCommands),
  ...flaws[process.env.FLAW],
};

async function createPayment(key, { payer, amount }) {
  const payment = { key, payer, amount };
  await client.withSession((session) =>
    runTransaction(session, async () => {
      const { matchedCount } = await accounts.updateOne({ _id: payer, balance: { $gte: amount } }, { $inc: { balance: -amount } }, { session });
      payment.status = matchedCount > 0 ? "succeeded" : "declined";
      await payments.insertOne(payment, { session });
    }),
  );
  return payment;
}

const app = express().use(express.json());

app.post("/payments", async (request, response) => {
  const key = request.get("Idempotency-Key");
  const payment = (await payments.findOne({ key })) ?? (await createPayment(key, request.body));
  if (payment.payer !== request.body.payer || payment.amount !== request.body.amount) {
    return response.status(422).json({ error: "the key was used for another payment" });
  }
  response.status(payment.status === "succeeded" ? 201 : 402).json({ id: payment._id, status: payment.status });
});

app.post("/accounts", async (request, response) => {
  await accounts.insertOne({ _id: request.body.name, balance: request.body.balance });
  response.status(201).json({});
});

app.get("/accounts/:name", async (request, response) => {
  const account = await accounts.findOne({ _id: request.params.name });
  response.status(account ? 200 : 404).json(account ?? {});
});

app.use((error, request, response, next) => {
  const isDuplicateKey = error.code === 11000;
  response.status(isDuplicateKey ? 409 : (error.status ?? 503)).json({ error: isDuplicateKey ? "the payment is in progress" : error.message });
});

await createIndexes(payments);
app.listen(process.env.PORT, "127.0.0.1", (error) => {
  if (error) throw error;
});
