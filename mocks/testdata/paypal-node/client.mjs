// Calls each route of the mock with PayPal's SDK, which validates every response against its schemas.
import assert from "node:assert/strict";
import { Agent } from "node:https";
import { connect } from "node:net";
import { Client, OrdersController, PaymentsController } from "@paypal/paypal-server-sdk";

// The SDK has no setting for its host.
const httpsAgent = Object.assign(new Agent(), { createConnection: () => connect(process.env.MOCK_PORT, "127.0.0.1") });
const client = new Client({
  clientCredentialsAuthCredentials: { oAuthClientId: "id", oAuthClientSecret: "secret" },
  httpClientOptions: { httpsAgent },
  unstable_httpClientOptions: { proxy: false },
});
const orders = new OrdersController(client);
const payments = new PaymentsController(client);
const prefer = "return=representation";
const toEuros = (value) => ({ currencyCode: "EUR", value });
const buildOrder = (intent, paymentSource) => ({ intent, paymentSource, purchaseUnits: [{ customId: "order-1", amount: toEuros("20.00") }] });
const hasIssue = (issue) => (error) => error.result.details[0].issue === issue;

// A checkout, whose amount changes before the payer approves it.
const body = buildOrder("CAPTURE", { paypal: { experienceContext: { returnUrl: "https://shop.example/return" }, attributes: { vault: { storeInVault: "ON_SUCCESS", usageType: "MERCHANT" } } } });
const { result: { id, status, links } } = await orders.createOrder({ body });
assert.equal(status, "PAYER_ACTION_REQUIRED");
assert.equal(links.find((link) => link.rel === "payer-action").href, `https://www.sandbox.paypal.com/checkoutnow?token=${id}`);
await orders.patchOrder({ id, body: [{ op: "replace", path: "/purchase_units/@reference_id=='default'/amount", value: { currency_code: "EUR", value: "25.00" } }] });
await assert.rejects(orders.captureOrder({ id }), hasIssue("ORDER_NOT_APPROVED"));
const redirect = await fetch(`http://127.0.0.1:${process.env.MOCK_PORT}/paytwice/checkouts/${id}`, { redirect: "manual" });
assert.match(redirect.headers.get("Location"), new RegExp(`^https://shop.example/return\\?token=${id}&PayerID=`));
assert.equal((await orders.getOrder({ id })).result.status, "APPROVED");
const { result: paidOrder } = await orders.captureOrder({ id });
const [capture] = paidOrder.purchaseUnits[0].payments.captures;
assert.deepEqual([capture.status, capture.customId, capture.amount.value, paidOrder.payer.name.givenName], ["COMPLETED", "order-1", "25.00", "Test"]);

const { result: refund } = await payments.refundCapturedPayment({ captureId: capture.id, body: { amount: toEuros("5.00") } });
assert.equal(refund.amount, undefined);
assert.equal((await payments.getRefund({ refundId: refund.id })).result.sellerPayableBreakdown.totalRefundedAmount.value, "5.00");
assert.equal((await payments.getCapturedPayment({ captureId: capture.id })).result.status, "PARTIALLY_REFUNDED");
assert.equal((await orders.getOrder({ id })).result.purchaseUnits[0].payments.refunds[0].id, refund.id);

// An authorization of the saved account in one step, which is captured in part and then voided.
const vaultId = paidOrder.paymentSource.paypal.attributes.vault.id;
const { result: heldOrder } = await orders.createOrder({ body: buildOrder("AUTHORIZE", { paypal: { vaultId } }), paypalRequestId: "k1", prefer });
const authorizationId = heldOrder.purchaseUnits[0].payments.authorizations[0].id;
const { result: partialCapture } = await payments.captureAuthorizedPayment({ authorizationId, body: { amount: toEuros("12.00") }, prefer });
assert.equal(partialCapture.supplementaryData.relatedIds.authorizationId, authorizationId);
assert.equal((await payments.getAuthorizedPayment({ authorizationId })).result.status, "PARTIALLY_CAPTURED");
assert.equal((await payments.voidPayment({ authorizationId })).statusCode, 204);

// A card that the sandbox declines, given when the order is authorized.
const { result: openOrder } = await orders.createOrder({ body: buildOrder("AUTHORIZE") });
const card = { number: "4012888888881881", expiry: "2099-01", name: "CCREJECT-REFUSED" };
const { result: deniedOrder } = await orders.authorizeOrder({ id: openOrder.id, body: { paymentSource: { card } } });
assert.deepEqual([deniedOrder.status, deniedOrder.purchaseUnits[0].payments.authorizations[0].status, deniedOrder.paymentSource.card.lastDigits], ["COMPLETED", "DENIED", "1881"]);
