// Card payments and refunds on Adyen's Checkout API. A row is stored first, and its id is the reference and the key at Adyen.
import adyen from "@adyen/api-library";
import express from "express";
import pg from "pg";

const env = process.env;
const merchantAccount = env.ADYEN_MERCHANT_ACCOUNT;
const checkout = new adyen.CheckoutAPI(new adyen.Client({ apiKey: env.ADYEN_API_KEY, environment: "TEST", connectionTimeoutMillis: 1000 }));
const db = new pg.Pool({ connectionString: env.DATABASE_URL, query_timeout: 1000 }).on("error", console.error);
await db.query(`
  CREATE TABLE IF NOT EXISTS payments (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(), key text UNIQUE NOT NULL, request jsonb, reference text, amount int,
    status text DEFAULT 'pending', psp_reference text);
  CREATE TABLE IF NOT EXISTS refunds (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(), key text UNIQUE NOT NULL, payment_id uuid REFERENCES payments, amount int,
    status text DEFAULT 'pending')`);

const queryRow = async (sql, ...values) => (await db.query(sql, values)).rows[0];

// Responses and notifications arrive in any order, so only a pending payment changes.
const settlePayment = (id, status, pspReference) =>
  db.query("UPDATE payments SET status = $2, psp_reference = $3 WHERE id::text = $1 AND status = 'pending'", [id, status, pspReference]);

const app = express().use(express.json());

app.post("/payments", async (request, response) => {
  const { amount, reference, paymentMethod } = request.body;
  const payment = await queryRow(
    `INSERT INTO payments (key, request, reference, amount) VALUES ($1, $2, $3, $4)
     ON CONFLICT (key) DO UPDATE SET key = $1 WHERE payments.request = $2 RETURNING *`,
    request.get("Idempotency-Key"), request.body, reference, amount,
  );
  if (!payment) return response.status(422).json({ error: "the key was used for another payment" });
  if (payment.status === "pending") {
    const result = await checkout.PaymentsApi.payments(
      { merchantAccount, reference: payment.id, amount: { currency: "EUR", value: amount }, paymentMethod, returnUrl: "https://shop.example/return" },
      { idempotencyKey: payment.id },
    );
    payment.status = { Authorised: "paid", Refused: "failed", Cancelled: "failed", Error: "failed" }[result.resultCode] ?? "pending";
    if (payment.status !== "pending") await settlePayment(payment.id, payment.status, result.pspReference);
  }
  response.status({ paid: 201, pending: 202, failed: 402 }[payment.status]).json({ id: payment.id, status: payment.status });
});

// Adyen only confirms that it has received a refund. It checks the amount later, and reports the outcome in a notification.
app.post("/payments/:id/refunds", async (request, response) => {
  const payment = await queryRow("SELECT * FROM payments WHERE id::text = $1 AND psp_reference IS NOT NULL", request.params.id);
  if (!payment) return response.status(400).json({ error: "there is no completed payment with this id" });
  const refund = await queryRow(
    `INSERT INTO refunds (key, payment_id, amount) VALUES ($1, $2, $3)
     ON CONFLICT (key) DO UPDATE SET key = $1 WHERE (refunds.payment_id, refunds.amount) = ($2, $3) RETURNING *`,
    request.get("Idempotency-Key"), payment.id, request.body.amount,
  );
  if (!refund) return response.status(422).json({ error: "the key was used for another refund" });
  if (refund.status === "pending") {
    const { status } = await checkout.ModificationsApi.refundCapturedPayment(
      payment.psp_reference,
      { merchantAccount, reference: refund.id, amount: { currency: "EUR", value: refund.amount } },
      { idempotencyKey: refund.id },
    );
    if (status !== "received") throw new Error(`the refund has the status ${status}`);
  }
  response.status(202).json({ id: refund.id, status: refund.status });
});

app.get("/payments", async (request, response) => {
  const { rows } = await db.query(
    `SELECT id, status, amount, (SELECT coalesce(sum(amount), 0)::int FROM refunds WHERE payment_id = payments.id AND status = 'refunded') AS refunded
     FROM payments WHERE reference = $1`,
    [request.query.reference],
  );
  response.json(rows);
});

app.post("/webhooks/adyen", async (request, response) => {
  const item = request.body.notificationItems[0].NotificationRequestItem;
  if (!item.additionalData?.hmacSignature || !new adyen.hmacValidator().validateHMAC(item, env.ADYEN_HMAC_KEY)) return response.sendStatus(401);
  const id = item.merchantReference, isSuccessful = item.success === "true";
  switch (item.eventCode) {
    case "AUTHORISATION":
      await settlePayment(id, isSuccessful ? "paid" : "failed", item.pspReference);
      break;
    case "CAPTURE_FAILED":
      await db.query("UPDATE payments SET status = 'failed' WHERE id::text = $1", [id]);
      break;
    case "REFUND":
      await db.query("UPDATE refunds SET status = $2 WHERE id::text = $1 AND status = 'pending'", [id, isSuccessful ? "refunded" : "failed"]);
      break;
    case "REFUND_FAILED":
    case "REFUNDED_REVERSED":
      await db.query("UPDATE refunds SET status = 'failed' WHERE id::text = $1", [id]);
  }
  response.sendStatus(202);
});

// After an error the outcome is unknown, and the client retries with its key.
app.use((error, request, response, next) => {
  console.error(error.message);
  response.status(503).json({ error: "try again" });
});

app.listen(env.PORT, "127.0.0.1");
