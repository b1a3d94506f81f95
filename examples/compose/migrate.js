import pg from "pg";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
await db.query(`CREATE TABLE IF NOT EXISTS payments (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(), key text UNIQUE, reference text, amount integer,
  status text DEFAULT 'pending', created_at timestamptz DEFAULT now())`);
await db.end();
