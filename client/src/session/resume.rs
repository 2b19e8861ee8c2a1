//! Gets a new connection with a ticket, at any game gateway: because the current one is lost, or
//! because its gateway is draining. The new one is called *next* until it takes over.

use std::{collections::VecDeque, mem, time::Duration};

use bytes::Bytes;
use evershard_protocol::proto::{
    game::{Welcome, hello::Proof},
    login::Gateway,
};
use evershard_transport::Backoff;

use super::frames::{Received, hello};
use crate::{CloseReason, Random};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// The same after a gateway has turned the client away, or lost it again before its next view.
const REPEAT_BACKOFF: Duration = Duration::from_millis(800);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// How long the gateways that a draining one names have before discovery is asked as well.
const NAMED_HEAD_START: Duration = Duration::from_secs(1);
/// The same for the standby. It spares discovery a question from every client of a dead gateway.
const STANDBY_HEAD_START: Duration = Duration::from_millis(300);
/// How long a relocation waits for the current connection: for the outcomes of its calls, and
/// then for its last frames.
const RELOCATION_TIMEOUT: Duration = Duration::from_secs(3);

/// What the driver is to do with its connections.
pub(crate) enum ConnectionAction {
    /// Drop any next connection, try once to make one, and call `handle_dialled`.
    Dial(Dial),
    StopDialling,
    /// Send this frame on the next connection, and read it while `awaits_welcome`.
    Greet(Bytes),
    /// Drop the current connection, and make the next one current.
    Switch,
    /// Drop the current connection, which has ended.
    Disconnect,
    /// Have discovery ask this URL from now on.
    FollowHost(String),
}

/// After `delay`, dial `gateways`. After `head_start` more, dial those that discovery names too.
/// Without one they are a player's host and its successors, to dial at once and alone.
#[derive(Clone)]
pub(crate) struct Dial {
    pub delay: Duration,
    pub gateways: Vec<Gateway>,
    pub head_start: Option<Duration>,
}

enum ResumeState {
    Idle,
    Dialling(Dial, Backoff),
    /// A relocation waits for the outcomes of the calls in flight, until this time at most.
    Settling(Duration),
    Greeting,
    /// With the next connection's first message. A relocation reads the current connection to its
    /// end, until this time at most.
    Welcomed(Received, Duration),
}

pub(super) struct Resumer {
    pub actions: VecDeque<ConnectionAction>,
    /// Whether calls wait for the next connection.
    pub holds_calls: bool,
    /// When the character will have left its world. Set from the first trouble until the next view.
    pub grace_end: Option<Duration>,
    state: ResumeState,
    /// Whether the current connection still works, and is only being left.
    is_relocating: bool,
    /// That of the latest connection to take over, and of the next one.
    gateway: Gateway,
    next_gateway: Gateway,
    /// What the current connection's `Hello` said, and the highest that any has.
    attempt: u32,
    highest_attempt: u32,
    welcome: Welcome,
    random: Random,
}

impl Resumer {
    pub fn new(gateway: Gateway, random: Random) -> Self {
        Self {
            actions: VecDeque::new(),
            holds_calls: false,
            grace_end: None,
            state: ResumeState::Idle,
            is_relocating: false,
            gateway,
            next_gateway: Gateway::default(),
            attempt: 0,
            highest_attempt: 0,
            welcome: Welcome::default(),
            random,
        }
    }

    pub fn has_ticket(&self) -> bool {
        !self.welcome.ticket.is_empty()
    }

    pub fn is_trying(&self) -> bool {
        !matches!(self.state, ResumeState::Idle)
    }

    pub fn awaits_welcome(&self) -> bool {
        matches!(self.state, ResumeState::Greeting)
    }

    /// Whether the server may have heard of a later connection than the current one.
    pub fn has_superseded_current(&self) -> bool {
        self.highest_attempt > self.attempt
    }

    /// Returns the host's URL, if the game has another host than at the last welcome.
    pub fn handle_welcome(&mut self, welcome: Welcome) -> Option<String> {
        let former = mem::replace(&mut self.welcome, welcome).host_url;
        let url = &self.welcome.host_url;
        let moved = (!former.is_empty() && former != *url).then(|| url.clone());
        (self.actions).extend(moved.clone().map(ConnectionAction::FollowHost));
        moved
    }

    /// The current connection is lost or silent. Returns whether that is news to the player.
    /// `timed_out` restarts the grace period, since the server times out when the client does.
    pub fn start(&mut self, now: Duration, timed_out: bool) -> bool {
        let was_relocating = mem::take(&mut self.is_relocating);
        let is_news = match self.state {
            ResumeState::Idle => true,
            ResumeState::Dialling(..) => was_relocating,
            _ => false,
        };
        if is_news {
            self.redial(self.grace_end.is_some());
        }
        if timed_out || self.grace_end.is_none() {
            self.grace_end = Some(now + Duration::from_millis(self.welcome.grace_ms.into()));
        }
        is_news
    }

