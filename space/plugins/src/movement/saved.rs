//! A walk goes on after a reload.

use evershard_protocol::proto::builtin::MoveTo3d;
use prost::Message;

use crate::prelude::*;

const SECTION: &str = "evershard.walk";

#[derive(Clone, PartialEq, Message)]
struct Walk {
    #[prost(message, optional, tag = "1")]
    goal: Option<MoveTo3d>,
    #[prost(message, repeated, tag = "2")]
    waypoints: Vec<MoveTo3d>,
    #[prost(message, optional, tag = "3")]
    steering: Option<MoveTo3d>,
    /// Not for characters, whose speed is saved with their stay.
    #[prost(float, optional, tag = "4")]
    speed: Option<f32>,
    #[prost(bool, tag = "5")]
    is_route: bool,
}

fn restore(entity: &mut EntityWorldMut, walk: Walk) {
    // The walk was in another world, or another visit.
    if entity.contains::<Arrived>() {
        return;
    }
    if let Some(speed) = walk.speed {
        entity.insert(Speed(speed));
    }
    if let Some(goal) = walk.goal {
        entity.insert(Goal(goal.into()));
    }
    if let Some(direction) = walk.steering {
        entity.insert(Steering(direction.into()));
    }
    if !walk.waypoints.is_empty() {
        let mut path = Path::new(walk.waypoints.into_iter().map(Point::from));
        path.is_route = walk.is_route;
        entity.insert(path);
    }
}

fn save(
    mut saved: Query<(
        &mut Sections,
        Option<&Goal>,
        Option<&Path>,
        Option<&Steering>,
        Option<&Speed>,
        Has<Character>,
    )>,
) {
    let message = |&point: &Point| MoveTo3d::from(point);
    for (mut sections, goal, path, steering, speed, is_character) in &mut saved {
        let walk = Walk {
            goal: goal.map(|goal| message(&goal.0)),
            waypoints: Vec::from_iter(path.into_iter().flat_map(Path::remaining).map(message)),
            steering: steering.map(|steering| message(&steering.0)),
            speed: speed.filter(|_| !is_character).map(|speed| speed.0),
            is_route: path.is_some_and(|path| path.is_route),
        };
        if walk == Walk::default() {
            sections.remove(SECTION);
        } else {
            sections.write(SECTION, 1, walk.encode_to_vec());
        }
    }
}

pub(super) fn add(app: &mut App) {
    SectionType::custom(SECTION, restore, || save).declare(app);
}
