CREATE TABLE IF NOT EXISTS accounts (name text PRIMARY KEY, balance bigint NOT NULL);

CREATE TABLE IF NOT EXISTS orders (
    id          text PRIMARY KEY,
    seller      text NOT NULL,
    amount      bigint NOT NULL,
    status      text NOT NULL DEFAULT 'open',
    has_receipt boolean NOT NULL DEFAULT false
);

CREATE TABLE IF NOT EXISTS shipments (id serial PRIMARY KEY, order_id text NOT NULL);
CREATE INDEX IF NOT EXISTS shipments_order ON shipments (order_id);

CREATE TABLE IF NOT EXISTS payouts (
    id       text PRIMARY KEY,
    key      text NOT NULL UNIQUE,
    account  text NOT NULL,
    amount   bigint NOT NULL,
    state    text NOT NULL DEFAULT 'debited',
    attempts integer NOT NULL DEFAULT 1,
    due      timestamptz NOT NULL DEFAULT now() + interval '200 milliseconds'
);