    /// Moves to one of `gateways`, and keeps the current connection working meanwhile.
    pub fn relocate(&mut self, gateways: Vec<Gateway>) {
        if self.has_ticket() && !self.is_trying() {
            self.is_relocating = true;
            self.dial(gateways, Some(NAMED_HEAD_START), FIRST_BACKOFF);
        }
    }

    /// The current connection has spoken. Stops trying, unless it is being left or a `Hello` is
    /// out, which will displace it anyway. Returns whether it stopped.
    pub fn cancel(&mut self) -> bool {
        let stops = matches!(self.state, ResumeState::Dialling(..)) && !self.is_relocating;
        if stops {
            (self.state, self.grace_end) = (ResumeState::Idle, None);
            self.actions.push_back(ConnectionAction::StopDialling);
        }
        stops
    }

    /// Takes the gateway that a dial has reached, if it reached one.
    pub fn handle_dialled(&mut self, now: Duration, reached: Option<Gateway>) {
        if let Some(gateway) = reached {
            (self.next_gateway, self.holds_calls) = (gateway, self.is_relocating);
            self.state = ResumeState::Settling(now + RELOCATION_TIMEOUT);
        } else if let ResumeState::Dialling(dial, backoff) = &mut self.state {
            dial.delay = backoff.next_delay();
            self.actions.push_back(ConnectionAction::Dial(dial.clone()));
        }
    }

    /// The next connection has answered the `Hello`.
    pub fn handle_answer(&mut self, now: Duration, first: Received) {
        self.state = ResumeState::Welcomed(first, now + RELOCATION_TIMEOUT);
    }

    /// Dials the standby, the last gateway unless that is being left, and those that discovery names.
    pub fn redial(&mut self, is_repeat: bool) {
        let first_delay = if is_repeat {
            REPEAT_BACKOFF
        } else {
            FIRST_BACKOFF
        };
        if !self.welcome.hosts.is_empty() {
            return self.dial(self.welcome.hosts.clone(), None, first_delay);
        }
        let standby = self.welcome.standby.clone();
        // In a repeat, the standby may be the one that has just turned the client away.
        let is_preferred = standby.is_some() && !is_repeat;
        let head_start = if is_preferred {
            STANDBY_HEAD_START
        } else {
            Duration::ZERO
        };
        let last = (!self.is_relocating).then(|| self.gateway.clone());
        let gateways = standby.into_iter().chain(last).collect();
        self.dial(gateways, Some(head_start), first_delay);
    }

    /// Ends a wait that is over. Returns the next connection's first message if it takes over.
    pub fn advance(&mut self, now: Duration, has_calls_in_flight: bool) -> Option<Received> {
        let is_over = |until| !self.is_relocating || now >= until;
        match mem::replace(&mut self.state, ResumeState::Idle) {
            ResumeState::Settling(until) if is_over(until) || !has_calls_in_flight => {
                self.highest_attempt += 1;
                let ticket = Proof::Ticket(self.welcome.ticket.clone());
                let hello = hello(ticket, self.highest_attempt);
                self.actions.push_back(ConnectionAction::Greet(hello));
                self.state = ResumeState::Greeting;
            }
            ResumeState::Welcomed(first, until) if is_over(until) => {
                (self.is_relocating, self.holds_calls) = (false, false);
                (self.gateway, self.attempt) = (self.next_gateway.clone(), self.highest_attempt);
                self.actions.push_back(ConnectionAction::Switch);
                return Some(first);
            }
            unchanged => self.state = unchanged,
        }
        None
    }

    fn dial(
        &mut self,
        gateways: Vec<Gateway>,
        head_start: Option<Duration>,
        first_delay: Duration,
    ) {
        let mut backoff = Backoff::new(&self.random, first_delay, LONGEST_BACKOFF);
        let dial = Dial {
            delay: backoff.next_delay(),
            gateways,
            head_start,
        };
        self.actions.push_back(ConnectionAction::Dial(dial.clone()));
        (self.state, self.holds_calls) = (ResumeState::Dialling(dial, backoff), false);
    }
}

/// Whether another connection may fare better than one that ended for this reason.
pub(super) fn is_worth_resuming(reason: CloseReason) -> bool {
    use CloseReason::*;
    matches!(
        reason,
        Unspecified | TimedOut | TooSlow | TryAgain | ShuttingDown | Lost
    )
}
