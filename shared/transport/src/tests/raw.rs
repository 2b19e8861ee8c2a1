//! What is particular to raw QUIC.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn frames_datagrams_and_a_reason_cross_real_loopback() {
    let ends = Ends::on(SystemSockets);
    let ((client, mut from_server), (server, mut from_client)) = ends.connect().await;
    expect_datagram_crosses(&client, 1000, &mut from_client).await;
    expect_frame_crosses(&server, 3, 100_000, &mut from_server).await;
    let kicked = Closed::new(CloseReason::Kicked, "größer");
    server.finish(kicked.clone()).await;
    assert_eq!(next(&mut from_server).await, Err(kicked.clone()));
    assert_eq!(next(&mut from_client).await, Err(kicked));
    assert!(client.stats().bytes_received > 100_000);
}

#[tokio::test]
async fn a_server_with_another_certificate_is_refused() {
    let ends = Ends::on(SystemSockets);
    for hashes in [vec![filled(7, 32)], vec![Bytes::new()]] {
        assert!(ends.refusal(hashes).await.contains("not the one"));
    }
    // With no hash, only an authority could vouch for it.
    let refusal = ends.refusal(Vec::new()).await;
    assert!(refusal.contains("invalid peer certificate"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn a_server_with_the_certificate_but_not_its_key_is_refused() {
    let (ends, generate) = (Ends::in_memory(), || server::certificate::generate(None));
    let mut stolen = generate().unwrap();
    stolen.key = generate().unwrap().key;
    ends.server.identity().set(Certificate(stolen.into()));
    let refusal = ends.refusal(ends.server.identity().hashes()).await;
    assert!(refusal.contains("BadSignature"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn frames_and_datagrams_take_turns() {
    let ends = Ends::in_memory();
    let ((client, _), (_, mut inbox)) = ends.connect().await;
    for n in 0..5 {
        client.send_datagram(filled(n, 1)).unwrap();
        client.send_frame(0, filled(n, 1)).unwrap();
    }
    client.finish(Closed::new(CloseReason::LoggedOut, "")).await;
    for n in 0..5 {
        assert_eq!(next(&mut inbox).await, Ok(Inbound::Frame(filled(n, 1))));
        assert_eq!(next(&mut inbox).await, Ok(Inbound::Datagram(filled(n, 1))));
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_connection_stays_and_a_cut_one_is_lost() {
    let sockets = MemorySockets::default();
    let ends = Ends::on(sockets.clone());
    let ((client, _), (_, mut inbox)) = ends.connect().await;
    assert!(stays_quiet(&mut inbox).await);
    sockets.set_cut(ends.server.local_address(), true);
    assert_eq!(end(&mut inbox).await, CloseReason::Lost);
    assert_eq!(client.closed().await.reason, CloseReason::Lost);
}

#[tokio::test(start_paused = true)]
async fn a_crowd_connects_at_once_through_retry() {
    let ends = Ends::in_memory();
    let gateway = ends.server.gateway();
    let clients = join_all((0..100).map(|_| ends.dialer.connect(&gateway)));
    let accepted = join_all((0..100).map(|_| ends.server.accept()));
    let (clients, accepted) = tokio::join!(clients, accepted);
    assert!(clients.iter().all(Result::is_ok) && accepted.iter().all(Option::is_some));
}

#[test]
fn the_same_seed_sends_the_same_packets() {
    let run = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let (ends, start) = (Ends::in_memory(), Instant::now());
            let ((client, mut inbox), (server, _)) = ends.connect().await;
            expect_frame_crosses(&server, 0, 50_000, &mut inbox).await;
            (client.stats(), server.stats(), start.elapsed())
        })
    };
    let first = run();
    (0..8).for_each(|_| assert_eq!(run(), first));
}

#[tokio::test(start_paused = true)]
async fn a_length_over_the_limit_is_a_violation() {
    let ends = Ends::in_memory();
    let ((client, _), (_, mut inbox)) = ends.connect().await;
    let mut stream = open_stream(&client).await;
    stream.write_all(&u32::MAX.to_be_bytes()).await.unwrap();
    assert_eq!(end(&mut inbox).await, CloseReason::ProtocolViolation);
    assert!(client.closed().await.message.contains("over the limit"));
}

/// The frames in `bytes`, and whether they end with a frame.
fn frames_in(mut bytes: &[u8]) -> (Vec<Inbound>, bool) {
    let mut frames = Vec::new();
    while let Some((&length, rest)) = bytes.split_first_chunk()
        && let Some((frame, rest)) = rest.split_at_checked(u32::from_be_bytes(length) as usize)
    {
        frames.push(Inbound::Frame(frame.to_vec().into()));
        bytes = rest;
    }
    (frames, bytes.is_empty())
}

#[tokio::test(start_paused = true)]
async fn a_damaged_lane_gives_its_whole_frames_and_then_a_reason() {
    let (ends, random) = (Ends::in_memory(), Random::from_seed(1));
    let below = |bound: usize| random.below(bound as u64) as usize;
    for _ in 0..40 {
        let mut bytes = Vec::new();
        for _ in 0..4 {
            let length = below(12);
            bytes.extend((length as u32).to_be_bytes());
            bytes.extend(&random.bytes::<12>()[..length]);
        }
        let at = below(bytes.len());
        bytes[at] = [0, 1, 0xFF][below(3)];

        let ((client, _open), (_server, mut inbox)) = ends.connect().await;
        let mut lane = open_stream(&client).await;
        let write = async {
            for piece in bytes.chunks(1 + below(9)) {
                // The server may have closed already.
                let _ = lane.write_all(piece).await;
                sleep(Duration::from_millis(1)).await;
            }
            let _ = lane.shutdown().await;
        };
        let (frames, is_whole) = frames_in(&bytes);
        let read = async {
            for frame in frames {
                assert_eq!(next(&mut inbox).await, Ok(frame));
            }
            if !is_whole {
                let closed = next(&mut inbox).await.unwrap_err();
                assert_eq!(closed.reason, CloseReason::ProtocolViolation, "{closed}");
            }
        };
        tokio::join!(write, read);
    }
}

/// As in play: a state packet each tick, and the client's own acknowledgement at every fourth.
#[tokio::test(start_paused = true)]
async fn acknowledgements_go_in_the_packets_that_are_sent_anyway() {
    let ends = Ends::in_memory();
    let ((client, mut from_server), (server, mut from_client)) = ends.connect().await;
    sleep(Duration::from_secs(1)).await;
    let sent = || [&server, &client].map(|it| it.stats().packets_sent);
    let mut before = sent();
    for tick in 0..220 {
        if tick == 20 {
            before = sent();
        }
        expect_datagram_crosses(&server, 100, &mut from_server).await;
        if tick % 4 == 3 {
            expect_datagram_crosses(&client, 20, &mut from_client).await;
        }
        sleep(Duration::from_millis(50)).await;
    }
    let [down, up] = [0, 1].map(|end| sent()[end] - before[end]);
    // quinn skips a packet number now and then, which looks like a loss.
    assert!(
        (200..=205).contains(&down) && (50..=55).contains(&up),
        "{down} {up}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_lost_last_frame_comes_again_without_waiting_for_a_delayed_acknowledgement() {
    let sockets = MemorySockets::default();
    let ends = Ends::on(sockets.clone());
    let ((client, mut from_server), (server, mut from_client)) = ends.connect().await;
    for (from, inbox, within) in [
        (&server, &mut from_server, 80),
        (&client, &mut from_client, 45),
    ] {
        sleep(Duration::from_millis(1500)).await;
        let start = Instant::now();
        sockets.set_cut(ends.server.local_address(), true);
        from.send_frame(0, filled(0, 10)).unwrap();
        sleep(Duration::from_millis(1)).await;
        sockets.set_cut(ends.server.local_address(), false);
        assert_eq!(next(inbox).await, Ok(Inbound::Frame(filled(0, 10))));
        let took = start.elapsed().as_millis();
        assert!((20..within).contains(&took), "{took}");
    }
}

/// On Linux these go out many to a system call.
#[tokio::test]
async fn a_crowd_is_served_over_both_versions_of_ip() {
    let random = Random::from_seed(1);
    for bound in ["127.0.0.1:0", "[::1]:0"] {
        let server = Server::bind(&SystemSockets, bound.parse().unwrap(), &random).unwrap();
        let (dialer, gateway) = (
            Dialer::bind(Arc::new(SystemSockets), &random),
            server.gateway(),
        );
        let mut pairs = Vec::new();
        for _ in 0..40 {
            let (client, accepted) = tokio::join!(dialer.connect(&gateway), server.accept());
            pairs.push((client.unwrap(), accepted.unwrap()));
        }
        for (number, (_, (to_client, _))) in (0..).zip(&pairs) {
            to_client.send_datagram(filled(number, 100)).unwrap();
        }
        for (number, ((_, inbox), _)) in (0..).zip(&mut pairs) {
            assert_eq!(
                next(inbox).await,
                Ok(Inbound::Datagram(filled(number, 100)))
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn diverted_datagrams_go_to_their_handler_and_frames_to_the_inbox() {
    let ((client, _), (_, mut inbox)) = Ends::in_memory().connect().await;
    let (handler, mut handled) = tokio::sync::mpsc::unbounded_channel();
    inbox.divert_datagrams(move |datagram| handler.send(datagram).unwrap());
    client.send_datagram(filled(1, 10)).unwrap();
    expect_frame_crosses(&client, 0, 10, &mut inbox).await;
    assert!(stays_quiet(&mut inbox).await);
    assert_eq!(handled.try_recv(), Ok(filled(1, 10)));
}
