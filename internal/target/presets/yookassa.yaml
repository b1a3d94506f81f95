# yookassa.ru/developers/using-api/response-handling/http-codes (API v3), which has no in-flight response.
key: {header: Idempotence-Key}
contract:
  mismatch: {status: 400}
