//! What only Redis can show.

use evershard_test_servers::{PASSWORD, Redis, Sentinels};
use futures_util::FutureExt;

use super::*;
use crate::directory::contract::{LONG, eventually, route};

fn directory(url: &str) -> RedisDirectory {
    RedisDirectory::new(url, "test").unwrap()
}

async fn until_it_writes(directory: &RedisDirectory, epoch: u64) {
    eventually(async || directory.put_route(route(epoch), LONG).await.is_ok()).await;
}

/// Waits until a command fails without waiting for anything, and returns the error.
async fn until_it_fails_at_once(directory: &RedisDirectory) -> String {
    let attempt = || directory.route(WorldId(7)).now_or_never()?.err();
    eventually(async || attempt().is_some()).await;
    attempt().unwrap().to_string()
}

#[tokio::test]
async fn it_waits_for_redis_to_start_and_follows_an_empty_restart() {
    let mut redis = Redis::start();
    redis.kill();
    let directory = directory(&redis.url());
    let error = until_it_fails_at_once(&directory).await;
    assert!(error.contains(&redis.port().to_string()), "{error}");
    redis.restart();
    until_it_writes(&directory, 5).await;
    redis.restart();
    until_it_writes(&directory, 1).await;
    assert_eq!(directory.route(WorldId(7)).await.unwrap(), Some(route(1)));
}

#[tokio::test]
async fn a_frozen_redis_fails_commands_at_once_until_it_wakes() {
    let redis = Redis::start();
    let directory = directory(&redis.url());
    until_it_writes(&directory, 1).await;
    redis.freeze();
    until_it_fails_at_once(&directory).await;
    redis.thaw();
    until_it_writes(&directory, 2).await;
}

#[tokio::test]
async fn tls_needs_the_authority_and_the_password_and_shows_neither() {
    let (redis, other) = (Redis::start_with_tls(), Redis::start_with_tls());
    let url = redis.url();
    until_it_writes(&directory(&url), 1).await;
    let authority = |redis: &Redis| redis.ca_file().display().to_string();
    for (url, problem) in [
        (url.replace(PASSWORD, "wrong-sesame"), "WRONGPASS"),
        (
            url.replace(&authority(&redis), &authority(&other)),
            "certificate",
        ),
    ] {
        let directory = directory(&url);
        let error = async || directory.leases(Role::Game).await.unwrap_err().to_string();
        eventually(async || error().await.contains("Redis at")).await;
        let error = error().await;
        assert!(
            error.contains(problem) && !error.contains("sesame"),
            "{error}"
        );
    }
    let error = RedisDirectory::new(&url.replace("ca.pem", "redis.conf"), "").err();
    assert!(error.unwrap().to_string().contains("no PEM certificate"));
}

#[tokio::test]
async fn prefixes_keep_clusters_apart_and_every_key_expires() {
    let redis = Redis::start();
    let (ours, theirs) = (
        directory(&redis.url()),
        RedisDirectory::new(&redis.url(), "b"),
    );
    until_it_writes(&ours, 9).await;
    until_it_writes(&theirs.unwrap(), 10).await;
    assert_eq!(ours.route(WorldId(7)).await.unwrap(), Some(route(9)));
    ours.put_lease(Lease::default(), LONG).await.unwrap();
    let grant = Grant::default();
    ours.put_token(b"t", grant, LONG).await.unwrap();
    assert!(redis.command(&["INFO"]).contains("keys=4,expires=4"));
    assert_eq!(redis.command(&["KEYS", "test:*"]).lines().count(), 3);
}

#[tokio::test]
async fn it_follows_sentinel_from_a_live_master_and_from_a_dead_one() {
    let mut set = Sentinels::start();
    set.sentinels[0].kill();
    let directory = directory(&set.url());
    until_it_writes(&directory, 1).await;
    let writes_to = async |server: &Redis, world: u64| {
        let key = format!("test:route:{world}");
        eventually(async || {
            let _ = directory.put_route(Route { world, ..route(1) }, LONG).await;
            server.command(&["EXISTS", &key]) == "1"
        })
        .await;
    };

    let fail_over = ["SENTINEL", "FAILOVER", "evershard"];
    eventually(async || set.sentinels[2].command(&fail_over) == "OK").await;
    let promoted = set.servers[1].port();
    eventually(async || set.master().port() == promoted).await;
    writes_to(&set.servers[1], 8).await;

    eventually(async || set.servers[0].command(&["ROLE"]).contains("connected")).await;
    set.fail_over();
    writes_to(&set.servers[0], 9).await;
}
