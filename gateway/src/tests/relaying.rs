use std::time::Duration;

use bytes::Bytes;
use evershard_protocol::proto::{
    game::CloseReason,
    node::Role,
    relay::{Batch, Close, dismissed::Next, session_event::Kind},
};
use evershard_transport::{Closed, Inbound};
use tokio::time::Instant;

use super::{cluster::Cluster, soon, until};

#[tokio::test(start_paused = true)]
async fn a_batch_is_sliced_among_its_sessions_and_clients_reach_their_world() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (mut ada, first) = cluster.enter(&game, &mut space, 1).await;
    let (mut bob, second) = cluster.enter(&game, &mut space, 2).await;
    space.send(first, |batch| {
        batch.sessions = vec![second.session, 999, first.session];
        batch.lanes = vec![3, 0, Batch::DATAGRAM];
        batch.lengths = vec![3, 6, 4];
        batch.payloads = "bobnobodyada!".into();
    });
    assert_eq!(bob.heard().await.unwrap(), "bob");
    let datagram = soon(ada.inbox.recv()).await;
    assert_eq!(datagram, Ok(Inbound::Datagram("ada!".into())));

    bob.connection.send_datagram("ack".into()).unwrap();
    space.expect(second, Kind::Datagram("ack".into())).await;
    ada.say("last words");
    ada.finish().await;
    space.expect(first, Kind::Frame("last words".into())).await;
    space.expect_detach(first).await;
    assert!(space.bandwidths.len() >= 2 && space.bandwidths.iter().all(|&bytes| bytes > 0));
}

#[tokio::test(start_paused = true)]
async fn a_dismissal_closes_with_its_reason_after_the_last_frames() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (mut player, applicant) = cluster.enter(&game, &mut space, 1).await;
    let close = Close {
        reason: CloseReason::Displaced.into(),
        message: "signed in elsewhere".into(),
    };
    space.deliver(applicant, 0, vec![1; 200_000]);
    space.dismiss(applicant, Next::Close(close));
    assert_eq!(player.heard().await.unwrap().len(), 200_000);
    let displaced = Closed::new(CloseReason::Displaced, "signed in elsewhere");
    assert_eq!(player.heard().await, Err(displaced));
    cluster.expect_empty(&game, 1).await;
    let metrics = cluster.environment.metrics.render();
    let sent = r#"evershard_gateway_sent_bytes_total{role="game"} "#;
    let sent = metrics.lines().find_map(|line| line.strip_prefix(sent));
    assert!(sent.unwrap().parse::<u64>().unwrap() > 200_000);
}

#[tokio::test(start_paused = true)]
async fn frames_past_the_limit_are_slowed_and_none_is_lost() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (player, applicant) = cluster.enter(&game, &mut space, 1).await;
    let start = Instant::now();
    (0..1400).for_each(|number| player.say(number.to_string()));
    for number in 0..1400 {
        let frame = Kind::Frame(number.to_string().into());
        space.expect(applicant, frame).await;
        assert!(number >= 1000 || start.elapsed() < Duration::from_millis(100));
    }
    assert_eq!(start.elapsed().as_secs_f32().round(), 2.0);

    let (start, large) = (Instant::now(), Bytes::from(vec![0; 32_000]));
    (0..64).for_each(|_| player.say(large.clone()));
    for _ in 0..64 {
        space.expect(applicant, Kind::Frame(large.clone())).await;
    }
    assert_eq!(start.elapsed().as_secs_f32().round(), 4.0);
}

#[tokio::test(start_paused = true)]
async fn a_flooder_that_leaves_is_detached_without_its_backlog() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (player, _) = cluster.enter(&game, &mut space, 1).await;
    (0..5000).for_each(|_| player.say("x"));
    player.finish().await;
    let mut passed = 0;
    while let Some(Kind::Frame(_)) = space.event().await.kind {
        passed += 1;
    }
    assert!(passed < 1100, "{passed}");
    cluster.expect_empty(&game, 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_reading_is_dropped_and_the_others_play_on() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (slow, first) = cluster.enter(&game, &mut space, 1).await;
    let (mut other, second) = cluster.enter(&game, &mut space, 2).await;
    space.deliver(first, 0, vec![0; 2 << 20]);
    other.hears(&space, second).await;
    space.expect_detach(first).await;
    assert_eq!(slow.connection.closed().await.reason, CloseReason::TooSlow);
    other.hears(&space, second).await;
}

#[tokio::test(start_paused = true)]
async fn shutting_down_flushes_detaches_and_withdraws_the_address() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (mut player, applicant) = cluster.enter(&game, &mut space, 1).await;
    let mut in_lobby = cluster.connect(&game).await;
    space.deliver(applicant, 0, "first");
    space.deliver(applicant, 0, vec![1; 500_000]);
    player.heard().await.unwrap();
    soon(game.shut_down()).await;
    assert_eq!(player.heard().await.unwrap().len(), 500_000);
    assert_eq!(player.closed().await, CloseReason::ShuttingDown);
    assert_eq!(in_lobby.closed().await, CloseReason::ShuttingDown);
    space.expect_detach(applicant).await;
    cluster.expect_empty(&game, 1).await;
    until(async || cluster.leases(Role::Game).await[0].gateway.is_none()).await;
}
