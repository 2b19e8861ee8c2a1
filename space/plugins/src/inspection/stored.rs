//! Decodes what the store has of a character, by restoring it in scratch worlds. So it is shown as
//! the game would read it, upgrades included, and no running world is touched.

use std::collections::{BTreeMap, BTreeSet};

use evershard_cluster::calls::Failure;
use evershard_protocol::proto::{
    accounts::{DecodeStored, StoredDecoded, StoredMessage},
    store::{self, EntitySections},
};
use evershard_space::Space;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use crate::{base::mail::LetterType, prelude::*};

/// By full name.
type Descriptors = BTreeMap<String, MessageDescriptor>;

/// A character or one of its followers.
#[derive(Default)]
struct Decoding {
    /// The sections that no world so far has known.
    left: Vec<store::Section>,
    decoded: StoredDecoded,
}

impl Decoding {
    fn finish(mut self) -> StoredDecoded {
        let unknown = |it: store::Section| (it.name, "no plugin of the game saves it".into());
        self.decoded
            .problems
            .extend(self.left.into_iter().map(unknown));
        self.decoded
    }
}

pub(super) async fn decode(space: Space, mut call: DecodeStored) -> Result<StoredDecoded, Failure> {
    space
        .fill_sources(call.rules.get_or_insert_default())
        .await?;
    let game = space.game.clone();
    Ok(space
        .node
        .blocking
        .run(move || decode_all(&game, call))
        .await)
}

fn decode_all(game: &GameSpec, call: DecodeStored) -> StoredDecoded {
    let maps = game.maps.list();
    let map = &maps.get(&call.map).unwrap_or(maps.start()).name;
    // The map's own plugins and scripts come first, and as a rule know everything.
    let own = scratch_world(game, map, call.rules.unwrap_or_default());
    let (mut character, mut followers) = (Decoding::default(), BTreeMap::new());
    for section in call.sections {
        match read_follower(&section) {
            None => character.left.push(section),
            Some(Ok(EntitySections { entity, sections })) => {
                followers
                    .entry(entity)
                    .or_insert_with(Decoding::default)
                    .left = sections;
            }
            Some(Err(why)) => _ = character.decoded.problems.insert(section.name, why.0),
        }
    }
    let kinds: BTreeSet<_> = call.messages.iter().map(|it| &it.kind).collect();
    let mut of_scripts = BTreeMap::new();
    for mut scratch in own.into_iter().chain(scratch::every_plugin(game, map)) {
        for LetterType { descriptor, .. } in scratch.world().resource::<Declarations>().iter() {
            (of_scripts.entry(descriptor.full_name().to_owned())).or_insert(descriptor.clone());
        }
        let mut is_done = kinds.iter().all(|it| descriptor(&of_scripts, it).is_some());
        for Decoding { left, decoded } in followers.values_mut().chain([&mut character]) {
            restore(scratch.world_mut(), left, decoded);
            is_done &= left.is_empty();
        }
        if is_done {
            break;
        }
    }
    let mut decoded = character.finish();
    decoded.followers = (followers.into_iter().map(|(id, it)| (id, it.finish()))).collect();
    let texts = (call.messages.into_iter()).map(|it| message_json(&of_scripts, it));
    decoded.messages = texts.map(Option::unwrap_or_default).collect();
    decoded
}

/// Takes the sections that this world knows out of `sections`.
fn restore(world: &mut World, sections: &mut Vec<store::Section>, decoded: &mut StoredDecoded) {
    let types = SectionType::active(world);
    sections.retain(|section| {
        let is_its = |it: &&SectionType| *it.name == section.name && !it.is_for_world();
        let Some(section_type) = types.iter().find(is_its) else {
            return true;
        };
        // A game's own code runs here.
        let outcome = guarded(|| restore_one(world, section_type, section, decoded));
        if let Err(why) = outcome.unwrap_or_else(|_| Err("its plugin panicked".into())) {
            decoded.problems.insert(section.name.clone(), why.0);
        }
        false
    });
}

fn restore_one(
    world: &mut World,
    section_type: &SectionType,
    section: &store::Section,
    decoded: &mut StoredDecoded,
) -> Result<(), Rejection> {
    let stored = Stored {
        version: section.version,
        data: section.data.clone(),
        has_foreign_fields: false,
    };
    let entity = world.spawn(Sections::default()).id();
    let has_foreign_fields = (section_type.restore)(world, Some(entity), &stored)?;
    // A game's component may bring others that it requires, and those are not what is stored.
    let own = section_type
        .component_type()
        .filter(|_| section_type.is_games);
    let mut is_shown = false;
    for state_type in registry::all(world) {
        let its_type = state_type.editor.as_ref().map(|editor| editor.type_id);
        if let Some(read) = state_type
            .read
            .as_ref()
            .filter(|_| own.is_none() || own == its_type)
        {
            read(world.entity(entity), &mut |value| {
                (decoded.components).insert(state_type.name.clone(), value.to_json().to_string());
                is_shown = true;
            });
        }
    }
    match (is_shown, has_foreign_fields) {
        (true, false) => Ok(()),
        (true, true) => Err("it also has fields that this build does not know".into()),
        // It only marks its entity, as one that a script has spawned.
        (false, _) if section.data.is_empty() => Ok(()),
        (false, _) => Err("it holds no component that can be shown".into()),
    }
}

fn descriptor(letters: &Descriptors, kind: &str) -> Option<MessageDescriptor> {
    descriptors::named(kind).or_else(|| letters.get(kind).cloned())
}

fn message_json(
    letters: &Descriptors,
    StoredMessage { kind, payload }: StoredMessage,
) -> Option<String> {
    let message = DynamicMessage::decode(descriptor(letters, &kind)?, payload).ok()?;
    Some(registry::to_json(&message).to_string())
}
