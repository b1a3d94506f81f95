const { defineConfig } = require("@medusajs/framework/utils");

const env = process.env;
const stripe = { resolve: "@medusajs/medusa/payment-stripe", id: "stripe", options: { apiKey: "sk_test_medusa", webhookSecret: env.STRIPE_WEBHOOK_SECRET } };

module.exports = defineConfig({
  projectConfig: { databaseUrl: env.DATABASE_URL, http: { jwtSecret: env.SESSION_SECRET, cookieSecret: env.SESSION_SECRET } },
  admin: { disable: true },
  // Every plan would wait for the default webhook_delay of 5 s.
  modules: [{ resolve: "@medusajs/medusa/payment", options: { webhook_delay: 200, providers: [stripe] } }],
});
