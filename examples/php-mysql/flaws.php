<?php
// Two common mistakes, by their value of FLAW.
const FLAW_CLASSES = ['check-then-insert' => CheckThenInsert::class, 'lost-commit' => LostCommitAsFailure::class];

// A query replaces the unique index. It locks nothing, so two concurrent requests can both find no payment.
class CheckThenInsert extends Payments
{
    public function createTables(): void
    {
        parent::createTables();
        $this->db->exec('ALTER TABLE payments DROP INDEX one_payment_per_key, ADD INDEX (`key`)');
    }

    protected function insertPayment(string $key, array $payment): bool
    {
        return !$this->findPayment($key) && parent::insertPayment($key, $payment);
    }
}

// An exception from COMMIT is assumed to mean a rollback, but a lost response causes one too.
class LostCommitAsFailure extends Payments
{
    protected function commitPayment(array $payment): array
    {
        try {
            return parent::commitPayment($payment);
        } catch (PDOException) {
            return [402, ['error' => 'the payment failed, and nothing was booked']];
        }
    }
}
