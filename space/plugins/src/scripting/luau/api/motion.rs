//! `world`: moving and teleporting.

use mlua::{FromLua, Result, Table, Value};
use prost_reflect::{DynamicMessage, Value as Field};

use super::{Context, Key, Library, Place, entities::is_character, refuse, sending::player};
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
    world.add("teleport", teleport)?;
    world.add("teleport_group", teleport_group)
}

/// Also returns the point, if the destination is one on this map.
fn destination(context: &Context, to: &Table) -> Result<(Destination, Option<Point>)> {
    context.charge(STEPS_PER_TELEPORT)?;
    let (map, party): (Option<Key>, Option<Key>) = (to.raw_get("map")?, to.raw_get("party")?);
    let is_given = |name| to.raw_get(name).is_ok_and(|value: Value| !value.is_nil());
    let point = (map.is_none() || is_given("x") || is_given("z"))
        .then(|| Place::from_lua(Value::Table(to.clone()), context.lua).map(|Place(point)| point))
        .transpose()?;
    let info = context.tx.world.resource::<WorldInfo>();
    let here = &info.map().row.name;
    let map = map.map_or_else(|| here.clone(), |Key(map)| map);
    if info.game.maps.get(&map).is_none() {
        return refuse(format!("there is no map named {map:?}"));
    }
    let point_here = point.filter(|_| map == *here);
    let mut destination = (point.into_iter()).fold(Destination::map(map), Destination::at);
    if let Some(Key(party)) = party {
        destination = destination.party(party);
    }
    Ok((destination, point_here))
}

fn teleport_group(context: Context, (ids, to): (Vec<f64>, Table)) -> Result<()> {
    context.charge(ids.len())?;
    let (destination, _) = destination(&context, &to)?;
    let group = ids.into_iter().map(|id| player(&context, id));
    let group = group.collect::<Result<Vec<_>>>()?;
    (context.tx).later(|it| (it.resource_mut::<WorldControl>()).teleport_group(group, destination));
    Ok(())
}

fn teleport(context: Context, (id, to): (f64, Table)) -> Result<()> {
    let entity = context.tx.entity(id)?;
    let (destination, point_here) = destination(&context, &to)?;
    let tx = context.tx;
    if is_character(&tx.world, entity) {
        tx.later(move |it| (it.resource_mut::<WorldControl>()).teleport(entity, destination));
        return Ok(());
    }
    let Some(point) = point_here else {
        return refuse("only a character can leave its world");
    };
    let is_3d = tx.world.resource::<WorldInfo>().map().mesh.is_some();
    let component = tx.component("Position")?;
    let mut position = (tx.read(entity, &component))
        .unwrap_or_else(|| DynamicMessage::new(component.descriptor.clone()));
    position.set_field_by_name("x", Field::F64(point.x.into()));
    position.set_field_by_name("z", Field::F64(point.z.into()));
    if is_3d {
        position.set_field_by_name("y", Field::F64(point.y.into()));
    }
    tx.later_on(entity, halt);
    tx.write(entity, &component, Some(position));
    Ok(())
}
