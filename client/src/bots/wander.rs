//! Choosing somewhere to walk.

use evershard_protocol::terrain::{Route, advance};

use crate::{Point, Portal, Random, Terrain};

/// How many tiles away a destination may be, along each axis.
const REACH: i32 = 10;
const LONGEST_ROUTE: f32 = 3.0 * REACH as f32;
const TRIES: usize = 12;
/// The server's route starts from a slightly different spot, so a near miss is not enough.
const PORTAL_MARGIN: f32 = 1.0;
/// How far apart the points of a route are that are checked against portals.
const STRIDE: f32 = 0.25;

/// A short route from `from` that walks into no portal.
pub(super) fn choose(
    terrain: &Terrain,
    portals: &[Portal],
    from: Point,
    random: &Random,
) -> Option<Route> {
    let (i, j) = from.tile();
    let near = |index: i32| index.saturating_add(random.below(2 * REACH as u64 + 1) as i32 - REACH);
    // On a 3D map, some walks lead to the storey above or below.
    let height = || match terrain {
        Terrain::Grid(_) => 0.0,
        Terrain::Mesh(_) => from.y + random.below(REACH as u64 + 1) as f32 - REACH as f32 / 2.0,
    };
    (0..TRIES)
        .map(|_| Point::tile_centre(near(i), near(j)))
        .filter(|to| to.tile() != (i, j))
        .filter_map(|to| terrain.find_route(from, to.with_height(height())).ok())
        .filter(|route| route.length <= LONGEST_ROUTE)
        .find(|route| portals.iter().all(|portal| keeps_off(route, portal)))
}

/// A route may start on or beside a portal, as long as it only gets further away.
fn keeps_off(route: &Route, portal: &Portal) -> bool {
    let start = route.points[0];
    if distance(start, portal) > route.length + PORTAL_MARGIN {
        return true;
    }
    (0..=(route.length / STRIDE).ceil() as u32)
        .map(|stride| advance(start, &route.points, stride as f32 * STRIDE).position)
        .map(|point| distance(point, portal).min(PORTAL_MARGIN))
        .is_sorted()
        && (route.points.last()).is_some_and(|&end| distance(end, portal) >= PORTAL_MARGIN)
}

fn distance(point: Point, portal: &Portal) -> f32 {
    let x = point.x.max(portal.x).min(portal.x + portal.width);
    let z = point.z.max(portal.z).min(portal.z + portal.height);
    point.distance(Point::new(x, z))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bot_that_arrives_on_a_portal_leaves_it_and_never_steps_back_on() {
        let grid = crate::Grid::from_fn(16, 16, |i, j| i == 4 && j < 12).into();
        let portals = [Portal {
            x: 8.0,
            z: 6.0,
            width: 2.0,
            height: 3.0,
            ..Default::default()
        }];
        let (random, mut at) = (Random::from_seed(1), Point::new(8.5, 7.5));
        let mut on_portal = Vec::new();
        for _ in 0..300 {
            let Some(route) = choose(&grid, &portals, at, &random) else {
                continue;
            };
            on_portal.extend((0..(route.length * 20.0) as u32).map(|step| {
                let point = advance(at, &route.points, step as f32 / 20.0).position;
                distance(point, &portals[0]) == 0.0
            }));
            at = *route.points.last().unwrap();
        }
        assert!(on_portal.len() > 20_000);
        on_portal.dedup();
        assert_eq!(on_portal, [true, false]);
    }
}
