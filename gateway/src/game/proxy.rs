//! A world proxy: one world's sessions on this gateway.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use evershard_protocol::{
    ids::{Epoch, SessionId, WorldId},
    proto::{
        game::{CloseReason, FromGame, from_game},
        node::Done,
        relay::{Attach, Batch, SessionEvent, dismissed::Next, session_event::Kind},
    },
};
use evershard_transport::{Closed, Connection, SendError};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::mpsc;
use tracing::warn;

use super::relay::Relay;

/// What a session hears from its proxy: `Attached` at most once, and last `Parted`.
pub enum News {
    Attached,
    Parted(Parting),
}

#[derive(Debug)]
pub enum Parting {
    /// The world has finished with the session.
    Dismissed(Next),
    /// The world stopped, moved or became unreachable at this epoch.
    Lost(Epoch),
}

/// Whether a proxy's world is still where the proxy is.
#[derive(PartialEq, Eq)]
pub enum Fate {
    Running,
    Gone,
}

pub struct Proxy {
    pub world: WorldId,
    pub relay: Arc<Relay>,
    state: Mutex<State>,
}

struct State {
    epoch: Epoch,
    members: BTreeMap<SessionId, Member>,
}

struct Member {
    connection: Connection,
    view: u32,
    /// Until the world says so, what it sends the session belongs to an older view.
    attached: bool,
    news: mpsc::Sender<News>,
}

impl Member {
    fn tell(&self, news: News) {
        // There is room for both kinds of news, so this fails only if the session has ended.
        let _ = self.news.try_send(news);
    }
}

impl Proxy {
    pub fn new(world: WorldId, epoch: Epoch, relay: Arc<Relay>) -> Self {
        let members = BTreeMap::new();
        let state = Mutex::new(State { epoch, members });
        Self {
            world,
            relay,
            state,
        }
    }

    pub fn epoch(&self) -> Epoch {
        self.state.lock().epoch
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().members.is_empty()
    }

    pub fn send(&self, session: SessionId, kind: Kind) {
        self.relay.send(SessionEvent {
            world: self.world.0,
            session: session.0,
            kind: Some(kind),
        });
    }

    /// Asks the world to take a session.
    pub fn attach(
        &self,
        session: SessionId,
        connection: &Connection,
        attach: Attach,
    ) -> mpsc::Receiver<News> {
        let (news, receiver) = mpsc::channel(2);
        let member = Member {
            connection: connection.clone(),
            view: attach.view,
            attached: false,
            news,
        };
        self.state.lock().members.insert(session, member);
        self.send(session, Kind::Attach(attach));
        receiver
    }

    /// Tells the world that a session has left, unless the two have parted already.
    pub fn detach(&self, session: SessionId) {
        if self.state.lock().members.remove(&session).is_some() {
            self.send(session, Kind::Detach(Done {}));
        }
    }

    /// Sends every session to look for its world again.
    pub fn evict_all(&self) {
        self.evict(&mut self.state.lock(), |_| true);
    }

    /// Acts on what the world sent after a tick.
    pub fn deliver(&self, batch: Batch) -> Fate {
        let state = &mut *self.state.lock();
        match Epoch::from_field(batch.epoch) {
            None if batch.gone => return Fate::Gone,
            None => return Fate::Running,
            Some(epoch) if epoch < state.epoch => return Fate::Running,
            Some(epoch) if epoch > state.epoch => {
                // The same space loaded the world again, which knows no earlier attachment.
                self.evict(state, |member| member.attached);
                state.epoch = epoch;
            }
            Some(_) => {}
        }
        for attached in &batch.attached {
            if let Some(member) = state.members.get_mut(&SessionId(attached.session))
                && member.view == attached.view
                && !member.attached
            {
                member.attached = true;
                member.tell(News::Attached);
            }
        }
        for (session, lane, bytes) in batch.deliveries() {
            if let Some(member) = state.members.get(&SessionId(session))
                && member.attached
            {
                self.write(&member.connection, lane, bytes);
            }
        }
        for dismissed in batch.dismissed {
            let session = SessionId(dismissed.session);
            let current = |_: &SessionId, member: &mut Member| member.view == dismissed.view;
            if let Some((_, member)) = state.members.extract_if(session..=session, current).next() {
                let next = dismissed.next.unwrap_or(Next::Reroute(Done {}));
                member.tell(News::Parted(Parting::Dismissed(next)));
            }
        }
        if batch.gone {
            Fate::Gone
        } else {
            Fate::Running
        }
    }

    fn evict(&self, state: &mut State, chosen: impl Fn(&Member) -> bool) {
        for (session, member) in state.members.extract_if(.., |_, member| chosen(member)) {
            self.send(session, Kind::Detach(Done {}));
            member.tell(News::Parted(Parting::Lost(state.epoch)));
        }
    }

    fn write(&self, connection: &Connection, lane: u32, bytes: Bytes) {
        if lane == Batch::DATAGRAM {
            // Copied, or a slow client would keep whole batches alive. One that cannot be sent
            // is lost, as any datagram may be.
            let _ = connection.send_datagram(Bytes::copy_from_slice(&bytes));
            return;
        }
        let kind = Some(from_game::Kind::World(bytes));
        let frame = FromGame { kind }.encode_to_vec().into();
        match connection.send_frame(lane.try_into().unwrap_or(u8::MAX), frame) {
            Ok(()) | Err(SendError::Closed(_)) => {}
            // The client's view would be wrong for good without this frame.
            Err(error) => {
                warn!(world = %self.world, %error, "a world's frame cannot be sent");
                let message = format!("the world's frame cannot be sent: {error}");
                connection.close(Closed::new(CloseReason::ProtocolViolation, message));
            }
        }
    }
}
