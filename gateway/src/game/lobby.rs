//! Who may come in, and what vouches for them afterwards: the ticket and the online flag.

use std::{convert::Infallible, time::Duration};

use evershard_cluster::node::{Node, OtherStore};
use evershard_protocol::{
    ids::{AccountId, StoreId},
    proto::{
        game::{CloseReason, FromGame, Hello, ToGame, Welcome, from_game, hello::Proof, to_game},
        node::{Grant, Presence},
    },
};
use evershard_transport::{Closed, Connection, Inbound, Inbox};
use prost::Message;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use super::{
    Settings,
    grace::Grace,
    ticket::{Ticket, Tickets},
};
use crate::{door::check_version, token};

const MAX_TOKEN_BYTES: usize = 64;
const FLAG_RENEWAL: Duration = Duration::from_secs(5);
const FLAG_LIFETIME: Duration = Duration::from_secs(15);
/// The flag only informs, so nobody waits longer than this for it.
const FLAG_TIMEOUT: Duration = Duration::from_secs(1);
const TICKET_RENEWAL: Duration = Duration::from_secs(30);
/// How long a ticket outlasts its renewal and the grace period: time to notice a drop.
const TICKET_MARGIN: Duration = Duration::from_secs(30);
/// How long a client waits for a gateway that has just started to learn its store.
const JOIN_TIMEOUT: Duration = Duration::from_secs(3);

/// Whom a connection stands for.
#[derive(Clone, Copy)]
pub struct Admission {
    pub grant: Grant,
    /// 0 for the connection that redeemed the token.
    pub attempt: u32,
}

pub struct Lobby {
    node: Node,
    tickets: Tickets,
    grace: Grace,
    hello_timeout: Duration,
}

impl Lobby {
    pub fn new(node: &Node, settings: &Settings) -> Self {
        Self {
            node: node.clone(),
            tickets: Tickets::new(&node.secret),
            grace: Grace::follow(node, settings.grace),
            hello_timeout: settings.hello_timeout,
        }
    }

    /// Reads the client's `Hello` and checks its proof.
    pub async fn admit(&self, inbox: &mut Inbox) -> Result<Admission, Closed> {
        let silent = |_| Closed::new(CloseReason::TimedOut, "no hello came in time");
        let hello = timeout(self.hello_timeout, read_hello(inbox))
            .await
            .map_err(silent)??;
        check_version(hello.protocol_version)?;
        let (grant, attempt) = match hello.proof {
            Some(Proof::Ticket(ticket)) => (self.check_ticket(&ticket).await?, hello.attempt),
            Some(Proof::Token(token)) => (self.redeem(&token).await?, 0),
            None => return Err(bad_token()),
        };
        Ok(Admission { grant, attempt })
    }

    /// Sets the online flag and sends a ticket.
    pub async fn welcome(&self, admission: Admission, connection: &Connection) {
        self.raise_flag(admission).await;
        self.send_ticket(admission, connection);
    }

    /// Renews both, for as long as it is polled.
    pub async fn renew(&self, admission: Admission, connection: &Connection) -> Infallible {
        let (mut ticket_sent, mut grace) = (Instant::now(), self.grace.get());
        loop {
            sleep(FLAG_RENEWAL).await;
            self.raise_flag(admission).await;
            if ticket_sent.elapsed() >= TICKET_RENEWAL || grace != self.grace.get() {
                self.send_ticket(admission, connection);
                (ticket_sent, grace) = (Instant::now(), self.grace.get());
            }
        }
    }

    /// Clears the online flag, unless a newer connection has it.
    pub async fn clear_flag(&self, admission: Admission) {
        let (account, presence) = self.flag(admission);
        let cleared = self.node.directory.clear_presence(account, presence);
        if !matches!(timeout(FLAG_TIMEOUT, cleared).await, Ok(Ok(()))) {
            debug!("the online flag is left to expire");
        }
    }

