//! glTF 2.0, as a `.gltf` or a `.glb`. Materials, textures, skins and animations are not read.

mod buffers;
mod schema;
mod shapes;

use std::{
    collections::{BTreeMap, btree_map::Entry},
    mem,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use glam::{Affine3A, Mat4, Quat, Vec3};
use serde_json::Value;

use self::{
    buffers::Buffers,
    schema::{Document, Node, item},
};
use super::scene::{Bounds, Mark, Marker, Role, Scene, Triangle, check_count, convex_hull};
use crate::{
    Assets,
    maps::object::{Properties, insert_json},
};

pub(super) fn read(assets: &Assets, path: &str, bytes: &[u8]) -> Result<Scene> {
    let (json, own_buffer) = buffers::split(bytes)?;
    let document: Document =
        serde_json::from_slice(json).map_err(|error| match error.is_eof() {
            true => anyhow!("it is truncated: {error}"),
            false => anyhow!("it is not glTF: {error}"),
        })?;
    ensure!(
        document.asset.version.starts_with('2'),
        "only glTF 2 can be read"
    );
    let mut required = document.extensions_required.iter();
    if let Some(name) = required.find(|it| it.contains("draco") || it.contains("meshopt")) {
        bail!("its meshes are compressed with {name}; export it without compression");
    }
    let buffers = Buffers::load(assets, path, &document, own_buffer)?;
    let (markers, parts) = walk(&document)?;
    let mut scene = Scene {
        colliders: parts.iter().filter(|it| it.is_collider).count(),
        markers,
        ..Scene::default()
    };
    let mut geometry = Geometry {
        document: &document,
        buffers: &buffers,
        read: BTreeMap::new(),
        count: 0,
    };
    for part in parts {
        (geometry.place(&part, &mut scene))
            .with_context(|| format!("node {:?}", part.node.name))?;
    }
    Ok(scene)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Mesh(usize),
    Hull(usize),
    Shape(usize),
}

/// A node's mesh or shape.
struct Part<'a> {
    node: &'a Node,
    source: Source,
    transform: Affine3A,
    is_collider: bool,
    /// It is solid if the file marks no colliders.
    is_scenery: bool,
    /// The one that it gives a size.
    marker: Option<usize>,
}

/// What a node passes on to its children.
#[derive(Clone, Copy, Default)]
struct Inherited<'a> {
    parent: &'a str,
    transform: Affine3A,
    mark: Option<Mark>,
    marker: Option<usize>,
    /// Under a marker or a body that moves, only what is marked by name or extras is solid.
    is_loose: bool,
}

fn walk(document: &Document) -> Result<(Vec<Marker>, Vec<Part<'_>>)> {
    let roots = &item(&document.scenes, document.scene, "scene")?.nodes;
    let mut stack = Vec::from_iter(roots.iter().rev().map(|&it| (it, Inherited::default())));
    let mut is_seen = vec![false; document.nodes.len()];
    let (mut markers, mut parts) = (Vec::new(), Vec::new());
    while let Some((index, above)) = stack.pop() {
        let node = item(&document.nodes, index, "node")?;
        let name = node.name.as_str();
        let is_repeated = mem::replace(&mut is_seen[index], true);
        ensure!(!is_repeated, "node {name:?} is in the scene twice");
        let transform = above.transform * local_transform(node);
        ensure!(transform.is_finite(), "node {name:?} has no finite place");

        let body = &node.extensions["OMI_physics_body"];
        let shape = |value: &Value| value["shape"].as_u64().map(|it| it as usize);
        // The second form is that of Godot 4.2 and earlier.
        let collider = shape(&body["collider"]).or(shape(&node.extensions["OMI_physics_shape"]));
        let trigger = shape(&body["trigger"]);
        let motion = body["motion"]["type"].as_str().or(body["type"].as_str());

        let properties = properties(node);
        let is_light = node.extensions.get("KHR_lights_punctual").is_some();
        let is_bare = node.children.is_empty()
            && node.mesh.or(node.camera).or(collider).is_none()
            && !(is_light || name.is_empty() || trigger.is_some() && above.marker.is_some());
        let role = Role::of(
            name,
            &properties,
            is_bare || body["trigger"]["nodes"].is_array(),
        );
        let mut here = Inherited {
            parent: name,
            transform,
            mark: Mark::of(name, &properties).or(above.mark),
            marker: above.marker,
            is_loose: above.is_loose
                || role != Role::Scenery
                || motion.is_some_and(|it| it != "static"),
        };
        if role != Role::Scenery || !properties.is_empty() {
            here.marker = Some(markers.len());
            markers.push(Marker {
                name: name.into(),
                parent: above.parent.into(),
                role,
                transform,
                bounds: None,
                properties,
            });
        }

        let mut add = |source, is_collider, is_scenery| {
            parts.push(Part {
                node,
                source,
                transform,
                is_collider,
                is_scenery,
                marker: here.marker,
            });
        };
        match (node.mesh, here.mark) {
            (Some(mesh), Some(Mark::Convex)) => add(Source::Hull(mesh), true, false),
            (Some(mesh), Some(mark)) => add(Source::Mesh(mesh), mark == Mark::Collider, false),
            (Some(mesh), None) => add(Source::Mesh(mesh), false, !here.is_loose),
            (None, _) => {}
        }
        if let Some(shape) = collider.or(trigger) {
            // Godot calls every shape `CollisionShape3D`, so only a mark above it counts.
            let is_marked = matches!(above.mark, Some(Mark::Collider | Mark::Convex));
            let is_fixed = !here.is_loose && here.mark != Some(Mark::NotSolid);
            add(
                Source::Shape(shape),
                collider.is_some() && (is_fixed || is_marked),
                false,
            );
        }
        stack.extend(node.children.iter().rev().map(|&child| (child, here)));
    }
    Ok((markers, parts))
}

