# A cluster on one machine. From this folder:
#
#     printf '%s=%s\n' EVERSHARD_SECRET $(openssl rand -hex 32) \
#         EVERSHARD_ADMIN_TOKEN $(openssl rand -hex 32) POSTGRES_PASSWORD $(openssl rand -hex 16) > .env
#     docker compose up --build
#
# Players use http://127.0.0.1:8080, and `ctl` and the console http://127.0.0.1:7450. All of it is on
# loopback: for players on other machines, add compose.public.yaml.
name: evershard

x-environment: &environment
  EVERSHARD_REDIS: redis://redis
  EVERSHARD_ALLOWED_ORIGINS: http://127.0.0.1:8080
  # Where Docker puts nginx, which alone reaches the WebSockets.
  EVERSHARD_TRUSTED_PROXIES: 172.16.0.0/12,192.168.0.0/16
  EVERSHARD_SECRET: ${EVERSHARD_SECRET:?make one with openssl rand -hex 32}

x-node: &node
  # dbmgr's service builds it.
  image: evershard
  pull_policy: never
  restart: unless-stopped
  environment: *environment

# Nodes start in any order. This only has them stop first, while they can still save.
x-player-node: &player-node
  <<: *node
  depends_on: [appmgr, dbmgr]

services:
  redis:
    image: redis:7
    restart: unless-stopped
    # Nodes refill an empty directory.
    command: redis-server --save "" --maxmemory-policy noeviction

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: evershard
      POSTGRES_INITDB_ARGS: --auth-local=scram-sha-256
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 16}
    volumes:
      - store:/var/lib/postgresql/data
      - postgres-socket:/var/run/postgresql
    # dbmgr comes by the Unix socket, so nothing that is stored crosses a network.
    network_mode: none

  dbmgr:
    <<: *node
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: ["dbmgr"]
    environment:
      <<: *environment
      EVERSHARD_DATABASE: postgres://evershard:${POSTGRES_PASSWORD}@localhost/evershard?host=/var/run/postgresql
    volumes:
      - postgres-socket:/var/run/postgresql
    depends_on: [postgres, redis]

  appmgr:
    <<: *node
    command: ["appmgr"]
    environment:
      <<: *environment
      EVERSHARD_ADMIN_TOKEN: ${EVERSHARD_ADMIN_TOKEN:?make one with openssl rand -hex 32}
    # /console/ leads to the second.
    ports: ["127.0.0.1:7450:7450", "127.0.0.1:7440:7440"]
    depends_on: [dbmgr]

  # More shards: docker compose up --scale space=4
  space:
    <<: *player-node
    command: ["space"]
    scale: 2
    stop_grace_period: 70s

  # Clients dial each gateway by a published port of its own.
  login-1:
    <<: *player-node
    command: ["login", "--advertise", "${PUBLIC_HOST:-127.0.0.1}:7451"]
    environment:
      <<: *environment
      EVERSHARD_WEBSOCKET_URL: ws://127.0.0.1:8080/ws/login-1
    ports: ["127.0.0.1:7451:7451/udp"]
    stop_grace_period: 20s

  login-2:
    <<: *player-node
    command: ["login", "--advertise", "${PUBLIC_HOST:-127.0.0.1}:7452"]
    environment:
      <<: *environment
      EVERSHARD_WEBSOCKET_URL: ws://127.0.0.1:8080/ws/login-2
    ports: ["127.0.0.1:7452:7451/udp"]
    stop_grace_period: 20s

  game-1:
    <<: *player-node
    command: ["game", "--advertise", "${PUBLIC_HOST:-127.0.0.1}:7453", "--node-advertise", "game-1"]
    environment:
      <<: *environment
      EVERSHARD_WEBSOCKET_URL: ws://127.0.0.1:8080/ws/game-1
    ports: ["127.0.0.1:7453:7451/udp"]
    stop_grace_period: 30s

  game-2:
    <<: *player-node
    command: ["game", "--advertise", "${PUBLIC_HOST:-127.0.0.1}:7454", "--node-advertise", "game-2"]
    environment:
      <<: *environment
      EVERSHARD_WEBSOCKET_URL: ws://127.0.0.1:8080/ws/game-2
    ports: ["127.0.0.1:7454:7451/udp"]
    stop_grace_period: 30s

  nginx:
    image: nginx:stable
    restart: unless-stopped
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    ports: ["127.0.0.1:8080:8080"]
    # It looks their names up when it starts.
    depends_on:
      appmgr: { condition: service_started, restart: true }
      game-1: { condition: service_started, restart: true }
      game-2: { condition: service_started, restart: true }
      login-1: { condition: service_started, restart: true }
      login-2: { condition: service_started, restart: true }

volumes:
  postgres-socket:
  store:
