//! What a 3D file holds, and the part of reading it that is the same for every format.

use anyhow::{Result, ensure};
use evershard_protocol::terrain::Point;
use glam::{Affine3A, Vec3};
use parry3d::transformation::try_convex_hull;

use crate::maps::{
    Property,
    object::{Properties, find},
    wall_rule::{as_flag, has_collision_word, words},
};

/// Over all instances of the meshes that are solid.
pub(super) const MAX_TRIANGLES: usize = 2_000_000;

/// Its corners run counter-clockwise as seen from its front.
pub(super) type Triangle = [Vec3; 3];

/// An upright box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Bounds {
    pub min: Vec3,
    pub max: Vec3,
}

impl Bounds {
    pub fn of(points: impl IntoIterator<Item = Vec3>) -> Option<Self> {
        let boxes = points.into_iter().map(|it| Self { min: it, max: it });
        boxes.reduce(|one, other| Self {
            min: one.min.min(other.min),
            max: one.max.max(other.max),
        })
    }

    pub fn size(self) -> Vec3 {
        self.max - self.min
    }
}

/// What a node's name and extras make of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Spawn,
    Portal,
    Link,
    /// It is for plugins, so its mesh is not part of the level: a door has to open.
    Object,
    Scenery,
}

impl Role {
    /// A word of the name is enough for a bare node, but a mesh called `SpawnRoom` is a room.
    pub fn of(name: &str, properties: &Properties, is_bare: bool) -> Self {
        let keyword = |word: &str| match word.trim().to_lowercase().as_str() {
            "spawn" => Some(Self::Spawn),
            "portal" | "warp" => Some(Self::Portal),
            "link" => Some(Self::Link),
            _ => None,
        };
        if let Some(Property::Text(class)) = find(properties, "class") {
            keyword(class).unwrap_or(Self::Object)
        } else if find(properties, "dest_map").is_some() {
            Self::Portal
        } else if is_bare {
            (words(name).iter().find_map(|word| keyword(word))).unwrap_or(Self::Object)
        } else {
            keyword(stem(name)).unwrap_or(Self::Scenery)
        }
    }
}

/// A name without the number that an editor gives a copy, as in `Crate.001` or `Crate2`.
pub(super) fn stem(name: &str) -> &str {
    name.trim_end_matches(|it: char| it.is_ascii_digit() || " ._".contains(it))
}

/// What a node's name or extras say of its mesh and those of its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Collider,
    /// Its convex hull is the collider.
    Convex,
    NotSolid,
}

impl Mark {
    /// By the properties of Tiled maps, Godot's suffixes, Unreal's prefix, or a word of the name.
    pub fn of(name: &str, properties: &Properties) -> Option<Self> {
        let mut flags = ["collides", "collision", "solid"].into_iter();
        let flag = flags.find_map(|it| find(properties, it).and_then(as_flag));
        let lower = stem(name).to_lowercase();
        let suffix = lower.rsplit_once(['-', '_', '$']).unwrap_or_default().1;
        match (flag, suffix) {
            (Some(false), _) | (None, "noimp") => Some(Self::NotSolid),
            (_, "convcol" | "convcolonly") => Some(Self::Convex),
            _ if name.starts_with("UCX_") => Some(Self::Convex),
            (Some(true), _) | (_, "col" | "colonly") => Some(Self::Collider),
            _ => has_collision_word(name).then_some(Self::Collider),
        }
    }
}

/// A node that is more than scenery, or that has extras.
#[derive(Debug)]
pub(super) struct Marker {
    pub name: String,
    /// The name of its parent.
    pub parent: String,
    pub role: Role,
    pub transform: Affine3A,
    /// Round its mesh or shape, and those of its children.
    pub bounds: Option<Bounds>,
    pub properties: Properties,
}

impl Marker {
    pub fn origin(&self) -> Vec3 {
        self.transform.translation.into()
    }

    pub fn include(&mut self, bounds: Bounds, transform: Affine3A) {
        let own = self.bounds.into_iter().flat_map(|it| [it.min, it.max]);
        let added = corners(bounds).map(|it| transform.transform_point3(it));
        self.bounds = Bounds::of(own.chain(added));
    }
}

fn corners(Bounds { min, max }: Bounds) -> [Vec3; 8] {
    let pick = |at: usize, axis: usize| [min, max][at >> axis & 1][axis];
    std::array::from_fn(|at| Vec3::new(pick(at, 0), pick(at, 1), pick(at, 2)))
}

/// A file's content, in the game's coordinates.
#[derive(Debug, Default)]
pub(super) struct Scene {
    /// What is solid.
    pub triangles: Vec<Triangle>,
    /// How many the file marks. With none, all its scenery is solid.
    pub colliders: usize,
    pub markers: Vec<Marker>,
}

impl Scene {
    pub fn add(&mut self, triangles: &[Triangle], transform: Affine3A) -> Result<()> {
        check_count(self.triangles.len() + triangles.len())?;
        // A mirror image has its corners in the other order.
        let is_mirrored = transform.matrix3.determinant() < 0.0;
        for triangle in triangles {
            let [a, b, c] = triangle.map(|it| transform.transform_point3(it));
            ensure!(
                (a + b + c).is_finite(),
                "a coordinate is not a finite number"
            );
            (self.triangles).push(if is_mirrored { [a, c, b] } else { [a, b, c] });
        }
        Ok(())
    }
}

pub(super) fn check_count(triangles: usize) -> Result<()> {
    ensure!(
        triangles <= MAX_TRIANGLES,
        "it has more than the limit of {MAX_TRIANGLES} solid triangles; mark simpler colliders"
    );
    Ok(())
}

pub(super) fn unindexed((points, indices): (Vec<Vec3>, Vec<[u32; 3]>)) -> Vec<Triangle> {
    let corners = |it: &[u32; 3]| it.map(|index| points[index as usize]);
    indices.iter().map(corners).collect()
}

pub(super) fn convex_hull(triangles: &[Triangle]) -> Result<Vec<Triangle>> {
    let hull = try_convex_hull(triangles.as_flattened());
    Ok(unindexed(hull.map_err(|it| {
        anyhow::anyhow!("it has no convex hull: {it}")
    })?))
}

pub(super) fn point(Vec3 { x, y, z }: Vec3) -> Point {
    Point::xyz(x, y, z)
}

pub(super) fn vector(Point { x, y, z }: Point) -> Vec3 {
    Vec3::new(x, y, z)
}
