//! What processes say and do while they cannot save.

use evershard_client::CallOutcome;
use evershard_test_servers::{Postgres, Redis};
use rustix::process::Signal;

use crate::{
    harness::{Backing, Cluster, join, keep_joining, ping, soon},
    support::{Server, wait_until},
};

fn await_unready(server: &Server, cause: &str) {
    wait_until(
        cause,
        || matches!(server.get("/readyz"), (503, body) if body.contains(cause)),
    );
    assert_eq!(server.get("/healthz").0, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_the_store_nobody_is_ready_and_a_space_that_stops_names_what_is_unsaved() {
    let (redis, mut postgres) = (Redis::start(), Postgres::start());
    let backing = Backing::new(redis.url(), &postgres);
    let servers = backing.start_all("2");
    let _ada = join(&servers[1].url, "ada").await;

    postgres.kill();

    (servers.iter()).for_each(|server| await_unready(server, "the store is unavailable"));
    let [_dbmgr, _appmgr, space, _game, _login] = servers;
    space.process.signal(Signal::TERM);
    let stopped = space.process.finish();
    stopped.assert_failed_with("not saved");
    stopped.assert_failed_with("(harbor, its last ");
    assert!(!stopped.stderr.contains("is saved") && !stopped.stderr.contains("are saved"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_that_is_stopped_all_at_once_in_an_outage_saves_when_the_store_returns() {
    let (redis, mut postgres) = (Redis::start(), Postgres::start());
    let backing = Backing::new(redis.url(), &postgres);
    let servers = backing.start_all("60");
    let _ada = join(&servers[1].url, "ada").await;
    postgres.kill();
    await_unready(&servers[0], "the store is unavailable");

    (servers.iter()).for_each(|server| server.process.signal(Signal::TERM));
    let [dbmgr, _appmgr, mut space, _game, _login] = servers;
    space.process.log_line("a world cannot move");
    postgres.restart();

    for stopped in [space.process.finish(), dbmgr.process.finish()] {
        assert!(stopped.status.success(), "{stopped:#?}");
    }
    let held = backing.sql("SELECT count(holder) FROM characters");
    assert_eq!(held, "0");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_redis_is_named_and_play_and_saving_go_on() {
    let mut cluster = Cluster::start();
    let (game, login) = (cluster.add("game", &[]), cluster.add("login", &[]));
    let ada = cluster.join("ada").await;
    soon(ada.enter("belt", "")).await.unwrap();
    let redis = &cluster.redis;
    let limit = |bytes| redis.command(&["CONFIG", "SET", "maxmemory", bytes]);

    assert_eq!(limit("1"), "OK");

    for server in [
        &game,
        &login,
        &cluster.space,
        &cluster.appmgr,
        &cluster.dbmgr,
    ] {
        await_unready(server, "Redis is out of memory");
    }
    cluster.space.process.log_line("Redis is out of memory");
    let leases = || redis.command(&["KEYS", "*:lease:*"]);
    wait_until("every lease to expire", || leases().is_empty());
    // This needs the addresses of the appmgr, the dbmgr and the space.
    soon(ada.enter("wreck", "")).await.unwrap();
    assert_eq!(limit("0"), "OK");
    let bob = keep_joining(&cluster.appmgr.url, "bob").await;
    assert_eq!(ping(&bob).await, CallOutcome::Applied);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_runs_on_a_redis_without_scripts_or_recent_commands() {
    let (redis, postgres) = (Redis::start_with_few_commands(), Postgres::shared());
    let backing = Backing::new(redis.url(), &postgres);
    let servers = backing.start_all("60");
    let ada = join(&servers[1].url, "ada").await;
    soon(ada.enter("wreck", "")).await.unwrap();
    soon(ada.log_out()).await.unwrap();
}
