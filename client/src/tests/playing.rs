use std::time::Duration;

use evershard_protocol::proto::builtin::Stop;
use tokio::time::{Instant, sleep};

use super::{
    server::Server,
    soon,
    world::{START, name},
};
use crate::*;

#[tokio::test(start_paused = true)]
async fn playing_signs_in_and_creates_only_a_missing_character() {
    let server = Server::start();
    let account = Account::named("ada", "secret").register_if_missing();
    for character in [None, Some("ZOE\u{308}"), Some("Bob")] {
        let playing = server.connector.play(account.clone(), character);
        let client = soon(playing).await.unwrap();
        let pose = client.view(|view| view.me()?.pose());
        assert_eq!(pose.unwrap().point(), START);
    }
    assert_eq!(server.records.lock().created, ["Bob"]);
}

#[tokio::test(start_paused = true)]
async fn refusals_and_closes_keep_their_reasons() {
    let connector = Server::start().connector;
    let wrong = Account::named("ada", "guess").register_if_missing();
    let error = soon(connector.play(wrong, None)).await.unwrap_err();
    assert_eq!(error.refusal(), Some(Refusal::WrongCredentials));

    let mut login = soon(connector.log_in()).await.unwrap();
    let game = soon(login.select(CharacterId(1))).await.unwrap().game;
    let forged = Pass::from_parts(Default::default(), game);
    let error = soon(connector.enter(forged)).await.unwrap_err();
    assert_eq!(error.close_reason(), Some(CloseReason::BadToken));
}

#[tokio::test(start_paused = true)]
async fn a_request_gets_its_typed_reply_or_a_reason() {
    let client = Server::start().join().await;
    assert_eq!(soon(client.request(&name("a"))).await, Ok(name("a")));
    let wrong_type = soon(client.request::<Stop>(&name("a"))).await;
    assert!(matches!(wrong_type, Err(RequestError::WrongType(_))));
    let not_accepted = soon(client.request::<Name>(&Stop {})).await;
    assert!(matches!(not_accepted, Err(RequestError::Refused(_))));
}

#[tokio::test(start_paused = true)]
async fn enter_tells_how_it_ended() {
    let client = Server::start().join().await;
    let enter = async |map| soon(client.enter(map, "")).await;
    let refused = |reason: &str| Err(EnterError::Refused(reason.into()));
    assert_eq!(enter("belt").await, Ok(()));
    assert!(client.view(|view| view.map() == "belt" && view.me().unwrap().pose().is_some()));
    assert_eq!(enter("vault").await, refused("it is locked"));
    assert_eq!(enter("nowhere").await, refused("no such map"));
    let landed = EnterError::Elsewhere("harbor".into());
    assert_eq!(enter("full").await, Err(landed));
}

#[tokio::test(start_paused = true)]
async fn what_was_owed_can_be_read_after_logging_out() {
    let client = Server::start().join().await;
    let call = client.move_to(START).unwrap();
    assert_eq!(soon(client.log_out()).await, Ok(()));
    assert_eq!(client.next_rpc().await, Ok(name("saved")));
    assert_eq!(client.outcome(call).await, Ok(CallOutcome::Applied));
    assert!(client.stop().is_err());
    let last = std::iter::from_fn(|| client.try_event()).last();
    assert!(matches!(last, Some(Event::Closed(_))));
    assert_eq!(client.next_event().await, None);
}

#[tokio::test(start_paused = true)]
async fn an_idle_application_still_acknowledges() {
    let server = Server::start();
    let client = server.join().await;
    sleep(Duration::from_secs(10)).await;
    assert!(server.last_world().lock().acknowledged >= 196);
    assert!(client.stats().state_packets >= 200);
}

#[tokio::test(start_paused = true)]
async fn dropping_hangs_up_unless_the_connection_was_cut() {
    let server = Server::start();
    let reason = async || soon(server.last_connection().closed()).await.reason;
    drop(server.join().await);
    assert_eq!(reason().await, CloseReason::Unspecified);
    server.join().await.cut_link();
    assert_eq!(reason().await, CloseReason::Lost);
}

/// Walks 20 units at a round trip of 150 ms and 5% loss. Gives the drawn x of every 10 ms.
async fn walk_on_a_bad_link() -> (Server, Client, Vec<f32>) {
    let bad = Impairment::default()
        .latency(Duration::from_millis(70))
        .jitter(Duration::from_millis(10))
        .loss(0.05)
        .duplication(0.02)
        .reordering(0.02)
        .bandwidth(100_000);
    let mut server = Server::start();
    server.connector = server.connector.with_impairment(bad, bad, 5);
    let client = server.join().await;
    sleep(Duration::from_secs(2)).await;
    client.move_to(Point::new(24.5, START.z)).unwrap();
    let mut drawn = Vec::new();
    for _ in 0..600 {
        sleep(Duration::from_millis(10)).await;
        drawn.push(client.predicted_pose().unwrap().x);
    }
    (server, client, drawn)
}

#[tokio::test(start_paused = true)]
async fn on_a_bad_link_the_ship_answers_at_once_and_ends_where_the_server_says() {
    let (server, client, drawn) = walk_on_a_bad_link().await;
    assert!(drawn[0] > START.x);
    let mut steps = drawn.windows(2).map(|pair| pair[1] - pair[0]);
    assert!(steps.all(|step| (0.0..0.1).contains(&step)), "{drawn:?}");
    let confirmed = client.view(|view| view.me()?.pose());
    assert_eq!(client.predicted_pose(), confirmed);
    assert_eq!(drawn.last(), Some(&24.5));

    let stats = client.stats();
    assert!((140..200).contains(&stats.round_trip.as_millis()));
    assert!(stats.loss() > 0.0 && stats.resumes == 0);
    assert!((4..=8).contains(&server.last_world().lock().rewind));
}

#[test]
fn the_same_seeds_give_the_same_run() {
    let run = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let start = Instant::now();
            let (_, client, drawn) = walk_on_a_bad_link().await;
            (client.stats(), drawn, start.elapsed())
        })
    };
    assert!(run() == run());
}

#[tokio::test(start_paused = true)]
async fn an_interpolated_pose_trails_the_latest_and_comes_to_rest_with_it() {
    let client = Server::start().join().await;
    let me = client.view(View::my_id);
    let latest = || client.view(|view| view.me()?.pose()).unwrap();
    sleep(Duration::from_secs(1)).await;
    client.move_to(Point::new(24.5, START.z)).unwrap();
    sleep(Duration::from_secs(1)).await;
    let shown = client.interpolated(me).unwrap();
    assert!(START.x < shown.x && shown.x < latest().x, "{shown:?}");
    sleep(Duration::from_secs(10)).await;
    assert_eq!(client.interpolated(me).unwrap().x, 24.5);
}

#[tokio::test(start_paused = true)]
async fn motion_is_reported_only_if_asked_for() {
    for asked in [false, true] {
        let mut server = Server::start();
        server.connector = server.connector.with_motion_events(asked);
        let client = server.join().await;
        client.move_to(Point::new(24.5, START.z)).unwrap();
        sleep(Duration::from_secs(1)).await;
        let mut events = std::iter::from_fn(|| client.try_event());
        let moved = events.any(|event| matches!(event, Event::World(WorldEvent::Moved { .. })));
        assert_eq!(moved, asked);
    }
}
