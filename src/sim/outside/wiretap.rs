//! Listens to the links between nodes: for the trace, for the checkers, and for the moments at
//! which a fault does the most harm.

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
use tokio::sync::oneshot;

use crate::sim::{
    Machine, Saved,
    checks::{Checks, Observation},
    timeline::Timeline,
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
pub struct Scene {
    /// Who makes the call, which has not arrived yet.
    pub caller: Machine,
    /// What it is about. A lookup is about no world.
    pub world: Option<WorldId>,
    /// Who is looked up, claimed or released.
    pub character: Option<CharacterId>,
}

pub struct Wiretap {
    timeline: Timeline,
    checks: Arc<Checks>,
    waiting: Mutex<Vec<(Moment, oneshot::Sender<Scene>)>>,
}

impl Wiretap {
    pub fn new(timeline: Timeline, checks: Arc<Checks>) -> Arc<Self> {
        Arc::new(Self {
            timeline,
            checks,
            waiting: Mutex::default(),
        })
    }

    pub async fn next(&self, moment: Moment) -> Scene {
        let (tell, told) = oneshot::channel();
        self.waiting.lock().push((moment, tell));
        told.await.expect("the wiretap keeps the sender")
    }

    fn announce(&self, moment: Moment, scene: Scene) {
        let mut waiting = self.waiting.lock();
        for (_, tell) in waiting.extract_if(.., |(awaited, _)| *awaited == moment) {
            let _ = tell.send(scene);
        }
    }
}

/// The frames of one link.
pub struct Conversation<'a> {
    wiretap: &'a Wiretap,
    caller: Machine,
    service: Service,
    unanswered: Mutex<BTreeMap<u64, Question>>,
}

enum Question {
    /// With what the store held as it was sent.
    Commit(Box<Commit>, Arc<Saved>),
    Load,
}

impl<'a> Conversation<'a> {
    pub fn new(wiretap: &'a Wiretap, caller: Machine, service: Service) -> Self {
        Self {
            wiretap,
            caller,
            service,
            unanswered: Mutex::default(),
        }
    }

    pub fn asked(&self, frame: &Bytes) {
        self.wiretap.timeline.trace(frame);
        if self.service != Service::Calls {
            return;
        }
        let CallFrame {
            id, method, body, ..
        } = decode(frame.clone());
        let announce = |moment, world, character: Option<u64>| {
            let scene = Scene {
                caller: self.caller,
                world: WorldId::from_field(world),
                character: character.map(CharacterId),
            };
            self.wiretap.announce(moment, scene);
        };
        match method.as_str() {
            it if it == Commit::METHOD.name => {
                let commit: Commit = decode(body);
                announce(Moment::Commit, commit.world, None);
                for claim in &commit.claims {
                    announce(Moment::Claim, commit.world, Some(claim.character));
                }
                for release in &commit.releases {
                    announce(Moment::Release, commit.world, Some(release.character));
                }
                let question = Question::Commit(commit.into(), self.wiretap.checks.saved());
                self.unanswered.lock().insert(id, question);
            }
            it if it == LoadWorld::METHOD.name => {
                announce(Moment::Load, decode::<LoadWorld>(body).world, None);
                self.unanswered.lock().insert(id, Question::Load);
            }
            it if it == FindCharacter::METHOD.name => {
                let character = decode::<FindCharacter>(body).character;
                announce(Moment::Lookup, 0, Some(character));
            }
            it if it == HandOver::METHOD.name => {
                announce(Moment::HandOver, decode::<HandOver>(body).world, None)
            }
            it if it == CloseWorld::METHOD.name => {
                announce(Moment::Close, decode::<CloseWorld>(body).world, None)
            }
            _ => {}
        }
    }

    pub fn answered(&self, frame: &Bytes) {
        self.wiretap.timeline.trace(frame);
        if self.unanswered.lock().is_empty() {
            return;
        }
        let ReplyFrame { id, result, .. } = decode(frame.clone());
        let (question, checks) = (self.unanswered.lock().remove(&id), &self.wiretap.checks);
        match (question, result) {
            (Some(Question::Commit(commit, before)), Some(reply_frame::Result::Body(body))) => {
                checks.observe(Observation::Answered(&commit, &decode(body), &before));
            }
            (Some(Question::Load), Some(reply_frame::Result::Body(body))) => {
                checks.observe(Observation::Loaded(&decode(body)));
            }
            _ => {}
        }
    }
}

fn decode<M: Message + Default>(bytes: Bytes) -> M {
    M::decode(bytes).expect("nodes send well-formed calls")
}
