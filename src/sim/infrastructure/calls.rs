//! Watches the frames between nodes: for the trace hash, for the checkers, and so that a fault
//! can be timed to a call.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use evershard_cluster::link::Service;
use evershard_protocol::{
    calls::Call,
    ids::{CharacterId, WorldId},
    proto::{
        node::{CallFrame, ReplyFrame, reply_frame},
        placement::HandOver,
        store::{CloseWorld, Commit, FindCharacter, LoadWorld},
    },
};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::mpsc;

use crate::sim::{
    Machine, Saved,
    checks::{Checks, Observation},
};

/// A step of the protocol, as a node sends the call for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A game gateway asks where a character is.
    Lookup,
    /// A world commits.
    Commit,
    /// A world commits, and claims a character.
    Claim,
    /// A world commits, and releases a character.
    Release,
    /// A space loads a world.
    Load,
    /// An appmgr has a world handed over.
    HandOver,
    /// An appmgr closes a world.
    Close,
}

/// Who takes part in a [`Moment`].
#[derive(Clone, Copy, Debug)]
pub struct Participants {
    /// Who makes the call, which has not arrived yet.
    pub caller: Machine,
    /// The world that the call is about. A lookup has none.
    pub world: Option<WorldId>,
    /// Who is looked up, claimed or released.
    pub character: Option<CharacterId>,
}

/// A call that a node has just sent. It arrives 1 to 3 ms later.
#[derive(Clone)]
pub struct SentCall {
    /// Who sent it.
    pub caller: Machine,
    /// Whom it is for.
    pub callee: Machine,
    /// The name of its request message.
    pub method: String,
    /// The encoded request.
    pub body: Bytes,
}

impl SentCall {
    /// The request, if it is a `C`.
    pub fn request<C: Call + Default>(&self) -> Option<C> {
        (self.method == C::METHOD.name).then(|| decode(self.body.clone()))
    }

    /// Who takes part, if the call is that step.
    pub(in crate::sim) fn at(&self, moment: Moment) -> Option<Participants> {
        let (world, character) = match moment {
            Moment::Lookup => (0, Some(self.request::<FindCharacter>()?.character)),
            Moment::Commit => (self.request::<Commit>()?.world, None),
            Moment::Claim => {
                let commit: Commit = self.request()?;
                (commit.world, Some(commit.claims.first()?.character))
            }
            Moment::Release => {
                let commit: Commit = self.request()?;
                (commit.world, Some(commit.releases.first()?.character))
            }
            Moment::Load => (self.request::<LoadWorld>()?.world, None),
            Moment::HandOver => (self.request::<HandOver>()?.world, None),
            Moment::Close => (self.request::<CloseWorld>()?.world, None),
        };
        Some(Participants {
            caller: self.caller,
            world: WorldId::from_field(world),
            character: character.map(CharacterId),
        })
    }
}

pub struct CallMonitor {
    checks: Arc<Checks>,
    subscribers: Mutex<Vec<mpsc::UnboundedSender<SentCall>>>,
}

impl CallMonitor {
    pub fn new(checks: Arc<Checks>) -> Arc<Self> {
        let subscribers = Mutex::default();
        Arc::new(Self {
            checks,
            subscribers,
        })
    }

    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<SentCall> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.subscribers.lock().push(sender);
        receiver
    }
}

/// Watches one link, and pairs each commit and load with its reply.
pub struct LinkMonitor<'a> {
    monitor: &'a CallMonitor,
    caller: Machine,
    callee: Machine,
    service: Service,
    pending: Mutex<BTreeMap<u64, Pending>>,
}

enum Pending {
    /// With what the store held as it was sent.
    Commit(Box<Commit>, Arc<Saved>),
    Load,
}

impl<'a> LinkMonitor<'a> {
    pub fn new(
        monitor: &'a CallMonitor,
        caller: Machine,
        callee: Machine,
        service: Service,
    ) -> Self {
        Self {
            monitor,
            caller,
            callee,
            service,
            pending: Mutex::default(),
        }
    }

    pub fn asked(&self, frame: &Bytes) {
        let CallMonitor {
            checks,
            subscribers,
        } = self.monitor;
        checks.timeline.trace(frame);
        if self.service != Service::Calls {
            return;
        }
        let frame: CallFrame = decode(frame.clone());
        let call = SentCall {
            caller: self.caller,
            callee: self.callee,
            method: frame.method,
            body: frame.body,
        };
        if let Some(commit) = call.request::<Commit>() {
            let commit = Pending::Commit(commit.into(), checks.saved());
            self.pending.lock().insert(frame.id, commit);
        } else if call.method == LoadWorld::METHOD.name {
            self.pending.lock().insert(frame.id, Pending::Load);
        }
        (subscribers.lock()).retain(|subscriber| subscriber.send(call.clone()).is_ok());
    }

    pub fn answered(&self, frame: &Bytes) {
        let checks = &self.monitor.checks;
        checks.timeline.trace(frame);
        if self.pending.lock().is_empty() {
            return;
        }
        let ReplyFrame { id, result, .. } = decode(frame.clone());
        let pending = self.pending.lock().remove(&id);
        match (pending, result) {
            (Some(Pending::Commit(commit, before)), Some(reply_frame::Result::Body(body))) => {
                checks.observe(Observation::Answered(&commit, &decode(body), &before));
            }
            (Some(Pending::Load), Some(reply_frame::Result::Body(body))) => {
                checks.observe(Observation::Loaded(&decode(body)));
            }
            _ => {}
        }
    }
}

fn decode<M: Message + Default>(bytes: Bytes) -> M {
    M::decode(bytes).expect("nodes send well-formed calls")
}