    async fn check_ticket(&self, bytes: &[u8]) -> Result<Grant, Closed> {
        let refusal = |why| Closed::new(CloseReason::BadTicket, why);
        let ticket = self.tickets.verify(bytes);
        let ticket = ticket.ok_or_else(|| refusal("the ticket is not one of this cluster's"))?;
        (self.check_store(ticket.store, CloseReason::BadTicket)).await?;
        let is_valid = self.node.cluster_time() < ticket.expiry;
        (is_valid.then_some(ticket.grant)).ok_or_else(|| refusal("the ticket has expired"))
    }

    /// The same ids stand for other players in another store, which may have the same secret.
    async fn check_store(&self, store: Option<StoreId>, reason: CloseReason) -> Result<(), Closed> {
        let membership = self.node.membership();
        if store.is_some() {
            let _ = timeout(JOIN_TIMEOUT, membership.known()).await;
        }
        match (membership.store(), store) {
            (None, None) => Ok(()),
            (None, Some(_)) => Err(Closed::new(
                CloseReason::TryAgain,
                "this gateway has not reached the store yet",
            )),
            (Some(ours), Some(theirs)) if ours == theirs => Ok(()),
            (Some(ours), Some(theirs)) => {
                Err(Closed::new(reason, OtherStore { ours, theirs }.to_string()))
            }
            (Some(_), None) => Err(Closed::new(reason, "it is not one of this cluster's")),
        }
    }

    async fn redeem(&self, token: &[u8]) -> Result<Grant, Closed> {
        if token.is_empty() || token.len() > MAX_TOKEN_BYTES {
            return Err(bad_token());
        }
        (self.check_store(token::store(token), CloseReason::BadToken)).await?;
        let grant = self
            .node
            .directory
            .take_token(token)
            .await
            .map_err(|error| {
                warn!(%error, "a token could not be checked");
                Closed::new(
                    CloseReason::TryAgain,
                    "the token cannot be checked just now",
                )
            })?;
        grant.ok_or_else(bad_token)
    }

    async fn raise_flag(&self, admission: Admission) {
        let (account, presence) = self.flag(admission);
        let raised = self
            .node
            .directory
            .put_presence(account, presence, FLAG_LIFETIME);
        if !matches!(timeout(FLAG_TIMEOUT, raised).await, Ok(Ok(()))) {
            debug!("the online flag was not set");
        }
    }

    fn flag(&self, Admission { grant, attempt }: Admission) -> (AccountId, Presence) {
        let presence = Presence {
            game: self.node.id().0,
            login: grant.login,
            attempt,
        };
        (AccountId(grant.account), presence)
    }

    fn send_ticket(&self, admission: Admission, connection: &Connection) {
        let grace = self.grace.get();
        let welcome = Welcome {
            ticket: self.tickets.sign(Ticket {
                grant: admission.grant,
                expiry: self.node.cluster_time() + TICKET_RENEWAL + grace + TICKET_MARGIN,
                store: self.node.membership().store(),
            }),
            grace_ms: grace.as_millis().try_into().unwrap_or(u32::MAX),
        };
        tell(connection, from_game::Kind::Welcome(welcome));
    }
}

/// Sends one of the gateway's own frames.
pub fn tell(connection: &Connection, kind: from_game::Kind) {
    let frame = FromGame { kind: Some(kind) }.encode_to_vec();
    // If this fails the connection has ended, which its session's reader reports.
    let _ = connection.send_frame(0, frame.into());
}

async fn read_hello(inbox: &mut Inbox) -> Result<Hello, Closed> {
    loop {
        // A datagram can overtake the hello.
        if let Inbound::Frame(frame) = inbox.recv().await? {
            return match ToGame::decode(frame).map(|message| message.kind) {
                Ok(Some(to_game::Kind::Hello(hello))) => Ok(hello),
                _ => Err(Closed::new(
                    CloseReason::ProtocolViolation,
                    "say hello first",
                )),
            };
        }
    }
}

fn bad_token() -> Closed {
    Closed::new(
        CloseReason::BadToken,
        "the token is unknown, spent or expired",
    )
}
