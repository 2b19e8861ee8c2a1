//! Getting a new connection with a ticket, at any game gateway: because the old one is lost, or
//! because its gateway is draining.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_protocol::proto::{game::hello::Proof, login::Gateway};
use evershard_transport::Backoff;
use futures_util::{FutureExt, future::BoxFuture};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tracing::debug;

use super::{
    link::{Link, Received},
    state::SharedState,
};
use crate::{CloseReason, Closed, Connector, race::first_success};

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// QUIC's own retries get ever further apart, so a fresh handshake finds a mended link sooner.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the gateways that a draining one names have before discovery is asked as well.
const NAMED_HEAD_START: Duration = Duration::from_secs(1);
/// How long a relocation waits for the old connection: for the outcomes of its calls, and then
/// for its last frames.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);

/// Whether another connection may fare better than one that ended for this reason.
pub(super) fn is_worth_resuming(reason: CloseReason) -> bool {
    use CloseReason::*;
    matches!(
        reason,
        Unspecified | TimedOut | TooSlow | TryAgain | ShuttingDown | Lost
    )
}

/// The attempts of one login.
pub(super) struct Resumer {
    connector: Connector,
    state: Arc<SharedState>,
    /// That of the latest connection.
    gateway: Gateway,
    ticket: Bytes,
    grace: Duration,
    attempt: u32,
    /// When the character will have left. Set from the first trouble until the next view.
    deadline: Option<Instant>,
    stage: Stage,
    /// Whether the old connection still works, and is only being left.
    relocating: bool,
}

enum Stage {
    Idle,
    Connecting(BoxFuture<'static, Link>),
    /// Relocating: calls are held until those in flight have outcomes, or until then.
    Settling(Box<Link>, Instant),
    Greeting(Box<Link>),
    /// Relocating: the old connection is read to its end, or until then.
    Welcomed(Box<(Link, Received)>, Instant),
}

/// How a stage ended.
enum Step {
    Connected(Box<Link>),
    Answered(Result<Received, Closed>),
    Waited,
}

impl Resumer {
    pub fn new(connector: Connector, state: Arc<SharedState>, gateway: Gateway) -> Self {
        Self {
            connector,
            state,
            gateway,
            ticket: Bytes::new(),
            grace: Duration::ZERO,
            attempt: 0,
            deadline: None,
            stage: Stage::Idle,
            relocating: false,
        }
    }

    pub fn handle_welcome(&mut self, ticket: Bytes, grace: Duration) {
        (self.ticket, self.grace) = (ticket, grace);
    }

    /// The character is known to be in a world, so its grace period has not begun.
    pub fn handle_entered(&mut self) {
        if !self.is_trying() {
            self.deadline = None;
        }
    }

    /// The server times out when the client does, and only then begins the grace period.
    pub fn handle_timeout(&mut self) {
        if let Some(deadline) = &mut self.deadline {
            *deadline = Instant::now() + self.grace;
        }
    }

    pub fn is_possible(&self) -> bool {
        self.connector.settings.resume && !self.ticket.is_empty()
    }

    pub fn is_trying(&self) -> bool {
        !matches!(self.stage, Stage::Idle)
    }

    /// Whether the server may have heard of a later connection than `link`.
    pub fn has_superseded(&self, link: &Link) -> bool {
        self.attempt > link.attempt
    }

    /// The old connection is lost or silent. Returns whether that is news to the player.
    pub fn start(&mut self) -> bool {
        let was_relocating = std::mem::take(&mut self.relocating);
        let is_news = match self.stage {
            Stage::Idle => true,
            Stage::Connecting(_) => was_relocating,
            _ => false,
        };
        if is_news {
            self.connect(self.deadline.is_some());
        }
        self.deadline.get_or_insert(Instant::now() + self.grace);
        is_news
    }

    /// Moves to one of `games`, and keeps the old connection working meanwhile.
    pub fn relocate(&mut self, games: Vec<Gateway>) {
        if self.is_possible() && !self.is_trying() {
            self.relocating = true;
            let connecting = keep_dialling(self.connector.clone(), games, NAMED_HEAD_START, false);
            self.stage = Stage::Connecting(connecting.boxed());
        }
    }

    /// The old connection has spoken. Stops trying, unless it is being left or a `Hello` is out,
    /// which will displace it anyway. Returns whether it stopped.
    pub fn call_off(&mut self) -> bool {
        let stops = matches!(self.stage, Stage::Connecting(_)) && !self.relocating;
        if stops {
            (self.stage, self.deadline) = (Stage::Idle, None);
        }
        stops
    }

