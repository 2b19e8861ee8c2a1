//! Keeps track of what is outside the region's square, and stops what would go further into a
//! region that cannot take it.

use std::collections::BTreeMap;

use super::links::Links;
use crate::prelude::*;

/// An entity that has moved further than this in a tick was put there, and no wall stops that.
const LONGEST_STEP: f32 = 8.0;

/// The entities whose places belong to other regions.
#[derive(Default)]
pub(super) struct Outside(pub BTreeMap<Entity, Stray>);

table_resource!(Outside);

pub(super) struct Stray {
    pub point: Point,
    /// The tick since which it has been far enough out to cross.
    pub due_since: Option<u64>,
    /// Whether a request in its last tick has kept it here.
    pub was_recalled: bool,
}

#[derive(bevy_ecs::system::SystemParam)]
pub(super) struct Walls<'w, 's> {
    info: Res<'w, WorldInfo>,
    borders: Res<'w, Borders>,
    links: Res<'w, Links>,
    characters: Query<'w, 's, Has<Online>, With<Character>>,
}

impl Walls<'_, '_> {
    /// A character takes its connection along, so one without any stays.
    fn stop(&self, entity: Entity, towards: Point) -> bool {
        let region = self.borders.grid.region_at(towards);
        !self.links.is_open(&self.borders, &self.info, region)
            || (self.characters.get(entity))
                .is_ok_and(|is_online| !is_online || self.links.is_full(region))
    }
}

pub(super) fn hold(
    mut moved: Query<(Entity, &mut Position), Changed<Position>>,
    intents: Query<(Option<&Path>, Option<&Steering>)>,
    (walls, mut outside): (Walls, ResMut<Outside>),
    mut commands: Commands,
) {
    let Borders { own, grid, .. } = *walls.borders;
    for (entity, mut position) in &mut moved {
        let (point, depth) = (position.point(), own.distance(position.point()));
        if depth <= 0.0 || !point.is_finite() || grid.region_at(point) == own {
            continue;
        }
        let stray = (outside.0.entry(entity)).or_insert(Stray {
            point,
            due_since: None,
            was_recalled: false,
        });
        let goes_further =
            depth > own.distance(stray.point) && point.distance(stray.point) <= LONGEST_STEP;
        if !goes_further || !walls.stop(entity, point) {
            stray.point = point;
            continue;
        }
        *position = stray.point.into();
        if let Ok((path, steering)) = intents.get(entity)
            && (path.is_some() || steering.is_some())
        {
            let (path, steering) = (path.cloned(), steering.copied());
            (commands.entity(entity).remove::<(Path, Steering)>()).insert(Interrupted {
                path,
                steering,
                towards: point,
            });
        }
    }
}

/// Has those go on whose way is open again, unless they have been told something else meanwhile.
pub(super) fn resume(
    waiting: Query<(Entity, &Interrupted)>,
    busy: Query<(), Or<(With<Goal>, With<Path>, With<Steering>)>>,
    walls: Walls,
    mut commands: Commands,
) {
    for (entity, interrupted) in &waiting {
        if busy.contains(entity) {
            commands.entity(entity).remove::<Interrupted>();
        } else if !walls.stop(entity, interrupted.towards) {
            let mut walker = commands.entity(entity);
            walker.remove::<Interrupted>();
            interrupted.steering.inspect(|&it| _ = walker.insert(it));
            match &interrupted.path {
                Some(path) if path.is_route => {
                    _ = path.remaining().last().map(|&end| walker.insert(Goal(end)))
                }
                Some(path) => _ = walker.insert(path.clone()),
                None => {}
            }
        }
    }
}
