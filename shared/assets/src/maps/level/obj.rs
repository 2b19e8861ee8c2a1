//! Wavefront's `.obj`: its vertices, its faces, and the names of its objects and groups.

use anyhow::{Context, Result, bail, ensure};
use earcut::{Earcut, utils3d::project3d_to_2d};
use glam::{Affine3A, Vec3};

use super::scene::{Bounds, Mark, Marker, Role, Scene, Triangle, check_count, convex_hull};
use crate::maps::object::Properties;

const MAX_FACE_CORNERS: usize = 4096;

/// The faces that follow an `o` or a `g`.
#[derive(Default)]
struct Part {
    object: String,
    group: String,
    triangles: Vec<Triangle>,
}

impl Part {
    fn mark(&self) -> Option<Mark> {
        let mut names = [&self.group, &self.object].into_iter();
        names.find_map(|name| Mark::of(name, &Properties::new()))
    }
}

pub(super) fn read(bytes: &[u8]) -> Result<Scene> {
    // Names and comments may be in any code page, and nothing else is outside ASCII.
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let parts = parse(&text)?;
    let is_collider = |it: &&Part| matches!(it.mark(), Some(Mark::Collider | Mark::Convex));
    let mut scene = Scene {
        colliders: parts.iter().filter(is_collider).count(),
        ..Scene::default()
    };
    for part in parts {
        let is_spawn = |name: &&String| Role::of(name, &Properties::new(), false) == Role::Spawn;
        if let Some(name) = [&part.object, &part.group].into_iter().find(is_spawn) {
            scene.markers.extend(spawn(name, &part.triangles));
            continue;
        }
        let triangles = match part.mark() {
            Some(Mark::Convex) => convex_hull(&part.triangles).context(part.object)?,
            Some(Mark::Collider) => part.triangles,
            None if scene.colliders == 0 => part.triangles,
            _ => continue,
        };
        scene.add(&triangles, Affine3A::IDENTITY)?;
    }
    Ok(scene)
}

/// The format has no empty nodes, so a mesh stands for the middle of its base.
fn spawn(name: &str, triangles: &[Triangle]) -> Option<Marker> {
    let bounds = Bounds::of(triangles.as_flattened().iter().copied())?;
    let base = bounds.min.midpoint(bounds.max).with_y(bounds.min.y);
    Some(Marker {
        name: name.into(),
        parent: String::new(),
        role: Role::Spawn,
        transform: Affine3A::from_translation(base),
        bounds: Some(bounds),
        properties: Properties::new(),
    })
}

fn parse(text: &str) -> Result<Vec<Part>> {
    let (mut vertices, mut parts, mut part) = (Vec::new(), Vec::new(), Part::default());
    let (mut statement, mut count) = (String::new(), 0);
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    for (line, number) in text.split(line_end).zip(1..) {
        let line = line.split('#').next().unwrap_or_default().trim();
        statement.extend([line.trim_end_matches('\\'), " "]);
        if line.ends_with('\\') {
            continue;
        }
        let (keyword, rest) = statement.split_once([' ', '\t']).unwrap_or_default();
        let place = || match text.split(line_end).nth(number) {
            Some(_) => format!("line {number}"),
            None => format!("it seems to be truncated: line {number}"),
        };
        match keyword {
            "v" => vertices.push(vertex(rest).with_context(place)?),
            "f" => {
                let triangles = face(rest, &vertices).with_context(place)?;
                count += triangles.len();
                check_count(count)?;
                part.triangles.extend(triangles);
            }
            "o" | "g" => {
                let (object, group) = match keyword {
                    "o" => (rest.trim().into(), String::new()),
                    _ => (part.object.clone(), rest.trim().into()),
                };
                parts.push(std::mem::take(&mut part));
                (part.object, part.group) = (object, group);
            }
            _ => {}
        }
        statement.clear();
    }
    parts.push(part);
    parts.retain(|part| !part.triangles.is_empty());
    ensure!(
        !parts.is_empty(),
        "it has no faces, and so no floor; it may be truncated, or not an OBJ file"
    );
    Ok(parts)
}

fn vertex(text: &str) -> Result<Vec3> {
    let mut numbers = text.split_whitespace().map(|it| {
        let number = it.parse().ok().filter(|it: &f32| it.is_finite());
        number.with_context(|| format!("{it:?} is not a number"))
    });
    let mut next = || numbers.next().context("a vertex needs three numbers")?;
    Ok(Vec3::new(next()?, next()?, next()?))
}

fn face(text: &str, vertices: &[Vec3]) -> Result<Vec<Triangle>> {
    let corner = |text: &str| {
        let number = text.split('/').next().and_then(|it| it.parse().ok());
        let index = match number.with_context(|| format!("{text:?} is not a vertex's number"))? {
            back @ ..0_isize => vertices.len().checked_add_signed(back),
            number => number.unsigned_abs().checked_sub(1),
        };
        let vertex = index.and_then(|index| vertices.get(index).copied());
        vertex.with_context(|| format!("there is no vertex {text}"))
    };
    let corners: Vec<_> = text.split_whitespace().map(corner).collect::<Result<_>>()?;
    match corners[..] {
        [a, b, c] => Ok(vec![[a, b, c]]),
        _ if (4..=MAX_FACE_CORNERS).contains(&corners.len()) => Ok(triangulate(&corners)),
        _ => bail!("a face has from 3 to {MAX_FACE_CORNERS} corners"),
    }
}

/// Blender keeps faces whole, and the floor of an L-shaped room is not convex.
fn triangulate(corners: &[Vec3]) -> Vec<Triangle> {
    let local = Vec::from_iter(corners.iter().map(|&it| it - corners[0]));
    let normal: Vec3 = local.windows(2).map(|it| it[0].cross(it[1])).sum();
    let points = Vec::from_iter(local.iter().map(|it| it.to_array().map(f64::from)));
    let (mut flat, mut indices) = (Vec::new(), Vec::<u32>::new());
    if project3d_to_2d(&points, points.len(), &mut flat) {
        Earcut::new().earcut(flat, &[], &mut indices);
    }
    let facing_front = |indices: &[u32; 3]| match indices.map(|it| corners[it as usize]) {
        [a, b, c] if (b - a).cross(c - a).dot(normal) < 0.0 => [a, c, b],
        triangle => triangle,
    };
    indices.as_chunks().0.iter().map(facing_front).collect()
}
