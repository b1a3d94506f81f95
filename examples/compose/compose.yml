# The project's everyday file, which knows nothing about paytwice.
services:
  app:
    build: .
    ports: ["127.0.0.1:8080:8080"]
    environment:
      DATABASE_URL: postgresql://postgres:development@db/postgres
      PROVIDER_URL: https://sandbox.provider.example
    depends_on:
      db: {condition: service_healthy}
  db:
    image: postgres:17-alpine
    environment: {POSTGRES_PASSWORD: development}
    healthcheck: {test: pg_isready -h 127.0.0.1 -U postgres, interval: 1s}
