// Common mistakes, each of which replaces one step of worker.js. FLAW=name selects one.
import { randomUUID } from "node:crypto";

export const flaws = {
  "ack-before-work": {
    async handleMessage(channel, message, processMessage) {
      channel.ack(message);
      await processMessage(message).catch(console.error);
    },
  },
  // An SDK that generates the key protects its own retries, but not a redelivery.
  "redelivery-charges-again": { getProviderKey: () => randomUUID() },
};
