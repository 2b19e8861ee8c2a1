//! Keeps walkers on the floors of a 3D map.

use bevy_time::Time;
use evershard_protocol::terrain::advance;

use super::walking::distance;
use crate::prelude::*;

/// On a walker that may have been stopped in the air, part of the way along a link.
#[derive(Component)]
#[component(storage = "SparseSet")]
pub(super) struct Landing;

type Starting = (
    Or<(Changed<Goal>, Changed<Path>, Changed<Steering>)>,
    Without<Flying>,
);
type Standing = (
    Without<Goal>,
    Without<Path>,
    Without<Steering>,
    Without<Flying>,
);

pub(super) fn is_3d(app: &App) -> bool {
    let info = app.world().get_resource::<WorldInfo>();
    info.is_some_and(|it| it.map().mesh.is_some())
}

/// Gameplay seldom knows the floor's exact height, so what it tells to walk is put there first.
pub(super) fn put_on_floor(info: Res<WorldInfo>, mut starting: Query<&mut Position, Starting>) {
    let terrain = info.terrain();
    for mut position in &mut starting {
        let point = position.point();
        if !terrain.is_free(point)
            && (terrain.mesh()).is_some_and(|mesh| mesh.link_end(point).is_none())
            && let Ok(floor) = terrain.snap(point)
        {
            *position = floor.into();
        }
    }
}

/// Nothing hangs in the middle of a jump: a walker that is stopped goes on to an end of its link.
pub(super) fn land(
    (info, time): (Res<WorldInfo>, Res<Time>),
    (mut unrouted, mut unsteered): (RemovedComponents<Path>, RemovedComponents<Steering>),
    (mut unaimed, landing): (RemovedComponents<Goal>, Query<Entity, With<Landing>>),
    mut standing: Query<(&mut Position, &Speed), Standing>,
    mut commands: Commands,
) {
    let stopped = unrouted
        .read()
        .chain(unsteered.read())
        .chain(unaimed.read());
    let mut entities = Vec::from_iter(stopped.chain(landing));
    entities.sort_unstable();
    entities.dedup();
    for entity in entities {
        let end = |at: &Position| info.terrain().mesh()?.link_end(at.point());
        if let Ok((mut position, speed)) = standing.get_mut(entity)
            && let Some(end) = end(&position)
        {
            let step = advance(position.point(), &[end], distance(speed, &time));
            let is_down = info.terrain().is_free(step.position);
            *position = if is_down { end } else { step.position }.into();
            commands.entity(entity).insert(Landing);
        } else if landing.contains(entity) {
            commands.entity(entity).remove::<Landing>();
        }
    }
}
