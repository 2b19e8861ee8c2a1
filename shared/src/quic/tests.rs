use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, future::join_all};
use tokio::time::{Instant, sleep, timeout};

use super::*;
use crate::{node::Random, proto::game::CloseReason};

struct Ends {
    server: Server,
    dialer: Dialer,
}

impl Ends {
    fn on(sockets: impl Sockets + 'static) -> Self {
        let random = Random::from_seed(1);
        Self {
            server: Server::bind(&sockets, ([127, 0, 0, 1], 0).into(), &random).unwrap(),
            dialer: Dialer::bind(Arc::new(sockets), &random),
        }
    }

    fn in_memory() -> Self {
        Self::on(MemorySockets::default())
    }

    /// The client's end, then the server's.
    async fn connect(&self) -> ((Connection, Inbox), (Connection, Inbox)) {
        let gateway = self.server.gateway(None);
        let (client, server) = tokio::join!(self.dialer.connect(&gateway), self.server.accept());
        (client.unwrap(), server.unwrap())
    }

    async fn refusal(&self, certificate_hashes: Vec<Bytes>) -> String {
        let mut gateway = self.server.gateway(None);
        gateway.certificate_hashes = certificate_hashes;
        tokio::select! {
            biased;
            result = self.dialer.connect(&gateway) => result.err().expect("connected").to_string(),
            _ = self.server.accept() => panic!("the server saw a connection"),
        }
    }
}

async fn next(inbox: &mut Inbox) -> Result<Inbound, Closed> {
    let received = timeout(Duration::from_secs(60), inbox.recv()).await;
    received.expect("nothing arrived")
}

fn filled(byte: u8, size: usize) -> Bytes {
    vec![byte; size].into()
}

#[tokio::test]
async fn frames_datagrams_and_a_reason_cross_real_loopback() {
    let ends = Ends::on(SystemSockets);
    let ((client, mut from_server), (server, mut from_client)) = ends.connect().await;
    assert!(server.remote_address().ip().is_loopback());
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
    for hashes in [vec![filled(7, 32)], vec![Bytes::new()], vec![]] {
        assert!(ends.refusal(hashes).await.contains("not the one"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_with_the_certificate_but_not_its_key_is_refused() {
    let (sockets, random) = (MemorySockets::default(), Random::from_seed(1));
    let mut identity = certificate::generate().unwrap();
    identity.key = certificate::generate().unwrap().key;
    let ends = Ends {
        server: Server::bind_as(identity, &sockets, ([127, 0, 0, 1], 0).into(), &random).unwrap(),
        dialer: Dialer::bind(Arc::new(sockets), &random),
    };
    let refusal = ends.refusal(ends.server.certificate_hashes()).await;
    assert!(refusal.contains("BadSignature"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn finishing_delivers_every_frame_in_order_to_a_peer_that_reads_late() {
    let ends = Ends::in_memory();
    let ((_, mut inbox), (server, _)) = ends.connect().await;
    let frames: Vec<_> = (0..200).map(|n| filled(n, usize::from(n) * 20)).collect();
    for frame in &frames {
        server.send_frame(0, frame.clone()).unwrap();
    }
    server.finish(Closed::new(CloseReason::LoggedOut, "")).await;
    assert!(server.send_frame(0, Bytes::new()).is_err());
    ends.dialer.wait_idle().await;
    for frame in frames {
        assert_eq!(next(&mut inbox).await, Ok(Inbound::Frame(frame)));
    }
    assert_eq!(
        next(&mut inbox).await.unwrap_err().reason,
        CloseReason::LoggedOut
    );
}

#[tokio::test(start_paused = true)]
async fn a_low_lane_overtakes_a_backlog_and_cancelled_reads_lose_nothing() {
    let ends = Ends::in_memory();
    let ((_, mut inbox), (server, _)) = ends.connect().await;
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
async fn a_peer_that_reads_nothing_is_too_slow() {
    let ends = Ends::in_memory();
    let ((client, _inbox), (server, _)) = ends.connect().await;
    let start = Instant::now();
    server.send_frame(0, filled(0, 2 << 20)).unwrap();
    assert_eq!(client.closed().await.reason, CloseReason::TooSlow);
    assert_eq!(start.elapsed().as_secs(), 10);

    let ((client, _inbox), (server, _)) = ends.connect().await;
    let sent = (0..20).take_while(|_| server.send_frame(0, filled(0, 1 << 20)).is_ok());
    assert_eq!(sent.count(), 8);
    assert_eq!(client.closed().await.reason, CloseReason::TooSlow);
}

#[tokio::test(start_paused = true)]
async fn what_is_too_large_is_refused_at_either_end() {
    let ends = Ends::in_memory();
    let ((client, _), (_, mut inbox)) = ends.connect().await;
    let too_large = |result| matches!(result, Err(SendError::TooLarge { .. }));
    assert!(too_large(
        client.send_frame(0, filled(0, MAX_FRAME_TO_SERVER + 1))
    ));
    assert!(too_large(client.send_datagram(filled(0, 2000))));
    assert_eq!(
        client.send_frame(LANES, Bytes::new()),
        Err(SendError::NoSuchLane(LANES))
    );

    let mut stream = client.quic().open_uni().await.unwrap();
    stream.write_all(&u32::MAX.to_be_bytes()).await.unwrap();
    assert_eq!(
        next(&mut inbox).await.unwrap_err().reason,
        CloseReason::ProtocolViolation
    );
    assert!(client.closed().await.message.contains("over the limit"));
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
async fn dropping_the_last_handle_closes() {
    let ends = Ends::in_memory();
    let (client, (_, mut inbox)) = ends.connect().await;
    drop(client);
    assert_eq!(
        next(&mut inbox).await.unwrap_err().reason,
        CloseReason::Unspecified
    );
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
