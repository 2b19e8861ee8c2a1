//! `world`: moving and teleporting.

use mlua::{FromLua, Result, Table, Value};
use prost_reflect::{DynamicMessage, Value as Field};

use super::{Context, Key, Library, Place, entities::is_character, refuse};
use crate::prelude::*;

/// A teleport may ask appmgr for a world.
const STEPS_PER_TELEPORT: usize = 40;

pub(super) fn install(world: &Library) -> Result<()> {
    world.add("move", |context, (id, Place(goal))| {
        let entity = context.tx.entity(id)?;
        context.tx.later_on(entity, move |entity| {
            entity.insert(Goal(goal));
        });
        Ok(())
    })?;
    world.add("stop", |context, id| {
        let entity = context.tx.entity(id)?;
        context.tx.later_on(entity, halt);
        Ok(())
    })?;
    world.add("teleport", teleport)
}

fn teleport(context: Context, (id, to): (f64, Table)) -> Result<()> {
    context.charge(STEPS_PER_TELEPORT)?;
    let Context { lua, tx, .. } = context;
    let entity = tx.entity(id)?;
    let (map, party): (Option<Key>, Option<Key>) = (to.raw_get("map")?, to.raw_get("party")?);
    let is_given = |name| to.raw_get(name).is_ok_and(|value: Value| !value.is_nil());
    let point = (map.is_none() || is_given("x") || is_given("z"))
        .then(|| Place::from_lua(Value::Table(to.clone()), lua).map(|Place(point)| point))
        .transpose()?;
    let info = tx.world.resource::<WorldInfo>();
    let here = &info.map().row.name;
    let map = map.map_or_else(|| here.clone(), |Key(map)| map);
    if info.game.maps.get(&map).is_none() {
        return refuse(format!("there is no map named {map:?}"));
    }
    if is_character(&tx.world, entity) {
        let mut destination = (point.into_iter()).fold(Destination::map(map), Destination::at);
        if let Some(Key(party)) = party {
            destination = destination.party(party);
        }
        tx.later(move |it| (it.resource_mut::<WorldControl>()).teleport(entity, destination));
        return Ok(());
    }
    let Some(point) = point.filter(|_| map == *here) else {
        return refuse("only a character can leave its world");
    };
    let component = tx.component("Position")?;
    let mut position = (tx.read(entity, &component))
        .unwrap_or_else(|| DynamicMessage::new(component.descriptor.clone()));
    position.set_field_by_name("x", Field::F64(point.x.into()));
    position.set_field_by_name("z", Field::F64(point.z.into()));
    tx.later_on(entity, halt);
    tx.write(entity, &component, Some(position));
    Ok(())
}
