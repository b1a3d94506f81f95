import { readFileSync } from "node:fs";
import { payments, pool } from "./shop.js";

const schema = readFileSync(new URL("schema.sql", import.meta.url), "utf8");
await pool.query({ text: schema + payments.constraints, query_timeout: 60_000 });
await pool.end();
