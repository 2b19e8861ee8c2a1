//! What is seen, heard and done across a border.

use bevy_ecs::system::RunSystemOnce;
use evershard::{Hitbox, Hitscan, Map, MapKind, MapRow, Maps, MeshData, NavMesh};

use super::*;

const PRIVATE: &str = "the combination is 7-1-9";

#[test]
fn audiences_hold_across_a_border_and_through_a_crossing() {
    let mut world = bordered(world_with(|app| {
        _ = app.replicate::<Banner>(Audience::Team)
    }));
    let [ada, bob, cy] = ["ada", "bob", "cy"].map(|it| join_at(&mut world, it, EAST));
    [ada, bob]
        .iter()
        .for_each(|&it| world.insert(it, InTeam::new("red")));
    let (owner, secret) = (
        Owner(world.id(ada)),
        Secret {
            text: PRIVATE.into(),
        },
    );
    let only_owner = AudienceOf::<Badge>::new(Audience::Owner);
    let west = world.region_at(WEST);
    let at = Position::from(WEST);
    west.spawn((Crate { size: 1 }, secret, banner("for the team"), owner, at));
    let to_ada = Audience::Rule(|viewer, _| viewer.get::<Name>().unwrap().name == "ada");
    west.spawn((badge(PRIVATE), to_ada, at));
    let mover = west
        .spawn((Crate { size: 2 }, badge(PRIVATE), only_owner, owner, at))
        .id();
    world.run_ticks(5);
    world.region_at(WEST).entity_mut(mover).insert(Goal(EAST));
    world.call(ada, MoveTo { x: -15.0, z: 50.0 });
    world.run_for(SECOND * 6);

    let counts = |world: &TestWorld, it| {
        let view = world.view(it);
        [
            view.count::<Crate>(),
            view.count::<Secret>(),
            view.count::<Banner>(),
            view.count::<Badge>(),
        ]
    };
    assert_eq!(
        [ada, bob, cy].map(|it| counts(&world, it)),
        [[2, 1, 1, 2], [2, 0, 1, 0], [2, 0, 0, 0]]
    );
    assert!(!was_told(&world, bob, PRIVATE) && !was_told(&world, cy, PRIVATE));
    assert!(!was_told(&world, cy, "for the team"));
    assert_eq!(count_events(&world, bob, "Removed"), 0);

    world.insert(ada, InTeam::new("blue"));
    world.run_ticks(3);
    assert_eq!(counts(&world, bob), [2, 0, 0, 0]);
}

#[test]
fn a_ghost_follows_changes_and_goes_with_its_entity() {
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", EAST);
    let thing = (world
        .region_at(WEST)
        .spawn((badge("new"), Position::from(WEST))))
    .id();
    let seen = |world: &TestWorld| world.view(ada).all::<Badge>().next().map(|it| it.1.text);
    world.run_ticks(2);
    assert_eq!(seen(&world).as_deref(), Some("new"));
    world
        .region_at(WEST)
        .entity_mut(thing)
        .insert((badge("old"), Crate { size: 1 }));
    world.run_ticks(2);
    assert_eq!(seen(&world).as_deref(), Some("old"));
    world.region_at(WEST).entity_mut(thing).remove::<Badge>();
    world.run_ticks(2);
    assert_eq!((seen(&world), world.view(ada).count::<Crate>()), (None, 1));
    assert!(world.all::<Crate>().is_empty(), "no query matches a ghost");
    world.region_at(WEST).despawn(thing);
    world.run_ticks(2);
    assert_eq!(world.view(ada).entities().count(), 1);
}

#[test]
fn chat_is_heard_once_on_both_sides_and_by_someone_who_is_crossing() {
    fn relay(mut calls: MessageReader<Call<Ping>>, mut rpcs: Rpcs) {
        for call in calls.read() {
            rpcs.pass_on(call);
            rpcs.send(
                To::InRange(Point::new(0.0, 50.0)),
                Pong {
                    number: call.number,
                },
            );
        }
    }
    let mut world = bordered(world_with(|app| {
        _ = app.accept::<Ping>().add_systems(Update, relay)
    }));
    let players =
        [("ada", WEST), ("bob", WEST), ("cy", EAST)].map(|it| join_at(&mut world, it.0, it.1));
    world.call(players[0], MoveTo { x: 15.0, z: 50.0 });
    for tick in 0..80 {
        world.call(players[1], Ping { number: 2 * tick });
        world.call(
            players[2],
            Ping {
                number: 2 * tick + 1,
            },
        );
        world.run_ticks(1);
    }
    world.run_ticks(3);
    assert_eq!(region_of(&world, players[0]), Region::at(100, EAST));
    for player in players {
        let mut pings = Vec::from_iter(world.rpcs::<Ping>(player).iter().map(|it| it.number));
        pings.sort();
        assert_eq!(pings, Vec::from_iter(0..160));
        assert_eq!(world.rpcs::<Pong>(player).len(), 160);
    }
}