fn properties(node: &Node) -> Properties {
    let mut properties = Properties::new();
    for (name, value) in node.extras.as_object().into_iter().flatten() {
        insert_json(&mut properties, name.clone(), value);
    }
    properties
}

fn local_transform(node: &Node) -> Affine3A {
    match node.matrix {
        Some(matrix) => Affine3A::from_mat4(Mat4::from_cols_array(&matrix)),
        None => compose(node.scale, node.rotation, node.translation),
    }
}

fn compose(scale: Option<[f32; 3]>, turn: Option<[f32; 4]>, place: Option<[f32; 3]>) -> Affine3A {
    Affine3A::from_scale_rotation_translation(
        scale.map_or(Vec3::ONE, Vec3::from_array),
        turn.map_or(Quat::IDENTITY, Quat::from_array),
        place.map_or(Vec3::ZERO, Vec3::from_array),
    )
}

/// Reads each mesh and shape once, and only if it matters.
struct Geometry<'a> {
    document: &'a Document,
    buffers: &'a Buffers<'a>,
    read: BTreeMap<Source, (Vec<Triangle>, Option<Bounds>)>,
    /// The triangles in `read`.
    count: usize,
}

impl Geometry<'_> {
    fn place(&mut self, part: &Part, scene: &mut Scene) -> Result<()> {
        let is_solid = part.is_collider || (part.is_scenery && scene.colliders == 0);
        if !is_solid && part.marker.is_none() {
            return Ok(());
        }
        let instances = instances(part.node, self.buffers)?;
        let (triangles, Some(bounds)) = self.get(part.source)? else {
            return Ok(());
        };
        for transform in instances.into_iter().map(|it| part.transform * it) {
            if is_solid {
                scene.add(triangles, transform)?;
            }
            if let Some(marker) = part.marker {
                scene.markers[marker].include(*bounds, transform);
            }
        }
        Ok(())
    }

    fn get(&mut self, source: Source) -> Result<&(Vec<Triangle>, Option<Bounds>)> {
        let entry = match self.read.entry(source) {
            Entry::Occupied(entry) => return Ok(entry.into_mut()),
            Entry::Vacant(entry) => entry,
        };
        let triangles = match source {
            Source::Mesh(index) => self.buffers.mesh(index)?,
            Source::Hull(index) => convex_hull(&self.buffers.mesh(index)?)?,
            Source::Shape(index) => {
                let shapes = &self.document.extensions["OMI_physics_shape"]["shapes"];
                shapes::triangles(&shapes[index], self.buffers)?
            }
        };
        self.count += triangles.len();
        check_count(self.count)?;
        let bounds = Bounds::of(triangles.as_flattened().iter().copied());
        Ok(entry.insert((triangles, bounds)))
    }
}

/// Where the copies of `EXT_mesh_gpu_instancing` are within their node, or else the one mesh.
fn instances(node: &Node, buffers: &Buffers) -> Result<Vec<Affine3A>> {
    let attribute = |name: &str, shape| {
        let index = node.extensions["EXT_mesh_gpu_instancing"]["attributes"][name].as_u64();
        (index.map(|it| buffers.accessor(it as usize, shape))).transpose()
    };
    let scales = attribute("SCALE", "VEC3")?;
    let turns = attribute("ROTATION", "VEC4")?;
    let places = attribute("TRANSLATION", "VEC3")?;
    let given = [&scales, &turns, &places].into_iter().flatten();
    let instance = |at| {
        compose(
            scales.as_ref().map(|it| it.get(at)),
            turns.as_ref().map(|it| it.get(at)),
            places.as_ref().map(|it| it.get(at)),
        )
    };
    Ok((0..given.map(|it| it.count).min().unwrap_or(1))
        .map(instance)
        .collect())
}
