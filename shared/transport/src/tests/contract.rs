//! What every transport promises.

use super::*;

macro_rules! on_every_transport {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[tokio::test(start_paused = true)]
            async fn over_quic() {
                $test(Ends::in_memory().connect().await).await;
            }

            #[tokio::test(start_paused = true)]
            async fn over_webtransport() {
                $test(webtransport::pair().await).await;
            }

            #[tokio::test(start_paused = true)]
            async fn over_a_websocket() {
                $test(websocket::pair().await).await;
            }
        }
    )*};
}

on_every_transport!(
    every_lane_and_datagrams_cross_both_ways,
    finishing_delivers_every_frame_in_order_and_then_the_reason,
    a_clients_reason_arrives_and_a_long_one_is_cut,
    a_low_lane_overtakes_a_backlog_and_cancelled_reads_lose_nothing,
    a_peer_that_reads_nothing_is_too_slow,
    a_backlog_is_bounded,
    unread_datagrams_are_dropped_oldest_first,
    what_is_too_large_is_refused_and_the_connection_stays,
    a_quiet_connection_stays,
    dropping_the_last_handle_closes,
);

async fn every_lane_and_datagrams_cross_both_ways(pair: Pair) {
    let ((client, mut from_server), (server, mut from_client)) = pair;
    for (sender, inbox) in [(&client, &mut from_client), (&server, &mut from_server)] {
        for lane in 0..LANES {
            expect_frame_crosses(sender, lane, usize::from(lane) * 1000, inbox).await;
        }
        for size in [0, evershard_protocol::wire::packet::MAX_PACKET] {
            expect_datagram_crosses(sender, size, inbox).await;
        }
        let stats = sender.stats();
        assert!(stats.bytes_sent > 28_000 && stats.bandwidth > 0);
    }
}

async fn finishing_delivers_every_frame_in_order_and_then_the_reason(pair: Pair) {
    let ((_, mut inbox), (server, _)) = pair;
    let frames: Vec<_> = (0..200).map(|n| filled(n, usize::from(n) * 3)).collect();
    for frame in &frames {
        server.send_frame(0, frame.clone()).unwrap();
    }
    let kicked = Closed::new(CloseReason::Kicked, "größer");
    server.finish(kicked.clone()).await;
    let late = server.send_frame(0, Bytes::new());
    assert_eq!(late, Err(kicked.clone().into()));
    sleep(Duration::from_secs(30)).await;
    for frame in frames {
        assert_eq!(next(&mut inbox).await, Ok(Inbound::Frame(frame)));
    }
    assert_eq!(next(&mut inbox).await, Err(kicked));
}

async fn a_clients_reason_arrives_and_a_long_one_is_cut(pair: Pair) {
    let ((client, mut from_server), (server, mut from_client)) = pair;
    let said = Closed::new(CloseReason::LoggedOut, "ö".repeat(2000));
    client.close(said.clone());
    assert_eq!(next(&mut from_server).await, Err(said));
    let heard = next(&mut from_client).await.unwrap_err();
    assert_eq!(heard.reason, CloseReason::LoggedOut);
    assert!(heard.message.starts_with(&"ö".repeat(60)) && heard.message.len() < 1500);
    assert_eq!(server.closed().await, heard);
}

async fn a_low_lane_overtakes_a_backlog_and_cancelled_reads_lose_nothing(pair: Pair) {
    let ((_, mut inbox), (server, _)) = pair;
    server
        .send_frame(7, filled(7, MAX_FRAME_TO_CLIENT))
        .unwrap();
    server.send_frame(0, filled(0, 10)).unwrap();
    tokio::spawn(async move { server.finish(Closed::new(CloseReason::Kicked, "")).await });
    let mut received = Vec::new();
    while received.len() < 2 {
        received.extend(inbox.recv().now_or_never().map(Result::unwrap));
        sleep(Duration::from_millis(1)).await;
    }
    assert!(received == [filled(0, 10), filled(7, MAX_FRAME_TO_CLIENT)].map(Inbound::Frame));
}

async fn a_peer_that_reads_nothing_is_too_slow((_client, (server, _)): Pair) {
    let start = Instant::now();
    for _ in 0..32 {
        server.send_frame(0, filled(0, 64 << 10)).unwrap();
    }
    assert_eq!(server.closed().await.reason, CloseReason::TooSlow);
    assert!((10..=11).contains(&start.elapsed().as_secs()));
}

async fn a_backlog_is_bounded((_client, (server, _)): Pair) {
    let sent = (0..20).take_while(|_| server.send_frame(0, filled(0, 1 << 20)).is_ok());
    assert!((7..=8).contains(&sent.count()));
    assert_eq!(server.closed().await.reason, CloseReason::TooSlow);
}

async fn unread_datagrams_are_dropped_oldest_first(((client, _), (_, mut inbox)): Pair) {
    for number in 0..=200 {
        client.send_datagram(filled(number, 1000)).unwrap();
        sleep(Duration::from_millis(50)).await;
    }
    let mut kept = Vec::new();
    while let Ok(inbound) = timeout(Duration::from_secs(1), inbox.recv()).await {
        kept.push(inbound.unwrap());
    }
    assert!(kept.len() < 70, "{}", kept.len());
    assert_eq!(kept.pop(), Some(Inbound::Datagram(filled(200, 1000))));
}

async fn what_is_too_large_is_refused_and_the_connection_stays(pair: Pair) {
    let ((client, _), (_, mut inbox)) = pair;
    let frame = client.send_frame(0, filled(0, MAX_FRAME_TO_SERVER + 1));
    for sent in [frame, client.send_datagram(filled(0, 2000))] {
        assert!(matches!(sent, Err(SendError::TooLarge(..))));
    }
    let astray = client.send_frame(LANES, Bytes::new());
    assert_eq!(astray, Err(SendError::NoSuchLane(LANES)));
    expect_frame_crosses(&client, 0, MAX_FRAME_TO_SERVER, &mut inbox).await;
}

async fn a_quiet_connection_stays((_client, (_, mut inbox)): Pair) {
    assert!(stays_quiet(&mut inbox).await);
}

async fn dropping_the_last_handle_closes((client, (_, mut inbox)): Pair) {
    drop(client);
    assert_eq!(end(&mut inbox).await, CloseReason::Unspecified);
}
