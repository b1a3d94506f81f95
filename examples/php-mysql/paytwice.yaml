# A PHP service that books each payment in one MySQL transaction. FLAW selects a mistake of flaws.php.
service:
  run: php -d mysqlnd.net_read_timeout=1 -d display_errors=0 -q -S 127.0.0.1:${port} index.php
  migrate: php migrate.php
  settle: 2s
  env:
    PHP_CLI_SERVER_WORKERS: "4"
    DB_DSN: mysql:host=${mysql.host};port=${mysql.port};dbname=${mysql.database};charset=utf8mb4
    DB_USERNAME: ${mysql.user}
    DB_PASSWORD: ${mysql.password}
operations:
  pay: {request: POST /payments, json: {amount: "${amount}", reference: "${ref}"}}
lookup:
  sql: SELECT id, amount FROM payments WHERE reference = ${ref}
side-effects:
  ledger-entry:
    sql: SELECT e.id, e.amount FROM ledger_entries e JOIN payments p ON p.id = e.payment_id WHERE p.reference = ${ref}
    amount: $.amount
