//! What only Redis can show.

use evershard_test_servers::{PASSWORD, Redis, Sentinels};
use futures_util::FutureExt;

use super::*;
use crate::directory::contract::{LONG, eventually, route};

fn directory(url: &str) -> RedisDirectory {
    RedisDirectory::new(url, "test", &secret()).unwrap()
}

fn secret() -> ClusterSecret {
    ClusterSecret::new(b"ours")
}

fn lease(node: u64) -> Lease {
    Lease {
        node,
        role: Role::Login.into(),
        ..Lease::default()
    }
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
    let error = RedisDirectory::new(&url.replace("ca.pem", "redis.conf"), "", &secret()).err();
    assert!(error.unwrap().to_string().contains("no PEM certificate"));
}

#[tokio::test]
async fn prefixes_keep_clusters_apart_and_every_key_expires() {
    let redis = Redis::start();
    let (ours, theirs) = (
        directory(&redis.url()),
        RedisDirectory::new(&redis.url(), "b", &secret()),
    );
    until_it_writes(&ours, 9).await;
    until_it_writes(&theirs.unwrap(), 10).await;
    assert_eq!(ours.route(WorldId(7)).await.unwrap(), Some(route(9)));
    ours.put_lease(Lease::default(), LONG).await.unwrap();
    let grant = Grant::default();
    ours.put_token(b"t", grant, LONG).await.unwrap();
    assert!(redis.command(&["INFO"]).contains("keys=5,expires=5"));
    assert_eq!(redis.command(&["KEYS", "test:*"]).lines().count(), 4);
}

#[tokio::test]
async fn it_follows_sentinel_from_a_live_master_and_from_a_dead_one() {
    let mut set = Sentinels::start();
    set.sentinels[0].kill();
    let directory = directory(&set.url());
    until_it_writes(&directory, 1).await;
    let writes_to = async |server: &Redis, world: u64| {
        let key = directory.stamped_key("route", world);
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

#[tokio::test]
async fn a_sentinel_that_names_a_master_off_loopback_gets_no_password_sent_there() {
    let set = Sentinels::start();
    // This reaches the test's own server, but does not count as loopback.
    let port = set.servers[0].port().to_string();
    let monitor = ["SENTINEL", "MONITOR", "far", "0.0.0.0", &port, "2"];
    assert_eq!(set.sentinels[1].command(&monitor), "OK");
    let directory = directory(&set.url().replace("/evershard", "/far"));
    let error = until_it_fails_at_once(&directory).await;
    assert!(
        error.contains("0.0.0.0") && error.contains("in clear"),
        "{error}"
    );
}

#[tokio::test]
async fn the_manuals_acls_are_enough_under_sentinel() {
    let set = Sentinels::start();
    let allow = |server: &Redis, rules: &str| {
        let command = format!("ACL SETUSER node on >word {rules}");
        assert_eq!(server.command(&Vec::from_iter(command.split(' '))), "OK");
    };
    let rules = "~test:* +get +mget +set +del +pexpire +sadd +srem +smembers +zadd +zrange +zrem \
                 +zremrangebyrank +subscribe +pubsub|numsub &test:* +role";
    allow(&set.servers[0], rules);
    for sentinel in &set.sentinels {
        allow(
            sentinel,
            "+role +sentinel|masters +sentinel|master +sentinel|slaves",
        );
    }
    let url = set.url().replace(&format!(":{PASSWORD}"), "node:word");
    for parameter in ["", "&password_in_clear=true"] {
        let directory = directory(&format!(
            "{url}?sentinel_user=node&sentinel_password=word{parameter}"
        ));
        until_it_writes(&directory, 1).await;
        eventually(async || directory.subscription.id() != 0).await;
    }
}

#[tokio::test]
async fn a_lease_goes_with_its_process_and_comes_back_with_a_lost_subscription() {
    let redis = Redis::start();
    let (reader, owner) = (directory(&redis.url()), directory(&redis.url()));
    let is_listed = async || reader.leases(Role::Login).await.unwrap() == [lease(1)];
    eventually(async || owner.subscription.id() != 0).await;
    owner.put_lease(lease(1), LONG).await.unwrap();
    assert!(is_listed().await);

    assert_ne!(redis.command(&["CLIENT", "KILL", "TYPE", "pubsub"]), "0");
    eventually(is_listed).await;

    drop(owner);
    eventually(async || !is_listed().await).await;
}

#[tokio::test]
async fn what_was_written_without_the_secret_or_moved_to_another_key_counts_for_nothing() {
    let redis = Redis::start();
    let ours = directory(&redis.url());
    let mut forger = RedisDirectory::new(&redis.url(), "test", &ClusterSecret::new(b"")).unwrap();
    forger.stamp.clone_from(&ours.stamp);
    until_it_writes(&ours, 1).await;
    until_it_writes(&forger, 9).await;
    let grant = Grant::default();
    forger.put_token(b"forged", grant, LONG).await.unwrap();
    forger.put_lease(lease(1), LONG).await.unwrap();
    ours.put_token(b"real", grant, LONG).await.unwrap();
    let (real, moved) = (ours.token_key(b"real"), ours.token_key(b"moved"));
    assert_eq!(redis.command(&["RENAME", &real, &moved]), "OK");

    assert_eq!(ours.take_token(b"forged").await.unwrap(), None);
    assert_eq!(ours.take_token(b"moved").await.unwrap(), None);
    assert_eq!(ours.leases(Role::Login).await.unwrap(), []);
    assert_eq!(ours.unsigned_leases(Role::Login).await.unwrap(), [lease(1)]);
    assert_eq!(ours.route(WorldId(7)).await.unwrap(), None);
    ours.put_route(route(2), LONG).await.unwrap();
    assert_eq!(ours.route(WorldId(7)).await.unwrap(), Some(route(2)));
}

#[tokio::test]
async fn a_redis_that_takes_no_leases_is_named_and_never_reads_as_empty() {
    let redis = Redis::start();
    let directory = directory(&redis.url());
    until_it_writes(&directory, 1).await;
    for (fault, mend, cause) in [
        (
            ["CONFIG", "SET", "maxmemory", "1"],
            ["CONFIG", "SET", "maxmemory", "0"],
            "out of memory",
        ),
        (
            ["ACL", "SETUSER", "default", "-sadd"],
            ["ACL", "SETUSER", "default", "+sadd"],
            "'sadd'",
        ),
    ] {
        assert_eq!(redis.command(&fault), "OK");
        let refused = directory.put_lease(lease(1), LONG).await.unwrap_err();
        let unlisted = directory.leases(Role::Game).await.unwrap_err();
        for error in [refused, unlisted] {
            assert!(error.to_string().contains(cause), "{error}");
        }
        assert_eq!(redis.command(&mend), "OK");
        directory.put_lease(lease(1), LONG).await.unwrap();
        assert_eq!(directory.leases(Role::Login).await.unwrap(), [lease(1)]);
    }
}
