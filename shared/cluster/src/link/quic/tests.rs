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
    Arc::new(QuicNetwork::bind_as(sockets, address, None, identity, &random).unwrap())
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
        trusted: ours.trusted.clone(),
    };
    let copied = CertifiedKey::new(ours.shown.cert.clone(), theirs.shown.key.clone());
    let with_our_public_key = Identity {
        shown: Arc::new(copied),
        trusted: ours.trusted.clone(),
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
        QuicNetwork::bind_as(&sockets, address, advertise, &identity("ours"), &random).unwrap()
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
