//! What is particular to raw QUIC.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn frames_datagrams_and_a_reason_cross_real_loopback() {
    let ends = Ends::on(SystemSockets);
    let ((client, mut from_server), (server, mut from_client)) = ends.connect().await;
    client.send_datagram(filled(1, 1000)).unwrap();
    assert_eq!(
        next(&mut from_client).await,
        Ok(Inbound::Datagram(filled(1, 1000)))
    );
    server.send_frame(3, filled(2, 100_000)).unwrap();
    assert_eq!(
        next(&mut from_server).await,
        Ok(Inbound::Frame(filled(2, 100_000)))
    );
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
    let (sockets, random) = (MemorySockets::default(), Random::from_seed(1));
    let mut identity = certificate::generate(None).unwrap();
    identity.key = certificate::generate(None).unwrap().key;
    let ends = Ends {
        server: Server::bind_as(identity, &sockets, ([127, 0, 0, 1], 0).into(), &random).unwrap(),
        dialer: Dialer::bind(Arc::new(sockets), &random),
    };
    let refusal = ends.refusal(ends.server.certificate_hashes()).await;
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
    assert!(
        timeout(Duration::from_secs(60), inbox.recv())
            .await
            .is_err()
    );
    sockets.set_cut(ends.server.local_address(), true);
    assert_eq!(
        next(&mut inbox).await.unwrap_err().reason,
        CloseReason::Lost
    );
    assert_eq!(client.closed().await.reason, CloseReason::Lost);
}

#[tokio::test(start_paused = true)]
async fn a_crowd_connects_at_once_through_retry() {
    let ends = Ends::in_memory();
    let gateway = ends.server.gateway(None);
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
            server.send_frame(0, filled(0, 50_000)).unwrap();
            next(&mut inbox).await.unwrap();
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
    let connection::Sender::Streams(sender) = &client.0 else {
        unreachable!()
    };
    let mut stream = sender.quic.open_uni().await.unwrap();
    stream.write_all(&u32::MAX.to_be_bytes()).await.unwrap();
    assert_eq!(
        next(&mut inbox).await.unwrap_err().reason,
        CloseReason::ProtocolViolation
    );
    assert!(client.closed().await.message.contains("over the limit"));
}
