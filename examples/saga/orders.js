// An order service whose saga stores an order, debits the customer at the ledger, and marks the order as paid or failed.
// A worker resumes each interrupted saga.
import { setTimeout } from "node:timers/promises";
import pg from "pg";
import { flaws } from "./flaws.js";
import { postJSON, serveJSON } from "./http.js";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL, query_timeout: 1000 }).on("error", console.error);
await db.query(`CREATE TABLE IF NOT EXISTS orders (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(), key text UNIQUE, customer text, amount integer,
  status text DEFAULT 'pending', created_at timestamptz DEFAULT now())`);

// postDebit returns false if the ledger refuses the debit, and throws if the outcome is unknown.
async function postDebit(key, customer, amount) {
  const status = await postJSON(`${process.env.LEDGER_URL}/accounts/${encodeURIComponent(customer)}/debits`, key, { amount }, 500);
  if (status !== 201 && status !== 402) throw new Error(`the ledger returned ${status}`);
  return status === 201;
}

const debitCustomer = process.env.FLAW ? flaws[process.env.FLAW](postDebit) : postDebit;

async function runSaga({ id, customer, amount }) {
  const status = (await debitCustomer(id, customer, amount)) ? "paid" : "failed";
  await db.query("UPDATE orders SET status = $2 WHERE id = $1", [id, status]);
  return status;
}

async function createOrder(key, { customer, amount }) {
  const { rows: [order] } = await db.query(
    "INSERT INTO orders (key, customer, amount) VALUES ($1, $2, $3) ON CONFLICT (key) DO UPDATE SET key = $1 RETURNING *",
    [key, customer, amount],
  );
  if (order.customer !== customer || order.amount !== amount) return [422, { error: "the key was used for another order" }];
  const status = order.status === "pending" ? await runSaga(order) : order.status;
  return [status === "paid" ? 201 : 402, { id: order.id, status }];
}

async function resumeSagas() {
  const { rows } = await db.query("SELECT * FROM orders WHERE status = 'pending' AND created_at < now() - interval '600 ms'");
  await Promise.all(rows.map((order) => runSaga(order).catch(console.error)));
}

serveJSON(process.env.PORT, async ({ method, url, key, body }) => {
  if (url.pathname !== "/orders") return [404, {}];
  if (method === "POST") return createOrder(key, body);
  return [200, (await db.query("SELECT id, status, amount FROM orders WHERE customer = $1", [url.searchParams.get("customer")])).rows];
});

for (;;) {
  await setTimeout(250);
  await resumeSagas().catch(console.error);
}
