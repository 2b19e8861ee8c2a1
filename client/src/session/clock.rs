//! Estimates the world's tick from when its packets arrive.

use std::time::Duration;

/// How many seconds of arrivals the averages mostly reflect.
const MEMORY: f64 = 1.0;
/// The most that one arrival counts for, however long after the last it comes.
const GREATEST_WEIGHT: f64 = 0.25;
/// Others are drawn this many ticks in the past on a perfect link: the next packet, and slack.
const LEAST_DELAY: f64 = 1.5;
/// A view keeps eight motions of an entity.
const GREATEST_DELAY: f64 = 7.0;
/// How many seconds an estimate takes to make up an error.
const CATCH_UP: f64 = 0.5;
/// The most that an estimate slows down. Below 1, so that it never runs backwards.
const GREATEST_BRAKING: f64 = 0.9;

/// The world's tick, as far as one view's packets tell. Its three estimates move smoothly, and
/// never backwards.
pub(crate) struct TickClock {
    hz: f64,
    last_tick: u64,
    last_arrival: Duration,
    arrivals: f64,
    /// The mean of a packet's tick less the local time of its arrival, in ticks.
    offset: f64,
    /// The mean distance from that mean.
    jitter: f64,
    server: Offset,
    shown: Offset,
    acting: Offset,
}

impl TickClock {
    /// Starts at the view's first frame.
    pub fn new(now: Duration, tick: u64, tick_hz: u32, round_trip: Duration) -> Self {
        let hz = f64::from(tick_hz.max(1));
        let offset = tick as f64 - now.as_secs_f64() * hz;
        let targets = targets(offset, 0.0, round_trip.as_secs_f64() * hz);
        let [server, shown, acting] = targets.map(Offset::resting_at);
        Self {
            hz,
            last_tick: tick,
            last_arrival: now,
            arrivals: 1.0,
            offset,
            jitter: 0.0,
            server,
            shown,
            acting,
        }
    }

    /// Takes the latest tick heard of, straight after a packet.
    pub fn handle_tick(&mut self, now: Duration, tick: u64, round_trip: Duration) {
        if tick <= self.last_tick {
            return;
        }
        self.arrivals += 1.0;
        let since = now.saturating_sub(self.last_arrival).as_secs_f64();
        let weight = ((since / MEMORY).min(GREATEST_WEIGHT)).max(1.0 / self.arrivals);
        let error = tick as f64 - self.local(now) - self.offset;
        self.offset += error * weight;
        self.jitter += (error.abs() - self.jitter) * weight;
        (self.last_tick, self.last_arrival) = (tick, now);

        let targets = targets(self.offset, self.jitter, round_trip.as_secs_f64() * self.hz);
        let offsets = [&mut self.server, &mut self.shown, &mut self.acting];
        for (offset, target) in offsets.into_iter().zip(targets) {
            offset.glide_to(target, now, self.hz);
        }
    }

    /// The tick that the world is at.
    pub fn server_tick(&self, now: Duration) -> f64 {
        self.read(&self.server, now)
    }

    /// The tick to draw others at: late enough that its packet has nearly always arrived.
    pub fn shown_tick(&self, now: Duration) -> f64 {
        self.read(&self.shown, now)
    }

    /// The tick from which a move that is made now takes effect.
    pub fn acting_tick(&self, now: Duration) -> f64 {
        self.read(&self.acting, now)
    }

    fn read(&self, offset: &Offset, now: Duration) -> f64 {
        (self.local(now) + offset.at(now)).max(0.0)
    }

    fn local(&self, now: Duration) -> f64 {
        now.as_secs_f64() * self.hz
    }
}

/// The offsets that the server, shown and acting ticks should have. All values are in ticks.
fn targets(offset: f64, jitter: f64, round_trip: f64) -> [f64; 3] {
    let delay = (LEAST_DELAY + 3.0 * jitter).min(GREATEST_DELAY);
    // A move waits half a tick on average, and is then given that whole tick's step.
    let acting = offset + round_trip - 0.5;
    [offset + round_trip / 2.0, offset - delay, acting]
}

/// An offset from local time that glides to each new value.
struct Offset {
    from: f64,
    to: f64,
    since: Duration,
    seconds: f64,
}

impl Offset {
    fn resting_at(offset: f64) -> Self {
        Self {
            from: offset,
            to: offset,
            since: Duration::ZERO,
            seconds: CATCH_UP,
        }
    }

    fn glide_to(&mut self, to: f64, now: Duration, hz: f64) {
        let from = self.at(now);
        *self = Self {
            from,
            to,
            since: now,
            seconds: CATCH_UP.max((from - to) / (GREATEST_BRAKING * hz)),
        };
    }

    fn at(&self, now: Duration) -> f64 {
        let share = now.saturating_sub(self.since).as_secs_f64() / self.seconds;
        self.from + (self.to - self.from) * share.min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use evershard_transport::impairment::Pipe;

    use super::*;
    use crate::Impairment;

    const FIRST_TICK: u64 = 1 << 33;

    /// What was true, and what the clock said, in one millisecond.
    struct Reading {
        tick: f64,
        heard: f64,
        server: f64,
        shown: f64,
    }

    /// Twenty seconds of a 20 Hz world, 75 ms away, which stands still during `stall`.
    fn follow(jitter_ms: u64, stall: std::ops::Range<u64>) -> Vec<Reading> {
        let ms = Duration::from_millis;
        let link = Impairment::default().latency(ms(75)).jitter(ms(jitter_ms));
        let (mut pipe, round_trip) = (Pipe::new(link, 1), ms(150 + jitter_ms));
        let (mut clock, mut worked, mut heard) = (None, 0, 0);
        let read = |millis| {
            let now = ms(millis);
            if !stall.contains(&millis) {
                worked += 1;
                if worked % 50 == 0 {
                    pipe.push(now, 1, FIRST_TICK + worked / 50);
                }
            }
            while let Some(tick) = pipe.pop(now) {
                heard = tick;
                clock
                    .get_or_insert_with(|| TickClock::new(now, tick, 20, round_trip))
                    .handle_tick(now, tick, round_trip);
            }
            clock.as_ref().map(|clock| Reading {
                tick: FIRST_TICK as f64 + worked as f64 / 50.0,
                heard: heard as f64,
                server: clock.server_tick(now),
                shown: clock.shown_tick(now),
            })
        };
        (1..20_000).filter_map(read).collect()
    }

    #[test]
    fn the_server_tick_is_found_through_jitter() {
        for reading in &follow(60, 0..0)[3_000..] {
            assert!((reading.server - reading.tick).abs() < 0.4);
        }
    }

    #[test]
    fn the_delay_grows_with_jitter_so_that_shown_ticks_have_arrived() {
        let [steady, jittery] = [0, 120].map(|jitter| {
            let readings = follow(jitter, 0..0).split_off(3_000);
            assert!(readings.iter().all(|at| at.shown <= at.heard));
            let behind = readings.iter().map(|at| at.heard - at.shown);
            behind.sum::<f64>() / readings.len() as f64
        });
        assert!(steady < 1.1 && jittery > steady + 1.0, "{steady} {jittery}");
    }

    #[test]
    fn a_stalled_world_is_found_again_without_a_jump_or_a_step_back() {
        let readings = follow(20, 5_000..7_000);
        for pair in readings.windows(2) {
            for step in [
                pair[1].server - pair[0].server,
                pair[1].shown - pair[0].shown,
            ] {
                assert!((0.0..0.04).contains(&step), "{step}");
            }
        }
        let last = readings.last().unwrap();
        assert!((last.server - last.tick).abs() < 0.4);
    }
}
