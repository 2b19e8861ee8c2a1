//! Routes and walkers on Recast's `nav_test.obj`, beside walkers on a grid of the same floor plan.

use std::{
    env, fs,
    hint::black_box,
    path::PathBuf,
    time::{Duration, Instant},
};

use evershard::{Grid, Map, MapKind, MapRow, Maps, Terrain, prelude::*};
use evershard_assets::Assets;

/// The agent of `nav_test.routes.tsv`.
const WORLDS: &str = "name,kind,map,agent_radius,agent_height,step_height,max_slope\n\
                      level,public,level.obj,0.6,2,0.9,45\n";
const WALKERS: usize = 1000;
const VIEWERS: usize = 10;
const TICKS: u64 = if cfg!(debug_assertions) { 20 } else { 2000 };

pub fn run() {
    let data = env::var_os("EVERSHARD_PUBLIC_DATA").expect("EVERSHARD_PUBLIC_DATA names a folder");
    let read = |name| fs::read(PathBuf::from(&data).join("recast").join(name)).expect(name);
    let files = [
        ("worlds.csv", WORLDS.into()),
        ("level.obj", read("nav_test.obj")),
    ];
    let assets = Assets::in_memory(files.map(|(name, bytes)| (name.to_owned(), bytes)));
    let level = Maps::load(&assets).expect("the level loads");
    let terrain = level.get("level").expect("it is listed").terrain();
    routes(
        &terrain,
        &String::from_utf8_lossy(&read("nav_test.routes.tsv")),
    );

    let plan = Map::with_grid(MapRow::new("level", MapKind::Public), floor_plan(&terrain));
    let plan = Maps::new(vec![plan]).expect("it has a free tile");
    for (what, steers) in [("on routes", false), ("steering", true)] {
        let [mesh, grid] = [&level, &plan].map(|maps| tick_time(maps, steers));
        println!(
            "{WALKERS} walkers {what}, seen by {VIEWERS} clients: {mesh:.1?} a tick on the mesh, \
             {grid:.1?} on a grid, {:.2} times",
            mesh.div_duration_f64(grid)
        );
    }
}

/// Only the pairs that have a route, since the others are refused without a search.
fn routes(terrain: &Terrain, table: &str) {
    let mut times = Vec::new();
    for line in table.lines().skip(1) {
        let numbers = Vec::from_iter(line.split('\t').map_while(|it| it.parse::<f32>().ok()));
        let [from, to] = [0, 3].map(|at| Point::xyz(numbers[at], numbers[at + 1], numbers[at + 2]));
        if terrain.find_route(from, to).is_ok() {
            let start = Instant::now();
            (0..100).for_each(|_| drop(black_box(terrain.find_route(from, black_box(to)))));
            times.push(start.elapsed() / 100);
        }
    }
    times.sort();
    println!(
        "{} routes on nav_test.obj: median {:.1?}, worst {:.1?}",
        times.len(),
        times[times.len() / 2],
        times[times.len() - 1]
    );
}

/// A tile a metre, which is free if some storey is.
fn floor_plan(terrain: &Terrain) -> Grid {
    let (low, high) = terrain.mesh().expect("it is a 3D map").bounds();
    Grid::from_fn((high.x - low.x) as u32, (high.z - low.z) as u32, |i, j| {
        let centre = Point::new(low.x + i as f32 + 0.5, low.z + j as f32 + 0.5);
        let mut heights = (0..=(high.y - low.y) as u32 + 1).map(|it| low.y + it as f32);
        !heights.any(|y| terrain.is_free(centre.with_height(y)))
    })
}

/// Places that can be reached from the spawn.
#[derive(Resource, Clone)]
struct Stops(Vec<Point>);

impl Stops {
    fn of(map: &Map) -> Self {
        let (terrain, mut random) = (map.terrain(), fastrand::Rng::with_seed(1));
        let near = |_| {
            let [x, y, z] = [100.0, 30.0, 100.0].map(|reach| (random.f32() * 2.0 - 1.0) * reach);
            terrain
                .snap(Point::xyz(map.spawn.x + x, y, map.spawn.z + z))
                .ok()
        };
        let stops = (0..)
            .filter_map(near)
            .filter(|&it| terrain.is_reachable(map.spawn, it));
        Self(stops.take(WALKERS).collect())
    }

    fn any(&self, random: &mut WorldRandom) -> Point {
        self.0[random.between(0.0..self.0.len() as f32) as usize % self.0.len()]
    }
}

fn walk_on(
    idle: Query<
        Entity,
        (
            With<Speed>,
            Without<Character>,
            Without<Path>,
            Without<Goal>,
        ),
    >,
    (stops, mut random): (Res<Stops>, ResMut<WorldRandom>),
    mut commands: Commands,
) {
    for walker in &idle {
        commands.entity(walker).insert(Goal(stops.any(&mut random)));
    }
}

/// Each turns every two seconds.
fn steer_on(
    walkers: Query<(Entity, &Position), Without<Character>>,
    (stops, mut random, info): (Res<Stops>, ResMut<WorldRandom>, Res<WorldInfo>),
    mut commands: Commands,
) {
    for (walker, at) in walkers.iter().skip(info.tick() as usize % 40).step_by(40) {
        let to = stops.any(&mut random);
        (commands.entity(walker)).insert(Steering(Point::new(to.x - at.x, to.z - at.z)));
    }
}

fn tick_time(maps: &Maps, steers: bool) -> Duration {
    let stops = Stops::of(maps.get("level").expect("it is listed"));
    let starts = stops.0.clone();
    let world = TestWorld::new().with(move |app: &mut App| {
        app.insert_resource(stops.clone());
        match steers {
            true => app.add_systems(Update, steer_on),
            false => app.add_systems(Update, walk_on),
        };
    });
    let mut world = world.on_maps(maps.clone(), "level");
    world.join_many(VIEWERS);
    for start in starts {
        world.spawn((Position::from(start), Speed(4.0), Audience::InRange));
    }
    world.run_ticks(TICKS / 10);
    let start = Instant::now();
    world.run_ticks(TICKS);
    start.elapsed() / TICKS as u32
}
