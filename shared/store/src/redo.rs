//! What a transaction did, in a form that does the same again on a copy of the store.
//!
//! It names a rule and its input, and no table. The same rule on the same rows writes the same rows,
//! so a copy that is given every record in order stays equal to its original.

use std::time::Duration;

use bytes::Bytes;
use evershard_protocol::{
    calls::Method,
    proto::store::{Commit, CommitAnswer},
};
use prost::Message;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::rules::maintenance::Task;

/// One run of one rule. Only the build that made it can apply it.
#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub struct Redo {
    /// Unix time.
    #[prost(uint64, tag = "1")]
    pub(crate) now_ms: u64,
    /// A hash of what the rule answered.
    #[prost(fixed64, tag = "2")]
    pub(crate) outcome: u64,
    #[prost(message, repeated, tag = "3")]
    pub(crate) commits: Vec<Commit>,
    /// An index of [`Task::ALL`].
    #[prost(uint32, optional, tag = "4")]
    pub(crate) task: Option<u32>,
    #[prost(string, tag = "5")]
    pub(crate) method: String,
    #[prost(bytes = "bytes", tag = "6")]
    pub(crate) request: Bytes,
    #[prost(fixed64, tag = "7")]
    pub(crate) seed: u64,
}

impl Redo {
    /// A group of commits.
    pub fn commits(commits: &[&Commit], now: Duration, answers: &[CommitAnswer]) -> Self {
        Self {
            commits: commits.iter().copied().cloned().collect(),
            outcome: hash_answers(answers),
            ..Self::at(now)
        }
    }

    /// A batch of maintenance. `None` for a task that is over before a store is served.
    pub fn maintenance(task: Task, now: Duration) -> Option<Self> {
        let index = Task::ALL.iter().position(|each| *each == task)?;
        Some(Self {
            task: Some(index as u32),
            ..Self::at(now)
        })
    }

    pub(crate) fn call(
        method: Method,
        request: &Bytes,
        now: Duration,
        seed: u64,
        reply: &Option<Bytes>,
    ) -> Self {
        Self {
            method: method.name.into(),
            request: request.clone(),
            seed,
            outcome: hash_reply(reply),
            ..Self::at(now)
        }
    }

    /// Whether it answers this call.
    pub fn is(&self, method: Method) -> bool {
        self.method == method.name
    }

    fn at(now: Duration) -> Self {
        Self {
            now_ms: now.as_millis() as u64,
            ..Self::default()
        }
    }
}

/// A request may hold a secret.
impl std::fmt::Debug for Redo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Redo").finish_non_exhaustive()
    }
}

pub(crate) fn hash_answers(answers: &[CommitAnswer]) -> u64 {
    let add = |hash, answer: &CommitAnswer| xxh3_64_with_seed(&answer.encode_to_vec(), hash);
    answers.iter().fold(0, add)
}

pub(crate) fn hash_reply(reply: &Option<Bytes>) -> u64 {
    reply.as_deref().map_or(0, xxh3_64)
}
