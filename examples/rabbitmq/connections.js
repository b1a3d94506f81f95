// The connections to PostgreSQL and RabbitMQ.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import amqp from "amqplib";
import pg from "pg";

export const QUEUE = "payments";
export const RETRY_DELAY_MS = 100;

export const db = new pg.Pool({ connectionString: process.env.DATABASE_URL, query_timeout: 1000 }).on("error", console.error);
await db.query(readFileSync(new URL("schema.sql", import.meta.url), "utf8"));

// keepChannelOpen passes a channel to useChannel, and a new channel after each disconnect.
export async function keepChannelOpen(useChannel) {
  for (;;) {
    let connection;
    try {
      connection = (await amqp.connect(process.env.AMQP_URL, { noDelay: true })).on("error", console.error);
      const channel = (await connection.createChannel()).on("error", console.error);
      await channel.assertQueue(QUEUE, { durable: true });
      await Promise.all([once(channel, "close"), useChannel(channel)]);
    } catch (error) {
      console.error(error.message);
      connection?.close().catch(() => {});
    }
    await setTimeout(RETRY_DELAY_MS);
  }
}
