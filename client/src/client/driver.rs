//! The task that reads a client's connection, acknowledges, and replaces it when it fails.

use std::{sync::Arc, time::Duration};

use evershard_protocol::{proto::game::from_game, wire::WireError};
use tokio::time::{Instant, MissedTickBehavior, interval};

use super::{
    Event,
    link::{Link, Received},
    resume::{Resumer, is_worth_resuming},
    state::{SharedState, State},
};
use crate::{CloseReason, Closed};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// The least time between acknowledgements, each of which costs the gateway a packet each way.
const ACK_PAUSE: Duration = Duration::from_millis(175);
/// The same while packets are lost, since the world repairs only what it hears of.
const HURRIED_ACK_PAUSE: Duration = Duration::from_millis(75);
/// A world sends a state packet at least twice a second, so this is four of them.
const LINK_SILENCE: Duration = Duration::from_secs(2);
/// While the gateway still answers, the world is more likely overloaded than lost, and a crowd
/// of resumes would make that worse.
const WORLD_SILENCE: Duration = Duration::from_secs(6);

pub(super) struct Driver {
    state: Arc<SharedState>,
    /// The connection, or why there is none.
    link: Result<Link, Closed>,
    resumer: Resumer,
    /// Whether the gateway has said that silence is to be expected.
    waiting: bool,
    world_heard: Instant,
    link_heard: Instant,
    acknowledged: Instant,
    bytes_received: u64,
}

impl Driver {
    pub fn new(state: Arc<SharedState>, link: Link, resumer: Resumer) -> Self {
        Self {
            state,
            link: Ok(link),
            resumer,
            waiting: false,
            world_heard: Instant::now(),
            link_heard: Instant::now(),
            acknowledged: Instant::now(),
            bytes_received: 0,
        }
    }

    pub async fn run(mut self) {
        let mut ticks = interval(LOOK_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let closed = loop {
            // With a connection, it is for the server to say when it is over.
            let (grace_over, is_cut_off) = (self.resumer.grace_over(), self.link.is_err());
            let step = tokio::select! {
                biased;
                _ = ticks.tick() => {
                    self.handle_tick();
                    Ok(())
                }
                received = recv(&mut self.link) => match received {
                    Ok(received) => self.handle(received),
                    Err(closed) => self.handle_loss(closed),
                },
                next = self.resumer.next_link() => {
                    next.and_then(|(link, first)| self.take_over(link, first))
                }
                () = grace_over, if is_cut_off => {
                    self.link.as_ref().map(drop).map_err(Closed::clone)
                }
            };
            if let Err(closed) = step {
                break closed;
            }
        };
        self.state.change(|state| state.close(closed));
    }

    fn handle(&mut self, received: Received) -> Result<(), Closed> {
        let malformed =
            |error: WireError| Closed::new(CloseReason::ProtocolViolation, error.to_string());
        self.world_heard = Instant::now();
        if self.resumer.call_off() {
            self.tell(Event::Resumed);
        }
        match received {
            Received::StatePacket(packet) => {
                let applied = self.state.change(|state| {
                    let applied = state.handle_datagram(packet);
                    // Now rather than on a timer, so that it shares a packet with QUIC's own.
                    acknowledge_if_due(state, &mut self.acknowledged);
                    applied
                });
                applied.map_err(malformed)?;
            }
            Received::Frame(from_game::Kind::World(frame)) => {
                let entered = self.state.change(|state| state.handle_frame(frame));
                if entered.map_err(malformed)? {
                    self.waiting = false;
                    self.resumer.handle_entered();
                }
            }
            Received::Frame(from_game::Kind::Welcome(welcome)) => {
                let grace = Duration::from_millis(welcome.grace_ms.into());
                self.resumer.handle_welcome(welcome.ticket, grace);
            }
            Received::Frame(from_game::Kind::Waiting(waiting)) => {
                self.waiting = true;
                let message = waiting.message;
                self.tell(Event::Waiting { message });
            }
            Received::Frame(from_game::Kind::Relocate(relocate)) => {
                self.resumer.relocate(relocate.games);
            }
            Received::Frame(from_game::Kind::Pong(_)) => {}
            Received::Frame(from_game::Kind::Announcement(announcement)) => {
                let text = announcement.text;
                self.tell(Event::Announcement { text });
            }
        }
        Ok(())
    }

    fn handle_tick(&mut self) {
        let Ok(link) = &self.link else { return };
        let stats = link.connection.stats();
        if std::mem::replace(&mut self.bytes_received, stats.bytes_received) != stats.bytes_received
        {
            self.link_heard = Instant::now();
        }
        let attached = self.state.change_quietly(|state| {
            state.round_trip = stats.rtt;
            // No packet has come to take it along.
            if self.acknowledged.elapsed() >= ACK_PAUSE + HURRIED_ACK_PAUSE
                || self.world_heard.elapsed() >= HURRIED_ACK_PAUSE
            {
                state.viewer.acknowledge();
            }
            state.flush();
            state.viewer.is_attached()
        });
        let silent = self.link_heard.elapsed() >= LINK_SILENCE
            || self.world_heard.elapsed() >= WORLD_SILENCE;
        if silent && attached && !self.waiting && self.resumer.is_possible() {
            self.start_resuming();
        }
    }

    fn handle_loss(&mut self, mut closed: Closed) -> Result<(), Closed> {
        // Its own next connection displaces a client too. If it was somebody else, the server
        // turns that connection away.
        if closed.reason == CloseReason::Displaced
            && (self.link.as_ref()).is_ok_and(|link| self.resumer.has_superseded(link))
        {
            closed = Closed::new(CloseReason::Lost, "the link was lost while resuming");
        }
        let has_entered = self.state.read(|state| state.viewer.view().is_some());
        let may_resume =
            has_entered || self.resumer.is_trying() || closed.reason == CloseReason::ShuttingDown;
        if !(may_resume && self.resumer.is_possible() && is_worth_resuming(closed.reason)) {
            return Err(closed);
        }
        if closed.reason == CloseReason::Lost {
            self.resumer.handle_timeout();
        }
        self.link = Err(closed);
        self.state.change(State::handle_disconnect);
        self.start_resuming();
        Ok(())
    }

    fn start_resuming(&mut self) {
        if self.resumer.start() {
            self.tell(Event::Resuming);
        }
    }

    fn take_over(&mut self, link: Link, first: Received) -> Result<(), Closed> {
        let (connection, line) = (link.connection.clone(), link.line.clone());
        self.state
            .change(|state| state.handle_resume(connection, line));
        self.link = Ok(link);
        self.link_heard = Instant::now();
        self.handle(first)
    }

    fn tell(&self, event: Event) {
        self.state.change(|state| state.events.push(event));
    }
}

/// However the task ends, even with its runtime, nobody is left waiting.
impl Drop for Driver {
    fn drop(&mut self) {
        let closed = Closed::new(CloseReason::Unspecified, "the client has stopped");
        self.state.change(|state| state.close(closed));
    }
}

fn acknowledge_if_due(state: &mut State, last: &mut Instant) {
    let pause = match state.viewer.is_losing_packets() {
        true => HURRIED_ACK_PAUSE,
        false => ACK_PAUSE,
    };
    if last.elapsed() >= pause {
        state.viewer.acknowledge();
        *last = Instant::now();
    }
}

async fn recv(link: &mut Result<Link, Closed>) -> Result<Received, Closed> {
    match link {
        Ok(link) => link.recv().await,
        Err(_) => std::future::pending().await,
    }
}
