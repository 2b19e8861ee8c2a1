//! The one way for a world to ask something outside. The reply comes in a later inbox, or never
//! if the world is reloaded first.

use std::{collections::BTreeMap, pin::Pin, time::Duration};

use bevy_ecs::prelude::*;
use bytes::Bytes;
use evershard_protocol::{
    calls::{Call, Method},
    proto::node::Role,
};
use parking_lot::Mutex;
use prost::Message;

use crate::{Rejection, table_resource};

/// An encoded answer.
pub type Reply = Result<Bytes, Rejection>;
pub type JobFuture = Pin<Box<dyn Future<Output = Reply> + Send>>;
type OnReply = Box<dyn FnOnce(&mut World, u64, Reply) + Send + Sync>;

/// For whoever drives the world to carry out, and to answer with an `Input::Reply`.
pub struct Request {
    pub id: u64,
    pub work: Work,
    /// The encoded message that the work is given.
    pub message: Bytes,
    pub timeout: Duration,
}

pub enum Work {
    /// A call to another node.
    Call(Method),
    /// A game's own async code, with the type name of its message.
    Job(
        &'static str,
        Box<dyn FnOnce(Bytes) -> JobFuture + Send + Sync>,
    ),
}

/// It takes `&self`, so that several parameters of one system can each have it.
#[derive(Default)]
pub struct Requests(Mutex<State>);

table_resource!(Requests);

#[derive(Default)]
struct State {
    last_id: u64,
    outgoing: Vec<Request>,
    /// Each with the role that answers it, unless it is a job.
    pending: BTreeMap<u64, (Option<Role>, OnReply)>,
}

impl Requests {
    /// Calls another node once this tick has ended. Returns the id that `on_reply` is given.
    pub fn call<C: Call>(
        &self,
        call: &C,
        timeout: Duration,
        on_reply: impl FnOnce(&mut World, u64, Result<C::Reply, Rejection>) + Send + Sync + 'static,
    ) -> u64 {
        self.start(
            Work::Call(C::METHOD),
            call,
            timeout,
            move |world, id, reply| {
                let decode = |bytes| C::Reply::decode(bytes).map_err(Rejection::new);
                on_reply(world, id, reply.and_then(decode));
            },
        )
    }

    /// The same for any work, with the reply still encoded.
    pub fn start(
        &self,
        work: Work,
        message: &impl Message,
        timeout: Duration,
        on_reply: impl FnOnce(&mut World, u64, Reply) + Send + Sync + 'static,
    ) -> u64 {
        let role = match work {
            Work::Call(method) => Some(method.role),
            Work::Job(..) => None,
        };
        let mut state = self.0.lock();
        state.last_id += 1;
        let (id, message) = (state.last_id, message.encode_to_vec().into());
        state.pending.insert(id, (role, Box::new(on_reply)));
        state.outgoing.push(Request {
            id,
            work,
            message,
            timeout,
        });
        id
    }

    /// How many calls to this role have no reply yet.
    pub fn pending(&self, role: Role) -> usize {
        let pending = &self.0.lock().pending;
        pending.values().filter(|it| it.0 == Some(role)).count()
    }

    /// The ids of those that this tick has made so far.
    pub fn made_this_tick(&self) -> Vec<u64> {
        self.0.lock().outgoing.iter().map(|it| it.id).collect()
    }

    pub fn is_pending(&self, id: u64) -> bool {
        self.0.lock().pending.contains_key(&id)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.0.lock().pending.is_empty()
    }

    pub(crate) fn take_outgoing(&self) -> Vec<Request> {
        std::mem::take(&mut self.0.lock().outgoing)
    }

    pub(crate) fn finish(world: &mut World, id: u64, reply: Reply) {
        let pending = world.resource::<Self>().0.lock().pending.remove(&id);
        if let Some((_, on_reply)) = pending {
            on_reply(world, id, reply);
        }
    }
}
