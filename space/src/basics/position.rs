//! Where entities are, and how that is saved.

use bevy_app::App;
use bevy_ecs::prelude::*;
use evershard_protocol::terrain::Point;
use prost::Message;

use super::{WorldInfo, travel::Arrived};
use crate::{
    persistence::{SectionType, declare_section},
    world::sections::Sections,
};

const SECTION: &str = "evershard.position";

/// Where an entity is, in tiles. Clients get it with whatever else they see of the entity.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    /// To the right.
    pub x: f32,
    /// Height. Movement leaves it alone.
    pub y: f32,
    /// Down the map.
    pub z: f32,
}

impl Position {
    /// A place on the ground.
    pub const fn new(x: f32, z: f32) -> Self {
        Self { x, y: 0.0, z }
    }

    /// Without the height.
    pub const fn point(self) -> Point {
        Point::new(self.x, self.z)
    }

    /// The distance along the ground.
    pub fn distance(self, other: Self) -> f32 {
        self.point().distance(other.point())
    }
}

impl From<Point> for Position {
    fn from(point: Point) -> Self {
        Self::new(point.x, point.z)
    }
}

/// Which way an entity points. Movement turns it the way that it goes.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
pub struct Facing {
    /// Radians from the x axis towards the z axis.
    pub yaw: f32,
}

impl Facing {
    /// One unit in that direction.
    pub fn direction(self) -> Point {
        Point::new(self.yaw.cos(), self.yaw.sin())
    }
}

/// How fast an entity moves, in tiles a second. The default is 6.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct Speed(pub f32);

impl Default for Speed {
    fn default() -> Self {
        Self(6.0)
    }
}

/// A character keeps its place on its last public map while it is in a dungeon.
#[derive(Clone, PartialEq, Message)]
struct Places {
    #[prost(message, optional, tag = "1")]
    public: Option<Place>,
    #[prost(message, optional, tag = "2")]
    dungeon: Option<Place>,
}

#[derive(Clone, PartialEq, Message)]
struct Place {
    #[prost(string, tag = "1")]
    map: String,
    /// For a dungeon, since another world of the same map is another place.
    #[prost(uint64, tag = "2")]
    world: u64,
    #[prost(float, tag = "3")]
    x: f32,
    #[prost(float, tag = "4")]
    y: f32,
    #[prost(float, tag = "5")]
    z: f32,
    #[prost(float, tag = "6")]
    yaw: f32,
}

impl Places {
    fn here(&mut self, info: &WorldInfo) -> &mut Option<Place> {
        if info.is_dungeon() {
            &mut self.dungeon
        } else {
            &mut self.public
        }
    }
}

fn dungeon_id(info: &WorldInfo) -> u64 {
    if info.is_dungeon() { info.id().0 } else { 0 }
}

fn restore(entity: &mut EntityWorldMut, mut places: Places) {
    if entity
        .get::<Arrived>()
        .is_some_and(|arrived| arrived.at_given_point)
    {
        return;
    }
    let info = entity.resource::<WorldInfo>();
    let map = info.map();
    let place = places.here(info).take();
    let Some(place) =
        place.filter(|place| place.map == map.row.name && place.world == dungeon_id(info))
    else {
        return;
    };
    let mut point = Point::new(place.x, place.z);
    // The map may have been edited since. Only a character has to stand on a free tile.
    if entity.contains::<super::Character>() && !map.grid.is_free(point) {
        point = map.grid.nearest_free(point).unwrap_or(map.spawn);
    }
    entity.insert((
        Position {
            y: place.y,
            ..point.into()
        },
        Facing { yaw: place.yaw },
    ));
}

fn save(
    info: Res<WorldInfo>,
    mut moved: Query<
        (&Position, Option<&Facing>, &mut Sections),
        Or<(Changed<Position>, Changed<Facing>, Added<Sections>)>,
    >,
) {
    for (&Position { x, y, z }, facing, mut sections) in &mut moved {
        let stored = sections
            .get(SECTION)
            .and_then(|stored| Places::decode(&*stored.data).ok());
        let mut places = stored.unwrap_or_default();
        let (map, yaw) = (
            info.map().row.name.clone(),
            facing.map_or(0.0, |facing| facing.yaw),
        );
        *places.here(&info) = Some(Place {
            map,
            world: dungeon_id(&info),
            x,
            y,
            z,
            yaw,
        });
        sections.write(SECTION, 1, places.encode_to_vec());
    }
}

pub(super) fn add(app: &mut App) {
    declare_section(app, SectionType::custom(SECTION, restore, || save));
}
