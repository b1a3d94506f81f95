// A multi-tenant ledger that books each payment as one double-entry journal entry, with a fee.
// With FEE=after-commit, the fee's line is inserted after the transaction, and a retry never inserts a missing line.
import express from "express";
import pg from "pg";

const FEE_AMOUNT = 30;
const postsFeeAfterCommit = process.env.FEE === "after-commit";
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, query_timeout: 1000 });
pool.on("error", console.error).on("connect", (client) => client.on("error", console.error));

async function runTransaction(request, runStatements) {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    await client.query("SELECT set_config('app.merchant', $1, true)", [request.get("X-Merchant")]);
    const result = await runStatements(client);
    await client.query("COMMIT");
    client.release();
    return result;
  } catch (error) {
    client.release(error);
    throw error;
  }
}

function postFee(client, entryId) {
  return client.query("INSERT INTO journal_lines VALUES ($1, 'fees', $2)", [entryId, FEE_AMOUNT]);
}

async function createPayment(client, key, { amount, reference }) {
  const { rowCount } = await client.query("INSERT INTO payments (key, reference, amount) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", [key, reference, amount]);
  const { rows: [payment] } = await client.query("SELECT id, reference, amount FROM payments WHERE key = $1", [key]);
  const isNew = rowCount > 0;
  if (isNew) {
    await client.query("INSERT INTO journal_lines VALUES ($1, 'customer', $2), ($1, 'merchant', $3)", [payment.id, -amount, amount - FEE_AMOUNT]);
    if (!postsFeeAfterCommit) await postFee(client, payment.id);
  }
  return { payment, isNew };
}

const app = express();
app.post("/payments", express.json(), async (request, response) => {
  const { payment, isNew } = await runTransaction(request, (client) => createPayment(client, request.get("Idempotency-Key"), request.body));
  if (isNew && postsFeeAfterCommit) await postFee(pool, payment.id);
  if (payment.amount === request.body.amount && payment.reference === request.body.reference) response.status(201).json(payment);
  else response.status(422).json({ error: "the key was used for another payment" });
});
app.get("/payments", async (request, response) => {
  const { rows } = await runTransaction(request, (client) => client.query("SELECT id, amount FROM payments WHERE reference = $1", [request.query.reference]));
  response.json(rows);
});
app.listen(process.env.PORT, "127.0.0.1", (error) => {
  if (error) throw error;
});
