// Drives the Stripe mock with the official SDK. Each line of input is a webhook: [body, signature].
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import Stripe from "stripe";

const { hostname: host, port } = new URL(process.env.STRIPE_URL);
const secret = process.env.STRIPE_WEBHOOK_SECRET;
const stripe = new Stripe("sk_test_123", { host, port, protocol: "http" });
const webhooks = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

async function waitForEvent(type) {
  for (;;) {
    const [body, signature] = JSON.parse((await webhooks.next()).value);
    assert.throws(() => stripe.webhooks.constructEvent(body, signature, "whsec_other"));
    const event = stripe.webhooks.constructEvent(body, signature, secret);
    if (event.type === type) return event;
  }
}

const order = {
  amount: 2000,
  currency: "eur",
  confirm: true,
  payment_method: "pm_card_visa",
  automatic_payment_methods: { enabled: true, allow_redirects: "never" },
  metadata: { order: "1001" },
};

const paid = await stripe.paymentIntents.create(order, { idempotencyKey: "order-1001" });
const replayed = await stripe.paymentIntents.create(order, { idempotencyKey: "order-1001" });
assert.equal(paid.status, "succeeded");
assert.equal(replayed.id, paid.id);
await assert.rejects(stripe.paymentIntents.create({ ...order, amount: 1 }, { idempotencyKey: "order-1001" }), {
  type: "StripeIdempotencyError",
});
const event = await waitForEvent("payment_intent.succeeded");
assert.equal(event.data.object.metadata.order, "1001");
assert.equal(event.request.idempotency_key, "order-1001");
assert.equal(event.api_version, Stripe.API_VERSION);

const found = await stripe.paymentIntents.search({ query: "metadata['order']:'1001'" });
assert.deepEqual(found.data.map((intent) => intent.id), [paid.id]);
assert.equal((await stripe.refunds.create({ payment_intent: paid.id, amount: 500 })).status, "succeeded");

await assert.rejects(stripe.paymentIntents.create({ ...order, payment_method: "pm_card_visa_chargeDeclined" }), {
  type: "StripeCardError",
  decline_code: "generic_decline",
});

const held = await stripe.paymentIntents.create({
  ...order,
  capture_method: "manual",
  payment_method: "pm_card_threeDSecure2Required",
});
assert.equal(held.status, "requires_action");
await waitForEvent("payment_intent.amount_capturable_updated");
assert.equal((await stripe.paymentIntents.capture(held.id, { amount_to_capture: 1200 })).amount_received, 1200);

const all = await stripe.paymentIntents.list({ limit: 2 }).autoPagingToArray({ limit: 10 });
assert.equal(all.length, 3);
process.exit(0);
