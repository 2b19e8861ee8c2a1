//! The flags, and the QUIC settings that both ends make from them.

use std::{net::SocketAddr, num::NonZero, sync::Arc, time::Duration};

use clap::Parser;
use quinn::{AckFrequencyConfig, Endpoint, ServerConfig, TokioRuntime, TransportConfig};
use socket2::{Domain, Socket, Type};

pub const SERVER_NAME: &str = "localhost";
const SOCKET_BUFFER_BYTES: usize = 4 << 20;

#[derive(Parser, Clone, Copy)]
pub struct Options {
    /// How many connections
    #[arg(long, default_value = "1000")]
    pub clients: NonZero<usize>,
    /// The size of a datagram to a client
    #[arg(long, default_value = "550")]
    pub down_bytes: usize,
    /// How many of those each client gets a second
    #[arg(long, default_value = "20")]
    pub down_hz: f64,
    /// The size of a datagram from a client
    #[arg(long, default_value = "20")]
    pub up_bytes: usize,
    /// How many of those each client sends a second
    #[arg(long, default_value = "10")]
    pub up_hz: f64,
    /// Ask for QUIC acknowledgements as rarely as Evershard does, instead of quinn's default
    #[arg(long)]
    pub fewer_acks: bool,
    /// How long to measure
    #[arg(long, default_value = "10")]
    pub seconds: NonZero<u64>,
    /// Be the clients of this server, whose certificate comes on stdin
    #[arg(long, hide = true)]
    pub load: Option<SocketAddr>,
}

impl Options {
    pub fn transport(self) -> Arc<TransportConfig> {
        let mut acks = AckFrequencyConfig::default();
        acks.ack_eliciting_threshold(3_u32.into())
            .max_ack_delay(Some(Duration::from_millis(100)));
        let mut transport = TransportConfig::default();
        transport.ack_frequency_config(self.fewer_acks.then_some(acks));
        Arc::new(transport)
    }
}

/// On a free port of loopback.
pub fn endpoint(server: Option<ServerConfig>) -> std::io::Result<Endpoint> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    socket.set_recv_buffer_size(SOCKET_BUFFER_BYTES)?;
    socket.set_send_buffer_size(SOCKET_BUFFER_BYTES)?;
    socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into())?;
    Endpoint::new(
        Default::default(),
        server,
        socket.into(),
        Arc::new(TokioRuntime),
    )
}
