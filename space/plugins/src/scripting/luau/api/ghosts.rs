//! `ghosts`: what is across a region's borders, and messages to an entity wherever it is.

use evershard_protocol::wire::MAX_VALUE_BYTES;
use mlua::{Result, Table};

use super::{Context, Key, Library, Place, refuse};
use crate::{prelude::*, scripting::luau::messages::whole};

const STEPS_PER_MESSAGE: usize = 50;

pub(super) fn install(ghosts: &Library) -> Result<()> {
    ghosts.add("nearby", nearby)?;
    ghosts.add("find", describe)?;
    ghosts.add("get", |context, (id, Key(name)): (f64, Key)| {
        let descriptor = &context.tx.component(&name)?.descriptor;
        let bytes = find(&context, id).and_then(|it| it.encoded(descriptor.full_name()));
        (bytes.map(|it| context.converter().decode(descriptor, &it))).transpose()
    })?;
    ghosts.add("send", send)
}

fn find<'a>(context: &'a Context, id: f64) -> Option<&'a Ghost> {
    let id = whole(Some(id))?;
    (context.tx.world.get_resource::<GhostTable>()?).get(StableId { id })
}

fn nearby(context: Context, arguments: (Place, f64, Option<Key>)) -> Result<Vec<f64>> {
    let (Place(centre), radius, having) = arguments;
    let having = (having.map(|Key(name)| context.tx.component(&name))).transpose()?;
    let table = context.tx.world.get_resource::<GhostTable>();
    let mut found = Vec::from_iter(table.iter().flat_map(|it| it.within(centre, radius as f32)));
    context.charge(found.len())?;
    found.retain(|ghost| {
        (having.as_ref()).is_none_or(|it| ghost.has_named(it.descriptor.full_name()))
    });
    let distance = |it: &Ghost| it.position.map_or(0.0, |at| at.point().distance(centre));
    found.sort_by(|one, other| distance(one).total_cmp(&distance(other)));
    Ok(found.iter().map(|it| it.id.id as f64).collect())
}

fn describe(context: Context, id: f64) -> Result<Option<Table>> {
    let Some(ghost) = find(&context, id) else {
        return Ok(None);
    };
    let table = context.lua.create_table()?;
    table.raw_set("position", ghost.position.map(|it| Place(it.point())))?;
    table.raw_set("yaw", ghost.facing.yaw)?;
    table.raw_set("is_player", ghost.is_character())?;
    table.raw_set("owner", ghost.owner.map(|it| it.0.id as f64))?;
    Ok(Some(table))
}

fn send(context: Context, (id, Key(name), fields): (f64, Key, Table)) -> Result<()> {
    let Some(to) = whole(Some(id)) else {
        return refuse(format!("{id} is no entity's id"));
    };
    context.charge(STEPS_PER_MESSAGE)?;
    let descriptor = context.tx.message(&name)?;
    let envelope = Envelope {
        to,
        kind: descriptor.full_name().to_owned(),
        payload: context.converter().encode(descriptor, &fields)?,
        age: 0,
    };
    if envelope.payload.len() > MAX_VALUE_BYTES {
        return refuse(format!("a message has at most {MAX_VALUE_BYTES} bytes"));
    }
    context.tx.later(|world| post_envelope(world, envelope));
    Ok(())
}
