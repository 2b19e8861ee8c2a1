//! Nodes of another store, restored stores, and nodes that differ.

use evershard_client::{CallOutcome, CloseReason, Event};
use evershard_test_servers::{Postgres, Redis};

use crate::{
    fleet::Fleet,
    harness::{Backing, Cluster, ROLES, await_ready, expect_event, join, keep_joining, ping, soon},
    support::{evershard, run},
};

fn store_id(backing: &Backing) -> String {
    backing.sql("SELECT store_id FROM store_identity")
}

fn copy(from: &str, to: &str) {
    run(&mut evershard(&["--json", "store", "copy", from, to])).json();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dbmgr_on_another_database_is_refused_with_both_stores_named() {
    let mut cluster = Cluster::with_gateways();
    let ada = cluster.join("ada").await;
    let other = Backing::new(cluster.redis.url(), &Postgres::shared());
    let expect_refusal = |secret: Option<&str>| {
        let mut command = other.command("dbmgr");
        let refused = run(command.envs(secret.map(|secret| ("EVERSHARD_SECRET", secret))));
        refused.assert_failed_with(&format!("store is {}", store_id(&other)));
        refused.assert_failed_with(&format!("has store {}", store_id(&cluster.backing)));
    };
    expect_refusal(Some("8462d5a9b30f1e7c648d02a5e7b1c9f3"));
    // The other roles remember their store.
    cluster.dbmgr.process.kill();
    expect_refusal(None);

    let apart = other.start("dbmgr", &["--redis-prefix", "other"]);
    await_ready(&apart);
    let _dbmgr = cluster.add("dbmgr", &[]);
    soon(ada.log_out()).await.unwrap();
    let accounts = other.sql("SELECT count(*) FROM accounts");
    assert_eq!(accounts, "0");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dbmgr_on_a_backup_of_the_running_store_is_refused() {
    let cluster = Cluster::with_gateways();
    let _ada = cluster.join("ada").await;
    let backup = Backing::new(cluster.redis.url(), &Postgres::shared());
    copy(&cluster.backing.database, &backup.database);

    let refused = run(&mut backup.command("dbmgr"));

    refused.assert_failed_with(&format!("a copy of store {}", store_id(&backup)));
    refused.assert_failed_with(&cluster.dbmgr.node);
    cluster.add("dbmgr", &[]);
}

#[test]
fn a_dbmgr_whose_database_is_replaced_by_another_store_exits() {
    let cluster = Cluster::start();
    let before = store_id(&cluster.backing);
    cluster
        .backing
        .sql("UPDATE store_identity SET store_id = 7");
    let expected = format!("was store {before}, and is now store 7");
    cluster.dbmgr.process.finish().assert_failed_with(&expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_restore_an_old_ticket_does_not_open_a_newcomers_account() {
    let (redis, postgres) = (Redis::start(), Postgres::shared());
    let mut fleet = Fleet::start(Backing::new(redis.url(), &postgres));
    let (live, backup) = (fleet.backing.database.clone(), postgres.create_database());
    let ada = join(&fleet.url(), "ada").await;
    copy(&live, &backup);
    let bob = join(&fleet.url(), "bob").await;
    fleet.kill_all();

    // Bob finds no gateway until the newcomer has the character id that his had.
    fleet.backing.database.clone_from(&backup);
    let hidden = ROLES.map(|role| fleet.backing.start(role, &[]));
    let cyd = keep_joining(&hidden[1].url, "cyd").await;
    let id = |database, name| {
        let query = format!("SELECT id FROM characters WHERE name = '{name}'");
        Postgres::query(database, &query)
    };
    assert_eq!(id(&backup, "cyd"), id(&live, "bob"));
    fleet.add("appmgr", 0);

    expect_event(&ada, Event::Resumed).await;
    let closed = soon(bob.closed()).await;
    assert_eq!(closed.reason, CloseReason::CharacterRefused);
    assert_eq!(ping(&cyd).await, CallOutcome::Applied);
}

#[test]
fn a_game_names_a_grace_period_that_differs() {
    let cluster = Cluster::start();
    let mut game = cluster.add("game", &["--grace", "5"]);
    let line = game.process.log_line("--grace");
    assert!(
        line.contains("has 5s") && line.contains("told 30s"),
        "{line}"
    );
}
