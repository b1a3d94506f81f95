// Charges new payments through Stripe. The webhook handler in web.js sets their final status.
import { setTimeout as sleep } from "node:timers/promises";
import Stripe from "stripe";
import { finish, payments, rows } from "./shop.js";

const stripe = new Stripe(process.env.STRIPE_KEY, {
  host: process.env.STRIPE_HOST,
  port: process.env.STRIPE_PORT,
  protocol: "http",
  timeout: 700,
  maxNetworkRetries: 1,
});

// Claiming a job only postpones its due time, so a job that a crash interrupts is retried.
const takeJobs = () =>
  rows(`UPDATE payments SET due = now() + interval '1 second'
        WHERE id IN (SELECT id FROM payments WHERE due <= now() LIMIT 16 FOR UPDATE SKIP LOCKED)
        RETURNING id, order_number, amount, method`);

async function charge(payment) {
  const intent = {
    amount: payment.amount,
    currency: "eur",
    payment_method: payment.method,
    confirm: true,
    // A worker can't redirect the customer. Without this, Stripe requires a return_url.
    automatic_payment_methods: { enabled: true, allow_redirects: "never" },
    metadata: { order: payment.order_number, payment: payment.id },
  };
  try {
    await stripe.paymentIntents.create(intent, payments.stripeOptions(payment));
  } catch (error) {
    // Only a decline guarantees that no charge was made. After any other error the job is retried.
    if (error.type !== "StripeCardError") throw error;
    await finish(payment.id, "failed");
  }
  await rows("UPDATE payments SET due = NULL WHERE id = $1", payment.id);
}

const report = (error) => console.error("worker:", error.message);

for (;;) {
  const jobs = (await takeJobs().catch(report)) ?? [];
  for (const payment of jobs) charge(payment).catch(report);
  await sleep(50);
}
