// A shop on PayPal Checkout. The buttons' createOrder and onApprove call the two PayPal routes. The webhook captures the order of a buyer
// who has closed the browser, and reports the result of a pending capture.
import { verify } from "node:crypto";
import { crc32 } from "node:zlib";
import { Client, Environment, OrdersController } from "@paypal/paypal-server-sdk";
import express from "express";
import pg from "pg";

const env = process.env;
const paypal = new OrdersController(
  new Client({
    environment: Environment.Sandbox,
    timeout: 1000,
    clientCredentialsAuthCredentials: {
      oAuthClientId: env.PAYPAL_CLIENT_ID,
      oAuthClientSecret: env.PAYPAL_CLIENT_SECRET,
      // The SDK keeps a rejected token request, and would fail every later call with it.
      oAuthTokenProvider: (lastToken, authManager) => authManager.fetchToken().catch(() => lastToken),
    },
  }),
);
const db = new pg.Pool({ connectionString: env.DATABASE_URL }).on("error", console.error);
await db.query(`
  CREATE TABLE IF NOT EXISTS orders (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), amount bigint, status text DEFAULT 'open');
  CREATE TABLE IF NOT EXISTS shipments (id serial PRIMARY KEY, order_id uuid REFERENCES orders)`);

// A completed PayPal order is paid only if its capture has completed too.
async function recordCapture(orderId, captureStatus) {
  const status = { COMPLETED: "paid", DECLINED: "failed", FAILED: "failed" }[captureStatus];
  if (!status) return;
  await db.query(
    `WITH closed AS (UPDATE orders SET status = $2 WHERE id::text = $1 AND status = 'open' RETURNING id, status)
     INSERT INTO shipments (order_id) SELECT id FROM closed WHERE status = 'paid'`,
    [orderId, status],
  );
}

// Returns the capture's status, or the issue for which PayPal has refused it.
async function captureOrder(id) {
  let order;
  try {
    order = await paypal.captureOrder({ id, paypalRequestId: `capture-${id}` });
  } catch (error) {
    if (![404, 422].includes(error.statusCode)) throw error;
    const { issue } = error.result.details[0];
    if (issue !== "ORDER_ALREADY_CAPTURED") return { issue };
    order = await paypal.getOrder({ id });
  }
  const [capture] = order.result.purchaseUnits[0].payments.captures;
  await recordCapture(capture.customId, capture.status);
  return { status: capture.status };
}

const certificates = new Map();

async function isSignedByPayPal(request) {
  const [id, time, signature, url] = ["transmission-id", "transmission-time", "transmission-sig", "cert-url"].map((name) => request.get(`paypal-${name}`));
  if (!signature || !/^https:\/\/api(\.sandbox)?\.paypal\.com\//.test(url)) return false;
  if (!certificates.has(url)) {
    const response = await fetch(url, { signal: AbortSignal.timeout(1000) });
    const certificate = await response.text();
    if (!certificate.includes("END CERTIFICATE")) throw new Error(`${url} returned ${response.status} and no certificate`);
    certificates.set(url, certificate);
  }
  const message = `${id}|${time}|${env.PAYPAL_WEBHOOK_ID}|${crc32(request.body)}`;
  return verify("sha256", Buffer.from(message), certificates.get(url), Buffer.from(signature, "base64"));
}

const app = express();

app.post("/orders", express.json(), async (request, response) => {
  const { rows } = await db.query("INSERT INTO orders (amount) VALUES ($1) RETURNING id", [request.body.amount]);
  response.status(201).json(rows[0]);
});

app.post("/orders/:id/paypal", async (request, response) => {
  const { rows: [order] } = await db.query("SELECT * FROM orders WHERE id = $1", [request.params.id]);
  if (order.status !== "open") return response.status(400).json({ error: `the order is ${order.status}` });
  // With the key, every tab gets the same PayPal order, which can be captured only once.
  const { result } = await paypal.createOrder({
    paypalRequestId: `create-${order.id}`,
    body: {
      intent: "CAPTURE",
      purchaseUnits: [{ customId: order.id, amount: { currencyCode: "EUR", value: (order.amount / 100).toFixed(2) } }],
    },
  });
  response.json({ id: result.id });
});

// After INSTRUMENT_DECLINED the buttons restart, and the buyer approves the same order with another funding source.
app.post("/paypal/:id/capture", async (request, response) => {
  const result = await captureOrder(request.params.id);
  response.status(result.issue ? 422 : 200).json(result);
});

app.post("/webhook", express.raw({ type: "application/json" }), async (request, response) => {
  if (!(await isSignedByPayPal(request))) return response.status(400).end();
  const { event_type: type, resource_type: resourceType, resource } = JSON.parse(request.body);
  if (type === "CHECKOUT.ORDER.APPROVED") await captureOrder(resource.id);
  if (resourceType === "capture") await recordCapture(resource.custom_id, resource.status);
  response.end();
});

app.listen(env.PORT, "127.0.0.1");
