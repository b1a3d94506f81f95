// A wallet that pays a shop and a courier from one purchase. An account exists from its first entry.
import express from "express";
import pg from "pg";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL }).on("error", console.error);
await db.query(`
  CREATE TABLE IF NOT EXISTS accounts (name text PRIMARY KEY, balance bigint);
  CREATE TABLE IF NOT EXISTS purchases (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), key text UNIQUE, payer text, amount bigint)`);

const addToBalance = (client, name, amount) =>
  client.query("INSERT INTO accounts VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET balance = accounts.balance + $2", [name, amount]);

async function purchase(client, key, { payer, amount }) {
  const { rows: [account] } = await client.query("SELECT balance FROM accounts WHERE name = $1 FOR UPDATE", [payer]);
  const { rows: [earlier] } = await client.query("SELECT * FROM purchases WHERE key = $1", [key]);
  if (earlier) return earlier.payer === payer && Number(earlier.amount) === amount ? [201, { id: earlier.id }] : [422, {}];
  if (!(account?.balance >= amount)) return [402, { error: "insufficient funds" }];
  const { rows: [created] } = await client.query("INSERT INTO purchases (key, payer, amount) VALUES ($1, $2, $3) RETURNING id", [key, payer, amount]);
  const deliveryFee = Math.floor(amount / 10);
  await addToBalance(client, payer, -amount);
  await addToBalance(client, "shop", amount - deliveryFee);
  await addToBalance(client, "courier", deliveryFee);
  return [201, created];
}

const app = express().use(express.json());

app.post("/purchases", async (request, response) => {
  const client = (await db.connect()).on("error", console.error);
  try {
    await client.query("BEGIN");
    const [status, body] = await purchase(client, request.get("Idempotency-Key"), request.body);
    await client.query("COMMIT");
    response.status(status).json(body);
  } finally {
    client.release(true);
  }
});

app.post("/accounts/:name/deposits", async (request, response) => {
  await addToBalance(db, request.params.name, request.body.amount);
  response.status(201).json({});
});

app.get("/accounts/:name", async (request, response) => {
  const { rows: [account] } = await db.query("SELECT balance FROM accounts WHERE name = $1", [request.params.name]);
  response.status(account ? 200 : 404).json(account ?? {});
});

app.listen(process.env.PORT, "127.0.0.1");
