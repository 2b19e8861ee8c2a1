//! Characters, saved entities and unsaved ones rush about a corner of four regions, and are often
//! sent on in the tick in which they arrive. Set `EVERSHARD_SEEDS` to try more seeds.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use evershard::client::Impairment;

use super::*;

const CRATES: u32 = 8;
const TICKS: u32 = 300;
/// All stays this near to the corner, so everyone has everything in view.
const REACH: f32 = 12.0;
const CORNERS: [Point; 4] = [
    Point::new(5.0, 5.0),
    Point::new(-5.0, 5.0),
    Point::new(5.0, -5.0),
    Point::new(-5.0, -5.0),
];

/// The one that stands at each of the corners is this slow, and is left alone.
const STANDING: Speed = Speed(0.5);

fn somewhere(random: &mut WorldRandom) -> Point {
    Point::new(random.between(-REACH..REACH), random.between(-REACH..REACH))
}

fn scatter(
    mut all: Query<(Entity, &mut Position, Option<&Speed>, Option<Ref<Badge>>)>,
    (mut random, info, rush): (ResMut<WorldRandom>, Res<WorldInfo>, Res<Rush>),
    mut commands: Commands,
) {
    if !rush.0.load(Ordering::Relaxed) {
        return;
    }
    for (entity, mut position, speed, worn) in &mut all {
        let is_spark = worn.as_ref().is_some_and(|it| it.text == "spark");
        let has_arrived = position.is_added();
        if speed.is_some_and(|it| it.0 == STANDING.0)
            || !random.chance(if has_arrived { 0.5 } else { 0.05 })
        {
            continue;
        }
        match random.below(4) {
            0 => *position = somewhere(&mut random).into(),
            1 if is_spark => commands.entity(entity).despawn(),
            _ => {
                let course = (
                    Goal(somewhere(&mut random)),
                    Speed(random.between(6.0..60.0)),
                );
                commands.entity(entity).insert(course);
            }
        }
    }
    let at = somewhere(&mut random);
    if random.chance(0.2) && info.region() == Some(Region::at(100, at)) {
        commands.spawn((badge("spark"), Position::from(at)));
    }
}

/// Whether [`scatter`] runs, in all regions and after their crashes too.
#[derive(Resource, Clone, Default)]
struct Rush(Arc<AtomicBool>);

/// Banners are for the players with an even number.
fn is_even(viewer: EntityRef, _: EntityRef) -> bool {
    viewer
        .get::<Name>()
        .unwrap()
        .name
        .ends_with(['0', '2', '4', '6'])
}

type State = (Point, Option<Crate>, Option<Badge>, Option<Banner>);

fn states(world: &mut World) -> Vec<(StableId, State)> {
    let ids = |all: Query<Entity, With<Position>>, mut ids: StableIds| {
        Vec::from_iter(all.iter().map(|it| (ids.of(it), it)))
    };
    let ids = world.run_system_cached(ids).unwrap();
    let state = |it: EntityRef| {
        let at = it.get::<Position>().unwrap().point();
        (at, it.get().copied(), it.get().cloned(), it.get().cloned())
    };
    Vec::from_iter(
        ids.into_iter()
            .map(|(id, it)| (id, state(world.entity(it)))),
    )
}

struct Scene {
    world: TestWorld,
    rush: Rush,
    /// The first four stand at the corners.
    players: Vec<Player>,
    seed: u64,
}

impl Scene {
    fn new(seed: u64) -> Self {
        let rush = Rush::default();
        let shared = rush.clone();
        let build = move |app: &mut App| {
            app.insert_resource(shared.clone())
                .replicate::<Banner>(Audience::Rule(is_even))
                .add_systems(Update, scatter);
        };
        let mut world = bordered(world_with(build).seed(seed));
        let mut players = Vec::new();
        for (number, at) in CORNERS.repeat(2).into_iter().enumerate() {
            let player = world.join(&format!("player {number}"));
            world.insert(player, Position::from(at));
            match number < CORNERS.len() {
                true => world.insert(player, STANDING),
                false => world.insert(player, (badge("runner"), banner("runner"))),
            }
            players.push(player);
        }
        for (size, at) in (0..CRATES).zip(CORNERS.into_iter().cycle()) {
            (world.region_at(at)).spawn((Crate { size }, banner("crate"), Position::from(at)));
        }
        world.run_for(SECOND * 2);
        world.clear_history();
        rush.0.store(true, Ordering::Relaxed);
        Self {
            world,
            rush,
            players,
            seed,
        }
    }

