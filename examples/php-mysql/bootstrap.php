<?php
require __DIR__ . '/Payments.php';
require __DIR__ . '/flaws.php';

function openPayments(): Payments
{
    $class = getenv('FLAW') ? FLAW_CLASSES[getenv('FLAW')] : Payments::class;
    return new $class(new PDO(getenv('DB_DSN'), getenv('DB_USERNAME'), getenv('DB_PASSWORD')));
}
