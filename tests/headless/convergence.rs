//! Whatever happens, once things go quiet each client's view is exactly what it may see.

use std::collections::BTreeMap;

use evershard::{
    ReplicationSettings,
    client::{NetId, Random},
    prelude::*,
    testing::Player,
};

use crate::{protos::*, setup::*};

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

type Components = BTreeMap<String, Vec<u8>>;

fn encoded<C: Component + prost::Name>(entity: EntityRef) -> Option<(String, Vec<u8>)> {
    Some((C::full_name(), entity.get::<C>()?.encode_to_vec()))
}

/// The test's own copy of an `AudienceOf<Crate>`.
#[derive(Component)]
struct CrateAudience(Audience);

struct RandomRun {
    world: TestWorld,
    random: Random,
    players: Vec<Player>,
    things: Vec<Entity>,
}

impl RandomRun {
    fn new(seed: u64) -> Self {
        let crates = plugin("crates", |app| {
            app.replicate::<Crate>(Audience::InRange)
                .replicate::<Inventory>(Audience::Team);
        });
        let secrets = plugin("secrets", |app| {
            app.replicate::<Secret>(Audience::Owner)
                .replicate::<Badge>(Audience::Rule(by_rule));
        });
        let banners = plugin("banners", |app| {
            _ = app.replicate::<Banner>(Audience::Everyone)
        });
        let world = TestWorld::new().seed(seed).with_spec(crates);
        let mut world = world.with_spec(secrets).with_spec(banners);
        let mut settings = world.resource_mut::<ReplicationSettings>();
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
        let [x, z] = [(); 2].map(|()| self.random.below(30) as f32);
        Point::new(x + 0.25, z)
    }

    fn act_at_random(&mut self) {
        let player = self.pick(&self.players);
        let place = self.place();
        let audience = self.pick(&AUDIENCES);
        let number = self.random.below(1000) as u32;
        let team = InTeam::new(self.pick(&["red", "blue"]));
        let (owner, text) = (Owner(self.world.id(player)), number.to_string());
        let is_character = self.things.is_empty() || self.random.below(4) == 0;
        let entity = if is_character {
            self.world.entity(player)
        } else {
            self.pick(&self.things)
        };
        let action = self.random.below(240);
        let plugin = self.pick(&["crates", "secrets", "banners", "movement"]);
        let world = &mut self.world;
        match action {
            0 if world.plugins().contains(&plugin.into()) => {
                return world.remove_plugin(plugin).unwrap();
            }
            0..3 => return world.add_plugin(plugin).unwrap(),
            3 => return world.resume(player).unwrap(),
            4..30 => {
                let thing = world.spawn((Position::from(place), Crate { size: number }));
                return self.things.push(thing);
            }
            30..45 if !is_character => {
                self.things.retain(|&thing| thing != entity);
                world.world_mut().despawn(entity);
                return;
            }
            _ => {}
        }
        let mut entity = world.entity_mut(entity);
        match action % 20 {
            0 | 1 => entity.insert(Crate { size: number }),
            2 => entity.insert(Secret { text }),
            3 => entity.insert(Badge { text }),
            4 => entity.insert(Banner { text }),
            5 => entity.insert(inventory(vec![number as u8; number as usize])),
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
    fn allowed(&self, player: Player) -> BTreeMap<NetId, (Option<Point>, Components)> {
        let (world, running) = (self.world.world(), self.world.plugins());
        let viewer = world.entity(self.world.entity(player));
        let characters = self.players.iter().map(|&player| self.world.entity(player));
        let mut allowed = BTreeMap::new();
        let entities = characters.chain(self.things.iter().copied());
        for subject in entities.map(|entity| world.entity(entity)) {
            let is_own = subject.id() == viewer.id();
            let point = subject.get::<Position>().map(|at| at.point());
            let in_range = is_own
                || point.is_some_and(|point| {
                    point.distance(viewer.get::<Position>().unwrap().point()) <= RADIUS
                });
            let is_owner =
                |player: &&Player| subject.get() == Some(&Owner(self.world.id(**player)));
            let owner = self.players.iter().find(is_owner);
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
                ("replication", Audience::InRange, encoded::<Name>(subject)),
                ("crates", crates, encoded::<Crate>(subject)),
                ("crates", Audience::Team, encoded::<Inventory>(subject)),
                ("secrets", Audience::Owner, encoded::<Secret>(subject)),
                (
                    "secrets",
                    Audience::Rule(by_rule),
                    encoded::<Badge>(subject),
                ),
                ("banners", Audience::Everyone, encoded::<Banner>(subject)),
            ];
            let shown = components.into_iter().filter(|&(plugin, audience, _)| {
                running.contains(&plugin.into()) && admits(audience, in_range || gate.is_some())
            });
            let shown = Components::from_iter(shown.filter_map(|(_, _, value)| value));
            if gate.is_some() || !shown.is_empty() {
                let id = self.world.id_of(subject.id()).unwrap();
                allowed.insert(id.into(), (point, shown));
            }
        }
        allowed
    }

    fn check(&self, seed: u64) -> usize {
        let mut checked = 0;
        for &player in &self.players {
            let (view, allowed) = (self.world.view(player), self.allowed(player));
            let ids = Vec::from_iter(view.entities().map(|entity| entity.id()));
            assert_eq!(ids, Vec::from_iter(allowed.keys().copied()), "seed {seed}");
            for (entity, (point, components)) in view.entities().zip(allowed.values()) {
                let decoded = entity.components();
                let decoded = decoded.map(|(name, bytes)| (name.into(), bytes.to_vec()));
                assert_eq!(&Components::from_iter(decoded), components, "seed {seed}");
                match (entity.pose().map(|pose| pose.point()), *point) {
                    (Some(seen), Some(real)) => assert!(seen.distance(real) < 0.02, "seed {seed}"),
                    neither => assert_eq!(neither, (None, None), "seed {seed}"),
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
        let mut run = RandomRun::new(seed);
        for _ in 0..2 {
            for _ in 0..150 {
                (0..run.random.below(6)).for_each(|_| run.act_at_random());
                run.world.run_ticks(1);
            }
            run.world.run_for(SECOND * 20);
            checked += run.check(seed);
        }
    }
    assert!(
        checked > 100 * seeds as usize,
        "only {checked} entities were in view"
    );
}
