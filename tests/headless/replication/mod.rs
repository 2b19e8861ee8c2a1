mod budgets;
mod state;

use std::time::Duration;

use evershard::{
    ByteBudget, ReplicationSettings,
    client::{CloseReason, Impairment, WorldEvent},
    prelude::*,
    testing::{Player, PlayerStatus},
};

use crate::{protos::*, scene::*};

fn world() -> TestWorld {
    TestWorld::new().with_spec(plugin("things", |app| {
        app.replicate::<Crate>(Audience::InRange)
            .replicate::<Inventory>(Audience::Owner)
            .replicate::<Secret>(Audience::Owner)
            .replicate::<Banner>(Audience::Everyone)
            .replicate::<Pet>(Audience::InRange)
            .replicate::<Badge>(Audience::Rule(|viewer, _| viewer.contains::<Score>()));
    }))
}

fn settings(world: &mut TestWorld) -> Mut<'_, ReplicationSettings> {
    world.world_mut().resource_mut()
}

fn put(world: &mut TestWorld, entity: Entity, bundle: impl Bundle) {
    world.world_mut().entity_mut(entity).insert(bundle);
}

fn seen<C: evershard::Described>(world: &TestWorld, viewer: Player, entity: Entity) -> Option<C> {
    world
        .view(viewer)
        .entity(world.id_of(entity)?.into())?
        .get()
}

fn changes(world: &TestWorld, player: Player, name: &str) -> usize {
    count_events(
        world,
        player,
        |event| matches!(event, WorldEvent::Changed { component, .. } if component.ends_with(name)),
    )
}