    /// A new connection and the first thing that it said, or a final refusal. Never ready while
    /// idle. Cancel-safe.
    pub async fn next_link(&mut self) -> Result<(Link, Received), Closed> {
        loop {
            let answer = self.await_stage().await;
            let deadline = Instant::now() + HANDOVER_TIMEOUT;
            match (std::mem::replace(&mut self.stage, Stage::Idle), answer) {
                (_, Step::Connected(link)) => {
                    self.hold_calls(self.relocating);
                    self.stage = Stage::Settling(link, deadline);
                }
                (Stage::Settling(mut link, _), _) => {
                    self.attempt += 1;
                    // If this fails, reading from the link tells why.
                    let _ = link.greet(Proof::Ticket(self.ticket.clone()), self.attempt);
                    self.stage = Stage::Greeting(link);
                }
                (Stage::Greeting(link), Step::Answered(Ok(first))) => {
                    self.stage = Stage::Welcomed(Box::new((*link, first)), deadline);
                }
                (Stage::Welcomed(welcomed, _), _) => {
                    self.relocating = false;
                    self.gateway = welcomed.0.gateway.clone();
                    return Ok(*welcomed);
                }
                (_, Step::Answered(Err(closed))) if !is_worth_resuming(closed.reason) => {
                    return Err(closed);
                }
                _ => {
                    self.hold_calls(false);
                    self.connect(true);
                }
            }
        }
    }

    /// Waits for the present stage to end. Cancel-safe.
    async fn await_stage(&mut self) -> Step {
        match &mut self.stage {
            Stage::Idle => std::future::pending().await,
            Stage::Connecting(connecting) => return Step::Connected(Box::new(connecting.await)),
            Stage::Greeting(link) => return Step::Answered(link.recv().await),
            Stage::Settling(_, until) if self.relocating => {
                let in_flight = || self.state.read(|state| state.viewer.has_calls_in_flight());
                let settled = self.state.wait_for(|| (!in_flight()).then_some(()));
                let _ = timeout_at(*until, settled).await;
            }
            // The end of the old connection cuts this short, through `start`.
            Stage::Welcomed(_, until) if self.relocating => sleep_until(*until).await,
            Stage::Settling(..) | Stage::Welcomed(..) => {}
        }
        Step::Waited
    }

    fn hold_calls(&self, hold: bool) {
        self.state.change(|state| state.viewer.hold_calls(hold));
    }

    /// Ready once the grace period is over, if it has begun.
    pub fn grace_over(&self) -> impl Future<Output = ()> + use<> {
        let deadline = self.deadline;
        async move {
            match deadline {
                Some(deadline) => sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        }
    }

    fn connect(&mut self, is_repeat: bool) {
        let old = (!self.relocating).then(|| self.gateway.clone());
        let known = old.into_iter().collect();
        let connecting = keep_dialling(self.connector.clone(), known, Duration::ZERO, is_repeat);
        self.stage = Stage::Connecting(connecting.boxed());
    }
}

/// Dials `known`, and after `head_start` what discovery names too, until one answers.
async fn keep_dialling(
    connector: Connector,
    known: Vec<Gateway>,
    head_start: Duration,
    is_repeat: bool,
) -> Link {
    let first = FIRST_BACKOFF * if is_repeat { 4 } else { 1 };
    let mut backoff = Backoff::new(&connector.random, first, LONGEST_BACKOFF);
    // A fresh socket each time, in case it is the old one's route that failed.
    let dial = |gateways: Vec<Gateway>| {
        let line = connector.fresh_line();
        async move {
            Link::connect(line, &gateways)
                .await
                .map_err(|error| error.to_string())
        }
    };
    loop {
        backoff.wait().await;
        let elsewhere = async {
            let named = connector.discovery.game_gateways().await;
            let mut named = named.map_err(|error| error.to_string())?;
            named.retain(|gateway| !known.contains(gateway));
            dial(named).await
        };
        let attempts = vec![dial(known.clone()).boxed(), elsewhere.boxed()];
        match timeout(HANDSHAKE_TIMEOUT, first_success(attempts, head_start)).await {
            Ok(Ok(link)) => return link,
            Ok(Err(errors)) => debug!(?errors, "an attempt to resume failed"),
            Err(_) => debug!("an attempt to resume got no answer"),
        }
    }
}
