// A service whose worker charges in the background, and retries after ten minutes. A payment that stays pending for an hour expires.
import express from "express";
import pg from "pg";

const env = process.env;
const db = new pg.Pool({ connectionString: env.DATABASE_URL, query_timeout: 1000 }).on("error", console.error);
await db.query(`CREATE TABLE IF NOT EXISTS payments (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(), key text UNIQUE, reference text, amount bigint, status text DEFAULT 'queued',
  created_at timestamptz DEFAULT now(), run_at timestamptz DEFAULT now())`);

const statusByOutcome = { succeeded: "paid", failed: "failed", pending: "pending" };

// The provider's final outcome also applies to a payment that has expired, since its money has moved.
async function saveOutcome(id, outcome) {
  if (!statusByOutcome[outcome]) throw new Error(`unknown outcome ${outcome}`);
  await db.query("UPDATE payments SET status = $2 WHERE id = $1 AND status IN ('queued', 'pending', 'expired', 'review')", [id, statusByOutcome[outcome]]);
}

async function charge(payment) {
  // The provider keeps a key for 24 hours. After that, a retry would be a new charge.
  if (payment.is_key_expired) return db.query("UPDATE payments SET status = 'review' WHERE id = $1 AND status = 'queued'", [payment.id]);
  const response = await fetch(`${env.PROVIDER_URL}/charges`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": payment.id },
    body: JSON.stringify({ reference: payment.id, order: payment.reference, amount: Number(payment.amount), currency: "EUR" }),
    signal: AbortSignal.timeout(500),
  });
  await saveOutcome(payment.id, (await response.json()).status);
}

async function runJobs() {
  const { rows } = await db.query(`UPDATE payments SET run_at = now() + interval '10 minutes' WHERE status = 'queued' AND run_at <= now()
    RETURNING *, created_at < now() - interval '23 hours' AS is_key_expired`);
  for (const payment of rows) charge(payment).catch(console.error);
}

const expirePayments = () => db.query("UPDATE payments SET status = 'expired' WHERE status = 'pending' AND created_at < now() - interval '1 hour'");

const app = express().use(express.json());

app.post("/payments", async (request, response) => {
  const { reference, amount } = request.body;
  const { rows: [payment] } = await db.query(
    "INSERT INTO payments (key, reference, amount) VALUES ($1, $2, $3) ON CONFLICT (key) DO UPDATE SET key = $1 RETURNING *",
    [request.get("Idempotency-Key"), reference, amount],
  );
  if (payment.reference !== reference || Number(payment.amount) !== amount) return response.status(422).json({ error: "the key is in use" });
  response.status(202).json({ id: payment.id });
});

app.post("/webhook", async (request, response) => {
  await saveOutcome(request.body.reference, request.body.status);
  response.end();
});

setInterval(() => runJobs().catch(console.error), 100);
setInterval(() => expirePayments().catch(console.error), 30 * 60_000);
app.listen(env.PORT, "127.0.0.1");
