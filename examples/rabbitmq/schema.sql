CREATE TABLE IF NOT EXISTS payments (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  key text NOT NULL UNIQUE,
  reference text NOT NULL,
  amount integer NOT NULL,
  status text NOT NULL DEFAULT 'pending'
);
