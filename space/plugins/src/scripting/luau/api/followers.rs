//! `world`: followers.

use mlua::Result;

use super::{Context, Library, entities::is_character, refuse, sending::player};
use crate::prelude::*;

pub(super) fn install(world: &Library) -> Result<()> {
    world.add("follow", follow)?;
    world.add("leader", |context, id| {
        let leader = leader_of(&context.tx.world, context.tx.entity(id)?);
        Ok(leader.map(|leader| context.tx.id(leader)))
    })?;
    world.add("followers", |context, id| {
        let all = context.tx.world.get::<Followers>(player(&context, id)?);
        let mut all = all.map(|all| all.to_vec()).unwrap_or_default();
        context.charge(all.len())?;
        all.retain(|&follower| context.tx.exists(follower));
        let mut ids = Vec::from_iter(all.into_iter().map(|follower| context.tx.id(follower)));
        ids.sort_by(f64::total_cmp);
        Ok(ids)
    })
}

fn follow(context: Context, (id, leader): (f64, Option<f64>)) -> Result<()> {
    let follower = context.tx.entity(id)?;
    if is_character(&context.tx.world, follower) {
        return refuse("a character cannot be a follower");
    }
    let leader = leader.map(|id| player(&context, id)).transpose()?;
    context.tx.later_on(follower, move |follower| match leader {
        Some(leader) => _ = follower.insert(Follows(leader)),
        None => _ = follower.remove::<Follows>(),
    });
    Ok(())
}
