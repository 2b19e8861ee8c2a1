//! Estimates the round trip and the bandwidth from pings. A pong proves that the peer has read all
//! that came before its ping. A successful write proves nothing, since a proxy buffers megabytes.

use std::time::Duration;

use tokio::time::Instant;

/// A round trip this much longer than the shortest has waited in a queue.
const QUEUEING: Duration = Duration::from_millis(400);
const UNLIMITED: u64 = u32::MAX as u64;
/// In bytes a second. Without a floor, one late pong on an idle connection would estimate zero.
const LEAST_BANDWIDTH: u64 = 8 << 10;

pub struct Pings {
    /// When the unanswered ping was queued, and how many bytes had been sent by then.
    ping: Option<(Instant, u64)>,
    /// When the last pong came, and how many bytes it vouched for.
    pong: (Instant, u64),
    shortest_rtt: Duration,
    /// Whether a ping has gone unanswered until the next was due.
    pub is_behind: bool,
    pub rtt: Duration,
    pub bandwidth: u64,
}

impl Default for Pings {
    fn default() -> Self {
        Self {
            ping: None,
            pong: (Instant::now(), 0),
            shortest_rtt: Duration::MAX,
            is_behind: false,
            rtt: Duration::ZERO,
            bandwidth: UNLIMITED,
        }
    }
}

impl Pings {
    /// A ping is due. Returns whether to send it: only one is out at a time.
    pub fn handle_tick(&mut self, now: Instant, bytes_sent: u64) -> bool {
        self.is_behind = self.ping.is_some();
        self.ping.get_or_insert((now, bytes_sent));
        !self.is_behind
    }

    pub fn handle_pong(&mut self, now: Instant) {
        let Some((pinged, read)) = self.ping.take() else {
            return;
        };
        let (rtt, (before, read_before)) = (now - pinged, self.pong);
        self.rtt = if self.rtt.is_zero() {
            rtt
        } else {
            (self.rtt * 3 + rtt) / 4
        };
        self.shortest_rtt = self.shortest_rtt.min(rtt);
        self.bandwidth = if rtt > self.shortest_rtt + QUEUEING {
            let carried = (read - read_before) as f64 / (now - before).as_secs_f64();
            (carried as u64).clamp(LEAST_BANDWIDTH, UNLIMITED)
        } else {
            (self.bandwidth * 3 / 2).min(UNLIMITED)
        };
        (self.pong, self.is_behind) = ((now, read), false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_pong_shows_what_the_link_carries_and_prompt_ones_raise_that_again() {
        let mut pings = Pings::default();
        let start = pings.pong.0;
        let at = |seconds| start + Duration::from_secs(seconds);
        assert!(pings.handle_tick(at(0), 0));
        pings.handle_pong(at(0));
        assert_eq!(pings.bandwidth, UNLIMITED);

        assert!(pings.handle_tick(at(1), 90_000) && !pings.is_behind);
        assert!(!pings.handle_tick(at(2), 180_000) && pings.is_behind);
        pings.handle_pong(at(3));
        assert_eq!((pings.bandwidth, pings.is_behind), (30_000, false));

        assert!(pings.handle_tick(at(4), 200_000));
        pings.handle_pong(at(4));
        assert_eq!(pings.bandwidth, 45_000);
    }
}
