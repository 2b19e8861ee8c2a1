use std::{collections::BTreeMap, sync::Arc};

use evershard_protocol::{
    ids::{CharacterId, Epoch, WorldId},
    proto::store::{Letter, Section},
};
use evershard_store::records::{CharacterRecord, InstanceKey, WorldRecord};
use prost::Message;

/// The sections of each saved entity of one world.
pub(super) type Entities = BTreeMap<u64, Vec<Section>>;

/// What the store holds between two transactions: all that would survive if every process died.
#[derive(Clone, Default)]
pub struct Saved {
    pub(super) worlds: BTreeMap<WorldId, WorldRecord>,
    pub(super) characters: BTreeMap<CharacterId, Arc<SavedCharacter>>,
    pub(super) entities: BTreeMap<InstanceKey, Arc<Entities>>,
    pub(super) letters: Vec<Letter>,
}

/// A character, as last committed.
pub struct SavedCharacter {
    pub(super) record: CharacterRecord,
    pub(super) sections: Vec<Section>,
}

impl Saved {
    /// Every character, in a world or not.
    pub fn characters(&self) -> impl Iterator<Item = &SavedCharacter> {
        self.characters.values().map(Arc::as_ref)
    }

    /// One character.
    pub fn character(&self, id: CharacterId) -> Option<&SavedCharacter> {
        self.characters.get(&id).map(Arc::as_ref)
    }

    /// This section of each entity and resource that has it, in every world. Characters are not
    /// among them.
    ///
    /// # Panics
    ///
    /// If the section is not a `T`.
    pub fn in_worlds<T: Message + Default>(&self, section: &str) -> impl Iterator<Item = T> {
        let entities = self.entities.values().flat_map(|world| world.values());
        entities.filter_map(move |sections| read(sections, section))
    }

    /// Each letter of this type that waits in a mailbox, with whose mailbox that is.
    ///
    /// # Panics
    ///
    /// If one cannot be decoded.
    pub fn letters<T: prost::Name + Default>(&self) -> impl Iterator<Item = (CharacterId, T)> {
        let kind = T::full_name();
        let letters = self.letters.iter().filter(move |it| it.kind == kind);
        letters.map(|letter| match T::decode(letter.payload.clone()) {
            Ok(payload) => (CharacterId(letter.recipient), payload),
            Err(error) => panic!("a letter is not the {} that it claims: {error}", T::NAME),
        })
    }

    /// Whether this load of the world is the one that may commit.
    pub(super) fn is_current(&self, world: WorldId, epoch: Epoch) -> bool {
        (self.worlds.get(&world)).is_some_and(|row| row.epoch == epoch)
    }

    /// An open world's epoch, and the number of its last commit.
    pub(super) fn progress(&self, world: WorldId) -> Option<(Epoch, u64)> {
        self.worlds.get(&world).map(|row| (row.epoch, row.seq))
    }

    pub(super) fn holder(&self, character: CharacterId) -> Option<WorldId> {
        self.character(character)?.world()
    }
}

impl SavedCharacter {
    /// Its id.
    pub fn id(&self) -> CharacterId {
        self.record.id
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// The world that holds it.
    pub fn world(&self) -> Option<WorldId> {
        self.record.place.holder
    }

    /// One of its sections, by the name that was given to `persist`.
    ///
    /// # Panics
    ///
    /// If the section is not a `T`.
    pub fn get<T: Message + Default>(&self, section: &str) -> Option<T> {
        read(&self.sections, section)
    }
}

fn read<T: Message + Default>(sections: &[Section], name: &str) -> Option<T> {
    let section = sections.iter().find(|section| section.name == name)?;
    let decoded = T::decode(section.data.clone());
    Some(decoded.unwrap_or_else(|error| panic!("the section `{name}` is another type: {error}")))
}
