// Drives the mock with Adyen's SDK, whose agent connects to MOCK_URL whatever the request's host. The test writes each webhook's body to stdin.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import adyen from "@adyen/api-library";
import { listShapeErrors } from "./shapes.mjs";

assert.equal(listShapeErrors("checkout", "PaymentCancelResponse", { merchantAccount: 1, pspReference: "", status: "done", other: "" }).length, 4);

const env = process.env;
const transport = new adyen.HttpURLConnectionClient({ host: "127.0.0.1", port: new URL(env.MOCK_URL).port, ca: env.CERTIFICATE, servername: "example.com" });
// The SDK drops unknown fields, so the shapes are checked on the raw body.
let rawBody;
const httpClient = { request: async (...args) => (rawBody = await transport.request(...args)) };
const newAPI = (config) => new adyen.CheckoutAPI(new adyen.Client({ apiKey: "test", ...config }, httpClient));
const { PaymentsApi: payments, ModificationsApi: modifications } = newAPI({ environment: "TEST" });

async function expectResponse(type, call) {
  const response = await call;
  assert.deepEqual(listShapeErrors("checkout", type, JSON.parse(rawBody)), []);
  return response;
}

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
async function expectEvent(eventCode, success = "true") {
  const body = JSON.parse((await lines.next()).value), item = body.notificationItems[0].NotificationRequestItem;
  assert.deepEqual(listShapeErrors("notification", "Notification", body), []);
  assert.deepEqual([item.eventCode, item.success], [eventCode, success]);
  assert.ok(new adyen.hmacValidator().validateHMAC(item, env.HMAC_KEY));
  assert.ok(!new adyen.hmacValidator().validateHMAC(item, "00"));
  return item;
}

const merchantAccount = "Shop", euros = (value) => ({ currency: "EUR", value });
const order = { merchantAccount, reference: "order:ü<1>", amount: euros(2000), returnUrl: "https://shop.example/return?order=1", metadata: { cart: "7" } };
const pay = (fields, options) => expectResponse("PaymentResponse", payments.payments({ ...order, paymentMethod: { type: "scheme" }, ...fields }, options));
const force = (outcome) => ({ headers: { "Paytwice-Outcome": outcome } });

async function authorise(fields, options) {
  const { pspReference } = await pay(fields, options);
  assert.equal((await expectEvent("AUTHORISATION")).pspReference, pspReference);
  return pspReference;
}

// visitPage returns the query of the redirect that ends the customer's visit.
const visitPage = (url) => transport.request(url.replace("http:", "https:"), "", { apiKey: "test" }, false, { method: "GET" })
  .then(assert.fail, (error) => new URL(error.responseHeaders.location).searchParams);

await expectResponse("PaymentMethodsResponse", newAPI({ environment: "LIVE", liveEndpointUrlPrefix: "shop" }).PaymentsApi.paymentMethods({ merchantAccount }));

const charge = await authorise({}, { idempotencyKey: "k1" });
assert.equal((await pay({}, { idempotencyKey: "k1" })).pspReference, charge);
const refund = await expectResponse("PaymentRefundResponse",
  modifications.refundCapturedPayment(charge, { merchantAccount, amount: euros(500), reference: "refund-1" }, force("late-failure")));
for (const eventCode of ["REFUND", "REFUND_FAILED"]) {
  const item = await expectEvent(eventCode);
  assert.deepEqual([item.pspReference, item.originalReference, item.merchantReference], [refund.pspReference, charge, "refund-1"]);
}
await expectResponse("PaymentReversalResponse", modifications.refundOrCancelPayment(charge, { merchantAccount }));
assert.equal((await expectEvent("CANCEL_OR_REFUND")).additionalData["modification.action"], "refund");

assert.equal((await pay({ paymentMethod: { type: "scheme", holderName: "CARD_EXPIRED" } })).refusalReason, "Expired Card");
await expectEvent("AUTHORISATION", "false");

const manualCapture = { additionalData: { manualCapture: "true" } };
await expectResponse("PaymentCaptureResponse",
  modifications.captureAuthorisedPayment(await authorise(manualCapture), { merchantAccount, amount: euros(1200) }, force("dispute")));
for (const eventCode of ["CAPTURE", "NOTIFICATION_OF_CHARGEBACK", "CHARGEBACK"]) await expectEvent(eventCode);
await expectResponse("PaymentCancelResponse", modifications.cancelAuthorisedPaymentByPspReference(await authorise(manualCapture), { merchantAccount }));
await expectEvent("CANCELLATION");
await authorise(manualCapture);
await expectResponse("StandalonePaymentCancelResponse", modifications.cancelAuthorisedPayment({ merchantAccount, paymentReference: order.reference }));
await expectEvent("TECHNICAL_CANCEL");

const { action } = await pay({ paymentMethod: { type: "ideal" } });
const details = { redirectResult: (await visitPage(action.url)).get("redirectResult") };
assert.equal((await expectResponse("PaymentDetailsResponse", payments.paymentsDetails({ details }))).resultCode, "Authorised");
await expectEvent("AUTHORISATION");

await expectResponse("CreateCheckoutSessionResponse", payments.sessions(order));
const session = await expectResponse("CreateCheckoutSessionResponse", payments.sessions({ ...order, mode: "hosted" }));
const sessionResult = (await visitPage(session.url)).get("sessionResult");
assert.equal((await expectResponse("SessionResultResponse", payments.getResultOfPaymentSession(session.id, sessionResult))).status, "completed");
assert.equal((await expectEvent("AUTHORISATION")).additionalData.checkoutSessionId, session.id);

const error = await modifications.refundOrCancelPayment("UNKNOWN", { merchantAccount }).then(assert.fail, (error) => error);
assert.deepEqual([error.statusCode, error.errorCode, listShapeErrors("checkout", "ServiceError", error.apiError)], [422, "167", []]);
process.exit(0);
