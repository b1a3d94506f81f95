CREATE TABLE IF NOT EXISTS carts (
  id       uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  customer uuid NOT NULL,
  total    integer NOT NULL DEFAULT 0
);

CREATE TABLE IF NOT EXISTS orders (
  number   text PRIMARY KEY,
  customer uuid NOT NULL,
  total    integer NOT NULL
);

-- A payment is open, then paid or failed. It is its own job too: `due` is when to run it, and null once it has run.
CREATE TABLE IF NOT EXISTS payments (
  id           uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  order_number text NOT NULL REFERENCES orders,
  amount       integer NOT NULL,
  method       text NOT NULL,
  status       text NOT NULL DEFAULT 'open',
  due          timestamptz DEFAULT now()
);

CREATE INDEX IF NOT EXISTS payments_by_order ON payments (order_number);
CREATE INDEX IF NOT EXISTS payments_due ON payments (due) WHERE due IS NOT NULL;
