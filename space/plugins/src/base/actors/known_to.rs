//! The actors that the store tells when a character is deleted.

use std::collections::BTreeSet;

use evershard_kernel::prelude::*;
pub use evershard_protocol::proto::deletion::CharacterDeleted;
use evershard_protocol::{
    actors::{Actor, KNOWN_TO_SECTION},
    proto::deletion,
};

use crate::base::SectionType;

/// On a character: the actors that keep something about it. It is saved. When the character is
/// deleted or its account erased, each gets a [`CharacterDeleted`] letter from it, after its others.
#[derive(Component, Clone, Debug, Default, PartialEq, Eq)]
pub struct KnownTo(BTreeSet<Actor>);

impl KnownTo {
    /// Adds an actor. Do so in the tick that sends it the letter by which it learns of the character.
    pub fn insert(&mut self, actor: Actor) {
        self.0.insert(actor);
    }

    /// Takes an actor out, if it is there.
    pub fn remove(&mut self, actor: &Actor) {
        self.0.remove(actor);
    }

    /// The actors.
    pub fn iter(&self) -> impl Iterator<Item = &Actor> {
        self.0.iter()
    }
}

pub(super) fn add(app: &mut App) {
    let save = |known: &KnownTo| deletion::KnownTo {
        actors: known.iter().map(Actor::to_string).collect(),
    };
    let restore =
        |saved: deletion::KnownTo| KnownTo(saved.actors.iter().flat_map(|it| it.parse()).collect());
    let section = SectionType::companion(KNOWN_TO_SECTION, save, restore);
    section.on_characters().declare(app);
}
