//! Getting a new connection with a ticket.

use std::time::Duration;

use bytes::Bytes;
use evershard_shared::{
    node::Backoff,
    proto::{game::hello::Proof, login::Gateway},
};
use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::debug;

use super::link::{Link, Received};
use crate::{CloseReason, Closed, Connector};

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// QUIC's own retries get ever further apart, so a fresh handshake finds a mended link sooner.
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(3);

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
    gateway: Gateway,
    ticket: Bytes,
    grace: Duration,
    attempt: u32,
    /// When the character will have left. Set from the first trouble until the next view.
    deadline: Option<Instant>,
    stage: Stage,
}

enum Stage {
    Idle,
    Connecting(BoxFuture<'static, Link>),
    Greeting(Box<Link>),
}

impl Resumer {
    pub fn new(connector: Connector, gateway: Gateway) -> Self {
        Self {
            connector,
            gateway,
            ticket: Bytes::new(),
            grace: Duration::ZERO,
            attempt: 0,
            deadline: None,
            stage: Stage::Idle,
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

    pub fn start(&mut self) {
        self.connect(self.deadline.is_some());
        self.deadline.get_or_insert(Instant::now() + self.grace);
    }

    /// Stops trying, unless a `Hello` is out, which will displace the old connection anyway.
    /// Returns whether it stopped.
    pub fn call_off(&mut self) -> bool {
        let stops = matches!(self.stage, Stage::Connecting(_));
        if stops {
            (self.stage, self.deadline) = (Stage::Idle, None);
        }
        stops
    }

    /// A new connection and the first thing that it said, or a final refusal. Never ready while
    /// idle. Cancel-safe.
    pub async fn next_link(&mut self) -> Result<(Link, Received), Closed> {
        loop {
            match &mut self.stage {
                Stage::Idle => std::future::pending().await,
                Stage::Connecting(connecting) => {
                    let mut link = connecting.await;
                    self.attempt += 1;
                    // If this fails, reading from the link tells why.
                    let _ = link.greet(Proof::Ticket(self.ticket.clone()), self.attempt);
                    self.stage = Stage::Greeting(Box::new(link));
                }
                Stage::Greeting(link) => {
                    let answer = link.recv().await;
                    match (answer, std::mem::replace(&mut self.stage, Stage::Idle)) {
                        (Ok(first), Stage::Greeting(link)) => return Ok((*link, first)),
                        (Err(closed), _) if !is_worth_resuming(closed.reason) => {
                            return Err(closed);
                        }
                        _ => self.connect(true),
                    }
                }
            }
        }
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
        let (connector, gateway) = (self.connector.clone(), self.gateway.clone());
        self.stage = Stage::Connecting(Box::pin(async move {
            let first = FIRST_BACKOFF * if is_repeat { 4 } else { 1 };
            let mut backoff = Backoff::new(&connector.random, first, LONGEST_BACKOFF);
            loop {
                backoff.wait().await;
                // A fresh socket, in case it is the old one's route that failed.
                let connecting = Link::connect(connector.fresh_line(), gateway.clone());
                match timeout(HANDSHAKE_PATIENCE, connecting).await {
                    Ok(Ok(link)) => return link,
                    Ok(Err(error)) => debug!(%error, "an attempt to resume failed"),
                    Err(_) => debug!("an attempt to resume got no answer"),
                }
            }
        }));
    }
}
