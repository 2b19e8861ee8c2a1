//! `clock` and `alarm`: the time of day, in seconds of Unix time.

use mlua::Result;

use super::{Context, Key, Library, refuse};
use crate::prelude::*;

/// Of one entity, or of the world.
const MAX_ALARMS: usize = 2000;

pub(crate) fn seconds(time: WallTime) -> f64 {
    time.unix_millis() as f64 / 1000.0
}

fn now(context: &Context) -> WallTime {
    WallTime::from_unix_millis(context.tx.world.resource::<WorldInfo>().clock.read())
}

pub(super) fn install_clock(clock: &Library) -> Result<()> {
    clock.add("now", |context, (): ()| Ok(seconds(now(&context))))?;
    clock.add("day", |context, (): ()| Ok(now(&context).day() as f64))
}

pub(super) fn install(alarm: &Library) -> Result<()> {
    alarm.add("set", |context, (name, time, owner): (Key, f64, _)| {
        if !(0.0..f64::INFINITY).contains(&time) {
            return refuse(format!("{time} is not a time: add seconds to clock.now()"));
        }
        let time = WallTime::from_unix_millis((time * 1000.0).round() as u64);
        change(context, name, owner, Some(time))
    })?;
    alarm.add("cancel", |context, (name, owner)| {
        change(context, name, owner, None)
    })?;
    alarm.add("get", |context, (Key(name), owner): (Key, Option<f64>)| {
        let owner = owner.map(|id| context.tx.entity(id)).transpose()?;
        Ok(read(&context.tx.world, owner)
            .and_then(|it| it.get(&name))
            .map(seconds))
    })
}

fn read(world: &World, owner: Option<Entity>) -> Option<&Alarms> {
    match owner {
        Some(entity) => world.get(entity),
        None => world.get_resource::<WorldAlarms>().map(|it| &**it),
    }
}

fn change(
    context: Context,
    Key(name): Key,
    owner: Option<f64>,
    time: Option<WallTime>,
) -> Result<()> {
    let owner = owner.map(|id| context.tx.entity(id)).transpose()?;
    let world = &mut context.tx.world;
    let alarms = read(world, owner);
    let before = alarms.and_then(|it| it.get(&name));
    if time.is_some() && before.is_none() {
        // A character's may be meant for another world.
        if owner.is_none() && !accepts_alarm(world.resource(), &name) {
            return refuse(format!(
                "no on.alarm or plugin of this world takes `{name}`"
            ));
        }
        if alarms.is_some_and(|it| it.count() >= MAX_ALARMS) {
            return refuse(format!("one owner has at most {MAX_ALARMS} alarms"));
        }
    }
    put(world, owner, &name, time);
    (context.tx).on_failure(move |world| put(world, owner, &name, before));
    Ok(())
}

fn put(world: &mut World, owner: Option<Entity>, name: &str, time: Option<WallTime>) {
    match (alarms_of(world, owner), time, owner) {
        (Some(alarms), Some(time), _) => alarms.set(name, time),
        (Some(alarms), None, _) => alarms.cancel(name),
        (None, Some(time), Some(entity)) => {
            _ = world.entity_mut(entity).insert(Alarms::at(name, time))
        }
        (None, ..) => {}
    }
}
