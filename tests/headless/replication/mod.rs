mod budgets;
mod large;
mod state;

use std::time::Duration;

use evershard::{
    ByteBudget, ReplicationSettings,
    client::{CloseReason, Impairment, WorldEvent},
    prelude::*,
    testing::{Player, PlayerStatus},
};

use crate::{protos::*, setup::*};

fn world() -> TestWorld {
    world_with(|app| {
        app.replicate::<Crate>(Audience::InRange)
            .replicate::<Inventory>(Audience::Owner)
            .replicate::<Secret>(Audience::Owner)
            .replicate::<Banner>(Audience::Everyone)
            .replicate::<Pet>(Audience::InRange)
            .replicate::<Badge>(Audience::Rule(|viewer, _| viewer.contains::<Score>()));
    })
}

fn seen<C: evershard::Described>(world: &TestWorld, viewer: Player, entity: Entity) -> Option<C> {
    let id = world.id_of(entity)?;
    world.view(viewer).entity(id.into())?.get()
}
