CREATE TABLE payments (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    merchant text NOT NULL DEFAULT current_setting('app.merchant'),
    key text NOT NULL,
    reference text NOT NULL,
    amount integer NOT NULL,
    UNIQUE (merchant, key)
);

-- No query of the service names the merchant.
ALTER TABLE payments ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_payments ON payments USING (merchant = current_setting('app.merchant'));

CREATE TABLE journal_lines (
    entry_id uuid NOT NULL,
    account text NOT NULL,
    amount integer NOT NULL
);
