# Overrides compose.yml during a check. paytwice.yaml sets the variables.
services:
  app:
    ports: !override ["127.0.0.1:${APP_PORT:?}:8080"]
    environment:
      DATABASE_URL: ${DATABASE_URL:?}
      PROVIDER_URL: ${PROVIDER_URL:?}
    # Docker Desktop defines this name itself. Docker Engine on Linux needs the entry.
    extra_hosts: ["host.docker.internal:host-gateway"]
