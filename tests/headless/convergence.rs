//! Whatever happens, once things go quiet each client's view is exactly what it may see.

use std::collections::BTreeMap;

use evershard::{
    ReplicationSettings,
    client::{NetId, Random},
    prelude::*,
    prost::Message as _,
    testing::Player,
};

use crate::{protos::*, scene::*};

const RADIUS: f32 = 12.0;

fn by_rule(viewer: EntityRef, _: EntityRef) -> bool {
    viewer.contains::<Pet>()
}

const AUDIENCES: [Audience; 5] = [
    Audience::InRange,
    Audience::Everyone,
    Audience::Owner,
    Audience::Team,
    Audience::Rule(by_rule),
];

/// The test's own copy of an `AudienceOf<Crate>`.
#[derive(Component)]
struct CrateAudience(Audience);

struct Chaos {
    world: TestWorld,
    random: Random,
    players: Vec<Player>,
    things: Vec<Entity>,
}

impl Chaos {
    fn new(seed: u64) -> Self {
        let mut world = TestWorld::new()
            .seed(seed)
            .with_spec(plugin("crates", |app| {
                _ = app
                    .replicate::<Crate>(Audience::InRange)
                    .replicate::<Inventory>(Audience::Team)
            }))
            .with_spec(plugin("secrets", |app| {
                _ = app
                    .replicate::<Secret>(Audience::Owner)
                    .replicate::<Badge>(Audience::Rule(by_rule))
            }))
            .with_spec(plugin("banners", |app| {
                _ = app.replicate::<Banner>(Audience::Everyone)
            }));
        let mut settings = world.world_mut().resource_mut::<ReplicationSettings>();
        // No margin, so that range does not depend on history. Odd seeds are short of budget.
        (settings.view_radius, settings.view_margin) = (RADIUS, 0.0);
        settings.bytes_per_second = if seed % 2 == 1 { 2500 } else { 64_000 };
        let players = world.join_many(4);
        players
            .iter()
            .for_each(|&player| world.set_link(player, terrible(), terrible()));
        Self {
            world,
            random: Random::from_seed(seed),
            players,
            things: Vec::new(),
        }
    }

    fn pick<T: Copy>(&self, from: &[T]) -> T {
        from[self.random.below(from.len() as u64) as usize]
    }

    fn place(&self) -> Point {
        Point::new(
            self.random.below(30) as f32 + 0.25,
            self.random.below(30) as f32,
        )
    }

    fn meddle(&mut self) {
        let (player, place, audience) = (
            self.pick(&self.players),
            self.place(),
            self.pick(&AUDIENCES),
        );
        let (number, team) = (
            self.random.below(1000) as u32,
            InTeam::new(self.pick(&["red", "blue"])),
        );
        let (owner, text) = (Owner(self.world.id(player)), number.to_string());
        let is_character = self.things.is_empty() || self.random.below(4) == 0;
        let entity = if is_character {
            self.world.entity(player)
        } else {
            self.pick(&self.things)
        };
        let (action, plugin) = (
            self.random.below(240),
            self.pick(&["crates", "secrets", "banners", "movement"]),
        );
        let world = &mut self.world;
        match action {
            0 if world.plugins().contains(&plugin.into()) => {
                return world.remove_plugin(plugin).unwrap();
            }
            0..3 => return world.add_plugin(plugin).unwrap(),
            3 => return world.resume(player).unwrap(),
            4..30 => {
                return self
                    .things
                    .push(world.spawn((Position::from(place), Crate { size: number })));
            }
            30..45 if !is_character => {
                self.things.retain(|&thing| thing != entity);
                world.world_mut().despawn(entity);
                return;
            }
            _ => {}
        }
        let mut entity = world.world_mut().entity_mut(entity);
        match action % 20 {
            0 | 1 => entity.insert(Crate { size: number }),
            2 => entity.insert(Secret { text }),
            3 => entity.insert(Badge { text }),
            4 => entity.insert(Banner { text }),
            5 => entity.insert(Inventory {
                items: vec![number as u8; number as usize],
            }),
            6 => entity.remove::<(Crate, Badge)>(),
            7 => entity.remove::<(Secret, Banner, Inventory)>(),
            8 => entity.insert(Position::from(place)),
            9 | 10 => entity.insert(Goal(place)),
            11 if !is_character => entity.insert(owner),
            12 => entity.insert(team),
            13 => entity.remove::<(InTeam, Pet)>(),
            14 => entity.insert(Pet::default()),
            15 => entity.insert(audience),
            16 => entity.insert((AudienceOf::<Crate>::new(audience), CrateAudience(audience))),
            17 if !is_character => entity.remove::<(Position, Goal, Path)>(),
            _ => entity.remove::<(Audience, AudienceOf<Crate>, CrateAudience)>(),
        };
    }

