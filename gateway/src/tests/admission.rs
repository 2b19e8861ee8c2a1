use std::time::Duration;

use bytes::Bytes;
use evershard_cluster::node::{Environment, Node};
use evershard_protocol::{
    ids::StoreId,
    proto::{
        game::{CloseReason::*, Hello, hello::Proof::*, to_game},
        node::{self, Lease, Role},
    },
};
use evershard_transport::Clock;
use tokio::time::{advance, sleep};

use super::cluster::{Cluster, grant};
use crate::game::{self, Game, Settings};

#[tokio::test(start_paused = true)]
async fn spent_expired_empty_and_truncated_tokens_fail() {
    let (cluster, game, _space) = Cluster::running().await;
    let expired = cluster.token(1).await;
    advance(Duration::from_secs(30)).await;
    let (spent, whole) = (cluster.token(2).await, cluster.token(3).await);
    let mut first = cluster.hello(&game, Token(spent.clone()), 0).await;
    first.welcome().await;
    drop(first);
    let (truncated, huge) = (whole.slice(..31), vec![0; 9000].into());
    for token in [spent, expired, Bytes::new(), truncated, huge] {
        assert_eq!(cluster.refusal(&game, Token(token)).await.reason, BadToken);
    }
    let metric = r#"evershard_gateway_closes_total{role="game",reason="CLOSE_REASON_BAD_TOKEN"} 5"#;
    cluster.expect_metric(metric);
    cluster.expect_empty(&game, 3).await;
}

#[tokio::test(start_paused = true)]
async fn a_ticket_resumes_on_another_gateway_until_it_expires() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (mut player, first) = cluster.welcome(&game, 1).await;
    assert_eq!(first.grace_ms, 30_000);
    assert_eq!(space.admit().await.attach.attempt, 0);
    let mut latest = Bytes::new();
    for _ in 0..4 {
        latest = player.welcome().await.ticket;
    }
    assert_eq!(cluster.presence(1).await.unwrap().login, grant(1).login);
    drop(player);
    cluster.expect_empty(&game, 1).await;
    sleep(Settings::default().grace).await;
    space.break_link();

    let (other, token) = (cluster.game().await, cluster.token(1).await);
    for bad in [first.ticket, Bytes::new(), latest.slice(..63), token] {
        assert_eq!(cluster.refusal(&other, Ticket(bad)).await.reason, BadTicket);
    }
    let _player = cluster.hello(&other, Ticket(latest), 2).await;
    let attach = space.admit().await.attach;
    assert_eq!(attach.grant, Some(grant(1)));
    assert_eq!((attach.attempt, attach.view), (2, 1));
    assert_eq!(cluster.presence(1).await.unwrap().attempt, 2);
}

#[tokio::test(start_paused = true)]
async fn the_end_of_an_older_connection_leaves_the_newer_one_flagged() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (old, welcome) = cluster.welcome(&game, 1).await;
    let applicant = space.admit().await;
    let _new = cluster.hello(&game, Ticket(welcome.ticket), 1).await;
    space.admit().await;
    drop(old);
    space.expect_detach(applicant).await;
    assert_eq!(cluster.presence(1).await.unwrap().attempt, 1);
}

#[tokio::test(start_paused = true)]
async fn a_connection_without_a_proper_hello_is_closed() {
    let (cluster, game, mut space) = Cluster::running().await;
    let mut silent = cluster.connect(&game).await;
    silent.connection.send_datagram("early".into()).unwrap();
    assert_eq!(silent.closed().await, TimedOut);

    let mut rude = cluster.connect(&game).await;
    rude.say("no hello");
    assert_eq!(rude.closed().await, ProtocolViolation);

    let mut foreign = cluster.connect(&game).await;
    foreign.send(to_game::Kind::Hello(Hello::default()));
    assert_eq!(foreign.closed().await, ProtocolVersion);

    let (mut twice, applicant) = cluster.enter(&game, &mut space, 1).await;
    twice.send(to_game::Kind::Hello(Hello::default()));
    assert_eq!(twice.closed().await, ProtocolViolation);
    space.expect_detach(applicant).await;
    cluster.expect_empty(&game, 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_full_gateway_says_to_try_again() {
    let cluster = Cluster::start().await;
    let (node, server) = cluster.listen(Role::Game);
    let settings = Settings {
        max_connections: 1,
        ..Settings::default()
    };
    let game = game::start(node, server, settings).await.unwrap();
    let _first = cluster.join(&game, 1).await;
    assert_eq!(cluster.connect(&game).await.closed().await, TryAgain);
    cluster.expect_metric(r#"evershard_gateway_connections{role="game"} 1"#);
}

/// A game of a cluster on this store, whose clock is `skew` ahead.
async fn game_of_store(cluster: &Cluster, store: u64, skew: Duration) -> Game {
    let now = cluster.environment.clock.unix_time();
    let (_, server) = cluster.listen(Role::Game);
    let environment = Environment {
        clock: Clock::starting_at(now + skew),
        ..cluster.environment.clone()
    };
    let node = Node::new(Role::Game, &environment);
    let founded = node::Cluster::founded(StoreId(store), now);
    node.membership().meet(Some(founded)).unwrap();
    let started = game::start(node, server, Settings::default());
    started.await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_ticket_holds_under_any_clock_but_only_for_its_own_store() {
    let (cluster, elsewhere) = (Cluster::start().await, Cluster::start().await);
    let token = async || Token(cluster.token_ending(1, &1_u64.to_be_bytes()).await);
    let first = game_of_store(&cluster, 1, Duration::ZERO).await;
    let mut player = cluster.hello(&first, token().await, 0).await;
    let ticket = Ticket(player.welcome().await.ticket);

    let skewed = game_of_store(&cluster, 1, Duration::from_secs(86_400)).await;
    let mut resumed = cluster.hello(&skewed, ticket.clone(), 1).await;
    assert!(!resumed.welcome().await.ticket.is_empty());

    let other = game_of_store(&cluster, 2, Duration::ZERO).await;
    for (proof, reason) in [(ticket.clone(), BadTicket), (token().await, BadToken)] {
        let closed = cluster.refusal(&other, proof).await;
        assert_eq!(closed.reason, reason);
        assert!(closed.message.contains("store 1, and this node to store 2"));
    }
    let closed = elsewhere.refusal(&elsewhere.game().await, ticket).await;
    assert_eq!(closed.reason, TryAgain);
    assert!(closed.message.contains("not reached the store"));
}

#[tokio::test(start_paused = true)]
async fn clients_are_told_the_longest_grace_period_of_any_space() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (mut player, first) = cluster.welcome(&game, 1).await;
    assert_eq!(first.grace_ms, 30_000);
    space.admit().await;
    for (node, grace_ms) in [(1, 120_000), (2, 5_000)] {
        let lease = Lease {
            node,
            role: Role::Space.into(),
            grace_ms: Some(grace_ms),
            ..Lease::default()
        };
        let directory = &cluster.environment.directory;
        (directory.put_lease(lease, Duration::from_secs(60)).await).unwrap();
    }
    assert_eq!(player.welcome().await.grace_ms, 120_000);
}