#[test]
fn a_call_that_names_a_hidden_entity_is_not_sent_across() {
    fn point_out(hidden: Query<Entity, Added<Secret>>, mut ids: StableIds, mut rpcs: Rpcs) {
        for entity in &hidden {
            rpcs.send(
                To::InRange(WEST),
                Poke {
                    target: Some(ids.of(entity)),
                },
            );
        }
    }
    let mut world = bordered(TestWorld::new().with_spec(system("pointing", point_out)));
    let [ada, bob] = ["ada", "bob"].map(|it| join_at(&mut world, it, EAST));
    let owner = Owner(world.id(ada));
    for x in [-10.0, -90.0] {
        (world.region_at(WEST)).spawn((Secret::default(), owner, Position::new(x, 50.0)));
    }
    world.run_ticks(3);
    assert_eq!([ada, bob].map(|it| world.rpcs::<Poke>(it).len()), [1, 0]);
}

#[test]
fn gameplay_finds_a_ghost_and_its_messages_follow_the_primary() {
    fn poke(mut calls: MessageReader<Call<Poke>>, mut ghosts: Ghosts) {
        for call in calls.read() {
            ghosts.send(call.target.unwrap(), Award { points: 1 });
        }
    }
    fn take(mut awards: MessageReader<EntityMessage<Award>>, mut scores: Query<&mut Score>) {
        for award in awards.read() {
            scores.get_mut(award.entity).unwrap().points += award.points;
        }
    }
    let mut world = bordered(scored().with_spec(plugin("poking", |app| {
        app.accept::<Poke>().accept_entity_messages::<Award>();
        app.add_systems(Update, (poke, take).chain());
    })));
    let (ada, bob) = (
        join_at(&mut world, "ada", WEST),
        join_at(&mut world, "bob", EAST),
    );
    let look = |ghosts: Ghosts| {
        let near = ghosts.within(EAST, 25.0);
        Vec::from_iter(near.map(|it| (it.id, it.position, it.get::<Name>().unwrap().name)))
    };
    let found = world.region_at(EAST).run_system_cached(look).unwrap();
    assert_eq!(
        found,
        [(world.id(ada), Some(WEST.into()), "ada".to_owned())]
    );

    world.call(ada, MoveTo { x: 15.0, z: 50.0 });
    let target = Some(world.id(ada));
    for _ in 0..80 {
        world.call(bob, Poke { target });
        world.run_ticks(1);
    }
    world.run_ticks(3);
    assert_eq!(
        (region_of(&world, ada), points(&world, ada)),
        (Region::at(100, EAST), 80)
    );
}

#[test]
fn an_obstacle_across_the_border_blocks_the_way() {
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", EAST);
    let wall = Blocks::rect(Point::new(-1.5, 50.0), Point::new(1.0, 10.0));
    let wall = world.region_at(WEST).spawn(wall).id();
    world.call(ada, Steer { dx: -1.0, dz: 0.0 });
    world.run_for(SECOND * 4);
    assert!((-1.0..-0.9).contains(&position(&world, ada).x));
    world.region_at(WEST).despawn(wall);
    run_until_in(&mut world, ada, WEST);
}

/// Whom a shot along the ground from `EAST` hits across the border, if it ends here.
fn shoot(world: &mut TestWorld, to: Point, seen_tick: u64) -> Option<StableId> {
    let [from, to] = [EAST, to].map(|it| it.with_height(1.0));
    let shot = move |hitscan: Hitscan| {
        let hit = hitscan.shot_at_ghosts(from, to, seen_tick, |_| true);
        hit.map(|(ghost, _)| ghost.id)
    };
    world.region_at(EAST).run_system_once(shot).unwrap()
}

#[test]
fn a_shot_hits_a_ghost_where_it_was_seen_unless_a_door_on_either_side_is_first() {
    let floor =
        [(-90, 10), (90, 10), (90, 90), (-90, 90)].map(|(x, z)| Point::new(x as f32, z as f32));
    let mut row = MapRow::new("hall", MapKind::Public);
    row.spawn = Some(EAST);
    let hall = Map::with_mesh(row, NavMesh::new(MeshData::from_quads([floor])).unwrap());
    let mut world = bordered(TestWorld::new().on_maps(Maps::new(vec![hall]).unwrap(), "hall"));
    join_at(&mut world, "ada", EAST);
    let bob = join_at(&mut world, "bob", WEST);
    let (id, now) = (world.id(bob), |it: &mut TestWorld| {
        it.region_at(EAST).resource::<WorldInfo>().tick()
    });
    assert_eq!(
        shoot(&mut world, WEST, u64::MAX),
        None,
        "he has no body yet"
    );
    world.insert(
        bob,
        (
            Hitbox {
                radius: 0.4,
                height: 1.8,
            },
            Rewind::default(),
        ),
    );
    world.run_ticks(3);
    let seen_tick = now(&mut world);

    let aside = Point::new(-10.0, 53.0);
    world.insert(bob, Position::from(aside));
    world.run_ticks(3);
    let shots = [(WEST, seen_tick), (WEST, u64::MAX), (aside, u64::MAX)];
    assert_eq!(
        shots.map(|(to, tick)| shoot(&mut world, to, tick)),
        [Some(id), None, Some(id)]
    );

    for x in [-5.0, 5.0] {
        let at = Point::new(x, 50.0);
        let door = world
            .region_at(at)
            .spawn(Blocks::rect(at, Point::new(1.0, 10.0)))
            .id();
        world.run_ticks(3);
        assert_eq!(shoot(&mut world, aside, u64::MAX), None, "at {x}");
        world.region_at(at).despawn(door);
        world.run_ticks(3);
        assert_eq!(shoot(&mut world, aside, u64::MAX), Some(id), "at {x}");
    }
}
