// Stores each payment under its key, and then charges it under its id. A worker resumes each interrupted charge.
import { setTimeout } from "node:timers/promises";
import express from "express";
import pg from "pg";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL }).on("error", console.error);

async function chargePayment({ id, reference, amount }) {
  const response = await fetch(`${process.env.PROVIDER_URL}/charges`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": id },
    body: JSON.stringify({ amount, reference }),
    signal: AbortSignal.timeout(500),
  });
  await response.json();
  if (!response.ok) throw new Error(`POST /charges returned ${response.status}`);
  await db.query("UPDATE payments SET status = 'paid' WHERE id = $1", [id]);
}

async function resumeCharges() {
  const { rows } = await db.query("SELECT * FROM payments WHERE status = 'pending' AND created_at < now() - interval '300 ms'");
  await Promise.all(rows.map((payment) => chargePayment(payment).catch(console.error)));
}

express()
  .get("/healthz", (request, response) => response.end())
  .post("/payments", express.json(), async (request, response) => {
    const { reference, amount } = request.body;
    const { rows: [payment] } = await db.query(
      "INSERT INTO payments (key, reference, amount) VALUES ($1, $2, $3) ON CONFLICT (key) DO UPDATE SET key = $1 RETURNING *",
      [request.get("Idempotency-Key"), reference, amount],
    );
    if (payment.reference !== reference || payment.amount !== amount) return response.status(422).json({ error: "the key was used for another payment" });
    if (payment.status === "pending") await chargePayment(payment);
    response.status(201).json({ id: payment.id, status: "paid" });
  })
  .listen(process.env.PORT, process.env.HOST);

for (;;) {
  await setTimeout(200);
  await resumeCharges().catch(console.error);
}
