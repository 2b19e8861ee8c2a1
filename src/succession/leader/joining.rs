//! One successor's connection to its host: whether it is taken, its copy, and its stream.

use std::{net::SocketAddr, time::Duration};

use evershard_protocol::proto::game::CloseReason;
use evershard_transport::{Closed, Connection, Inbox};
use prost::Message;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};
use tracing::warn;

use super::{Leader, State};
use crate::succession::{
    caller::{self, SEARCH_TIMEOUT},
    messages::{Ask, Entry, Join, Peer, Refusal, Request, Snapshot},
    ranks::{LinkId, MAX_SUCCESSORS},
    stream::{EncodedEntry, MAX_DUMP_BYTES, Sender},
};

const MAX_PEER_BYTES: usize = 1024;
/// A copy that takes no longer than this does not delay the next.
const SHORT_DUMP: Duration = Duration::from_millis(50);

impl Leader {
    pub(super) async fn serve_successor(
        &self,
        join: Join,
        connection: &Connection,
        inbox: &mut Inbox,
    ) -> Closed {
        let (id, mut sender) = (join.peer.id, Sender::new());
        let (link, mut entries) = match self.admit(join).await {
            Ok(opened) => opened,
            Err(refusal) => {
                warn!("a successor is refused: {}", refusal.message);
                let entry = Entry {
                    refusal: Some(refusal),
                    ..Entry::default()
                };
                let _ = timeout(SEARCH_TIMEOUT, sender.send(connection, &entry.into())).await;
                return Closed::new(CloseReason::Kicked, "");
            }
        };
        let send_all = async {
            while let Some(entry) = entries.recv().await {
                sender.send(connection, &entry).await;
            }
        };
        let closed = tokio::select! {
            biased;
            Err(closed) = self.read_acknowledgements(link, connection, inbox) => closed,
            () = send_all => Closed::new(CloseReason::TooSlow, "the copy is out of date"),
        };
        self.change(|state, _| match closed.reason {
            CloseReason::LoggedOut => state.ranks.forget(id),
            _ => state.ranks.close(link),
        });
        closed
    }

    async fn admit(
        &self,
        join: Join,
    ) -> Result<(LinkId, mpsc::UnboundedReceiver<EncodedEntry>), Refusal> {
        let (peer, refusal) = (join.peer, |message: String| Refusal {
            message,
            ..Refusal::default()
        });
        let check_room = |state: &State| match state.ranks.has_room_for(peer.id) {
            true => Ok(()),
            false => Err(refusal(format!(
                "it has {MAX_SUCCESSORS} successors already"
            ))),
        };
        if join.build != self.build.digest() {
            return Err(Refusal {
                message: "the build or the assets differ".into(),
                build: self.build.0.clone(),
            });
        }
        if !is_one_machine(&peer) {
            return Err(refusal("a successor needs one IP address".into()));
        }
        check_room(&self.state.lock())?;
        // Clients could not reach it either.
        let is_known = self.state.lock().ranks.contains(peer.id);
        if !is_known {
            let answer = self
                .port
                .caller
                .ask(&peer, Ask::default(), SEARCH_TIMEOUT)
                .await;
            if answer.status().is_none_or(|status| status.id != peer.id) {
                let address = &peer.port.address;
                let advice = "a firewall must let UDP in there";
                return Err(refusal(format!("it cannot reach {address}; {advice}")));
            }
        }
        let mut next_dump = self.next_dump.lock().await;
        sleep_until(*next_dump).await;
        let (_writer, began) = (self.writer.lock().await, Instant::now());
        let dump = self.store.dump(MAX_DUMP_BYTES).await;
        // Commits wait meanwhile, so they get most of the time however often successors come.
        *next_dump = Instant::now() + 4 * began.elapsed().saturating_sub(SHORT_DUMP);
        let snapshot = Snapshot {
            shared: self.shared.clone(),
            dump: dump.map_err(|why| refusal(format!("it cannot copy its store: {}", why.0)))?,
            time_ms: self.clock.unix_time().as_millis() as u64,
        };
        self.change(|state, now| {
            check_room(state)?;
            if state.last_roster.is_some() {
                return Err(refusal("it has stopped".into()));
            }
            let entry = Entry {
                snapshot: Some(snapshot),
                roster: Some(state.told.clone()),
                ..Entry::default()
            };
            Ok(state.ranks.open(now, peer.clone(), entry))
        })
    }

    async fn read_acknowledgements(
        &self,
        link: LinkId,
        connection: &Connection,
        inbox: &mut Inbox,
    ) -> Result<(), Closed> {
        let mut counted = 0;
        loop {
            let request: Request = caller::receive(inbox).await?;
            let stats = connection.stats();
            let bytes = stats.bytes_sent + stats.bytes_received;
            (self.traffic).inc_by(bytes - std::mem::replace(&mut counted, bytes));
            self.change(|state, now| {
                state.ranks.acknowledge(now, link, request.applied);
                if let Some(peer) = (request.renewed).filter(|it| it.encoded_len() < MAX_PEER_BYTES)
                {
                    state.ranks.renew(link, peer.game.certificate_hashes);
                }
            });
        }
    }
}

/// Whether all that a successor would have clients dial is at the address that the host checks.
fn is_one_machine(peer: &Peer) -> bool {
    let ip = |address: &str| address.parse::<SocketAddr>().ok().map(|it| it.ip());
    let websocket = peer.game.websocket.split_once("://");
    let websocket = websocket.map_or(&*peer.game.address, |it| it.1.trim_end_matches('/'));
    let own = ip(&peer.port.address);
    peer.encoded_len() < MAX_PEER_BYTES
        && own.is_some()
        && [ip(&peer.game.address), ip(websocket)] == [own; 2]
}
