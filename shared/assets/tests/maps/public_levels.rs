//! Other people's 3D levels: Recast's test level, and two of Godot's demos.

use std::fs;

use evershard_assets::{
    Assets,
    maps::{Map, Maps},
};
use evershard_protocol::terrain::{Point, advance};

use crate::public_data::folder;

/// `agent` is the cells of its four columns.
fn load(from: &str, file: &str, agent: &str) -> Map {
    let list = format!(
        "name,kind,map,agent_radius,agent_height,step_height,max_slope\nm,public,{file},{agent}"
    );
    let assets = Assets::folder(folder(from));
    let files =
        (assets.list("").into_iter()).map(|name| (name.clone(), assets.read(&name).unwrap()));
    let files = files.chain([("worlds.csv".into(), list.into_bytes().into())]);
    let maps = Maps::load(&Assets::in_memory(files)).unwrap();
    assert_eq!(maps.warnings(), [""; 0]);
    Map::clone(maps.get("m").unwrap())
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn routes_agree_with_detours() {
    let terrain = load("recast", "nav_test.obj", "0.6,2,0.9,45").terrain();
    let table = fs::read_to_string(folder("recast").join("nav_test.routes.tsv")).unwrap();
    let (mut pairs, mut agreed, mut routes, mut as_long) = (0, 0, 0, 0);
    for line in table.lines().skip(1) {
        let numbers = Vec::<f32>::from_iter(line.split('\t').filter_map(|it| it.parse().ok()));
        let [from, to] = [0, 3].map(|at| Point::xyz(numbers[at], numbers[at + 1], numbers[at + 2]));
        let route = terrain.find_route(from, to);
        pairs += 1;
        agreed += u32::from(route.is_ok() == (numbers.len() == 8));
        if let (Ok(route), &[shortest, longest]) = (route, &numbers[6..]) {
            let length: f32 = route
                .points
                .windows(2)
                .map(|it| it[0].distance(it[1]))
                .sum();
            routes += 1;
            as_long += u32::from((shortest * 0.95..=longest * 1.05).contains(&length));
        }
    }
    println!("agreed on {agreed} of {pairs} pairs; {as_long} of {routes} routes are within 5%");
    assert!(pairs == 100 && agreed >= 97 && as_long * 100 >= routes * 95);
}

/// Walks to corners all over the level, and returns the highest that it got.
fn walk_about(map: &Map) -> f32 {
    let (terrain, solids) = (map.terrain(), map.solids.as_ref().unwrap());
    let corners = &map.mesh.as_ref().unwrap().data().vertices;
    let near = corners.iter().filter(|it| it.distance(map.spawn) < 150.0);
    let goals = Vec::from_iter(near.filter(|&&it| terrain.is_reachable(map.spawn, it)));
    let (mut at, mut highest) = (map.spawn, f32::MIN);
    for &goal in goals.iter().step_by(goals.len().div_ceil(25)) {
        let route = terrain.find_route(at, *goal).unwrap();
        let mut ahead = &route.points[1..];
        while !ahead.is_empty() {
            let step = advance(at, ahead, 0.3);
            let [waist, next_waist] = [at, step.position].map(|it| it.with_height(it.y + 1.0));
            (at, ahead, highest) = (step.position, &ahead[step.reached..], highest.max(at.y));
            assert_eq!(
                solids.ray(waist, next_waist),
                None,
                "through a solid at {at:?}"
            );
            assert!(
                solids.ray(next_waist, at.with_height(at.y - 0.6)).is_some(),
                "in the air at {at:?}"
            );
        }
        assert!(at.distance_3d(*goal) < 0.5);
    }
    highest
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn godots_town_is_baked_from_its_colliders_and_walked_up_its_hills() {
    let town = load("godot", "town_model.gltf", "");
    assert_eq!(town.solids.as_ref().unwrap().collider_count(), 20);
    assert!(walk_about(&town) > 8.0);
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn godots_navigation_demo_is_walked_up_its_ramps() {
    walk_about(&load("godot", "level_mesh.obj", ""));
    // Its ramps are too narrow and steep for a person.
    assert!(walk_about(&load("godot", "level_mesh.obj", "0.1,1.2,0.25,60")) > 3.5);
}
