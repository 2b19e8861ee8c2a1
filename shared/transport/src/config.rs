//! The settings of both ends. quinn's own limits are far too generous for a public port.

use std::{sync::Arc, time::Duration};

use evershard_protocol::Random;
use quinn::{
    AckFrequencyConfig, ConnectionId, ConnectionIdGenerator, EndpointConfig, Side, TransportConfig,
};
use ring::hmac;
use rustls::crypto::{CryptoProvider, ring as tls};

use super::{LANES, MAX_FRAME_TO_CLIENT, MAX_FRAME_TO_SERVER};

pub const ALPN: &[u8] = b"evershard";
/// For a certificate that is recognised by hash, this name only fills a required field.
pub const SERVER_NAME: &str = "evershard";

pub const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a peer may read nothing while frames are waiting for it.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection that is being finished waits for the peer to take its frames.
pub const FINISH_TIMEOUT: Duration = Duration::from_secs(3);
/// The most bytes of frames that may wait for the peer, over all lanes.
pub const MAX_BACKLOG: usize = 8 << 20;
/// The most bytes of datagrams that wait to be sent. A few ticks' worth: older state is stale.
pub const DATAGRAM_BACKLOG: usize = 32 << 10;

const CONNECTION_ID_BYTES: usize = 8;

pub fn frame_limit(receiver: Side) -> usize {
    match receiver {
        Side::Client => MAX_FRAME_TO_CLIENT,
        Side::Server => MAX_FRAME_TO_SERVER,
    }
}

/// An endpoint's settings, whose connection ids come from `random`. With a `lasting_key`, it resets
/// the connections of an earlier process that had the same key.
pub fn endpoint_config(random: &Random, lasting_key: Option<hmac::Key>) -> EndpointConfig {
    let random = random.fork();
    let reset_key = hmac::Key::new(hmac::HMAC_SHA256, &random.bytes::<32>());
    let mut config = EndpointConfig::new(Arc::new(reset_key));
    config
        .rng_seed(Some(random.bytes()))
        .cid_generator(move || Box::new(ConnectionIds(random.clone())));
    if let Some(key) = lasting_key {
        // Each of the last process's peers needs a reset, and none is larger than its packet.
        config
            .reset_key(Arc::new(key))
            .min_reset_interval(Duration::ZERO);
    }
    config
}

/// The ciphers of every TLS connection.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds anywhere"
)]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        // X25519 first: P-256 makes a handshake several times dearer. P-384 is dearer still, and
        // rustls would choose it wherever it stood.
        kx_groups: vec![tls::kx_group::X25519, tls::kx_group::SECP256R1],
        ..tls::default_provider()
    })
}

pub fn client_transport() -> Arc<TransportConfig> {
    let mut config = transport();
    config
        .stream_receive_window((1_u32 << 20).into())
        .receive_window((4_u32 << 20).into())
        .datagram_receive_buffer_size(Some(256 << 10))
        // Longer than between a world's heartbeats, so that an idle client only acknowledges.
        .keep_alive_interval(Some(Duration::from_millis(1100)));
    Arc::new(config)
}

/// What both ends have in common.
pub fn transport() -> TransportConfig {
    // `quic::ack_delay` says why acknowledgements wait. One that shows a gap does not.
    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(7_u32.into())
        .reordering_threshold(1_u32.into());
    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(0_u32.into())
        .max_concurrent_uni_streams(LANES.into())
        .max_idle_timeout(Some(IDLE_TIMEOUT.try_into().expect("a few seconds fit")))
        .initial_rtt(Duration::from_millis(100))
        .send_window(1 << 20)
        .datagram_send_buffer_size(DATAGRAM_BACKLOG)
        .ack_frequency_config(Some(acks));
    config
}

struct ConnectionIds(Random);

impl ConnectionIdGenerator for ConnectionIds {
    fn generate_cid(&mut self) -> ConnectionId {
        ConnectionId::new(&self.0.bytes::<CONNECTION_ID_BYTES>())
    }

    fn cid_len(&self) -> usize {
        CONNECTION_ID_BYTES
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}
