//! `world`: lines of sight and shots.

use bevy_ecs::system::SystemState;
use mlua::{Result, Table};

use super::{Context, Library, Place};
use crate::prelude::*;

/// Before its length, which costs a step a unit.
const STEPS_PER_RAY: usize = 40;
const BODIES_PER_STEP: usize = 2;

pub(super) fn install(world: &Library) -> Result<()> {
    world.add("is_clear", |context, (from, to)| {
        Ok(ray(&context, from, to)?.is_none())
    })?;
    world.add("ray", |context, (from, to)| {
        let hit = ray(&context, from, to)?;
        hit.map(|hit| describe(context, hit)).transpose()
    })?;
    world.add("shot", shot)
}

fn charge(context: &Context, from: Point, to: Point) -> Result<()> {
    context.charge(STEPS_PER_RAY + from.distance(to) as usize)
}

fn ray(context: &Context, Place(from): Place, Place(to): Place) -> Result<Option<Hit>> {
    charge(context, from, to)?;
    let world = &context.tx.world;
    Ok(cast(world.resource(), world.resource(), None, from, to))
}

fn shot(context: Context, arguments: (Place, Place, Option<f64>)) -> Result<Option<Table>> {
    let (Place(from), Place(to), shooter) = arguments;
    charge(&context, from, to)?;
    let now = context.tx.world.resource::<WorldInfo>().tick();
    let seen_tick = context.tx.call().as_ref().map_or(now, |it| it.seen_tick);
    let shooter = shooter.and_then(|id| context.tx.find(id));
    let mut state = SystemState::<Hitscan>::new(&mut context.tx.world);
    let hitscan = (state.get(&context.tx.world)).map_err(mlua::Error::runtime)?;
    context.charge(hitscan.body_count() / BODIES_PER_STEP)?;
    let is_target = |body| Some(body) != shooter && context.tx.exists(body);
    let hit = hitscan.shot(from, to, seen_tick, is_target);
    hit.map(|hit| describe(context, hit)).transpose()
}

fn describe(context: Context, hit: Hit) -> Result<Table> {
    let table = context.lua.create_table()?;
    table.raw_set("point", Place(hit.point))?;
    table.raw_set("distance", hit.distance)?;
    table.raw_set("normal", Place(hit.normal))?;
    table.raw_set("entity", hit.entity.map(|it| context.tx.id(it)))?;
    Ok(table)
}
