//! Checks a client's token or ticket, and hands it to the relay. While it stays, the lobby renews
//! its ticket and its account's online flag.

use std::{convert::Infallible, sync::Arc, time::Duration};

use evershard_cluster::node::{Node, OtherStore};
use evershard_protocol::{
    ids::{AccountId, StoreId},
    proto::{
        game::{CloseReason, Hello, ToGame, Welcome, from_game, hello::Proof, to_game},
        login::Gateway,
        node::{Grant, Presence},
    },
};
use evershard_transport::{Closed, Connection, Inbound, Inbox};
use prost::Message;
use tokio::time::{Instant, timeout, timeout_at};
use tracing::{Span, debug, warn};

use super::{
    Settings,
    driver::{RelayDriver, send_frame},
    grace::Grace,
    relay::Admission,
    standby::Standbys,
    succession::{HostsWatch, Succession},
    ticket::{Ticket, Tickets},
};
use crate::{
    port::{ClientConnection, check_version, shutting_down},
    token,
};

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

pub struct Lobby {
    node: Node,
    relay: Arc<RelayDriver>,
    tickets: Tickets,
    grace: Grace,
    standbys: Standbys,
    succession: Option<Arc<Succession>>,
    hello_timeout: Duration,
    start: Instant,
}

impl Lobby {
    pub fn new(node: &Node, settings: &Settings, relay: Arc<RelayDriver>) -> Self {
        Self {
            node: node.clone(),
            relay,
            tickets: Tickets::new(&node.secret),
            grace: Grace::follow(node, settings.grace),
            standbys: Standbys::follow(node),
            succession: settings.succession.clone(),
            hello_timeout: settings.hello_timeout,
            start: Instant::now(),
        }
    }

    /// Serves a connection, and returns why it ends.
    pub async fn serve(self: Arc<Self>, mut client: ClientConnection) -> Closed {
        let (connection, inbox) = (&client.connection, &mut client.inbox);
        let admission = match client.closing.run_until_cancelled(self.admit(inbox)).await {
            Some(Ok(admission)) => admission,
            Some(Err(closed)) => return closed,
            None => return shutting_down(),
        };
        Span::current().record("account", admission.grant.account);
        self.set_online(admission, true).await;
        let standby = self.standbys.choose(None);
        let succession = self.succession.as_deref();
        let _counted = succession.map(|it| it.count(admission.grant.account));
        let mut hosts = HostsWatch::new(succession);
        self.send_ticket(admission, connection, standby.clone(), &mut hosts);
        let closed = tokio::select! {
            biased;
            () = client.closing.cancelled() => shutting_down(),
            never = self.renew(admission, connection, standby, &mut hosts) => match never {},
            // Last, so that a flood cannot starve the others.
            closed = self.relay.serve(client.id, admission, connection, inbox) => closed,
        };
        // A host that leaves has just said who follows it.
        if hosts.has_changed() {
            self.send_ticket(admission, connection, None, &mut hosts);
        }
        self.set_online(admission, false).await;
        closed
    }

    /// Reads the client's `Hello` and checks its proof.
    async fn admit(&self, inbox: &mut Inbox) -> Result<Admission, Closed> {
        let silent = |_| Closed::new(CloseReason::TimedOut, "no hello came in time");
        let hello = timeout(self.hello_timeout, read_hello(inbox)).await;
        let hello = hello.map_err(silent)??;
        check_version(hello.protocol_version)?;
        let (grant, attempt) = match hello.proof {
            Some(Proof::Ticket(ticket)) => (self.check_ticket(&ticket).await?, hello.attempt),
            Some(Proof::Token(token)) => (self.redeem(&token).await?, 0),
            None => (self.redeem(&[]).await?, 0),
        };
        Ok(Admission { grant, attempt })
    }

