# One image for every role. From the repository's root:
#
#     docker build -f deploy/Dockerfile -t evershard .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin evershard \
    && cp target/release/evershard /usr/local/bin/
# Bakes the 3D levels now, since a container may have nowhere to keep them.
RUN mkdir /cache && XDG_CACHE_HOME=/cache evershard check assets

FROM debian:bookworm-slim
# The authorities are for TLS to Redis, PostgreSQL and an accounts service; curl is for health checks.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local/bin/evershard /usr/local/bin/
COPY --from=build /cache /cache
USER 10001:10001
ENV XDG_CACHE_HOME=/cache \
    EVERSHARD_HTTP=0.0.0.0:7450 \
    EVERSHARD_LISTEN=0.0.0.0:7451 \
    EVERSHARD_LOG_FORMAT=json
EXPOSE 7440/tcp 7450/tcp 7451/udp 7451/tcp
HEALTHCHECK --interval=5s --timeout=2s CMD ["curl", "-fsS", "http://127.0.0.1:7450/healthz"]
# With no shell in between, the server gets SIGTERM itself, and drains.
ENTRYPOINT ["evershard"]