    /// Every entity is in one region, its own, and each client has it as that region does.
    fn assert_settles(&mut self) {
        self.rush.0.store(false, Ordering::Relaxed);
        self.world.run_for(SECOND * 12);
        let (mut truth, seed) = (BTreeMap::new(), self.seed);
        for corner in CORNERS {
            let (region, inner) = (Region::at(100, corner), self.world.region_at(corner));
            for (id, state) in states(inner) {
                assert!(
                    region.distance(state.0) <= 3.0,
                    "seed {seed}: {state:?} is in {region}"
                );
                assert!(
                    truth.insert(id, state).is_none(),
                    "seed {seed}: {id:?} is doubled"
                );
            }
        }
        let mut sizes = Vec::from_iter(truth.values().filter_map(|it| Some(it.1?.size)));
        sizes.sort();
        assert_eq!(sizes, Vec::from_iter(0..CRATES), "seed {seed}");
        let world = &self.world;
        for (number, &player) in self.players.iter().enumerate() {
            let seen = world
                .view(player)
                .entities()
                .map(|it| StableId::from(it.id()));
            let mut seen = Vec::from_iter(seen);
            seen.sort();
            assert_eq!(seen, Vec::from_iter(truth.keys().copied()), "seed {seed}");
            for (&id, (at, load, worn, flown)) in &truth {
                let entity = world.view(player).entity(id.into()).unwrap();
                assert_eq!((&entity.get(), &entity.get()), (load, worn), "seed {seed}");
                let flown = flown.clone().filter(|_| number % 2 == 0);
                assert_eq!(entity.get(), flown, "seed {seed}");
                let error = entity.pose().unwrap().point().distance(*at);
                assert!(error < 0.05, "seed {seed}: {id:?} is seen {error} off");
            }
        }
    }
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("EVERSHARD_SEEDS").map_or(2, |seeds| seeds.parse().unwrap())
}

#[test]
fn nothing_that_lasts_blinks_and_every_view_ends_true() {
    for seed in seeds() {
        let mut scene = Scene::new(seed);
        let lasting = scene.world.view(scene.players[0]).entities();
        let lasting = Vec::from_iter(lasting.map(|it| it.id()));
        scene.world.run_ticks(TICKS.into());
        scene.assert_settles();
        for &player in &scene.players {
            for event in scene.world.events(player) {
                use WorldEvent::*;
                let blinks = match event {
                    Despawned { entity, .. } | Removed { entity, .. } => lasting.contains(entity),
                    other => matches!(other, Entered { .. } | Left),
                };
                assert!(!blinks, "seed {seed}, {player:?}: {event:?}");
            }
        }
        for &runner in &scene.players[CORNERS.len()..] {
            assert_eq!(
                scene.world.get(runner),
                Some(&badge("runner")),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn through_crashes_stalls_and_outages_nothing_saved_is_lost_and_every_view_ends_true() {
    for seed in seeds() {
        let (mut scene, mut random) = (Scene::new(seed), fastrand::Rng::with_seed(seed));
        let world = &mut scene.world;
        for tick in 0..TICKS {
            // Where all stands still, no later change makes up for one that was lost.
            if seed % 2 == 1 && tick == TICKS / 4 {
                scene.rush.0.store(false, Ordering::Relaxed);
            }
            let corner = CORNERS[random.usize(..CORNERS.len())];
            let player = scene.players[random.usize(..scene.players.len())];
            match random.u32(..200) {
                0..3 => world.crash_region(corner),
                3..6 => world.set_region_away(corner, true),
                6..30 => world.set_region_away(corner, false),
                30..32 => world.set_store_down(true),
                32..42 => world.set_store_down(false),
                42..44 => world.set_link(player, terrible(), terrible()),
                _ => {}
            }
            world.run_ticks(1);
        }
        world.set_store_down(false);
        (CORNERS.into_iter()).for_each(|it| world.set_region_away(it, false));
        for &player in &scene.players {
            world.set_link(player, Impairment::default(), Impairment::default());
        }
        scene.assert_settles();
    }
}
