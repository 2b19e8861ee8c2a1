//! One admitted client. It searches for a world and attaches, and starts again when that world
//! has finished with it or is lost.

use std::time::Duration;

use evershard_protocol::{
    Random,
    ids::{SessionId, WorldId},
    proto::{
        game::{CloseReason, ToGame, Waiting, from_game, to_game},
        node::{Done, Grant},
        relay::{Attach, Dismissed, dismissed::Next, session_event::Kind},
    },
    rate::{Rate, RateLimiter},
};
use evershard_transport::{Backoff, Closed, Inbound};
use prost::Message;
use tracing::debug;

use super::{FindError, Found, Output, SearchHistory, routing::Routing};
use crate::game::Settings;

/// A shorter wait, as in a teleport, is not worth telling the player about.
const WAITING_NOTICE_DELAY: Duration = Duration::from_secs(1);
/// How long a world has to answer `Attach`, before the session searches again.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection is measured only when its client speaks, so an idle one costs nothing.
const MEASURE_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_millis(500);

/// Whom a connection stands for.
#[derive(Clone, Copy)]
pub struct Admission {
    pub grant: Grant,
    /// 0 for the connection that redeemed the token.
    pub attempt: u32,
}

/// What became of a message that exceeded the client's rate.
#[derive(Debug, PartialEq)]
pub enum Throttled {
    /// It was a datagram, and was dropped.
    Dropped,
    /// It was a frame, and has passed. The client must not be read for this long.
    Pause(Duration),
}

#[derive(Clone, Copy, PartialEq)]
enum Placement {
    /// The driver is finding a world.
    Searching,
    /// The next search starts at this time.
    BackingOff(Duration),
    /// The world has until this time to confirm.
    Attaching(WorldId, Duration),
    Attached(WorldId),
}

pub struct Session {
    id: SessionId,
    admission: Admission,
    messages: RateLimiter,
    bytes: RateLimiter,
    /// What the connection can carry, and what the present world was last told.
    bandwidth: u32,
    reported_bandwidth: u32,
    measured: Duration,
    /// The number of its latest `Attach`.
    view: u32,
    /// Whether it has left one region for another, and no world has taken it since.
    is_crossing: bool,
    placement: Placement,
    placement_timeout: Duration,
    /// When it last had a world, or was admitted.
    waiting_since: Duration,
    /// What the player was last told about the wait.
    obstacle: Option<String>,
    history: SearchHistory,
    backoff: Backoff,
}

impl Session {
    pub fn new(id: SessionId, admission: Admission, settings: &Settings, random: &Random) -> Self {
        let limiter = |rate: u32, seconds| {
            RateLimiter::new(Rate::per_second(rate, rate.saturating_mul(seconds)))
        };
        Self {
            id,
            admission,
            messages: limiter(settings.messages_per_second, 5),
            bytes: limiter(settings.bytes_per_second, 4),
            bandwidth: 0,
            reported_bandwidth: 0,
            measured: Duration::ZERO,
            view: 0,
            is_crossing: false,
            placement: Placement::Searching,
            placement_timeout: settings.placement_timeout,
            waiting_since: Duration::ZERO,
            obstacle: None,
            history: SearchHistory::default(),
            backoff: Backoff::new(random, FIRST_RETRY, SLOWEST_RETRY),
        }
    }

