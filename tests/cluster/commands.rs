//! The roles' commands: starting, probes and stopping.

use evershard_test_servers::{PASSWORD, Postgres, Redis};
use rustix::process::Signal;

use crate::{
    harness::{Backing, Cluster, SECRET, await_status, expect_event, join, ping, soon},
    support::{Server, dev, evershard, run},
};

const ROLES: [&str; 5] = ["login", "game", "space", "appmgr", "dbmgr"];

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
    let backing = Backing {
        redis: redis.url(),
        database: postgres.create_database(),
    };
    redis.kill();
    postgres.kill();
    let servers = ROLES.map(|role| Server::start(&mut backing.command(role)));
    for server in &servers {
        assert_eq!(
            (server.get("/healthz").0, server.get("/readyz").0),
            (200, 503)
        );
    }
    assert_eq!(servers[0].get("/login").0, 503);
    redis.restart();
    postgres.restart();
    for server in &servers {
        await_status(server, "/readyz", 200);
    }
    soon(join(&servers[0].url, "ada").await.log_out())
        .await
        .unwrap();
    for server in servers {
        server.process.signal(Signal::TERM);
        let ended = server.process.finish();
        assert!(ended.status.success(), "{ended:#?}");
        assert!(!ended.stderr.contains(PASSWORD) && !ended.stderr.contains(SECRET));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_space_that_is_terminated_or_drained_hands_its_worlds_over_and_exits() {
    let cluster = Cluster::start();
    let _gateways = (cluster.add("game", &[]), cluster.add("login", &[]));
    let ada = cluster.join("ada").await;
    let second = cluster.add("space", &[]);
    cluster.space.process.signal(Signal::TERM);
    assert!(cluster.space.process.finish().status.success());
    let third = Server::start(&mut cluster.backing.command("space"));
    let drained = cluster.appmgr.ctl(&format!("drain {}", second.node));
    assert!(drained.status.success(), "{drained:#?}");
    assert!(second.process.finish().status.success());
    assert_eq!(cluster.appmgr.ctl("worlds").json()[0]["space"], third.node);
    soon(ada.log_out()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_signal_ends_a_drain_that_cannot_save() {
    let mut cluster = Cluster::start();
    let _gateways = (cluster.add("game", &[]), cluster.add("login", &[]));
    let _ada = cluster.join("ada").await;
    cluster.dbmgr.process.kill();
    cluster.space.process.signal(Signal::TERM);
    crate::support::wait_for("the drain", || {
        cluster
            .space
            .get("/readyz")
            .1
            .contains("draining")
            .then_some(())
    });
    cluster.space.process.signal(Signal::TERM);
    cluster
        .space
        .process
        .finish()
        .assert_failed_with("second signal");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dev_world_is_copied_to_postgres_and_played_there() {
    let (data, postgres) = (tempfile::tempdir().unwrap(), Postgres::shared());
    let server = Server::start(&mut dev(data.path()));
    let ada = join(&server.url, "ada").await;
    soon(ada.enter("belt", "")).await.unwrap();
    soon(ada.log_out()).await.unwrap();
    let redis = Redis::start();
    let backing = Backing {
        redis: redis.url(),
        database: postgres.create_database(),
    };
    let from = data.path().to_str().unwrap();
    let copy = || {
        run(&mut evershard(&[
            "--json",
            "store",
            "copy",
            from,
            &backing.database,
        ]))
    };
    assert_eq!(copy().json()["rows"]["accounts"], 1);
    copy().assert_failed_with("empty");
    let servers = ROLES.map(|role| Server::start(&mut backing.command(role)));
    await_status(&servers[0], "/readyz", 200);
    let ada = join(&servers[0].url, "ada").await;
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
