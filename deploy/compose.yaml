# Two replicas and a persistent Redis, behind a proxy that gets its own certificate. From the repository's root:
#   FLOW=/PATH/TO/YOUR/FLOW DOMAIN=bot.example.com docker compose -f deploy/compose.yaml up --build -d
# The bot's settings come from the .env beside the flow. Only the proxy's ports are published.
name: approval-bot

services:
  bot:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      additional_contexts:
        flow: ${FLOW:?Set FLOW to the absolute path of your flow's folder.}
    env_file: ${FLOW}/.env
    environment:
      REDIS_URL: redis://redis:6379
    deploy:
      replicas: 2
    depends_on:
      redis: {condition: service_healthy}
    networks: [front, store]
    volumes: ["tools:/data"]
    init: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped

  redis:
    image: redis:7-alpine
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 60
    networks: [store]
    volumes: ["redis:/data"]
    restart: unless-stopped

  proxy:
    image: caddy:2-alpine
    environment:
      DOMAIN: ${DOMAIN:?Set DOMAIN to the name that Teams reaches this host by.}
    ports: ["80:80", "443:443"]
    networks: [front]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    restart: unless-stopped

networks:
  front: {}
  store: {internal: true}

volumes:
  certificates: {}
  redis: {}
  tools: {}