    /// Worked out from the documented rules alone.
    fn allowed(
        &self,
        player: Player,
    ) -> BTreeMap<NetId, (Option<Point>, BTreeMap<String, Vec<u8>>)> {
        let (world, running) = (self.world.world(), self.world.plugins());
        let viewer = world.entity(self.world.entity(player));
        let characters = self.players.iter().map(|&player| self.world.entity(player));
        let mut allowed = BTreeMap::new();
        for subject in characters
            .chain(self.things.iter().copied())
            .map(|entity| world.entity(entity))
        {
            let (is_own, point) = (
                subject.id() == viewer.id(),
                subject.get::<Position>().map(|at| at.point()),
            );
            let in_range = is_own
                || point.is_some_and(|point| {
                    point.distance(viewer.get::<Position>().unwrap().point()) <= RADIUS
                });
            let owner = self
                .players
                .iter()
                .find(|&&owner| subject.get() == Some(&Owner(self.world.id(owner))));
            let team = subject.get::<InTeam>().or_else(|| self.world.get(*owner?));
            let admits = |audience: Audience, in_range: bool| match audience {
                Audience::InRange => in_range,
                Audience::Owner => owner == Some(&player),
                Audience::Team => {
                    owner == Some(&player) || (team.is_some() && team == viewer.get())
                }
                Audience::Rule(rule) => in_range && rule(viewer, subject),
                _ => true,
            };
            let gate = subject.get::<Audience>();
            if !is_own && gate.is_some_and(|&gate| !admits(gate, in_range)) {
                continue;
            }
            let crates = subject
                .get::<CrateAudience>()
                .map_or(Audience::InRange, |own| own.0);
            let components = [
                (
                    "evershard.builtin.Name",
                    "replication",
                    Audience::InRange,
                    subject.get().map(Name::encode_to_vec),
                ),
                (
                    "testing.Crate",
                    "crates",
                    crates,
                    subject.get().map(Crate::encode_to_vec),
                ),
                (
                    "testing.Inventory",
                    "crates",
                    Audience::Team,
                    subject.get().map(Inventory::encode_to_vec),
                ),
                (
                    "testing.Secret",
                    "secrets",
                    Audience::Owner,
                    subject.get().map(Secret::encode_to_vec),
                ),
                (
                    "testing.Badge",
                    "secrets",
                    Audience::Rule(by_rule),
                    subject.get().map(Badge::encode_to_vec),
                ),
                (
                    "testing.Banner",
                    "banners",
                    Audience::Everyone,
                    subject.get().map(Banner::encode_to_vec),
                ),
            ];
            let shown = components.into_iter().filter(|&(_, plugin, audience, _)| {
                running.contains(&plugin.into()) && admits(audience, in_range || gate.is_some())
            });
            let shown: BTreeMap<String, Vec<u8>> = shown
                .filter_map(|(name, _, _, bytes)| Some((name.into(), bytes?)))
                .collect();
            if gate.is_some() || !shown.is_empty() {
                allowed.insert(
                    self.world.id_of(subject.id()).unwrap().into(),
                    (point, shown),
                );
            }
        }
        allowed
    }

    fn check(&self, seed: u64) -> usize {
        let mut checked = 0;
        for &player in &self.players {
            let (view, allowed) = (self.world.view(player), self.allowed(player));
            assert_eq!(
                view.entities()
                    .map(|entity| entity.id())
                    .collect::<Vec<_>>(),
                allowed.keys().copied().collect::<Vec<_>>(),
                "seed {seed}"
            );
            for (entity, (point, components)) in view.entities().zip(allowed.values()) {
                let decoded: BTreeMap<String, Vec<u8>> = entity
                    .components()
                    .map(|(name, bytes)| (name.into(), bytes.to_vec()))
                    .collect();
                assert_eq!(&decoded, components, "seed {seed}");
                match (entity.pose(), point) {
                    (Some(pose), Some(point)) => assert!(
                        pose.point().distance(*point) < 0.02,
                        "seed {seed}: {pose:?} for {point:?}"
                    ),
                    (pose, point) => assert_eq!((pose, point), (None, &None), "seed {seed}"),
                }
                checked += 1;
            }
        }
        checked
    }
}

#[test]
fn views_converge_on_what_each_client_may_see() {
    let seeds = std::env::var("EVERSHARD_SEEDS").map_or(10, |seeds| seeds.parse().unwrap());
    let mut checked = 0;
    for seed in 0..seeds {
        let mut chaos = Chaos::new(seed);
        for _ in 0..2 {
            for _ in 0..150 {
                (0..chaos.random.below(6)).for_each(|_| chaos.meddle());
                chaos.world.run_ticks(1);
            }
            chaos.world.run_for(SECOND * 20);
            checked += chaos.check(seed);
        }
    }
    assert!(
        checked > 100 * seeds as usize,
        "only {checked} entities were in view"
    );
}
