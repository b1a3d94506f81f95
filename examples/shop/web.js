// The shop's HTTP server: the checkout page, and routes for sessions, carts, orders, payments and Stripe's webhook.
import { randomBytes, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Stripe from "stripe";
import { finish, payments, rows } from "./shop.js";

const CHECKOUT_PAGE = readFileSync(new URL("checkout.html", import.meta.url), "utf8");
const SHIPPING = 490;
const OUTCOMES = { "payment_intent.succeeded": "paid", "payment_intent.payment_failed": "failed" };

class HttpError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

function customerOf(request) {
  const session = /(?:^|; )session=([0-9a-f-]{36})/.exec(request.headers.cookie ?? "");
  if (!session) throw new HttpError(403, "start a session first");
  return session[1];
}

async function queryRow(entityName, sql, ...values) {
  const [row] = await rows(sql, ...values);
  if (!row) throw new HttpError(404, `no such ${entityName}`);
  return row;
}

const orderOf = (request, number) =>
  queryRow("order", "SELECT number, total FROM orders WHERE number = $1 AND customer = $2", number, customerOf(request));

// Each route takes the request, its body and the id in its path, and returns a status, a body and optional headers.
const routes = {
  "GET /": () => [200, CHECKOUT_PAGE, { "Content-Type": "text/html; charset=utf-8" }],

  "GET /healthz": () => [200, {}],

  "POST /session": () => [201, {}, { "Set-Cookie": `session=${randomUUID()}; Path=/; HttpOnly` }],

  "POST /carts": async (request) => [
    201,
    await queryRow("cart", "INSERT INTO carts (customer) VALUES ($1) RETURNING id", customerOf(request)),
  ],

  async "POST /carts/:id/gift-cards"(request, body, cart) {
    const { value } = JSON.parse(body);
    if (!Number.isInteger(value) || value < 1) throw new HttpError(400, "value must be a positive number of cents");
    const sql = "UPDATE carts SET total = total + $3 WHERE id = $1 AND customer = $2 RETURNING id, total";
    return [200, await queryRow("cart", sql, cart, customerOf(request), value)];
  },

  async "POST /orders"(request, body) {
    const number = `R${randomBytes(6).toString("hex").toUpperCase()}`;
    const sql = `INSERT INTO orders (number, customer, total)
                 SELECT $1, customer, total + $2 FROM carts WHERE id = $3 AND customer = $4 RETURNING number, total`;
    return [201, await queryRow("cart", sql, number, SHIPPING, JSON.parse(body).cart, customerOf(request))];
  },

  async "GET /orders/:id"(request, body, number) {
    const order = await orderOf(request, number);
    order.payments = await rows("SELECT id, status, amount FROM payments WHERE order_number = $1 ORDER BY id", number);
    return [200, order];
  },

  async "POST /orders/:id/pay"(request, body, number) {
    const method = JSON.parse(body).payment_method;
    if (typeof method !== "string") throw new HttpError(400, "payment_method is missing");
    const payment = await payments.start(rows, await orderOf(request, number), method);
    return [["paid", "failed"].includes(payment.status) ? 200 : 202, payment];
  },

  async "POST /stripe-webhook"(request, body) {
    const event = Stripe.webhooks.constructEvent(body, request.headers["stripe-signature"], process.env.STRIPE_WEBHOOK_SECRET);
    if (OUTCOMES[event.type]) await finish(event.data.object.metadata.payment, OUTCOMES[event.type]);
    return [200, {}];
  },
};

async function handleRequest(request) {
  const segments = request.url.split("?")[0].split("/");
  const id = segments[2];
  const route = routes[`${request.method} ${(id ? segments.with(2, ":id") : segments).join("/")}`];
  try {
    if (!route) throw new HttpError(404, "no such route");
    return await route(request, await text(request), id);
  } catch (error) {
    if (error instanceof HttpError) return [error.status, { error: error.message }];
    if (error instanceof SyntaxError || error.type === "StripeSignatureVerificationError") return [400, { error: "bad request" }];
    console.error("web:", error.message);
    return [500, { error: "try again" }];
  }
}

createServer(async (request, response) => {
  const [status, body, headers] = await handleRequest(request);
  response.writeHead(status, { "Content-Type": "application/json", ...headers }).end(typeof body === "string" ? body : JSON.stringify(body));
}).listen(process.env.PORT, "127.0.0.1");
