//! `tests/vectors/walking.json`: what this code does, which the web client has to do bit for bit.

use std::{env, fs};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::tests::{JUMP, LADDER, bridge, hills};
use crate::{proto::world::Portal, terrain::*};

const FILE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../tests/vectors/walking.json"
);

fn text(points: &[Point]) -> String {
    Vec::from_iter(
        points
            .iter()
            .map(|it| format!("{} {} {}", it.x, it.y, it.z)),
    )
    .join(", ")
}

fn scene(seed: u64) -> Value {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut mesh = hills(&mut random);
    if seed.is_multiple_of(2) {
        let mut data = bridge(&[LADDER, JUMP]);
        for polygon in data.polygons.iter_mut().step_by(3) {
            let [a, b, c, d] = [0, 1, 2, 3].map(|it| data.vertices[polygon.corners[it] as usize]);
            let bump = Point::xyz(a.x + 0.75, a.y + 0.5, a.z + 1.25);
            polygon.surface = vec![[a, b, bump], [b, c, bump], [c, d, bump], [d, a, bump]];
        }
        mesh = NavMesh::new(data).unwrap();
    }
    let (bare, (_, far)) = (Terrain::Mesh(mesh.clone()), mesh.bounds());
    let mut anywhere = || {
        let [x, y, z] =
            [far.x, 3.0, far.z].map(|it| (random.random::<f32>() * it * 10.0).round() / 10.0);
        Point::xyz(x, y, z)
    };
    let Point { x, y, z } = bare.nearest_free(anywhere()).unwrap();
    let portal = Portal {
        x,
        y,
        z,
        width: 1.3,
        height: 2.1,
        rise: 1.0,
        ..Portal::default()
    };
    let mut terrain = Terrain::Mesh(mesh.clone().with_portals([portal.solid()]));
    let obstacles = [(); 3].map(|()| {
        let Point { x, y, z } = anywhere();
        let obstacle = Obstacle {
            centre: anywhere(),
            size: Point::xyz(x / 8.0, y / 2.0, z / 4.0),
        };
        terrain.add_obstacle(obstacle);
        text(&[obstacle.centre, obstacle.size])
    });
    let cases = (0..12).map(|index| {
        let (mut from, to) = (terrain.nearest_free(anywhere()).unwrap(), anywhere());
        if index == 0 && seed.is_multiple_of(2) {
            from = LADDER.to.with_height(1.75);
        }
        let route = terrain.find_route(from, to).ok().map(|it| it.points);
        let direction = Point::new(to.x - from.x, to.z - from.z);
        let steered = (0..40).fold(from, |at, _| terrain.steer(at, direction, 0.7));
        let waypoints = route.as_ref().map_or(vec![to], |it| it[1..].to_vec());
        json!({
            "from": text(&[from]),
            "to": text(&[to]),
            "route": route.as_ref().map(|it| text(&it[1..])),
            "after_5_m": text(&[advance(from, &waypoints, 5.0).position]),
            "straight": terrain.check_path(from, &[to]).ok().map(|it| text(&it)),
            "direction": text(&[direction]),
            "steered": text(&[steered]),
        })
    });
    json!({
        "cases": Vec::from_iter(cases),
        "mesh": hex::encode(mesh.to_bytes()),
        "portal": text(&[Point::xyz(x, y, z), Point::xyz(portal.width, portal.rise, portal.height)]),
        "obstacles": obstacles,
    })
}

#[test]
fn the_walking_vectors_are_what_the_server_does() {
    if let Ok(count) = env::var("EVERSHARD_WRITE_SCENES") {
        let scenes = Vec::from_iter((0..count.parse().unwrap()).map(scene));
        fs::write(FILE, format!("{:#}\n", json!(scenes))).unwrap();
    }
    let scenes: Vec<Value> = serde_json::from_slice(&fs::read(FILE).unwrap()).unwrap();
    assert!(!scenes.is_empty());
    for (seed, written) in (0..).zip(scenes) {
        assert_eq!(scene(seed), written);
    }
}
