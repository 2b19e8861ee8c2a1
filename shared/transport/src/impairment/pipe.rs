use std::{collections::BTreeMap, time::Duration};

use evershard_protocol::Random;

use super::Impairment;

const MAX_PACKETS: usize = 16_384;
/// The size of the buffer before the bottleneck, in time.
const LONGEST_QUEUEING: Duration = Duration::from_millis(250);
/// Two ticks at the default rate, so that a held state packet is really passed.
const LONGEST_HOLD: Duration = Duration::from_millis(100);

/// Packets on their way along one direction of a link. Times count from any fixed moment.
///
/// ```
/// use std::time::Duration;
/// use evershard_transport::impairment::{Impairment, Pipe};
///
/// let latency = Duration::from_millis(75);
/// let mut pipe = Pipe::new(Impairment::default().latency(latency), 1);
/// pipe.push(Duration::ZERO, 5, "hello");
/// assert_eq!(pipe.next_due(), Some(latency));
/// assert_eq!(pipe.pop(latency), Some("hello"));
/// ```
pub struct Pipe<T> {
    impairment: Impairment,
    random: Random,
    /// By when each is due, then by `pushed`.
    packets: BTreeMap<(Duration, u64), T>,
    pushed: u64,
    /// When the bottleneck will have sent all that it has taken.
    idle_at: Duration,
    /// When the last packet that keeps its place is due.
    last_due: Duration,
}

impl<T: Clone> Pipe<T> {
    /// An empty pipe. It holds at most 16,384 packets, and loses any more.
    pub fn new(impairment: Impairment, seed: u64) -> Self {
        Self {
            impairment,
            random: Random::from_seed(seed),
            packets: BTreeMap::new(),
            pushed: 0,
            idle_at: Duration::ZERO,
            last_due: Duration::ZERO,
        }
    }

    /// Changes what happens to the packets pushed from now on.
    pub fn set_impairment(&mut self, impairment: Impairment) {
        self.impairment = impairment;
    }

    /// Sends a packet of `size` bytes. Returns whether it will arrive.
    pub fn push(&mut self, now: Duration, size: usize, packet: T) -> bool {
        let Some(sent) = self.pass_bottleneck(now, size) else {
            return false;
        };
        if self.happens(self.impairment.loss) {
            return false;
        }
        let copy = self.happens(self.impairment.duplication);
        let copy_arrives = copy && self.schedule(sent, packet.clone());
        self.schedule(sent, packet) || copy_arrives
    }

    /// The next packet that has arrived by `now`.
    pub fn pop(&mut self, now: Duration) -> Option<T> {
        let first = self.packets.first_entry()?;
        (first.key().0 <= now).then(|| first.remove())
    }

    /// When the next packet arrives.
    pub fn next_due(&self) -> Option<Duration> {
        self.packets.first_key_value().map(|(&(due, _), _)| due)
    }

    /// When the packet's last byte is sent, unless there is no room for it.
    fn pass_bottleneck(&mut self, now: Duration, size: usize) -> Option<Duration> {
        let Some(bandwidth) = self.impairment.bandwidth else {
            return Some(now);
        };
        let queueing = self.idle_at.saturating_sub(now);
        if queueing >= LONGEST_QUEUEING {
            return None;
        }
        let sending = Duration::try_from_secs_f64(size as f64 / bandwidth as f64).ok()?;
        self.idle_at = (now + queueing).saturating_add(sending);
        Some(self.idle_at)
    }

    fn schedule(&mut self, sent: Duration, packet: T) -> bool {
        if self.packets.len() >= MAX_PACKETS {
            return false;
        }
        let delay = (self.impairment.latency).saturating_add(self.up_to(self.impairment.jitter));
        let mut due = sent.saturating_add(delay).max(self.last_due);
        if self.happens(self.impairment.reordering) {
            due = due.saturating_add(self.up_to(LONGEST_HOLD));
        } else {
            self.last_due = due;
        }
        self.pushed += 1;
        self.packets.insert((due, self.pushed), packet);
        true
    }

    fn happens(&self, share: f32) -> bool {
        self.random.fraction() < share
    }

    fn up_to(&self, longest: Duration) -> Duration {
        longest.mul_f64(self.random.fraction().into())
    }
}
