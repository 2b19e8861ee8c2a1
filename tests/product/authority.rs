//! Delegated authority between real clients, on loopback.

use std::time::Duration;

use evershard::{
    Host, HostOptions,
    authority::{AuthorityPlugin, Delegation},
    client::{
        Account, CallOutcome, Client, Connector, Impairment, NetId,
        authority::{self, Grant},
    },
    prelude::*,
};
use serde_json::Value;

use crate::support::{TIMEOUT, evershard, run};

const BALLS: usize = 40;

/// More balls than one datagram has room for, on two spaces.
async fn host() -> Host {
    fn spawn(mut commands: Commands) {
        for _ in 0..BALLS {
            let delegation = (Delegation::new().component::<Position>(|_| Ok(())))
                .on_request()
                .or_nearest()
                .timeout(TIMEOUT);
            let name = "ball".to_owned();
            let everywhere = (Position::default(), Audience::Everyone);
            commands.spawn((Name { name }, everywhere, delegation));
        }
    }
    let game = crate::game::ships()
        .plugin("authority", AuthorityPlugin)
        .plugin("balls", |app: &mut App| _ = app.add_systems(Startup, spawn));
    game.host(HostOptions::new().spaces(2)).await.unwrap()
}

async fn join(host: &Host, name: &str) -> Client {
    let lossy = Impairment::default().loss(0.1).reordering(0.1);
    let connector = Connector::new(host.url()).unwrap();
    let connector = connector.with_impairment(lossy, lossy, 1);
    connector.play(Account::guest(), Some(name)).await.unwrap()
}

/// Tries `step` once a tick, until it holds.
async fn until(what: &str, mut step: impl FnMut() -> bool) {
    let steps = async {
        while !step() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(TIMEOUT, steps).await.expect(what);
}

fn balls(client: &Client) -> Vec<(NetId, f32)> {
    client.view(|view| {
        let balls = view.all::<Name>().filter(|(_, it)| it.name == "ball");
        let placed = balls.filter_map(|(ball, _)| Some((ball.id(), ball.pose()?.y)));
        placed.collect()
    })
}

fn are_at(client: &Client, height: f32) -> bool {
    balls(client).iter().filter(|it| it.1 == height).count() == BALLS
}

fn lift(client: &Client, grants: &[Grant], height: f32) {
    let updates = grants
        .iter()
        .map(|it| it.update().position(0.0, height, 0.0));
    client.write(updates).unwrap();
}

async fn take_all(client: &Client) -> Vec<Grant> {
    until("the balls", || balls(client).len() == BALLS).await;
    let request = |(ball, _)| client.call(&authority::request(ball)).unwrap();
    for call in balls(client).into_iter().map(request).collect::<Vec<_>>() {
        assert_eq!(client.outcome(call).await.unwrap(), CallOutcome::Applied);
    }
    client.grants()
}

/// Accepts what is offered, and lifts what is held, until the watcher sees every ball up there.
async fn lift_all(client: &Client, watcher: &Client, height: f32) {
    until("the lifted balls", || {
        for offer in client.offers() {
            client.call(&offer.accept()).unwrap();
        }
        lift(client, &client.grants(), height);
        are_at(watcher, height)
    })
    .await;
}

fn ctl(host: &Host, words: &[&str]) -> Value {
    let mut command = evershard(&["--json", "ctl", host.url()]);
    run((command.args(words)).env("EVERSHARD_ADMIN_TOKEN", host.admin_token())).json()
}

#[tokio::test(flavor = "multi_thread")]
async fn authority_moves_between_clients_and_a_former_primary_is_ignored() {
    let host = host().await;
    let (ada, bob) = (join(&host, "ada").await, join(&host, "bob").await);
    let adas = take_all(&ada).await;
    lift_all(&ada, &bob, 1.0).await;

    take_all(&bob).await;
    lift_all(&bob, &ada, 2.0).await;
    // Reliable, so that its outcome shows it to have arrived.
    let stale = adas[0].update().position(0.0, 9.0, 0.0).into_release();
    let outcome = ada.outcome(ada.call(&stale).unwrap()).await.unwrap();
    assert_eq!(outcome, CallOutcome::Refused("that term is over".into()));
    assert!(are_at(&ada, 2.0) && ada.grants().is_empty());

    bob.enter("belt", "").await.unwrap();
    assert_eq!(bob.grants(), []);
    lift_all(&ada, &ada, 3.0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_term_outlasts_a_connection_a_migration_or_the_plugin() {
    let host = host().await;
    let ada = join(&host, "ada").await;
    let first = take_all(&ada).await;

    ada.cut_link();
    until("the resume", || ada.stats().resumes > 0).await;
    let is_old = |grant: &Grant| first.contains(grant);
    until("the terms' end", || !ada.grants().iter().any(is_old)).await;
    take_all(&ada).await;
    lift_all(&ada, &ada, 1.0).await;

    let world = ctl(&host, &["worlds"])[0].clone();
    let nodes = ctl(&host, &["nodes"]);
    let is_other = |node: &&Value| node["role"] == "space" && node["id"] != world["space"];
    let other = nodes.as_array().unwrap().iter().find(is_other).unwrap();
    let [world, other] = [&world, other].map(|row| row["id"].as_str().unwrap());
    ctl(&host, &["migrate", world, other]);
    until("the fresh view", || are_at(&ada, 0.0)).await;
    assert_eq!(ada.grants(), []);
    take_all(&ada).await;
    lift_all(&ada, &ada, 2.0).await;

    ctl(&host, &["plugin", "remove", "authority"]);
    until("the grants' end", || ada.grants().is_empty()).await;
    ctl(&host, &["plugin", "add", "authority"]);
    let request = authority::request(balls(&ada)[0].0);
    until("the plugin", || {
        ada.call(&request).is_ok() && !ada.grants().is_empty()
    })
    .await;
    assert_eq!(ada.grants().len(), 1);
}
