//! Sections whose plugin was removed. One stays saved while other code uses its type, or a trade
//! between it and something that is saved would be kept by halves.

use bevy_ecs::prelude::*;

use super::SectionType;
use crate::plugin_host::Declarations;

/// At most one for each name.
#[derive(Resource, Default)]
pub(super) struct Retired(Vec<SectionType>);

/// The sections that the running plugins declare.
pub(crate) fn declared_types(world: &World) -> Vec<SectionType> {
    let declared = world.resource::<Declarations>().iter::<SectionType>();
    declared.map(|(_, it)| it.clone()).collect()
}

/// Retires those of a game's `former` sections that no running plugin declares.
pub(crate) fn retire(world: &mut World, former: Vec<SectionType>) {
    let declared = declared_types(world);
    let retired = &mut world.resource_mut::<Retired>().into_inner().0;
    for section_type in former.into_iter().filter(SectionType::outlives_plugin) {
        retired.retain(|older| !older.overlaps(&section_type));
        retired.push(section_type);
    }
    retired.retain(|it| !declared.iter().any(|other| other.overlaps(it)));
}

pub(super) fn in_use(world: &World) -> impl Iterator<Item = &SectionType> {
    let retired = world.resource::<Retired>().0.iter();
    retired.filter(|section_type| section_type.is_in_use(world))
}

/// The sections that are restored and saved.
pub(super) fn active_types(world: &World) -> Vec<SectionType> {
    let mut types = declared_types(world);
    for retired in in_use(world) {
        // A plugin that is being added may have taken it over.
        if !types.iter().any(|declared| declared.overlaps(retired)) {
            types.push(retired.clone());
        }
    }
    types
}
