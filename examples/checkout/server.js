// A shop on Stripe Checkout. An order is fulfilled from the webhook and from the success page, whichever comes first.
import express from "express";
import pg from "pg";
import Stripe from "stripe";

const env = process.env;
const stripe = new Stripe(env.STRIPE_KEY, { timeout: 1000 });
const db = new pg.Pool({ connectionString: env.DATABASE_URL }).on("error", console.error);
await db.query(`
  CREATE TABLE IF NOT EXISTS orders (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), amount bigint, status text DEFAULT 'open');
  CREATE TABLE IF NOT EXISTS shipments (id serial PRIMARY KEY, order_id uuid REFERENCES orders)`);

async function fulfillCheckout(sessionId) {
  const session = await stripe.checkout.sessions.retrieve(sessionId);
  if (session.payment_status === "unpaid") return;
  const orderId = session.client_reference_id;
  await db.query(
    `WITH paid AS (UPDATE orders SET status = 'paid' WHERE id = $1 AND status = 'open' RETURNING id)
     INSERT INTO shipments (order_id) SELECT id FROM paid`,
    [orderId],
  );
  const response = await fetch(`${env.MAILER_URL}/messages`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": `receipt-${orderId}` },
    body: JSON.stringify({ template: "receipt", order: orderId }),
    signal: AbortSignal.timeout(1000),
  });
  if (!response.ok) throw new Error(`the mailer returned ${response.status}`);
}

const app = express();

app.post("/orders", express.json(), async (request, response) => {
  const { rows } = await db.query("INSERT INTO orders (amount) VALUES ($1) RETURNING id", [request.body.amount]);
  response.status(201).json(rows[0]);
});

app.post("/orders/:id/checkout", async (request, response) => {
  const { rows: [order] } = await db.query("SELECT * FROM orders WHERE id = $1", [request.params.id]);
  if (order.status !== "open") return response.status(400).json({ error: "the order is paid" });
  const session = await stripe.checkout.sessions.create({
    mode: "payment",
    client_reference_id: order.id,
    line_items: [{ quantity: 1, price_data: { currency: "eur", unit_amount: order.amount, product_data: { name: "Order" } } }],
    success_url: "https://shop.example/success?session_id={CHECKOUT_SESSION_ID}",
  });
  response.json({ url: session.url });
});

app.get("/success", async (request, response) => {
  await fulfillCheckout(request.query.session_id);
  response.send("Thank you");
});

app.post("/webhook", express.raw({ type: "application/json" }), async (request, response) => {
  let event;
  try {
    event = stripe.webhooks.constructEvent(request.body, request.get("Stripe-Signature"), env.STRIPE_WEBHOOK_SECRET);
  } catch (error) {
    return response.status(400).send(error.message);
  }
  if (["checkout.session.completed", "checkout.session.async_payment_succeeded"].includes(event.type)) {
    await fulfillCheckout(event.data.object.id);
  }
  response.end();
});

app.listen(env.PORT, "127.0.0.1");
