//! `world`: entities and their components.

use std::any::TypeId;

use mlua::{Result, Table};
use prost_reflect::DynamicMessage;

use super::{Context, Key, Library, refuse};
use crate::{
    prelude::{registry::Editor, *},
    scripting::luau::state::Scripted,
};

const MAX_ENTITIES: usize = 2000;

pub(super) fn install(world: &Library) -> Result<()> {
    world.add("exists", |context, id| Ok(context.tx.find(id).is_some()))?;
    world.add("is_player", |context, id| {
        let entity = context.tx.find(id);
        Ok(entity.is_some_and(|entity| is_character(&context.tx.world, entity)))
    })?;
    world.add("has_role", |context, (id, Key(role))| {
        let roles = (context.tx.find(id)).and_then(|it| context.tx.world.get::<Roles>(it));
        Ok(roles.is_some_and(|roles| roles.has(&role)))
    })?;
    world.add("get", get)?;
    world.add("set", set)?;
    world.add("remove", remove)?;
    world.add("spawn", spawn)?;
    world.add("spawned", spawned)?;
    world.add("despawn", despawn)
}

pub(super) fn is_character(world: &World, entity: Entity) -> bool {
    world.get::<Character>(entity).is_some()
}

fn get(context: Context, (id, Key(name)): (f64, Key)) -> Result<Option<Table>> {
    let component = context.tx.component(&name)?;
    let entity = context.tx.find(id);
    let value = entity.and_then(|entity| context.tx.read(entity, &component));
    (value.map(|value| context.converter().table(&value))).transpose()
}

fn set(context: Context, (id, Key(name), fields): (f64, Key, Table)) -> Result<()> {
    let (entity, component) = (context.tx.entity(id)?, context.tx.component(&name)?);
    if is_character(&context.tx.world, entity) && is_identity(&component) {
        return refuse(format!("a character's {name} cannot be changed"));
    }
    let old = context.tx.read(entity, &component);
    let new = patched(&context, &component, old, &fields)?;
    context.tx.write(entity, &component, Some(new));
    Ok(())
}

fn remove(context: Context, (id, Key(name)): (f64, Key)) -> Result<()> {
    let (entity, component) = (context.tx.entity(id)?, context.tx.component(&name)?);
    let for_moving = [
        TypeId::of::<Position>(),
        TypeId::of::<Facing>(),
        TypeId::of::<Speed>(),
    ];
    let is_needed = is_identity(&component) || for_moving.contains(&component.type_id);
    if is_needed && is_character(&context.tx.world, entity) {
        return refuse(format!("a character's {name} cannot be removed"));
    }
    context.tx.write(entity, &component, None);
    Ok(())
}

/// The key is what keeps `on.start` from spawning the entity again at each reload.
fn spawn(context: Context, (Key(key), components): (Key, Table)) -> Result<(f64, bool)> {
    let mut values = Vec::new();
    components.for_each(|Key(name), fields: Table| {
        let component = context.tx.component(&name)?;
        values.push((patched(&context, &component, None, &fields)?, component));
        Ok(())
    })?;
    let state = context.tx.state.clone();
    let known = state.lock().entities().get(&key).copied();
    let existing = known.and_then(|id| context.tx.find(id as f64));
    if known.is_none() && state.lock().entities().len() >= MAX_ENTITIES {
        forget_despawned(&context)?;
        if state.lock().entities().len() >= MAX_ENTITIES {
            return refuse(format!("a script has at most {MAX_ENTITIES} entities"));
        }
    }
    let tx = context.tx;
    let entity = existing.unwrap_or_else(|| tx.spawn());
    let id = tx.id(entity);
    if existing.is_none() {
        state.lock().set_entity(&key, Some(id as u64));
        tx.later_on(entity, |entity| {
            entity.insert(Scripted);
        });
    }
    for (value, component) in values {
        // After a reload it lacks those that are not saved.
        if !tx.has(entity, &component) {
            tx.write(entity, &component, Some(value));
        }
    }
    Ok((id, existing.is_none()))
}

fn spawned(context: Context, (): ()) -> Result<Table> {
    forget_despawned(&context)?;
    let state = context.tx.state.lock();
    let entities = state.entities().iter();
    (context.lua).create_table_from(entities.map(|(key, &id)| (key.as_str(), id as f64)))
}

fn despawn(context: Context, id: f64) -> Result<()> {
    match context.tx.find(id) {
        Some(entity) if carries_character(&context.tx.world, entity) => {
            return refuse("a character cannot be despawned");
        }
        Some(entity) => context.tx.despawn(entity),
        None => {}
    }
    Ok(())
}

/// Bevy despawns an entity's children with it.
fn carries_character(world: &World, entity: Entity) -> bool {
    let mut children = world.get::<Children>(entity).into_iter().flatten();
    is_character(world, entity) || children.any(|&child| carries_character(world, child))
}

fn forget_despawned(context: &Context) -> Result<()> {
    let mut state = context.tx.state.lock();
    context.charge(state.entities().len())?;
    let gone: Vec<String> = (state.entities().iter())
        .filter(|(_, id)| context.tx.find(**id as f64).is_none())
        .map(|(key, _)| key.clone())
        .collect();
    gone.iter().for_each(|key| state.set_entity(key, None));
    Ok(())
}

fn is_identity(component: &Editor) -> bool {
    [TypeId::of::<Name>(), TypeId::of::<Owner>()].contains(&component.type_id)
}

fn patched(
    context: &Context,
    component: &Editor,
    old: Option<DynamicMessage>,
    fields: &Table,
) -> Result<DynamicMessage> {
    let mut value = old.unwrap_or_else(|| DynamicMessage::new(component.descriptor.clone()));
    context.converter().patch(&mut value, fields)?;
    if let Some((low, high)) = component.range {
        let is_outside =
            |it: &prost_reflect::Value| !(low..=high).contains(&it.as_f64().unwrap_or_default());
        if let Some((field, _)) = value.fields().find(|(_, it)| is_outside(it)) {
            let (name, field) = (component.descriptor.name(), field.name());
            return refuse(format!("{name}.{field} is from {low} to {high}"));
        }
    }
    Ok(value)
}
