//! `world`: who and what is around, the map, and the random source.

use evershard_assets::maps::Property;
use mlua::{IntoLua, Result, Table, Value};

use super::{Context, Key, Library, Place, refuse};
use crate::prelude::*;

const STEPS_PER_OBJECT: usize = 10;
/// A Luau number holds this many bits exactly.
const EXACT_BITS: u32 = 53;

pub(super) fn install(world: &Library) -> Result<()> {
    world.add("players", |context, (): ()| {
        let world = &mut context.tx.world;
        let mut characters = world.query_filtered::<Entity, With<Character>>();
        let characters = characters.iter(world).collect();
        sorted_ids(context, characters)
    })?;
    world.add("all", |context, Key(name)| {
        let component = context.tx.component(&name)?;
        let holders = context.tx.holders(&component);
        sorted_ids(context, holders.into_iter().collect())
    })?;
    world.add("nearby", nearby)?;
    world.add("map", map)?;
    world.add("objects", objects)?;
    world.add("is_free", |context, Place(point)| {
        Ok(info(&context).terrain().is_free(point))
    })?;
    world.add("tick", |context, (): ()| Ok(info(&context).tick() as f64))
}

pub(super) fn install_random(math: &Library) -> Result<()> {
    math.add("random", random)
}

fn info<'a>(context: &'a Context) -> &'a WorldInfo {
    context.tx.world.resource()
}

fn sorted_ids(context: Context, entities: Vec<Entity>) -> Result<Vec<f64>> {
    context.charge(entities.len())?;
    let mut ids: Vec<f64> = (entities.into_iter())
        .map(|entity| context.tx.id(entity))
        .collect();
    ids.sort_by(f64::total_cmp);
    Ok(ids)
}

fn nearby(context: Context, arguments: (Place, f64, Option<Key>)) -> Result<Vec<f64>> {
    let (Place(centre), radius, having) = arguments;
    let having = having
        .map(|Key(name)| context.tx.component(&name))
        .transpose()?;
    let index = context.tx.world.resource::<Nearby>();
    let mut found: Vec<(Entity, f32)> = (index.within(centre, radius as f32))
        .map(|(entity, point)| (entity, point.distance(centre)))
        .collect();
    context.charge(found.len())?;
    let tx = context.tx;
    found.retain(|&(entity, _)| {
        tx.exists(entity) && having.as_ref().is_none_or(|each| tx.has(entity, each))
    });
    found.sort_by(|(_, one), (_, other)| one.total_cmp(other));
    Ok(found.into_iter().map(|(entity, _)| tx.id(entity)).collect())
}

fn map(context: Context, (): ()) -> Result<Table> {
    let (map, table) = (info(&context).map(), context.lua.create_table()?);
    table.raw_set("name", map.row.name.as_str())?;
    table.raw_set("kind", map.row.kind.to_string())?;
    table.raw_set("spawn", Place(map.spawn))?;
    if let Some((width, height)) = map.grid.size() {
        table.raw_set("width", width)?;
        table.raw_set("height", height)?;
    }
    Ok(table)
}

fn objects(context: Context, class: Option<Key>) -> Result<Vec<Table>> {
    let (lua, all) = (context.lua, &info(&context).map().objects);
    context.charge(all.len() / 16)?;
    let mut found = Vec::new();
    for object in all {
        if class
            .as_ref()
            .is_some_and(|Key(class)| *class != object.class)
        {
            continue;
        }
        context.charge(STEPS_PER_OBJECT + object.properties.len())?;
        let (properties, area) = (lua.create_table()?, object.area);
        for (name, property) in &object.properties {
            let value = match property {
                &Property::Bool(value) => Value::Boolean(value),
                &Property::Int(value) => Value::Number(value as f64),
                &Property::Float(value) => Value::Number(value),
                Property::Text(text) => text.as_str().into_lua(lua)?,
            };
            properties.raw_set(name.as_str(), value)?;
        }
        let table = lua.create_table_from([
            ("x", area.centre().x),
            ("y", area.y),
            ("z", area.centre().z),
            ("width", area.width),
            ("height", area.height),
        ])?;
        table.raw_set("id", object.id.as_str())?;
        table.raw_set("name", object.name.as_str())?;
        table.raw_set("class", object.class.as_str())?;
        table.raw_set("layer", object.layer.as_str())?;
        table.raw_set("properties", properties)?;
        found.push(table);
    }
    Ok(found)
}

fn random(context: Context, bounds: (Option<f64>, Option<f64>)) -> Result<f64> {
    let exact = (1u64 << EXACT_BITS) as f64;
    let (low, high) = match bounds {
        (None, None) => {
            return Ok((context.tx.random().bits() >> (64 - EXACT_BITS)) as f64 / exact);
        }
        (Some(high), None) | (None, Some(high)) => (1.0, high.trunc()),
        (Some(low), Some(high)) => (low.trunc(), high.trunc()),
    };
    if !(0.0..exact).contains(&(high - low)) {
        return refuse("math.random's interval is empty or too large");
    }
    Ok(low + context.tx.random().below((high - low) as u64 + 1) as f64)
}
