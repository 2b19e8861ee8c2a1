//! Reaching the ports of other hosts and successors.

use std::{sync::Arc, time::Duration};

use evershard_protocol::{Random, proto::login::Gateway};
use evershard_transport::{Closed, ConnectError, Connection, Dialer, Inbound, Inbox, Sockets};
use futures_util::future::join_all;
use prost::Message;
use tokio::time::timeout;

use super::messages::{Ask, Peer, Request, Role, Status};

/// How long a peer has to answer while players wait: a handshake and one more round trip.
pub const ASK_TIMEOUT: Duration = Duration::from_millis(600);
/// The same while nobody waits.
pub const SEARCH_TIMEOUT: Duration = Duration::from_secs(2);

pub struct PeerCaller(Dialer);

/// What asking a peer has brought.
pub enum Answer {
    Status(Box<Status>),
    /// Its port is closed, so its process has ended.
    Dead,
    Silent,
}

impl PeerCaller {
    pub fn new(sockets: Arc<dyn Sockets>, random: &Random) -> Self {
        Self(Dialer::bind(sockets, random))
    }

    /// Asks these peers where their game is hosted now. It waits a little for an election to end.
    pub async fn find_host(&self, peers: &[Peer]) -> Option<String> {
        let search = async {
            loop {
                let answers = self.ask_all(peers, &Ask::default(), ASK_TIMEOUT).await;
                let statuses = Vec::from_iter(answers.iter().filter_map(|it| it.1.status()));
                let served = statuses.iter().filter(|it| it.role() != Role::Idle);
                if let Some(newest) = served.max_by_key(|it| it.roster.term) {
                    return Some(newest.roster.url.clone());
                }
                if statuses.is_empty() {
                    return None;
                }
                tokio::time::sleep(ASK_TIMEOUT / 4).await;
            }
        };
        timeout(2 * SEARCH_TIMEOUT, search).await.ok()?
    }

    pub(super) async fn ask_all(
        &self,
        peers: &[Peer],
        ask: &Ask,
        time_limit: Duration,
    ) -> Vec<(Peer, Answer)> {
        let mut asking = Vec::new();
        for peer in peers {
            asking
                .push(async move { (peer.clone(), self.ask(peer, ask.clone(), time_limit).await) });
        }
        join_all(asking).await
    }

    pub(super) async fn ask(&self, peer: &Peer, ask: Ask, time_limit: Duration) -> Answer {
        let request = Request {
            ask: Some(ask),
            ..Request::default()
        };
        let asked = async {
            let mut inbox = match self.open(&peer.port, request).await {
                Ok((_, inbox)) => inbox,
                Err(ConnectError::Refused(_)) => return Answer::Dead,
                Err(_) => return Answer::Silent,
            };
            let status = receive::<Status>(&mut inbox).await;
            status.map_or(Answer::Silent, |status| Answer::Status(status.into()))
        };
        timeout(time_limit, asked).await.unwrap_or(Answer::Silent)
    }

    pub(super) async fn open(
        &self,
        port: &Gateway,
        first: Request,
    ) -> Result<(Connection, Inbox), ConnectError> {
        let (connection, inbox) = self.0.connect(port).await?;
        send(&connection, first);
        Ok((connection, inbox))
    }
}

impl Answer {
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Status(status) => Some(status),
            Self::Dead | Self::Silent => None,
        }
    }
}

/// If the connection has ended, its reader says so.
pub fn send(connection: &Connection, message: impl Message) {
    let _ = connection.send_frame(0, message.encode_to_vec().into());
}

pub async fn receive<M: Message + Default>(inbox: &mut Inbox) -> Result<M, Closed> {
    let message = match inbox.recv().await? {
        Inbound::Frame(frame) => M::decode(frame).ok(),
        Inbound::Datagram(_) => None,
    };
    message.ok_or_else(|| Closed::violation("that is not for a host or a successor"))
}
