//! Restores each active section once, and then keeps the system that saves it.

use bevy_ecs::system::BoxedSystem;

use super::{children, followers, former, partial};
use crate::prelude::*;

#[derive(Default)]
pub(super) struct Savers {
    /// The generation of the declarations, and how many retired sections were in use.
    made_for: (u64, usize),
    /// Those that make an entity a saved one come before those that only go along.
    by_type: Vec<(SectionType, BoxedSystem)>,
    /// Some types were new in this tick.
    is_review_due: bool,
}

table_resource!(Savers);

impl Savers {
    pub fn has(&self, section_type: &SectionType) -> bool {
        (self.by_type.iter()).any(|(known, _)| is_same(known, section_type))
    }
}

/// Whether what was restored for one holds for the other. Components stay on their entities when
/// their plugin is built again; a resource may have been made anew.
fn is_same(one: &SectionType, other: &SectionType) -> bool {
    let component = one.component_type();
    std::sync::Arc::ptr_eq(&one.name, &other.name)
        || (one.name == other.name && component.is_some() && component == other.component_type())
}

/// What the operator is told of a section of an entity, or of the world itself.
pub(super) fn unreadable(
    section: &SectionType,
    entity: Option<StableId>,
    why: Rejection,
) -> String {
    let SectionType { name, plugin, .. } = section;
    let owner = entity.map_or("the world".into(), |it| format!("entity {}", it.id));
    format!(
        "the section `{name}` of {owner} cannot be read by plugin `{plugin}`, and was left as it is: {why}"
    )
}

/// Restores one section of an entity, or of the world itself, if it has that.
fn restore_one(world: &mut World, section: &SectionType, entity: Option<Entity>) -> Option<()> {
    fn sections(world: &mut World, entity: Option<Entity>) -> Option<&mut Sections> {
        match entity {
            Some(entity) => world.get_mut(entity).map(Mut::into_inner),
            None => Some(&mut world.resource_mut::<WorldSections>().into_inner().own),
        }
    }
    let stored = sections(world, entity)?.get(&section.name).cloned();
    let stored = stored.filter(|_| section.is_for_world() == entity.is_none())?;
    match (section.restore)(world, entity, &stored) {
        Ok(has_some) => sections(world, entity)?.note_foreign_fields(&section.name, has_some),
        // It has passed its check as a rule. This tick is never committed, so the bytes stay.
        Err(why) => {
            let id = entity.and_then(|entity| world.resource::<IdRegistry>().id_of(entity));
            (world.resource_mut::<Blame>()).on(PERSISTENCE, unreadable(section, id, why));
        }
    }
    Some(())
}

pub(super) fn restore(
    world: &mut World,
    mut unrestored: Local<Option<QueryState<Entity, With<Unrestored>>>>,
) {
    let unrestored =
        unrestored.get_or_insert_with(|| including_disabled(world, World::query_filtered));
    let mut new: Vec<Entity> = unrestored.iter(world).collect();
    let made_for = (
        world.resource::<Declarations>().generation(),
        SectionType::retired_in_use(world).count(),
    );
    let types_changed = made_for != world.resource::<Savers>().made_for;
    if new.is_empty() && !types_changed {
        return;
    }
    let unpacked = Vec::from_iter(new.iter().flat_map(|&it| followers::unpack(world, it)));
    new.extend(&unpacked);
    let mut types = SectionType::active(world);
    types.sort_by_key(SectionType::is_companion);
    let mut savers = std::mem::take(&mut world.resource_mut::<Savers>().by_type);
    let mut by_type = Vec::new();
    for section_type in types {
        let saver = match savers
            .iter()
            .position(|(known, _)| is_same(known, &section_type))
        {
            Some(index) => savers.swap_remove(index).1,
            None => introduce(world, &section_type),
        };
        for &entity in &new {
            restore_one(world, &section_type, Some(entity));
        }
        by_type.push((section_type, saver));
    }
    for entity in new {
        if let Ok(mut restored) = world.get_entity_mut(entity) {
            restored.remove::<Unrestored>();
            children::reattach(world, entity);
        }
    }
    (unpacked.into_iter()).for_each(|follower| followers::place(world, follower));
    let mut savers = world.resource_mut::<Savers>();
    (savers.made_for, savers.by_type) = (made_for, by_type);
    savers.is_review_due |= types_changed;
}

