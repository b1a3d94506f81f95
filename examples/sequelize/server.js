// A service on Sequelize that looks a key up and then inserts it. Only release 3 has a unique index on the key.
import express from "express";
import { DataTypes } from "sequelize";
import { release, sequelize } from "./database.js";

const Payment = sequelize.define("payment", {
  key: DataTypes.TEXT,
  reference: DataTypes.TEXT,
  amount: DataTypes.INTEGER,
  ...(release >= 2 && { channel: { type: DataTypes.TEXT, defaultValue: "web" } }),
}, { timestamps: false });

async function findOrCreatePayment(key, { amount, reference }) {
  const payment = await Payment.findOne({ where: { key } });
  if (payment) return payment;
  if (release < 3) return Payment.create({ key, amount, reference });
  await Payment.bulkCreate([{ key, amount, reference }], { ignoreDuplicates: true });
  return Payment.findOne({ where: { key } });
}

const app = express();
app.post("/payments", express.json(), async (request, response) => {
  const payment = await findOrCreatePayment(request.get("Idempotency-Key"), request.body);
  if (payment.amount === request.body.amount && payment.reference === request.body.reference) response.status(201).json(payment);
  else response.status(422).json({ error: "the key was used for another payment" });
});
app.get("/payments", async (request, response) => {
  response.json(await Payment.findAll({ where: { reference: request.query.reference } }));
});
app.listen(process.env.PORT, "127.0.0.1", (error) => {
  if (error) throw error;
});
