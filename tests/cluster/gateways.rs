//! Game gateways that drain and die, and what operators say and do through them.

use std::{collections::BTreeSet, time::Duration};

use evershard_client::{
    Account, CallOutcome, Client, CloseReason, Connector, Event, Refusal, WorldEvent,
};
use rustix::process::Signal;
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::{
    harness::{Cluster, await_ready, await_status, discover, expect_event, ping, soon},
    support::{PASSWORD, Terminal, wait_until},
};

#[tokio::test(flavor = "multi_thread")]
async fn a_draining_game_moves_its_clients_and_loses_no_call() {
    let cluster = Cluster::start();
    let (old, _login) = (cluster.add("game", &[]), cluster.add("login", &[]));
    let (ada, bob) = (cluster.join("ada").await, cluster.join("bob").await);
    let new = cluster.add("game", &[]);
    let me = ada.view(|view| view.my_id());
    old.process.signal(Signal::TERM);
    let exit = spawn_blocking(move || old.process.finish());
    let mut open = BTreeSet::new();
    while !exit.is_finished() {
        open.insert(ada.call_json("Stop", &json!({})).unwrap());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    assert!(exit.await.unwrap().status.success());
    while !open.is_empty() {
        match soon(ada.next_event()).await.unwrap() {
            Event::World(WorldEvent::Outcome { call, outcome, .. }) => {
                assert_eq!((open.remove(&call), outcome), (true, CallOutcome::Applied));
            }
            event => assert!(!matches!(event, Event::Closed(_) | Event::Dropped { .. })),
        }
    }
    assert!(ada.stats().resumes >= 1 && ada.view(|view| view.my_id()) == me);
    assert_eq!(ping(&bob).await, CallOutcome::Applied);
    assert!(new.get("/metrics").1.contains("evershard_game_players 2"));
    assert_eq!(
        discover(&cluster.appmgr, "/game")["alternatives"],
        json!([])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_last_game_to_drain_tells_its_clients_that_it_is_shutting_down() {
    let cluster = Cluster::start();
    let (game, login) = (cluster.add("game", &[]), cluster.add("login", &[]));
    let connector = Connector::new(&login.url).unwrap().with_resume(false);
    let ada = soon(connector.play(Account::guest(), None)).await.unwrap();
    let drained = cluster.appmgr.ctl(&format!("drain {}", game.node));
    assert!(drained.status.success(), "{drained:#?}");
    assert_eq!(soon(ada.closed()).await.reason, CloseReason::ShuttingDown);
    assert!(game.process.finish().status.success());
    assert!(await_status(&login, "/login", 503).contains("no game"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_games_player_resumes_through_another_into_the_same_dungeon() {
    let cluster = Cluster::start();
    let (mut old, _login) = (cluster.add("game", &[]), cluster.add("login", &[]));
    let ada = cluster.join("ada").await;
    soon(ada.enter("wreck", "")).await.unwrap();
    let world = |client: &Client| client.view(|view| view.world());
    let (dungeon, _new) = (world(&ada), cluster.add("game", &[]));
    old.process.kill();
    expect_event(&ada, Event::Resumed).await;
    assert_eq!(
        (ping(&ada).await, world(&ada)),
        (CallOutcome::Applied, dungeon)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn gateways_that_die_with_a_lease_stop_nobody_from_logging_in() {
    let cluster = Cluster::with_gateways();
    drop((cluster.add("game", &[]), cluster.add("login", &[])));
    let names = ["ada", "bob", "cyd", "dee"];
    futures_util::future::join_all(names.map(|name| cluster.join(name))).await;
    for path in ["/login", "/game"] {
        let is_alone = || discover(&cluster.appmgr, path)["alternatives"] == json!([]);
        wait_until("the lease to end", is_alone);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_emptied_directory_locks_no_account_out() {
    let mut cluster = Cluster::start();
    let (_game, login) = (cluster.add("game", &[]), cluster.add("login", &[]));
    let ada = cluster.join("ada").await;
    cluster.redis.kill();
    await_status(&login, "/readyz", 503);
    assert_eq!(ping(&ada).await, CallOutcome::Applied);
    cluster.redis.restart();
    let connector = Connector::new(&login.url).unwrap();
    let account = Account::named("ada", PASSWORD);
    // Each node finds Redis again in its own time.
    let _again = soon(async {
        loop {
            await_ready(&login);
            if let Ok(client) = connector.play(account.clone(), None).await {
                break client;
            }
        }
    })
    .await;
    assert_eq!(soon(ada.closed()).await.reason, CloseReason::Displaced);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_announcement_reaches_the_clients_of_every_game() {
    let cluster = Cluster::with_gateways();
    let ada = cluster.join("ada").await;
    let _second = cluster.add("game", &[]);
    let mut bob = Terminal::join(&cluster.appmgr.url, "bob");
    assert!(cluster.appmgr.ctl("announce ahoy").status.success());
    let text = "ahoy".to_owned();
    expect_event(&ada, Event::Announcement { text }).await;
    assert_eq!(bob.event("announcement")["text"], "ahoy");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ban_is_told_only_to_one_who_knows_the_password() {
    let cluster = Cluster::with_gateways();
    let connector = Connector::new(&cluster.appmgr.url).unwrap();
    let ada = cluster.join("ada").await;
    let mut early = soon(connector.log_in()).await.unwrap();
    early.sign_in("ada", PASSWORD).await.unwrap();
    let character = early.characters().await.unwrap()[0].id;
    assert!(cluster.appmgr.ctl("ban ada").status.success());
    soon(ada.closed()).await;
    let refused = early.select(character).await.unwrap_err();
    assert_eq!(refused.refusal(), Some(Refusal::Banned));
    let mut login = soon(connector.log_in()).await.unwrap();
    for (password, reason) in [
        ("guess", Refusal::WrongCredentials),
        (PASSWORD, Refusal::Banned),
    ] {
        let refused = login.sign_in("ada", password).await.unwrap_err();
        assert_eq!(refused.refusal(), Some(reason));
    }
}
