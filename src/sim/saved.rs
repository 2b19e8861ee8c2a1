use std::{collections::BTreeMap, sync::Arc};

use evershard_plugins::persistence::saved_followers;
use evershard_protocol::{
    actors::Actor,
    ids::{CharacterId, Epoch, WorldId},
    proto::{
        actors::DueActor,
        store::{EntitySections, Letter, Section},
    },
    regions::Region,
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
    pub(super) actor_letters: Vec<Letter>,
    pub(super) dead_letters: Vec<Letter>,
    /// When each actor next has a letter or an alarm due.
    pub(super) due_actors: Vec<DueActor>,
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

    /// This section of each entity and resource that has it, in every world and actor, and on the way
    /// between two regions. Characters are not among them.
    ///
    /// # Panics
    ///
    /// If the section is not a `T`.
    pub fn in_worlds<T: Message + Default>(&self, section: &str) -> impl Iterator<Item = T> {
        let entities = self.entities.values().flat_map(|world| world.values());
        entities.filter_map(move |sections| read(sections, section))
    }

    /// The same for the actors of one kind, open or closed, each with its address.
    ///
    /// # Panics
    ///
    /// If the section is not a `T`.
    pub fn in_actors<T: Message + Default>(
        &self,
        kind: &str,
        section: &str,
    ) -> impl Iterator<Item = (Actor, T)> {
        let actors = (self.entities.iter()).filter_map(|(key, it)| Some((key.actor()?, it)));
        let actors = actors.filter(move |(actor, _)| actor.kind() == kind);
        actors.flat_map(move |(actor, entities)| {
            let found = entities.values().filter_map(move |it| read(it, section));
            found.map(move |value| (actor.clone(), value))
        })
    }

    /// The regions of a map that are open.
    pub fn regions_of(&self, map: &str) -> impl Iterator<Item = Region> {
        let keys = self
            .worlds
            .values()
            .map(|it| &it.key)
            .filter(move |it| it.map == map);
        keys.filter_map(|it| Region::of_instance(&it.instance))
    }

    /// The world that is open for an actor, if it is not closed.
    pub fn world_of(&self, actor: &Actor) -> Option<WorldId> {
        let key = InstanceKey::from(actor);
        self.worlds
            .values()
            .find(|it| it.key == key)
            .map(|it| it.id)
    }

    /// Each letter of this type that waits in a character's mailbox, with whose mailbox that is.
    ///
    /// # Panics
    ///
    /// If one cannot be decoded.
    pub fn letters<T: prost::Name + Default>(&self) -> impl Iterator<Item = (CharacterId, T)> {
        opened(&self.letters).map(|(letter, payload)| (CharacterId(letter.recipient), payload))
    }

    /// Each letter of this type that has been sent and not read: in a character's mailbox, in an
    /// actor's, or set aside for the operator.
    ///
    /// # Panics
    ///
    /// If one cannot be decoded.
    pub fn in_flight<T: prost::Name + Default>(&self) -> impl Iterator<Item = T> {
        let all = [&self.letters, &self.actor_letters, &self.dead_letters];
        all.into_iter()
            .flat_map(|it| opened(it))
            .map(|(_, payload)| payload)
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

    /// This section of each of its followers that has it.
    ///
    /// # Panics
    ///
    /// If the section is not a `T`.
    pub fn followers<T: Message + Default>(&self, section: &str) -> impl Iterator<Item = T> {
        (self.follower_sections()).filter_map(move |follower| read(&follower.sections, section))
    }

    pub(super) fn follower_sections(&self) -> impl Iterator<Item = EntitySections> {
        saved_followers(&self.sections).map(|it| it.unwrap_or_else(|why| panic!("{why}")))
    }
}

fn opened<T: prost::Name + Default>(letters: &[Letter]) -> impl Iterator<Item = (&Letter, T)> {
    let kind = T::full_name();
    let letters = letters.iter().filter(move |it| it.kind == kind);
    letters.map(|letter| match T::decode(letter.payload.clone()) {
        Ok(payload) => (letter, payload),
        Err(error) => panic!("a letter is not the {} that it claims: {error}", T::NAME),
    })
}

fn read<T: Message + Default>(sections: &[Section], name: &str) -> Option<T> {
    let section = sections.iter().find(|section| section.name == name)?;
    let decoded = T::decode(section.data.clone());
    Some(decoded.unwrap_or_else(|error| panic!("the section `{name}` is another type: {error}")))
}
