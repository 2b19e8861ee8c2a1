//! The roles' commands: starting, probes and stopping.

use evershard_test_servers::{PASSWORD, Postgres, Redis};
use rustix::process::Signal;

use crate::{
    harness::{Backing, Cluster, ROLES, SECRET, await_ready, expect_event, join, ping, soon},
    support::{Server, dev, evershard, json_command, run, wait_until},
};

#[test]
fn no_role_starts_without_a_strong_secret_or_shows_one() {
    let redis = Redis::start();
    let backing = Backing {
        redis: redis.url(),
        database: format!("postgress://ada:{PASSWORD}@localhost/store"),
    };
    for role in ROLES {
        let missing = run(backing.command(role).env_remove("EVERSHARD_SECRET"));
        missing.assert_failed_with("EVERSHARD_SECRET");
        let weak = run(backing.command(role).env("EVERSHARD_SECRET", "hunter2"));
        weak.assert_failed_with("shorter than");
        assert!(!weak.stderr.contains("hunter2"));
        let help = run(backing.command(role).arg("--help")).stdout.concat();
        assert!(help.contains("--redis") && !help.contains(SECRET) && !help.contains(PASSWORD));
    }
    let mistyped = run(&mut backing.command("dbmgr"));
    mistyped.assert_failed_with("database URL");
    assert!(!mistyped.stderr.contains(PASSWORD));
}

#[tokio::test(flavor = "multi_thread")]
async fn roles_listen_before_redis_and_postgres_and_serve_once_those_are_up() {
    let (mut redis, mut postgres) = (Redis::start(), Postgres::start());
    let backing = Backing::new(redis.url(), &postgres);
    redis.kill();
    postgres.kill();
    let servers = ROLES.map(|role| backing.start(role, &[]));
    for server in &servers {
        assert_eq!(
            (server.get("/healthz").0, server.get("/readyz").0),
            (200, 503)
        );
    }
    assert_eq!(servers[4].get("/login").0, 503);
    redis.restart();
    postgres.restart();
    servers.iter().for_each(await_ready);
    let ada = join(&servers[4].url, "ada").await;
    soon(ada.log_out()).await.unwrap();
    // The dbmgr goes last.
    for server in servers.into_iter().rev() {
        server.process.signal(Signal::TERM);
        let ended = server.process.finish();
        assert!(ended.status.success(), "{ended:#?}");
        assert!(!ended.stderr.contains(PASSWORD) && !ended.stderr.contains(SECRET));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_space_that_is_terminated_or_drained_hands_its_worlds_over_and_exits() {
    let cluster = Cluster::with_gateways();
    let ada = cluster.join("ada").await;
    let second = cluster.add("space", &[]);
    cluster.space.process.signal(Signal::TERM);
    assert!(cluster.space.process.finish().status.success());
    let third = cluster.backing.start("space", &[]);
    let drained = cluster.appmgr.ctl(&format!("drain {}", second.node));
    assert!(drained.status.success(), "{drained:#?}");
    assert!(second.process.finish().status.success());
    assert_eq!(cluster.appmgr.ctl("worlds").json()[0]["space"], third.node);
    soon(ada.log_out()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_signal_ends_a_drain_that_cannot_save() {
    let mut cluster = Cluster::with_gateways();
    let _ada = cluster.join("ada").await;
    cluster.dbmgr.process.kill();
    cluster.space.process.signal(Signal::TERM);
    let space = cluster.space;
    wait_until("the drain", || space.get("/readyz").1.contains("draining"));
    space.process.signal(Signal::TERM);
    space.process.finish().assert_failed_with("second signal");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dev_world_is_copied_to_postgres_and_played_there() {
    let (data, postgres) = (tempfile::tempdir().unwrap(), Postgres::shared());
    let server = Server::start(&mut dev(data.path()));
    let ada = join(&server.url, "ada").await;
    soon(ada.enter("belt", "")).await.unwrap();
    soon(ada.log_out()).await.unwrap();
    let redis = Redis::start();
    let backing = Backing::new(redis.url(), &postgres);
    let from = data.path().to_str().unwrap();
    let copy = || run(json_command("store copy").args([from, &backing.database]));
    assert_eq!(copy().json()["rows"]["accounts"], 1);
    copy().assert_failed_with("empty");
    let servers = backing.start_all("60");
    let ada = join(&servers[4].url, "ada").await;
    assert_eq!(ada.view(|view| view.map().to_owned()), "belt");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_resumes_into_a_restarted_dev_with_its_new_certificate() {
    let data = tempfile::tempdir().unwrap();
    // An address that no other test uses, so that its ports stay free.
    let start = |http: &str| {
        let mut command = evershard(&["dev", "--http", http, "--listen", "127.0.5.1:0"]);
        Server::start(command.arg("--data").arg(data.path()))
    };
    let mut first = start("127.0.5.1:0");
    let ada = join(&first.url, "ada").await;
    first.process.kill();
    let _second = start(first.url.trim_start_matches("http://"));
    expect_event(&ada, evershard_client::Event::Resumed).await;
    assert_eq!(ping(&ada).await, evershard_client::CallOutcome::Applied);
}
