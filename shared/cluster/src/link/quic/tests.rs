//! What only QUIC can show. Time is paused, so the durations are exact.

use bytes::Bytes;
use evershard_transport::MemorySockets;
use rustls::sign::CertifiedKey;
use tokio::time::{Instant, sleep};

use super::*;
use crate::link::{MAX_FRAME, contract::Pair};

fn identity(secret: &str) -> Identity {
    Identity::of(&ClusterSecret::new(secret.as_bytes()))
}

fn network(sockets: &MemorySockets, identity: &Identity) -> Arc<QuicNetwork> {
    let (address, random) = (([127, 0, 0, 1], 0).into(), Random::from_system());
    Arc::new(QuicNetwork::bind_as(sockets, address, None, identity, &random, IDLE_TIMEOUT).unwrap())
}

async fn pair(sockets: &MemorySockets, dialling: &Identity, listening: &Identity) -> Pair {
    Pair::of(network(sockets, dialling), network(sockets, listening)).await
}

async fn friends(sockets: &MemorySockets) -> Pair {
    pair(sockets, &identity("ours"), &identity("ours")).await
}

#[tokio::test(start_paused = true)]
async fn a_node_with_another_secret_gets_nowhere_in_either_direction() {
    let (ours, theirs) = (identity("ours"), identity("theirs"));
    // These two do not mind our key, so it is our own check that stops them.
    let trusting = Identity {
        shown: theirs.shown.clone(),
        ..identity("ours")
    };
    let copied = CertifiedKey::new(ours.shown.cert.clone(), theirs.shown.key.clone());
    let with_our_public_key = Identity {
        shown: Arc::new(copied),
        ..identity("ours")
    };
    for (outsider, problem) in [
        (&theirs, "different cluster secret"),
        (&trusting, "different cluster secret"),
        (&with_our_public_key, "BadSignature"),
    ] {
        for (dialling, listening) in [(outsider, &ours), (&ours, outsider)] {
            let mut pair = pair(&MemorySockets::default(), dialling, listening).await;
            let error = pair.dial(Service::Calls).await.err().unwrap();
            assert!(error.0.contains(problem), "{error}");
            let link = timeout(Duration::from_secs(5), pair.listener.links.recv());
            assert!(link.await.is_err());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_link_lasts_and_a_silent_peer_is_given_up_in_time() {
    let sockets = MemorySockets::default();
    let mut pair = friends(&sockets).await;
    let (mut near, mut far) = pair.link().await;
    sleep(Duration::from_secs(30)).await;
    near.sender.send("still here".into()).await.unwrap();
    assert_eq!(far.receiver.recv().await.unwrap(), "still here");

    sockets.set_cut(pair.listener.address.parse().unwrap(), true);
    let cut = Instant::now();
    for end in [&mut near, &mut far] {
        assert_eq!(end.receiver.recv().await, None);
        end.sender.closed().await;
    }
    let noticed = cut.elapsed();
    assert!(noticed <= Duration::from_millis(1500), "{noticed:?}");

    let dialled = Instant::now();
    assert!(pair.dial(Service::Calls).await.is_err());
    assert!(dialled.elapsed() <= Duration::from_millis(1010));
    sockets.set_cut(pair.listener.address.parse().unwrap(), false);
    pair.link().await;
}

#[tokio::test(start_paused = true)]
async fn dropping_either_half_breaks_every_other_without_a_timeout() {
    let mut pair = friends(&MemorySockets::default()).await;
    let start = Instant::now();
    let (mut near, mut far) = pair.link().await;
    drop(near.sender);
    assert_eq!(near.receiver.recv().await, None);
    assert_eq!(far.receiver.recv().await, None);
    far.sender.closed().await;

    let (near, mut far) = pair.link().await;
    drop(near.receiver);
    near.sender.closed().await;
    assert_eq!(far.receiver.recv().await, None);
    far.sender.closed().await;
    assert!(start.elapsed() < KEEP_ALIVE);
}

#[tokio::test(start_paused = true)]
async fn broken_links_leave_no_connection_behind() {
    let (sockets, ours) = (MemorySockets::default(), identity("ours"));
    let ends = [network(&sockets, &ours), network(&sockets, &ours)];
    let mut pair = Pair::of(ends[0].clone(), ends[1].clone()).await;
    let (near, _far) = pair.link().await;
    drop(near);
    for end in ends {
        let idle = timeout(Duration::from_secs(1), end.endpoint.wait_idle());
        idle.await.unwrap();
    }
}

/// A node on a real socket, which waits a day for a silent peer.
fn patient(address: SocketAddr) -> QuicNetwork {
    let (sockets, day) = (
        evershard_transport::SystemSockets,
        Duration::from_secs(86_400),
    );
    let (identity, random) = (identity("ours"), Random::from_system());
    QuicNetwork::bind_as(&sockets, address, None, &identity, &random, day).unwrap()
}

/// Links to a node that runs on a runtime of its own, and then ends that runtime without a word.
async fn link_to_a_dead_node(near: &QuicNetwork) -> (Link, SocketAddr) {
    let (listening, address) = tokio::sync::oneshot::channel();
    let far = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let kept = runtime.block_on(async {
            let far = patient(([127, 0, 0, 1], 0).into());
            let mut listener = far.listen(NodeId(1)).await.unwrap();
            listening.send(far.local).unwrap();
            let mut link = listener.links.recv().await.unwrap();
            link.receiver.recv().await.unwrap();
            (far, listener, link)
        });
        drop(runtime);
        drop(kept);
    });
    let address = address.await.unwrap();
    let link = near
        .dial(&address.to_string(), Service::Calls)
        .await
        .unwrap();
    link.sender.send("die".into()).await.unwrap();
    tokio::task::spawn_blocking(|| far.join().unwrap())
        .await
        .unwrap();
    (link, address)
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_closed_port_breaks_a_link_and_fails_a_dial() {
    let near = patient(([127, 0, 0, 1], 0).into());
    let (mut link, address) = link_to_a_dead_node(&near).await;
    let broken = timeout(Duration::from_secs(60), link.receiver.recv());
    assert_eq!(broken.await, Ok(None));
    let error = near
        .dial(&address.to_string(), Service::Calls)
        .await
        .err()
        .unwrap();
    assert!(error.0.contains("nothing listens"), "{error}");
}

#[tokio::test]
async fn a_new_process_at_the_same_address_resets_the_old_ones_links() {
    let near = patient(([127, 0, 0, 1], 0).into());
    // So that only a reset can break the link.
    near._reporter.abort();
    let (mut link, address) = link_to_a_dead_node(&near).await;
    let _successor = patient(address);
    link.sender.send(vec![0; 100].into()).await.unwrap();
    let broken = timeout(Duration::from_secs(60), link.receiver.recv());
    assert_eq!(broken.await, Ok(None));
}

/// Time runs: quinn paces bulk data in steps too small for a paused clock to take.
#[tokio::test]
async fn a_frame_may_be_as_large_as_the_limit_and_no_larger() {
    let mut pair = friends(&MemorySockets::default()).await;
    let (near, mut far) = pair.link().await;
    let too_large = Bytes::from(vec![0; MAX_FRAME + 1]);
    near.sender.send(too_large.slice(1..)).await.unwrap();
    assert_eq!(far.receiver.recv().await.unwrap().len(), MAX_FRAME);
    near.sender.send(too_large).await.unwrap();
    assert_eq!(far.receiver.recv().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_node_listens_once_at_an_address_that_others_can_dial() {
    let bind = |advertise: Option<&str>| {
        let (sockets, random) = (MemorySockets::default(), Random::from_seed(1));
        let (address, advertise) = (([0; 4], 7).into(), advertise.map(|it| it.parse().unwrap()));
        QuicNetwork::bind_as(
            &sockets,
            address,
            advertise,
            &identity("ours"),
            &random,
            IDLE_TIMEOUT,
        )
        .unwrap()
    };
    for (advertise, dialled) in [
        ("space-1", "space-1:7"),
        ("space-1:9", "space-1:9"),
        ("::1", "[::1]:7"),
        ("[::1]:9", "[::1]:9"),
    ] {
        let network = bind(Some(advertise));
        assert_eq!(network.listen(NodeId(1)).await.unwrap().address, dialled);
        assert!(network.listen(NodeId(2)).await.is_err());
    }
    let error = bind(None).listen(NodeId(1)).await.err().unwrap();
    assert!(error.0.contains("--advertise"));
}
