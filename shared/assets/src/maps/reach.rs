//! What cannot be reached on a 3D map.

use evershard_protocol::terrain::{MeshPolygon, Obstacle, Point, Terrain};

use super::{Map, Portal};

/// In square metres. A spawn with less than this to walk on, and with most of the level elsewhere,
/// was probably put in the wrong place.
const SMALL_ROOM: f32 = 100.0;

impl Map {
    /// On a 3D map, the square metres that can be walked to from the spawn.
    pub fn reachable_area(&self) -> Option<f32> {
        let (data, terrain) = (self.mesh.as_ref()?.data(), self.terrain());
        let area = |polygon: &MeshPolygon| {
            let corners =
                Vec::from_iter(polygon.corners.iter().map(|&it| data.vertices[it as usize]));
            let &first = corners.first()?;
            let turn = |it: &[Point]| {
                (it[0].x - first.x) * (it[1].z - first.z)
                    - (it[0].z - first.z) * (it[1].x - first.x)
            };
            let area = corners.windows(2).map(turn).sum::<f32>().abs() / 2.0;
            terrain.is_reachable(self.spawn, first).then_some(area)
        };
        Some(data.polygons.iter().filter_map(area).sum())
    }
}

/// A line for each. `arrivals` are where portals lead on this map.
pub(super) fn warnings(map: &Map, arrivals: &[Point]) -> Vec<String> {
    let (Some(mesh), Some(reachable)) = (&map.mesh, map.reachable_area()) else {
        return Vec::new();
    };
    let terrain = map.terrain();
    let fault = |floor: Option<Point>| {
        let mut entrances = arrivals.iter().chain([&map.spawn]);
        match floor {
            None => Some("it is not on a floor"),
            Some(floor) if entrances.any(|&it| terrain.is_reachable(it, floor)) => None,
            Some(_) => Some("no route leads there from the map's spawn"),
        }
    };
    let warning = |kind: &str, name: &str, Point { x, y, z }: Point, floor| {
        let fault = fault(floor)?;
        Some(format!(
            "the {kind} {name:?} at ({x:.1}, {y:.1}, {z:.1}) cannot be reached: {fault}"
        ))
    };
    let portals = (map.portals.iter()).filter_map(|it| {
        warning(
            "portal",
            &it.name,
            it.area.solid().centre,
            floor_in(it, &terrain),
        )
    });
    let spawns = map.objects.iter().filter(|it| it.class == "spawn");
    let spawns = spawns.filter_map(|it| {
        warning(
            "spawn",
            &it.name,
            it.area.centre(),
            terrain.snap(it.area.centre()).ok(),
        )
    });
    let Point { x, y, z } = map.spawn;
    let largest = mesh.islands().into_iter().fold(0.0, f32::max);
    let is_shut_in = reachable < SMALL_ROOM.min(largest / 2.0);
    let shut_in = is_shut_in.then(|| {
        format!(
            "most of the level cannot be reached from the spawn at ({x:.1}, {y:.1}, {z:.1}): only \
             {reachable:.0} of its {:.0} square metres",
            mesh.area()
        )
    });
    shut_in.into_iter().chain(portals).chain(spawns).collect()
}

/// A place to stand where the portal fires.
fn floor_in(portal: &Portal, terrain: &Terrain) -> Option<Point> {
    let solid = portal.area.solid();
    let [low, high] = solid.reach(Obstacle::PORTAL_HEADROOM);
    let is_inside = |at: &Point| {
        (low.x..=high.x).contains(&at.x)
            && (low.y..=high.y).contains(&at.y)
            && (low.z..=high.z).contains(&at.z)
    };
    let near = [portal.area.centre(), solid.centre, low, high];
    (near.into_iter().filter_map(|it| terrain.nearest_free(it))).find(is_inside)
}
