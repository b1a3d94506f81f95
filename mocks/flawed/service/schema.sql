CREATE TABLE IF NOT EXISTS operations (
    id          text PRIMARY KEY,
    key         text,
    fingerprint text NOT NULL,
    caller      integer NOT NULL,
    kind        text NOT NULL,
    payment_id  text NOT NULL,
    amount      bigint NOT NULL,
    currency    text NOT NULL,
    reference   text NOT NULL,
    last4       text NOT NULL,
    parent      text NOT NULL DEFAULT '',
    effect_id   text NOT NULL DEFAULT '', -- the provider's id for the operation's own call
    state       text NOT NULL DEFAULT 'claimed',
    is_reverted boolean NOT NULL DEFAULT false, -- it succeeded, and then failed or was disputed
    attempts    integer NOT NULL DEFAULT 1,
    lease_until timestamptz NOT NULL
);
CREATE INDEX IF NOT EXISTS operations_admitted ON operations (lease_until) WHERE state = 'admitted';

CREATE TABLE IF NOT EXISTS payments (
    id          text PRIMARY KEY,
    caller      integer NOT NULL,
    reference   text NOT NULL,
    amount      bigint NOT NULL,
    currency    text NOT NULL,
    status      text NOT NULL DEFAULT 'processing',
    provider_id text NOT NULL DEFAULT '',
    captured    bigint NOT NULL DEFAULT 0,
    reserved    bigint NOT NULL DEFAULT 0, -- the sum of completed and pending refunds
    refunded    bigint NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS payments_order ON payments (caller, reference);

-- The queue of a variant whose jobs are separate from its operations.
CREATE TABLE IF NOT EXISTS jobs (id text NOT NULL, due timestamptz NOT NULL);
