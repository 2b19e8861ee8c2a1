//! The plaza's gameplay: entities that walk from one random waypoint to the next.

use std::sync::Arc;

use crate::{ReplicationSettings, prelude::*};

const AREA_PER_ENTITY: f32 = 78.5;
const SPEED: f32 = 4.0;
const VISIBLE: usize = 100;
/// How many clients' views the radius is fitted to.
const SAMPLE: usize = 1000;

#[derive(Resource, Clone)]
pub(super) struct Plaza {
    pub clients: u32,
    pub share_paths: bool,
    side: f32,
    /// Where each entity starts, with the clients' characters first.
    starts: Arc<[Start]>,
    /// The mean distance at which an entity comes into view or leaves it.
    radius: f32,
}

#[derive(Clone, Copy)]
struct Start {
    at: Point,
    waypoint: Option<Point>,
}

impl Plaza {
    pub fn new(entities: u32, clients: u32, percent_moving: u32, share_paths: bool) -> Self {
        let side = (entities as f32 * AREA_PER_ENTITY).sqrt();
        let mut random = fastrand::Rng::with_seed(1);
        let start = |index: u32| {
            let (at, waypoint) = steady_state(side, &mut random);
            let walks = index % 100 < percent_moving;
            let waypoint = walks.then_some(waypoint);
            Start { at, waypoint }
        };
        let plaza = Self {
            clients,
            share_paths,
            side,
            starts: (0..entities).map(start).collect(),
            radius: 0.0,
        };
        plaza.seeing(VISIBLE)
    }

    /// Fits the view radius, so that a client sees this many entities on average.
    pub fn seeing(self, visible: usize) -> Self {
        let viewers = &self.starts[..SAMPLE.min(self.clients as usize)];
        let (mut near, mut far) = (0.0, self.side * 2.0);
        for _ in 0..16 {
            let radius = f32::midpoint(near, far);
            let seen_by = |viewer: &Start| {
                let others = self.starts.iter();
                (others.filter(|other| other.at.distance(viewer.at) <= radius)).count()
            };
            match viewers.iter().map(seen_by).sum::<usize>() < visible * viewers.len() {
                true => near = radius,
                false => far = radius,
            }
        }
        Self {
            radius: far,
            ..self
        }
    }

    fn put(&self, index: usize, entity: &mut EntityCommands) {
        let Start { at, waypoint } = self.starts[index];
        entity.insert((Position::from(at), Facing::default(), Speed(SPEED)));
        if let Some(waypoint) = waypoint {
            entity.insert(Path::new([waypoint]));
        }
    }
}

/// A place and a waypoint as they are after a long time, when walkers crowd the middle.
fn steady_state(side: f32, random: &mut fastrand::Rng) -> (Point, Point) {
    loop {
        let [from, to] = [(); 2].map(|()| Point::new(random.f32() * side, random.f32() * side));
        // A walker is more likely to be on a long leg.
        if random.f32() * side * std::f32::consts::SQRT_2 < from.distance(to) {
            let share = random.f32();
            let along = |from: f32, to: f32| from + (to - from) * share;
            return (Point::new(along(from.x, to.x), along(from.z, to.z)), to);
        }
    }
}

impl Plugin for Plaza {
    fn build(&self, app: &mut App) {
        app.insert_resource(self.clone())
            .add_systems(Startup, set_up)
            .add_systems(Update, (welcome, walk_on));
    }
}

fn set_up(plaza: Res<Plaza>, mut settings: ResMut<ReplicationSettings>, mut commands: Commands) {
    settings.view_radius = plaza.radius - settings.view_margin / 2.0;
    settings.share_paths = plaza.share_paths;
    for index in plaza.clients as usize..plaza.starts.len() {
        plaza.put(index, &mut commands.spawn(Audience::InRange));
    }
}

fn welcome(
    plaza: Res<Plaza>,
    mut joined: MessageReader<Joined>,
    characters: Query<&Character>,
    mut commands: Commands,
) {
    for joined in joined.read() {
        if let Ok(character) = characters.get(joined.entity) {
            let index = character.id().0 as usize - 1;
            plaza.put(index, &mut commands.entity(joined.entity));
        }
    }
}

fn walk_on(
    plaza: Res<Plaza>,
    mut ended: MessageReader<WalkEnded>,
    mut random: ResMut<WorldRandom>,
    mut commands: Commands,
) {
    for ended in ended.read() {
        let [x, z] = [(); 2].map(|()| random.between(0.0..plaza.side));
        (commands.entity(ended.entity)).insert(Path::new([Point::new(x, z)]));
    }
}
