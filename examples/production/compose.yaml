x-app: &app
  build:
    context: ../..
    dockerfile: examples/production/Dockerfile
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy

x-store: &store
  SHADOWLANE_STORE: postgresql://shadowlane:${POSTGRES_PASSWORD:?}@postgres/shadowlane
  SHADOWLANE_REDACT_KEY: ${SHADOWLANE_REDACT_KEY:?}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: shadowlane
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["store:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username shadowlane
      interval: 2s
      retries: 30

  service:
    <<: *app
    command: uvicorn service:app --host 0.0.0.0 --port 8000
    environment: *store
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *app
    command: shadowlane worker shadowing:shadow --concurrency 2
    environment: *store

  watch:
    <<: *app
    command: shadowlane watch help --interval 60 --host 0.0.0.0 --port 9464
    environment:
      <<: *store
      SHADOWLANE_WEBHOOK: ${SHADOWLANE_WEBHOOK:-}
    ports: ["127.0.0.1:9464:9464"]

  ui:
    <<: *app
    command: shadowlane ui --host 0.0.0.0 --port 8765 --allow-host localhost
    environment:
      <<: *store
      SHADOWLANE_UI_TOKEN: ${SHADOWLANE_UI_TOKEN:?}
    ports: ["127.0.0.1:8765:8765"]

volumes:
  store:
