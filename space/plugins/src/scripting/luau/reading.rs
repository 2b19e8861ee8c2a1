//! A script's questions to actors, and what it watches.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{base::actors::Actor, prelude::*};

/// None of it is saved.
#[derive(Default)]
pub(super) struct Reading {
    /// The types that it has handlers for, by short name.
    pub question_types: BTreeSet<String>,
    pub watched_types: BTreeSet<String>,
    /// Those that have ended, and that no handler has had yet.
    pub answers: Arc<Mutex<Vec<Answer>>>,
    /// By full protobuf name and watcher.
    pub watching: Arc<Mutex<BTreeMap<(String, Entity), BTreeSet<Actor>>>>,
    /// Of the declarations, when the world last had all of those.
    pub generation: u64,
}

pub(super) struct Answer {
    pub question: String,
    pub asker: Entity,
    pub actor: Actor,
    pub reply: Reply,
}
