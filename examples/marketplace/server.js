// A marketplace on Stripe Connect, with separate charges and transfers. Its own earnings are paid out on request.
import express from "express";
import pg from "pg";
import Stripe from "stripe";

const env = process.env;
const stripe = new Stripe(env.STRIPE_KEY, { timeout: 1000 });
const db = new pg.Pool({ connectionString: env.DATABASE_URL }).on("error", console.error);
await db.query(`CREATE TABLE IF NOT EXISTS movements (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(), key text UNIQUE, kind text, reference text, amount bigint, status text DEFAULT 'pending')`);

const shareBySeller = { acct_maker: 0.7, acct_courier: 0.2 };

async function setStatus(id, status) {
  await db.query("UPDATE movements SET status = $2 WHERE id = $1 AND status <> 'failed'", [id, status]);
}

// Stores the request under its key, and calls Stripe while its outcome is unknown.
const handleMovement = (kind, callStripe) => async (request, response) => {
  const { reference, amount } = request.body;
  const { rows: [movement] } = await db.query(
    `INSERT INTO movements (key, kind, reference, amount) VALUES ($1, $2, $3, $4)
     ON CONFLICT (key) DO UPDATE SET key = excluded.key RETURNING *`,
    [request.get("Idempotency-Key"), kind, reference, amount],
  );
  if (movement.kind !== kind || movement.reference !== reference || Number(movement.amount) !== amount) {
    return response.status(422).json({ error: "the key belongs to another request" });
  }
  try {
    const parameters = { amount, currency: "eur", metadata: { movement: movement.id, reference } };
    if (movement.status === "pending") await callStripe(parameters, { idempotencyKey: movement.id });
  } catch (error) {
    if (error.type !== "StripeCardError" && error.code !== "balance_insufficient") throw error;
    await setStatus(movement.id, "failed");
  }
  response.status(202).json({ id: movement.id });
};

async function paySellers(intent) {
  const transfers = Object.entries(shareBySeller).map(([destination, share]) =>
    stripe.transfers.create(
      { destination, amount: Math.floor(intent.amount * share), currency: "eur", transfer_group: intent.metadata.reference },
      { idempotencyKey: `${intent.id}-${destination}` },
    ),
  );
  await Promise.allSettled(transfers);
  await Promise.all(transfers);
}

const statusByEvent = {
  "payment_intent.succeeded": "paid",
  "payment_intent.payment_failed": "failed",
  "payout.paid": "paid",
  "payout.failed": "failed",
};

const app = express();

app.post("/orders", express.json(), handleMovement("order", (parameters, options) =>
  stripe.paymentIntents.create({ ...parameters, payment_method: "pm_card_visa", confirm: true, return_url: "https://market.example/paid" }, options),
));
app.post("/payouts", express.json(), handleMovement("payout", (parameters, options) => stripe.payouts.create(parameters, options)));

app.post("/webhook", express.raw({ type: "application/json" }), async (request, response) => {
  let event;
  try {
    event = stripe.webhooks.constructEvent(request.body, request.get("Stripe-Signature"), env.STRIPE_WEBHOOK_SECRET);
  } catch (error) {
    return response.status(400).send(error.message);
  }
  const object = event.data.object;
  if (statusByEvent[event.type] && object.metadata.movement) {
    await setStatus(object.metadata.movement, statusByEvent[event.type]);
    if (event.type === "payment_intent.succeeded") await paySellers(object);
  }
  response.end();
});

app.listen(env.PORT, "127.0.0.1");