pub(super) fn review_new_types(world: &mut World) {
    let mut savers = world.resource_mut::<Savers>();
    if std::mem::take(&mut savers.is_review_due) {
        let types = Vec::from_iter(savers.by_type.iter().map(|(it, _)| it.clone()));
        partial::discard_incomplete(world, &types);
    }
}

/// Restores a new type for all that is in the world already, and returns its saver.
fn introduce(world: &mut World, section_type: &SectionType) -> BoxedSystem {
    restore_one(world, section_type, None);
    let mut restored: QueryState<Entity, (With<Sections>, Without<Unrestored>)> =
        including_disabled(world, World::query_filtered);
    for entity in restored.iter(world).collect::<Vec<_>>() {
        restore_one(world, section_type, Some(entity));
    }
    initialized(world, section_type.saver())
}

fn initialized(world: &mut World, mut system: BoxedSystem) -> BoxedSystem {
    including_disabled(world, |world| system.initialize(world));
    system
}

fn run(world: &mut World, saver: &mut BoxedSystem) {
    (saver.run((), world)).unwrap_or_else(|error| panic!("a section was not saved: {error}"));
}

pub(super) fn save(world: &mut World, mut finish: Local<Option<BoxedSystem>>) {
    let mut savers = std::mem::take(&mut world.resource_mut::<Savers>().by_type);
    let types: Vec<SectionType> = savers.iter().map(|(it, _)| it.clone()).collect();
    let first_companion = types.partition_point(|it| !it.is_companion());
    let (leading, companions) = savers.split_at_mut(first_companion);
    followers::begin_saving(world);
    leading.iter_mut().for_each(|(_, it)| run(world, it));
    former::drop_respawned(world);
    partial::update(world, &types);
    companions.iter_mut().for_each(|(_, it)| run(world, it));
    stop_saving_the_rest(world, &types[first_companion..]);
    followers::pack(world);
    world.resource_mut::<Savers>().by_type = savers;
    let finish = finish.get_or_insert_with(|| {
        initialized(world, Box::new(IntoSystem::into_system(finish_characters)))
    });
    run(world, finish);
}

/// Deletes the entities that have opted out, or have nothing but companions left.
fn stop_saving_the_rest(world: &mut World, companions: &[SectionType]) {
    let mut entities: QueryState<(Entity, &Sections, Has<Transient>), Without<Character>> =
        including_disabled(world, World::query_filtered);
    let only_goes_along = |name: &str| companions.iter().any(|it| *it.name == *name);
    let unsaved = entities
        .iter(world)
        .filter(|(_, sections, transient)| *transient || sections.names().all(only_goes_along))
        .filter(|(entity, ..)| followers::carrier_of(world, *entity).is_none());
    for entity in unsaved.map(|(entity, ..)| entity).collect::<Vec<_>>() {
        world.entity_mut(entity).remove::<Sections>();
    }
}

fn finish_characters(
    mut characters: Query<(&mut Sections, Option<Ref<Summary>>), With<Character>>,
    mut blame: ResMut<Blame>,
) {
    for (mut sections, summary) in &mut characters {
        sections.is_settled = true;
        if let Some(summary) = summary.filter(DetectChanges::is_changed) {
            match summary.check_size() {
                Ok(()) => sections.summary = Some(summary.0.clone().into()),
                Err(message) => blame.on_writer_of::<Summary>(message.0),
            }
        }
    }
}
