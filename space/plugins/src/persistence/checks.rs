//! Sections are tried before they are needed, so that nothing runs without one that it cannot read.

use evershard_protocol::proto::store::{self, HeldCharacter};

use super::{
    followers::saved_followers,
    savers::{Savers, unreadable},
};
use crate::prelude::*;

pub(super) fn check_character(world: &World, held: &HeldCharacter) -> Result<(), Rejection> {
    let types = SectionType::active(world);
    let check = |owner: &str, sections: &[store::Section]| -> Result<(), Rejection> {
        for section_type in types.iter().filter(|it| !it.is_for_world()) {
            let name = &*section_type.name;
            if let Some(section) = sections.iter().find(|section| section.name == name) {
                (section_type.check)(section.version, &section.data).map_err(|why| {
                    format!("{owner}'s saved `{name}` cannot be read, and was left as it is: {why}")
                })?;
            }
        }
        Ok(())
    };
    check("the character", &held.sections)?;
    saved_followers(&held.sections).try_for_each(|it| check("a follower", &it?.sections))
}

/// Tries the world's own sections, of the types that have not been restored yet.
pub(super) fn check_world(world: &World) -> Result<(), Rejection> {
    let savers = world.resource::<Savers>();
    let (of_world, of_entities): (Vec<_>, Vec<_>) = (SectionType::active(world).into_iter())
        .filter(|section_type| !savers.has(section_type))
        .partition(SectionType::is_for_world);
    let check = |types: &[SectionType], sections: &Sections, owner| {
        for (it, stored) in types
            .iter()
            .filter_map(|it| Some((it, sections.get(&it.name)?)))
        {
            (it.check)(stored.version, &stored.data).map_err(|why| unreadable(it, owner, why))?;
        }
        Ok(())
    };
    check(&of_world, &world.resource::<WorldSections>().own, None)?;
    let entities = world.resource::<IdRegistry>().range(..);
    entities
        .take_while(|_| !of_entities.is_empty())
        .filter(|(id, _)| !id.is_character())
        .filter_map(|(id, entity)| Some((id, world.get::<Sections>(entity)?)))
        .try_for_each(|(id, sections)| check(&of_entities, sections, Some(id)))
}
