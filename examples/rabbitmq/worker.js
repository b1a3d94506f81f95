// A worker that charges each message of a queue once, however often the message is published or delivered.
import { setTimeout } from "node:timers/promises";
import { db, keepChannelOpen, QUEUE, RETRY_DELAY_MS } from "./connections.js";
import { flaws } from "./flaws.js";

const steps = {
  // The provider deduplicates by this key, so a redelivery can repeat the call, even while the first is in flight.
  getProviderKey: (payment) => payment.id,

  async handleMessage(channel, message, processMessage) {
    await processMessage(message);
    channel.ack(message);
  },
  ...flaws[process.env.FLAW],
};

async function processMessage({ content, fields, properties }) {
  const { amount, reference } = JSON.parse(content);
  const { rows: [payment] } = await db.query(
    "INSERT INTO payments (key, reference, amount) VALUES ($1, $2, $3) ON CONFLICT (key) DO UPDATE SET key = $1 RETURNING *, xmax = 0 AS is_new",
    [properties.messageId, reference, amount],
  );
  // A duplicate leaves the payment to the first message, which RabbitMQ redelivers until it is acknowledged.
  if (payment.status !== "pending" || !(payment.is_new || fields.redelivered)) return;
  const response = await fetch(`${process.env.PROVIDER_URL}/charges`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": steps.getProviderKey(payment) },
    body: JSON.stringify({ amount: payment.amount, reference: payment.reference }),
    signal: AbortSignal.timeout(1000),
  });
  const charge = await response.json();
  if (charge.status !== "succeeded" && response.status !== 402) throw new Error(`the outcome is unknown: ${response.status}`);
  await db.query("UPDATE payments SET status = $2 WHERE id = $1", [payment.id, response.ok ? "paid" : "failed"]);
}

async function consumeMessage(channel, message) {
  try {
    await steps.handleMessage(channel, message, processMessage);
  } catch (error) {
    console.error(error.message);
    await setTimeout(RETRY_DELAY_MS);
    channel.nack(message);
  }
}

keepChannelOpen(async (channel) => {
  await channel.prefetch(20);
  // A nack fails on a closed channel, whose messages RabbitMQ has already requeued.
  await channel.consume(QUEUE, (message) => consumeMessage(channel, message).catch(console.error));
});
