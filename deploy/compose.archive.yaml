# Adds PostgreSQL as the audit's archive. Set ARCHIVE_PASSWORD (openssl rand -hex 24), and name both files:
#   docker compose -f deploy/compose.yaml -f deploy/compose.archive.yaml up --build -d
services:
  bot:
    environment:
      APPROVAL_BOT_ARCHIVE_URL: postgresql://bot:${ARCHIVE_PASSWORD}@postgres/audit

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: bot
      POSTGRES_PASSWORD: ${ARCHIVE_PASSWORD:?Set ARCHIVE_PASSWORD, for example from openssl rand -hex 24.}
      POSTGRES_DB: audit
    networks: [store]
    volumes: ["archive:/var/lib/postgresql/data"]
    restart: unless-stopped

volumes:
  archive: {}
