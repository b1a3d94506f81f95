CREATE TABLE payments (
    id char(28) PRIMARY KEY,
    -- The default collation would treat keys that differ in case as equal.
    `key` varbinary(255) NOT NULL,
    reference varchar(255) NOT NULL,
    amount bigint NOT NULL,
    UNIQUE INDEX one_payment_per_key (`key`),
    INDEX (reference)
);

CREATE TABLE ledger_entries (
    id bigint AUTO_INCREMENT PRIMARY KEY,
    payment_id char(28) NOT NULL,
    amount bigint NOT NULL,
    FOREIGN KEY (payment_id) REFERENCES payments (id)
);
