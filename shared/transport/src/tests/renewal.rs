//! Self-signed certificates as the days pass.

use rustls::pki_types::{CertificateDer, UnixTime};

use super::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const START: Duration = Duration::from_secs(1_800_000_000);

fn renewing() -> (Ends, Clock) {
    let (ends, clock) = (Ends::in_memory(), Clock::starting_at(START));
    let renewal = Renewal::start(ends.server.identity(), clock.clone()).unwrap();
    tokio::spawn(renewal.run());
    (ends, clock)
}

fn presented(((client, _), _): &Pair) -> CertificateDer<'static> {
    let chain = peer_of(client)
        .change(|state| state.quic.crypto_session().peer_identity())
        .unwrap();
    chain.downcast::<Vec<CertificateDer>>().unwrap().remove(0)
}

fn is_valid_at(certificate: &CertificateDer, time: Duration) -> bool {
    let anchors = [webpki::anchor_from_trusted_cert(certificate).unwrap()];
    let (time, usage) = (
        UnixTime::since_unix_epoch(time),
        webpki::KeyUsage::server_auth(),
    );
    let provider = config::crypto_provider();
    let algorithms = provider.signature_verification_algorithms.all;
    let parsed = webpki::EndEntityCert::try_from(certificate).unwrap();
    (parsed.verify_for_usage(algorithms, &anchors, &[], time, usage, None, None)).is_ok()
}

#[tokio::test(start_paused = true)]
async fn the_next_hash_is_published_before_it_is_used_and_connections_stay() {
    let (ends, clock) = renewing();
    let mut first = ends.connect().await;
    let mut old = presented(&first);
    for _ in 0..3 {
        let valid_days = (0..60).filter(|&day| is_valid_at(&old, START + DAY * day - DAY * 10));
        assert!((12..=14).contains(&valid_days.count()));
        let hashes = ends.server.gateway().certificate_hashes;
        assert_eq!(hashes, [trust::certificate_hash(&old)]);

        clock.set(clock.unix_time() + DAY * 6);
        sleep(Duration::from_secs(30)).await;
        let announced = ends.server.gateway();
        assert_eq!(announced.certificate_hashes.len(), 2);
        assert_eq!(presented(&ends.connect().await), old);

        clock.set(clock.unix_time() + DAY / 24);
        sleep(Duration::from_secs(30)).await;
        let (client, server) = tokio::join!(ends.dialer.connect(&announced), ends.server.accept());
        let new = presented(&(client.unwrap(), server.unwrap()));
        assert_ne!(new, old);
        for certificate in [&old, &new] {
            assert!(is_valid_at(certificate, clock.unix_time() - DAY * 2));
            assert!(is_valid_at(certificate, clock.unix_time() + DAY * 2));
        }
        old = new;
    }
    let ((client, _), (_, inbox)) = &mut first;
    expect_frame_crosses(client, 0, 1, inbox).await;
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_jumps_gets_a_valid_certificate_within_seconds() {
    let (ends, clock) = renewing();
    for time in [START + DAY * 30, START - DAY * 30] {
        clock.set(time);
        sleep(Duration::from_secs(15)).await;
        assert!(is_valid_at(&presented(&ends.connect().await), time));
    }
}
