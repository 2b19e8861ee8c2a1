//! Stops the entities whose moves gameplay vetoes.

use std::collections::BTreeSet;

use evershard_kernel::connections::Connections;
use evershard_protocol::{proto::world::problem, terrain::PathError};

use super::calls::Requested;
use crate::prelude::*;

pub(super) fn stop_vetoed(
    world: &mut World,
    movers: &mut QueryState<Entity, Or<(With<Goal>, With<Path>, With<Steering>)>>,
) {
    if movers.iter(world).next().is_none() {
        return;
    }
    let Some(vetoes) = Vetoes::of(world, Attempt::Move) else {
        return;
    };
    // A character that has asked to stop may be refused that, and walk on.
    let callers = BTreeSet::from_iter(world.resource::<Requested>().callers());
    let others = movers.iter(world).filter(|it| !callers.contains(it));
    for entity in Vec::from_iter(others.chain(callers.iter().copied())) {
        if let Some(why) = vetoes.ask(world, entity, None) {
            stop(world, entity, why);
        }
    }
}

fn stop(world: &mut World, entity: Entity, why: String) {
    let Ok(mut mover) = world.get_entity_mut(entity) else {
        return;
    };
    let was_walking = mover.contains::<Goal>() || mover.contains::<Path>();
    let character = mover.get().map(Character::id);
    halt(&mut mover);
    if was_walking {
        let result = Err(PathError::Vetoed);
        write_on_demand(world, WalkEnded { entity, result });
    }
    match (
        world.resource_mut::<Requested>().take_moves(entity),
        character,
    ) {
        (Some(calls), _) => {
            let mut outgoing = world.resource_mut::<Outgoing>();
            (calls.into_iter()).for_each(|call| outgoing.refuse(call, why.clone()));
        }
        (None, Some(character)) => {
            (world.resource_mut::<Connections>()).report(character, problem::Kind::Movement, why);
        }
        (None, None) => {}
    }
}