    /// Renews the online flag, the ticket, the standby and the hosts, for as long as it is polled.
    async fn renew(
        &self,
        admission: Admission,
        connection: &Connection,
        mut standby: Option<Gateway>,
        hosts: &mut HostsWatch<'_>,
    ) -> Infallible {
        let (mut ticket_sent, mut grace) = (Instant::now(), self.grace.get());
        loop {
            // On a whole second, so that many clients share one wake-up.
            let second = Duration::from_secs(self.start.elapsed().as_secs());
            while (timeout_at(self.start + second + FLAG_RENEWAL, hosts.changed()).await).is_ok() {
                self.send_ticket(admission, connection, standby.clone(), hosts);
            }
            self.set_online(admission, true).await;
            let now = (self.grace.get(), self.standbys.choose(standby.as_ref()));
            if ticket_sent.elapsed() >= TICKET_RENEWAL || grace != now.0 || standby != now.1 {
                (ticket_sent, (grace, standby)) = (Instant::now(), now);
                self.send_ticket(admission, connection, standby.clone(), hosts);
            }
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

    /// Refuses a proof from another store. Its cluster may have the same secret, and its ids
    /// stand for other players.
    async fn check_store(&self, store: Option<StoreId>, reason: CloseReason) -> Result<(), Closed> {
        let membership = self.node.membership();
        if store.is_some() {
            let _ = timeout(JOIN_TIMEOUT, membership.known()).await;
        }
        let (reason, message) = match (membership.store(), store) {
            (ours, theirs) if ours == theirs => return Ok(()),
            (Some(ours), Some(theirs)) => (reason, OtherStore { ours, theirs }.to_string()),
            (Some(_), None) => (reason, "it is not one of this cluster's".into()),
            (None, _) => {
                let message = "this gateway has not reached the store yet";
                (CloseReason::TryAgain, message.into())
            }
        };
        Err(Closed::new(reason, message))
    }

    async fn redeem(&self, token: &[u8]) -> Result<Grant, Closed> {
        let bad = Closed::new(
            CloseReason::BadToken,
            "the token is unknown, spent or expired",
        );
        if token.is_empty() || token.len() > MAX_TOKEN_BYTES {
            return Err(bad);
        }
        self.check_store(token::store(token), bad.reason).await?;
        let grant = self.node.directory.take_token(token).await;
        let grant = grant.map_err(|error| {
            warn!(%error, "a token could not be checked");
            Closed::new(CloseReason::TryAgain, "the token cannot be checked now")
        })?;
        grant.ok_or(bad)
    }

    /// Sets the online flag, or clears it unless a newer connection has set it.
    async fn set_online(&self, Admission { grant, attempt }: Admission, online: bool) {
        let (directory, account) = (&self.node.directory, AccountId(grant.account));
        let presence = Presence {
            game: self.node.id().0,
            login: grant.login,
            attempt,
        };
        let change = match online {
            true => directory.put_presence(account, presence, FLAG_LIFETIME),
            false => directory.clear_presence(account, presence),
        };
        if !matches!(timeout(FLAG_TIMEOUT, change).await, Ok(Ok(()))) {
            debug!(online, "the online flag was not changed");
        }
    }

    fn send_ticket(
        &self,
        admission: Admission,
        connection: &Connection,
        standby: Option<Gateway>,
        hosts: &mut HostsWatch,
    ) {
        let (grace, hosts) = (self.grace.get(), hosts.take());
        let welcome = Welcome {
            ticket: self.tickets.sign(Ticket {
                grant: admission.grant,
                expiry: self.node.cluster_time() + TICKET_RENEWAL + grace + TICKET_MARGIN,
                store: self.node.membership().store(),
            }),
            grace_ms: grace.as_millis().try_into().unwrap_or(u32::MAX),
            standby,
            hosts: hosts.gateways,
            host_url: hosts.url,
        };
        send_frame(connection, 0, from_game::Kind::Welcome(welcome));
    }
}

async fn read_hello(inbox: &mut Inbox) -> Result<Hello, Closed> {
    loop {
        // A datagram can overtake the hello.
        if let Inbound::Frame(frame) = inbox.recv().await? {
            return match ToGame::decode(frame).map(|message| message.kind) {
                Ok(Some(to_game::Kind::Hello(hello))) => Ok(hello),
                _ => Err(Closed::violation("say hello first")),
            };
        }
    }
}