    pub fn is_attached_to(&self, world: WorldId) -> bool {
        self.placement == Placement::Attached(world)
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn deadline(&self) -> Option<Duration> {
        match self.placement {
            Placement::Attached(_) => None,
            Placement::Searching => Some(self.wait_deadline()),
            Placement::BackingOff(until) | Placement::Attaching(_, until) => {
                Some(until.min(self.wait_deadline()))
            }
        }
    }

    /// Starts a wait for a world, with the whole of the placement timeout.
    pub fn begin_search(&mut self, now: Duration, routing: &mut Routing) {
        (self.waiting_since, self.obstacle) = (now, None);
        self.backoff.reset();
        self.search(routing);
    }

    pub fn handle_inbound(
        &mut self,
        now: Duration,
        inbound: Inbound,
        routing: &mut Routing,
    ) -> Result<Option<Throttled>, Closed> {
        let (Inbound::Frame(bytes) | Inbound::Datagram(bytes)) = &inbound;
        let size = bytes.len();
        let delay = self.messages.delay(1, now).max(self.bytes.delay(size, now));
        match inbound {
            Inbound::Datagram(_) if !delay.is_zero() => return Ok(Some(Throttled::Dropped)),
            Inbound::Datagram(datagram) => self.send(Kind::Datagram(datagram), routing),
            Inbound::Frame(frame) => match ToGame::decode(frame).ok().and_then(|it| it.kind) {
                Some(to_game::Kind::World(bytes)) => self.send(Kind::Frame(bytes), routing),
                Some(to_game::Kind::Ping(it)) => routing.tell(self.id, from_game::Kind::Pong(it)),
                _ => {
                    let message = "after its hello, a client sends only to its world, or a ping";
                    return Err(Closed::violation(message));
                }
            },
        }
        if now >= self.measured + MEASURE_INTERVAL {
            self.measured = now;
            routing.outputs.push_back(Output::Measure(self.id));
        }
        self.messages.spend(1, now);
        self.bytes.spend(size, now);
        Ok((!delay.is_zero()).then_some(Throttled::Pause(delay)))
    }

    /// Tells the world whenever the bandwidth has changed by a quarter.
    pub fn handle_bandwidth(&mut self, bandwidth: u64, routing: &mut Routing) {
        self.bandwidth = bandwidth.try_into().unwrap_or(u32::MAX);
        if matches!(self.placement, Placement::Attached(_))
            && self.bandwidth.abs_diff(self.reported_bandwidth) > self.reported_bandwidth / 4
        {
            self.reported_bandwidth = self.bandwidth;
            self.send(Kind::Bandwidth(self.bandwidth), routing);
        }
    }

    pub fn handle_found(
        &mut self,
        now: Duration,
        found: Result<Found, FindError>,
        routing: &mut Routing,
    ) -> Result<(), Closed> {
        match found {
            Ok(Found { route, is_holder }) => {
                routing.join(&route, self.id);
                self.placement = Placement::Attaching(WorldId(route.world), now + ATTACH_TIMEOUT);
                self.view += 1;
                let attach = Attach {
                    grant: Some(self.admission.grant),
                    attempt: self.admission.attempt,
                    view: self.view,
                    to_holder: is_holder,
                    crossing: self.is_crossing,
                };
                self.send(Kind::Attach(attach), routing);
            }
            Err(FindError::Unavailable(why)) => {
                self.tell_waiting(why, routing);
                self.search_again(now, routing);
            }
            Err(gone) => return Err(Closed::new(CloseReason::CharacterRefused, gone.to_string())),
        }
        Ok(())
    }

    pub fn handle_attached(&mut self, world: WorldId, view: u32, routing: &mut Routing) {
        if self.is_current(world, view) && !self.is_attached_to(world) {
            debug!(session = %self.id, %world, view, "attached");
            self.placement = Placement::Attached(world);
            (self.history, self.reported_bandwidth, self.is_crossing) = Default::default();
            self.handle_bandwidth(self.bandwidth.into(), routing);
        }
    }

    pub fn handle_dismissal(
        &mut self,
        now: Duration,
        world: WorldId,
        Dismissed { view, next, .. }: Dismissed,
        routing: &mut Routing,
    ) -> Result<(), Closed> {
        if !self.is_current(world, view) {
            return Ok(());
        }
        debug!(session = %self.id, %world, ?next, "dismissed");
        routing.leave(world, self.id);
        match next {
            Some(Next::Close(close)) => {
                // So that the world is sent no detach.
                self.placement = Placement::Searching;
                return Err(Closed::new(close.reason(), close.message));
            }
            Some(Next::Cross(route)) => {
                (self.waiting_since, self.obstacle, self.is_crossing) = (now, None, true);
                self.backoff.reset();
                let is_holder = false;
                return self.handle_found(now, Ok(Found { route, is_holder }), routing);
            }
            Some(Next::Full(full)) => self.history.record_full(world, full),
            Some(Next::Reroute(_)) | None => self.history.record_reroute(),
        }
        self.search_again(now, routing);
        Ok(())
    }

    /// Its world has stopped, moved or become unreachable.
    pub fn lose_world(&mut self, now: Duration, routing: &mut Routing) {
        let Some(world) = self.world() else { return };
        let (epoch, was_attached) = (routing.proxies[&world].epoch, self.is_attached_to(world));
        debug!(session = %self.id, %world, %epoch, "lost its world");
        self.history.record_loss(world, epoch, was_attached);
        self.detach(routing);
        self.search_again(now, routing);
    }

    pub fn handle_timeout(&mut self, now: Duration, routing: &mut Routing) -> Result<(), Closed> {
        if now >= self.wait_deadline() {
            if let Some(obstacle) = &self.obstacle {
                let message = format!("no world could take the player in time: {obstacle}");
                return Err(Closed::new(CloseReason::TryAgain, message));
            }
            self.tell_waiting("the world has not answered".into(), routing);
        }
        match self.placement {
            Placement::BackingOff(until) if now >= until => self.search(routing),
            Placement::Attaching(_, until) if now >= until => self.lose_world(now, routing),
            _ => {}
        }
        Ok(())
    }

    /// Tells its world, if it has one, that it has left.
    pub fn detach(&self, routing: &mut Routing) {
        if let Some(world) = self.world() {
            routing.send(world, self.id, Kind::Detach(Done {}));
            routing.leave(world, self.id);
        }
    }

    fn world(&self) -> Option<WorldId> {
        match self.placement {
            Placement::Attaching(world, _) | Placement::Attached(world) => Some(world),
            Placement::Searching | Placement::BackingOff(_) => None,
        }
    }

    fn is_current(&self, world: WorldId, view: u32) -> bool {
        self.world() == Some(world) && self.view == view
    }

    /// When a waiting player is first told so, and after that, when the wait is given up.
    fn wait_deadline(&self) -> Duration {
        self.waiting_since.saturating_add(match self.obstacle {
            None => WAITING_NOTICE_DELAY,
            Some(_) => self.placement_timeout,
        })
    }

    /// Without a world the event is dropped. The client sends its calls again in its next view.
    fn send(&self, kind: Kind, routing: &mut Routing) {
        if let Some(world) = self.world() {
            routing.send(world, self.id, kind);
        }
    }

    fn search(&mut self, routing: &mut Routing) {
        self.placement = Placement::Searching;
        let find = Output::Find(self.id, self.admission.grant, self.history.clone());
        routing.outputs.push_back(find);
    }

    /// Searches at once if it was in a world, and after a delay if an attempt has just failed.
    fn search_again(&mut self, now: Duration, routing: &mut Routing) {
        match self.placement {
            Placement::Attached(_) => self.begin_search(now, routing),
            _ => self.placement = Placement::BackingOff(now + self.backoff.next_delay()),
        }
    }

    /// Tells the player why there is no world yet, unless that is what they were last told.
    fn tell_waiting(&mut self, message: String, routing: &mut Routing) {
        if self.obstacle.replace(message.clone()).as_ref() != Some(&message) {
            routing.tell(self.id, from_game::Kind::Waiting(Waiting { message }));
        }
    }
}
