//! Gives each ghost its entity's `Hitbox`, and a `Rewind` of its own, so that it can be shot at.

use super::update::Body;
use crate::{prelude::*, replication::records::Records};

pub(super) type Bodies<'w, 's> = Query<'w, 's, (Option<&'static Hitbox>, Has<Rewind>)>;

impl Body {
    pub fn of(entity: Entity, bodies: &Bodies) -> Option<Self> {
        let (hitbox, rewinds) = bodies.get(entity).ok()?;
        (hitbox.is_some() || rewinds).then(|| Self {
            radius: hitbox.map(|it| it.radius),
            height: hitbox.map_or(0.0, |it| it.height),
            rewinds,
        })
    }

    pub fn put_on(self, ghost: &mut Ghost) {
        let height = self.height;
        ghost.hitbox = self.radius.map(|radius| Hitbox { radius, height });
        ghost.rewind = (self.rewinds).then(|| ghost.rewind.take().unwrap_or_default());
    }
}

/// Has the neighbours told anew of each entity whose body has changed.
pub(super) fn note_changes(
    changed: Query<Entity, Or<(Changed<Hitbox>, Added<Rewind>)>>,
    mut removed: (RemovedComponents<Hitbox>, RemovedComponents<Rewind>),
    mut records: ResMut<Records>,
) {
    for entity in (changed.iter().chain(removed.0.read())).chain(removed.1.read()) {
        records.find(entity).inspect(|&it| records.unsettle(it));
    }
}

pub(super) fn remember(info: Res<WorldInfo>, mut table: ResMut<GhostTable>) {
    if !table.has_rewinds {
        return;
    }
    for ghost in table.by_record.iter_mut().flatten() {
        if let Some((rewind, position)) = ghost.rewind.as_mut().zip(ghost.position) {
            rewind.push(position, &info);
        }
    }
}
