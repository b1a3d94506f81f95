<?php
// Books each payment with its ledger entry, once for each idempotency key.
class Payments
{
    private const DUPLICATE_ENTRY = 1062;

    public function __construct(protected PDO $db)
    {
    }

    public function createTables(): void
    {
        $this->db->exec(file_get_contents(__DIR__ . '/schema.sql'));
    }

    // Returns the status and body of the response. After a database error, the client gets 503 and retries with its key.
    public function createPayment(string $key, string $reference, int $amount): array
    {
        $payment = ['id' => 'pay_' . bin2hex(random_bytes(12)), 'reference' => $reference, 'amount' => $amount];
        $this->db->beginTransaction();
        if ($this->insertPayment($key, $payment)) {
            $this->executeStatement('INSERT INTO `ledger_entries` (payment_id, amount) VALUES (?, ?)', $payment['id'], $amount);
            return $this->commitPayment($payment);
        }
        $this->db->rollBack();
        $payment = $this->findPayment($key);
        if ($payment['reference'] !== $reference || $payment['amount'] !== $amount) {
            return [422, ['error' => 'the key was used for another payment']];
        }
        return [201, $payment];
    }

    // Returns false if the key has a payment. The unique index makes a concurrent duplicate wait for the first commit.
    protected function insertPayment(string $key, array $payment): bool
    {
        try {
            $this->executeStatement('INSERT INTO `payments` (`key`, id, reference, amount) VALUES (?, ?, ?, ?)', $key, ...array_values($payment));
            return true;
        } catch (PDOException $error) {
            return $error->errorInfo[1] === self::DUPLICATE_ENTRY ? false : throw $error;
        }
    }

    protected function commitPayment(array $payment): array
    {
        $this->db->commit();
        return [201, $payment];
    }

    protected function findPayment(string $key): array|false
    {
        return $this->executeStatement('SELECT id, reference, amount FROM `payments` WHERE `key` = ?', $key)->fetch(PDO::FETCH_ASSOC);
    }

    private function executeStatement(string $sql, string|int ...$values): PDOStatement
    {
        $statement = $this->db->prepare($sql);
        $statement->execute($values);
        return $statement;
    }
}
