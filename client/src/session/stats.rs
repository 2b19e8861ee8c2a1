use std::time::Duration;

/// How a client's connection is doing. Counts run from entering, across resumes; bytes are UDP
/// payload, or over a WebSocket, TCP payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// The smoothed round trip to the game gateway.
    pub round_trip: Duration,
    /// Bytes sent.
    pub bytes_sent: u64,
    /// Bytes received.
    pub bytes_received: u64,
    /// Packets sent.
    pub packets_sent: u64,
    /// Those of them that were lost.
    pub packets_lost: u64,
    /// State packets received.
    pub state_packets: u64,
    /// How often a new connection took over.
    pub resumes: u64,
}

impl Stats {
    /// The share of sent packets that were lost, from 0 to 1.
    pub fn loss(&self) -> f64 {
        self.packets_lost as f64 / self.packets_sent.max(1) as f64
    }

    /// With the traffic of one more connection.
    pub(crate) fn including(self, connection: evershard_transport::Stats) -> Self {
        Self {
            round_trip: connection.rtt,
            bytes_sent: self.bytes_sent + connection.bytes_sent,
            bytes_received: self.bytes_received + connection.bytes_received,
            packets_sent: self.packets_sent + connection.packets_sent,
            packets_lost: self.packets_lost + connection.packets_lost,
            ..self
        }
    }
}
