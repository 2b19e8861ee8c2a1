# Opens the cluster of compose.yaml to players on other machines, at https://PUBLIC_HOST. Put that
# name's certificate in tls/fullchain.pem and its key in tls/privkey.pem, and then:
#
#     echo PUBLIC_HOST=play.example.com >> .env
#     docker compose -f compose.yaml -f compose.public.yaml up --build
#
# It needs Compose 2.24.4 or later. `ctl` and the console stay on loopback.
x-environment: &environment
  EVERSHARD_ALLOWED_ORIGINS: https://${PUBLIC_HOST:?the name that players reach this machine by}

services:
  login-1:
    environment:
      <<: *environment
      EVERSHARD_WEBSOCKET_URL: wss://${PUBLIC_HOST}/ws/login-1
    ports: !override ["7451:7451/udp"]

  login-2:
    environment:
      <<: *environment
      EVERSHARD_WEBSOCKET_URL: wss://${PUBLIC_HOST}/ws/login-2
    ports: !override ["7452:7451/udp"]

  game-1:
    environment:
      <<: *environment
      EVERSHARD_WEBSOCKET_URL: wss://${PUBLIC_HOST}/ws/game-1
    ports: !override ["7453:7451/udp"]

  game-2:
    environment:
      <<: *environment
      EVERSHARD_WEBSOCKET_URL: wss://${PUBLIC_HOST}/ws/game-2
    ports: !override ["7454:7451/udp"]

  nginx:
    volumes:
      - ./nginx-tls.conf:/etc/nginx/evershard/tls.conf:ro
      - ./tls:/etc/nginx/tls:ro
    ports: !override ["443:8443"]
