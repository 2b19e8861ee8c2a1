//! What a level's named nodes and their extras become.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use evershard_protocol::terrain::{OffMeshLink, Point, Terrain};
use glam::Vec3;

use super::scene::{Bounds, Marker, Role, point, stem};
use crate::maps::{
    Area, MapObject, Property,
    drawing::Contents,
    object::find,
    wall_rule::{as_flag, words},
};

/// Of several, the first that is called just `spawn`, else the first for a player, else the first.
pub(super) fn spawn(markers: &[Marker], terrain: &Terrain) -> Result<Option<Point>> {
    let rank = |marker: &&Marker| {
        let words = words(&marker.name);
        (words != ["spawn"], !words.iter().any(|it| it == "player"))
    };
    let spawns = markers.iter().filter(|it| it.role == Role::Spawn);
    let on_floor = |marker: &Marker| {
        let Vec3 { x, y, z } = marker.origin();
        (terrain.snap(point(marker.origin())).ok()).with_context(|| {
            format!(
                "the spawn {:?} at ({x}, {y}, {z}) is not on a floor",
                marker.name
            )
        })
    };
    spawns.min_by_key(rank).map(on_floor).transpose()
}

pub(super) fn links(markers: &[Marker]) -> Result<Vec<OffMeshLink>> {
    let by_name = BTreeMap::from_iter(markers.iter().rev().map(|it| (it.name.as_str(), it)));
    let mut links = Vec::new();
    for marker in markers.iter().filter(|it| it.role == Role::Link) {
        // Without `to`, it is another link's far end, or else `contents` warns of it.
        let Some(to) = far_end(marker) else { continue };
        let Some(end) = by_name.get(to) else {
            bail!(
                "the link {:?} leads to {to:?}, and no empty node has that name",
                marker.name
            );
        };
        links.push(OffMeshLink {
            from: point(marker.origin()),
            to: point(end.origin()),
            both_ways: find(&marker.properties, "one_way").and_then(as_flag) != Some(true),
        });
    }
    Ok(links)
}

fn far_end(marker: &Marker) -> Option<&str> {
    match find(&marker.properties, "to")? {
        Property::Text(name) => Some(name.trim()),
        _ => None,
    }
}

pub(super) fn contents(markers: &[Marker]) -> Contents {
    let (mut contents, mut copies) = (Contents::default(), BTreeMap::<&str, u32>::new());
    let far_ends = BTreeMap::from_iter(markers.iter().filter_map(|it| Some((far_end(it)?, ()))));
    for marker in markers {
        let name = marker.name.as_str();
        let copy = *copies.entry(name).and_modify(|it| *it += 1).or_insert(1);
        let object = MapObject {
            id: match copy {
                1 => name.into(),
                _ => format!("{name}#{copy}"),
            },
            name: name.into(),
            class: class(marker),
            layer: marker.parent.clone(),
            area: area(marker),
            properties: marker.properties.clone(),
        };
        if marker.role == Role::Link && far_end(marker).is_none() && !far_ends.contains_key(name) {
            contents.warnings.push(format!(
                "the link {name:?} is inert: it needs the property `to`, with the name of a node"
            ));
        }
        match marker.role {
            Role::Portal => contents.add_portal(object, &format!("the portal {name:?}")),
            _ => contents.objects.push(object),
        }
    }
    contents
}

fn class(marker: &Marker) -> String {
    match (marker.role, find(&marker.properties, "class")) {
        (Role::Spawn, _) => "spawn".into(),
        (Role::Link, _) => "link".into(),
        (_, Some(Property::Text(class))) => class.trim().into(),
        _ => stem(&marker.name).to_lowercase(),
    }
}

/// An empty node is a point, but as a portal it is the cube that Blender draws for it.
fn area(marker: &Marker) -> Area {
    let (origin, axes) = (marker.origin(), marker.transform.matrix3);
    let reach = match marker.role {
        Role::Portal => (axes.x_axis.abs() + axes.y_axis.abs() + axes.z_axis.abs()).into(),
        _ => Vec3::ZERO,
    };
    let bounds = marker.bounds.unwrap_or(Bounds {
        min: origin - reach,
        max: origin + reach,
    });
    Area::around(point(bounds.min.midpoint(bounds.max)), point(bounds.size()))
}
