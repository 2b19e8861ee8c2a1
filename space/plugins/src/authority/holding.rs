//! Who holds one entity, and who is offered it.

use std::collections::BTreeSet;

use evershard_protocol::proto::authority as wire;

use crate::prelude::*;

/// What a character's client holds and is offered.
#[derive(Component, Clone, PartialEq, prost::Message)]
pub(super) struct Authorities {
    #[prost(message, repeated, tag = "1")]
    pub grants: Vec<wire::Grant>,
}

descriptors::described_as!(Authorities, wire::Authorities);

#[derive(Default)]
pub(super) struct Holding {
    pub holder: Option<Term>,
    pub offer: Option<Term>,
    /// For each field, while there is a holder.
    pub known: Vec<Known>,
    pub last_term: Option<u32>,
    /// While a successor is sought: who has had a turn.
    pub passed_over: BTreeSet<Entity>,
}

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub character: Entity,
    pub number: u32,
    /// The number that it had before any renewal.
    pub first: u32,
    /// The tick of its beginning, or of its latest write.
    pub heard: u64,
}

impl Term {
    pub fn is(&self, character: Entity, number: u32) -> bool {
        (self.character, self.number) == (character, number)
    }

    /// The same, or before a renewal that its client may not have heard of yet.
    pub fn was(&self, character: Entity, number: u32) -> bool {
        let age = |number: u32| number.wrapping_sub(self.first);
        self.character == character && age(number) <= age(self.number)
    }
}

/// A delegated component, as the plugin last left it.
pub(super) struct Known {
    pub bytes: Option<Vec<u8>>,
    pub tick: u64,
}
