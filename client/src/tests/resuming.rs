use std::time::Duration;

use evershard_protocol::proto::game::{Relocate, from_game};
use tokio::time::{Instant, sleep};

use super::{
    expect_event,
    server::Server,
    soon,
    world::{GRACE, name},
};
use crate::*;

#[tokio::test(start_paused = true)]
async fn a_cut_connection_is_replaced_before_quic_notices_with_a_rising_attempt() {
    let server = Server::start();
    let client = server.join().await;
    for _ in 0..2 {
        let start = Instant::now();
        client.cut_link();
        let unanswered = client.call(&name("lost")).unwrap();
        expect_event(&client, Event::Resuming).await;
        assert_eq!(client.outcome(unanswered).await, Ok(CallOutcome::Unknown));
        expect_event(&client, Event::Resumed).await;
        assert!(start.elapsed() < Duration::from_secs(3));
        assert_eq!(soon(client.request(&name("a"))).await, Ok(name("a")));
    }
    assert_eq!(server.attempts(), [0, 1, 2]);
    assert_eq!(client.stats().resumes, 2);
}

#[tokio::test(start_paused = true)]
async fn a_call_made_during_an_outage_waits_for_the_next_connection() {
    let server = Server::start();
    let client = server.join().await;
    server.cut_off_game(true);
    sleep(GRACE / 2).await;
    let call = client.move_to(Point::new(9.5, 9.5)).unwrap();
    server.cut_off_game(false);
    assert_eq!(soon(client.outcome(call)).await, Ok(CallOutcome::Applied));
}

#[tokio::test(start_paused = true)]
async fn a_relocation_passes_over_a_dead_gateway_and_loses_no_call() {
    let server = Server::start();
    let client = server.join().await;
    let mut games = vec![server.game.clone(); 2];
    games[0].address = "127.0.0.1:9".into();
    let relocate = from_game::Kind::Relocate(Relocate { games });
    server.last_world().lock().tell(relocate);
    let mut calls = Vec::new();
    for _ in 0..300 {
        calls.push(client.move_to(Point::new(9.5, 9.5)).unwrap());
        sleep(Duration::from_millis(5)).await;
    }
    for call in calls {
        assert_eq!(soon(client.outcome(call)).await, Ok(CallOutcome::Applied));
    }
    assert_eq!(server.attempts(), [0, 1]);
    assert!(std::iter::from_fn(|| client.try_event()).all(|event| event != Event::Resuming));
}

#[tokio::test(start_paused = true)]
async fn a_login_whose_gateway_goes_away_starts_again_once() {
    use CloseReason::*;
    let server = Server::start();
    for (endings, failure) in [
        (vec![Lost], None),
        (vec![ShuttingDown], None),
        (vec![ShuttingDown, ShuttingDown], Some(ShuttingDown)),
        (vec![Flooding], Some(Flooding)),
    ] {
        server.records.lock().login_endings = endings;
        let played = soon(server.connector.play(Account::guest(), None)).await;
        assert_eq!(played.err().map(|it| it.close_reason().unwrap()), failure);
    }
}
