//! The gameplay: players who walk from one random waypoint to the next, evenly over the whole map.

use evershard_protocol::regions::Region;

use crate::{ReplicationSettings, prelude::*};

pub(super) const REGION_SIZE: u32 = 500;
const SPEED: f32 = 4.0;
/// How far a waypoint is from the last at most, along either axis.
const LONGEST_LEG: f32 = 150.0;
/// At the plaza's density, a player then sees 100.
const VIEW_RADIUS: f32 = 50.0;

/// Worlds count from 1, row by row, and so do the characters that start in them.
#[derive(Resource, Clone, Copy)]
pub(super) struct Layout {
    pub columns: u64,
    pub rows: u64,
    /// In each world, at the start.
    pub players: u64,
    pub is_separate: bool,
    pub share_paths: bool,
}

impl Layout {
    pub fn worlds(&self) -> u64 {
        self.columns * self.rows
    }

    pub fn region_of(&self, world: u64) -> Region {
        Region {
            size: REGION_SIZE,
            column: ((world - 1) % self.columns) as i32,
            row: ((world - 1) / self.columns) as i32,
        }
    }

    pub fn world_of(&self, region: Region) -> Option<u64> {
        (1..=self.worlds()).find(|&world| self.region_of(world) == region)
    }

    fn next_path(&self, world: u64, from: Point, random: &mut WorldRandom) -> Path {
        let (low, high) = match self.is_separate {
            true => self.region_of(world).corners(),
            false => (Point::default(), self.region_of(self.worlds()).corners().1),
        };
        // Reflected at the map's edge, so that no place is more crowded than another.
        let mut near = |at: f32, low: f32, high: f32| {
            let to = at + random.between(-LONGEST_LEG..LONGEST_LEG);
            2.0 * to.clamp(low, high) - to
        };
        let (x, z) = (near(from.x, low.x, high.x), near(from.z, low.z, high.z));
        Path::new([Point::new(x, z)])
    }
}

impl Plugin for Layout {
    fn build(&self, app: &mut App) {
        app.insert_resource(*self)
            .add_systems(Startup, set_up)
            .add_systems(Update, (welcome, walk_on));
    }
}

fn set_up(layout: Res<Layout>, mut settings: ResMut<ReplicationSettings>) {
    settings.view_radius = VIEW_RADIUS - settings.view_margin / 2.0;
    settings.share_paths = layout.share_paths;
}

fn welcome(
    (layout, info, mut random): (Res<Layout>, Res<WorldInfo>, ResMut<WorldRandom>),
    mut joined: MessageReader<Joined>,
    mut commands: Commands,
) {
    let (low, high) = layout.region_of(info.id().0).corners();
    for joined in joined.read().filter(|it| it.cause != JoinCause::Crossed) {
        let at = Point::new(random.between(low.x..high.x), random.between(low.z..high.z));
        let path = layout.next_path(info.id().0, at, &mut random);
        let walker = (Position::from(at), Facing::default(), Speed(SPEED), path);
        commands.entity(joined.entity).insert(walker);
    }
}

fn walk_on(
    (layout, info, mut random): (Res<Layout>, Res<WorldInfo>, ResMut<WorldRandom>),
    (mut ended, positions): (MessageReader<WalkEnded>, Query<&Position>),
    mut commands: Commands,
) {
    for &WalkEnded { entity, .. } in ended.read() {
        if let Ok(at) = positions.get(entity) {
            let path = layout.next_path(info.id().0, at.point(), &mut random);
            commands.entity(entity).insert(path);
        }
    }
}
