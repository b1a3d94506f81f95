<?php
require __DIR__ . '/bootstrap.php';

function handleRequest(): array
{
    if ($_SERVER['REQUEST_METHOD'] !== 'POST' || $_SERVER['REQUEST_URI'] !== '/payments') {
        return [404, ['error' => 'not found']];
    }
    $key = $_SERVER['HTTP_IDEMPOTENCY_KEY'] ?? '';
    $body = json_decode(file_get_contents('php://input'), true);
    [$reference, $amount] = [$body['reference'] ?? null, $body['amount'] ?? null];
    if ($key === '' || strlen($key) > 255 || !is_string($reference) || strlen($reference) > 255 || !is_int($amount) || $amount <= 0) {
        return [400, ['error' => 'expected an Idempotency-Key header, a reference and a positive amount']];
    }
    try {
        return openPayments()->createPayment($key, $reference, $amount);
    } catch (PDOException $error) {
        error_log($error->getMessage());
        return [503, ['error' => 'the outcome is unknown: retry with the same key']];
    }
}

[$status, $body] = handleRequest();
http_response_code($status);
header('Content-Type: application/json');
echo json_encode($body);
