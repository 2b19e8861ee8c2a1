//! Built-in movement stands aside while a client holds an entity's `Position`.

use std::any::TypeId;

use evershard_protocol::proto::builtin::{MoveTo, MoveTo3d, Steer, WalkPath};

use super::{Delegation, delegation::Intent};
use crate::prelude::*;

fn is_moved_by_client(delegation: &Delegation) -> bool {
    let mut fields = delegation.rules.fields.iter();
    delegation.holding.holder.is_some()
        && !matches!(delegation.intent, Some(Intent::Reclaim))
        && fields.any(|(field, _)| field.component() == TypeId::of::<Position>())
}

fn halt(
    moving: Query<(Entity, &Delegation), Or<(With<Goal>, With<Path>, With<Steering>)>>,
    mut commands: Commands,
) {
    for (entity, _) in moving.iter().filter(|(_, it)| is_moved_by_client(it)) {
        commands.entity(entity).remove::<Moving>();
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
        .add_message::<Call<MoveTo3d>>()
        .add_message::<Call<WalkPath>>()
        .add_message::<Call<Steer>>()
        .add_systems(
            PreUpdate,
            (
                refuse::<MoveTo>,
                refuse::<MoveTo3d>,
                refuse::<WalkPath>,
                refuse::<Steer>,
            ),
        )
        .add_systems(Phase::Move, halt.before(Stepping));
}
