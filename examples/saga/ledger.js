// A ledger service. It applies the debit of each Idempotency-Key once, and repeats its result.
import { randomUUID } from "node:crypto";
import pg from "pg";
import { serveJSON } from "./http.js";

const CHECK_VIOLATION = "23514";
const db = new pg.Pool({ connectionString: process.env.DATABASE_URL, query_timeout: 1000 }).on("error", console.error);
await db.query(`
  CREATE TABLE IF NOT EXISTS accounts (name text PRIMARY KEY, balance bigint CHECK (balance >= 0));
  CREATE TABLE IF NOT EXISTS entries (key text PRIMARY KEY, is_applied boolean)`);

// debitAccount returns false if the account has insufficient funds.
async function debitAccount(key, account, amount) {
  try {
    const { rowCount } = await db.query(
      `WITH entry AS (INSERT INTO entries VALUES ($1, true) ON CONFLICT DO NOTHING RETURNING key)
       UPDATE accounts SET balance = balance - $3 FROM entry WHERE name = $2`,
      [key, account, amount],
    );
    if (rowCount > 0) return true;
  } catch (error) {
    if (error.code !== CHECK_VIOLATION) throw error;
    await db.query("INSERT INTO entries VALUES ($1, false) ON CONFLICT DO NOTHING", [key]);
  }
  return (await db.query("SELECT is_applied FROM entries WHERE key = $1", [key])).rows[0].is_applied;
}

serveJSON(process.env.LEDGER_PORT, async ({ method, url, key, body }) => {
  const [, name, subresource] = url.pathname.match(/^\/accounts\/([^/]+)(.*)/) ?? [];
  switch (name && method + subresource) {
    case "POST/debits":
      return [(await debitAccount(key ?? randomUUID(), name, body.amount)) ? 201 : 402, {}];
    case "PUT":
      await db.query("INSERT INTO accounts VALUES ($1, $2) ON CONFLICT DO NOTHING", [name, body.balance]);
      return [200, {}];
    case "GET": {
      const { rows: [account] } = await db.query("SELECT balance FROM accounts WHERE name = $1", [name]);
      return account ? [200, account] : [404, {}];
    }
    default:
      return [404, {}];
  }
});
