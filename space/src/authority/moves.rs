//! Built-in movement stands aside while a client holds an entity's `Position`.

use std::any::TypeId;

use bevy_app::{App, PreUpdate};
use bevy_ecs::prelude::*;
use evershard_protocol::proto::{
    Described,
    builtin::{MoveTo, Steer, WalkPath},
};

use super::{Delegation, delegation::Wish};
use crate::{
    basics::Position,
    movement::{self, Goal, Path, Steering},
    plugin_host::Phase,
    replication::{Call, Rpcs},
};

fn is_moved_by_client(delegation: &Delegation) -> bool {
    let mut fields = delegation.rules.fields.iter();
    delegation.tenure.holder.is_some()
        && !matches!(delegation.wish, Some(Wish::Reclaim))
        && fields.any(|(field, _)| field.component() == TypeId::of::<Position>())
}

fn halt(
    moving: Query<(Entity, &Delegation), Or<(With<Goal>, With<Path>, With<Steering>)>>,
    mut commands: Commands,
) {
    for (entity, _) in moving.iter().filter(|(_, it)| is_moved_by_client(it)) {
        commands.entity(entity).remove::<(Goal, Path, Steering)>();
    }
}

/// So that the client does not predict a walk that will never be.
fn refuse<T: Described>(
    mut calls: MessageReader<Call<T>>,
    delegations: Query<&Delegation>,
    mut rpcs: Rpcs,
) {
    for call in calls.read() {
        if delegations.get(call.caller).is_ok_and(is_moved_by_client) {
            rpcs.refuse(call, "the character's position is delegated");
        }
    }
}

pub(super) fn add(app: &mut App) {
    app.add_message::<Call<MoveTo>>()
        .add_message::<Call<WalkPath>>()
        .add_message::<Call<Steer>>()
        .add_systems(
            PreUpdate,
            (refuse::<MoveTo>, refuse::<WalkPath>, refuse::<Steer>),
        )
        .add_systems(Phase::Move, halt.before(movement::Stepping));
}
