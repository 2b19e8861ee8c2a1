//! `Follows`: a follower is wherever its character is, once.

use evershard::{
    prelude::*,
    testing::{Player, PlayerStatus},
};

use crate::{protos::*, setup::*};

fn pets() -> PluginSpec {
    plugin("pets", |app| {
        app.replicate::<Crate>(Audience::InRange)
            .persist::<Crate>("crate");
    })
}

fn pet_of(world: &mut TestWorld, player: Player, size: u32) -> Entity {
    let follows = Follows(world.entity(player));
    world.spawn((Crate { size }, Position::new(3.0, 4.0), follows))
}

/// The size of each of the player's followers.
fn sizes(world: &TestWorld, player: Player) -> Vec<u32> {
    let followers = world
        .get::<Followers>(player)
        .into_iter()
        .flat_map(|all| all.iter());
    let mut sizes =
        Vec::from_iter(followers.map(|it| world.world().get::<Crate>(it).unwrap().size));
    sizes.sort();
    sizes
}

#[test]
fn a_follower_leaves_with_its_character_and_returns_beside_it_with_its_id() {
    let (mut world, ada, bob) = TestWorld::new().with_spec(pets()).with_ada_and_bob();
    let pet = pet_of(&mut world, ada, 7);
    world
        .entity_mut(pet)
        .insert((Speed(2.0), Timers::once("hungry", SECOND * 99)));
    world.insert(ada, Position::new(9.0, 9.0));
    world.save();
    let id = world.id_of(pet);
    world.crash();
    let (pet, _) = world.all::<Crate>()[0];
    assert_eq!(world.world().get(pet), Some(&Position::new(3.0, 4.0)));

    world
        .entity_mut(pet)
        .insert((Crate { size: 8 }, Goal(Point::new(50.0, 0.0))));
    world.log_out(ada);
    assert_eq!(world.view(bob).count::<Crate>(), 0);
    world.crash();
    assert!(world.all::<Crate>().is_empty());

    let ada = world.join("ada");
    world.run_ticks(3);
    assert_eq!(
        (sizes(&world, ada), world.view(bob).count::<Crate>()),
        (vec![8], 1)
    );
    let pet = world.world().entity(world.all::<Crate>()[0].0);
    assert_eq!(
        (world.id_of(pet.id()), pet.get()),
        (id, Some(&Owner(world.id(ada))))
    );
    assert_eq!(
        (pet.get(), pet.get()),
        (Some(&Position::new(9.0, 9.0)), Some(&Speed(2.0)))
    );
    assert!(pet.get::<Timers>().unwrap().left("hungry").is_some());
}

#[test]
fn a_teleport_within_the_world_brings_it_along() {
    let (mut world, ada) = TestWorld::new().with_spec(pets()).with_ada();
    let (pet, entity) = (pet_of(&mut world, ada, 1), world.entity(ada));
    let far = Destination::map("test").at(Point::new(500.0, 0.0));
    world.resource_mut::<WorldControl>().teleport(entity, far);
    world.run_ticks(1);
    assert_eq!(world.world().get(pet), Some(&Position::new(500.0, 0.0)));
}

#[test]
fn its_owner_is_its_character_until_it_is_set_free() {
    let (mut world, ada, bob) = TestWorld::new().with_spec(pets()).with_ada_and_bob();
    let (pet, to_bob) = (pet_of(&mut world, ada, 1), Follows(world.entity(bob)));
    world.entity_mut(pet).insert(to_bob);
    assert_eq!(world.world().get(pet), Some(&Owner(world.id(bob))));
    world.entity_mut(pet).remove::<Follows>();
    assert_eq!(world.world().get::<Owner>(pet), None);
}

#[test]
fn a_rider_outlives_its_mount_and_what_has_no_saved_component_travels_unless_transient() {
    let (mut world, ada, bob) = TestWorld::new().with_ada_and_bob();
    let follows = Follows(world.entity(ada));
    let horse = world.spawn((
        Name {
            name: "horse".into(),
        },
        follows,
    ));
    world.spawn((
        Name {
            name: "ghost".into(),
        },
        follows,
        Transient,
    ));
    world.insert(ada, ChildOf(horse));
    world.insert(bob, (ChildOf(horse), follows));
    world.log_out(ada);
    let names = |world: &TestWorld| {
        let mut names = Vec::from_iter(world.all::<Name>().into_iter().map(|(_, it)| it.name));
        names.sort();
        names
    };
    assert_eq!(names(&world), ["bob"]);
    world.join("ada");
    assert_eq!(names(&world), ["ada", "bob", "horse"]);
}

#[test]
fn a_section_that_cannot_be_read_refuses_the_character_and_is_kept() {
    let mut world = TestWorld::new().with_spec(pets());
    let ada = world.store_section("ada", "evershard.follower.9", 1, vec![0xff]);
    let why = world.try_join("ada", &[]).unwrap_err();
    assert!(
        why.contains("`evershard.follower.9` cannot be read"),
        "{why}"
    );
    assert!(world.saved_section(ada, "evershard.follower.9").is_some());

    // Follower 9, with a `crate` of version 2.
    let newer = b"\x08\x09\x12\x09\x0a\x05crate\x10\x02".to_vec();
    world.store_section("bob", "evershard.follower.9", 1, newer);
    let why = world.try_join("bob", &[]).unwrap_err();
    assert!(
        why.contains("a follower's saved `crate`") && why.contains("newer build"),
        "{why}"
    );
}

/// A pet's size names it. One that is despawned leaves a `Score` of that size in the same tick.
#[test]
fn none_is_lost_or_doubled_by_gifts_releases_despawns_logouts_outages_and_crashes() {
    const NAMES: [&str; 3] = ["ada", "bob", "cat"];
    const PETS: u32 = 10;
    for seed in 0..4 {
        let ledger = plugin("ledger", |app| _ = app.persist::<Score>("score"));
        let mut world = TestWorld::new()
            .with_spec(pets())
            .with_spec(ledger)
            .seed(seed);
        let (players, mut random) = (
            NAMES.map(|it| world.join(it)),
            fastrand::Rng::with_seed(seed),
        );
        for pet in 0..PETS {
            pet_of(&mut world, players[pet as usize % 3], 1 << pet);
        }
        world.save();
        for _ in 0..150 {
            let (index, all) = (random.usize(..3), world.all::<Crate>());
            let (player, pet) = (players[index], random.choice(all));
            let is_playing = *world.status(player) == PlayerStatus::Connected;
            match (random.u8(..24), world.find(player), pet) {
                (0..8, Some(to), Some((pet, _))) => _ = world.entity_mut(pet).insert(Follows(to)),
                (8..12, _, Some((pet, _))) => _ = world.entity_mut(pet).remove::<Follows>(),
                (12, _, Some((pet, Crate { size }))) if size < 16 => {
                    world.entity_mut(pet).despawn();
                    world.spawn(Score {
                        points: size.into(),
                    });
                }
                (13..16, Some(it), _) => world.resource_mut::<WorldControl>().kick(it, "out"),
                (16..18, ..) => world.set_store_down(random.bool()),
                (18..20, ..) => {
                    world.set_store_down(false);
                    world.crash();
                }
                (20.., None, _) if !is_playing => {
                    world.set_store_down(false);
                    world.join(NAMES[index]);
                }
                _ => world.resource_mut::<WorldControl>().save_now(),
            }
            world.run_ticks(random.u64(..3));
        }
        world.set_store_down(false);
        world.run_ticks(5);
        world.crash();
        NAMES.iter().for_each(|name| _ = world.join(name));
        let living = world
            .all::<Crate>()
            .into_iter()
            .map(|(_, it)| u64::from(it.size));
        let mut all =
            Vec::from_iter(living.chain(world.all::<Score>().iter().map(|(_, it)| it.points)));
        all.sort();
        assert_eq!(
            all,
            Vec::from_iter((0..PETS).map(|pet| 1 << pet)),
            "seed {seed}"
        );
    }
}

#[test]
fn one_that_is_taken_and_set_free_between_two_commits_stays_saved() {
    let (mut world, ada, bob) = TestWorld::new().with_spec(pets()).with_ada_and_bob();
    let stray = world.spawn(Crate { size: 5 });
    world.save();
    world.set_store_down(true);
    world.run_for(SECOND * 6);
    let (follows, bob) = (Follows(world.entity(ada)), world.entity(bob));
    world.entity_mut(stray).insert(follows);
    // A departure brings the sections up to date, though no commit can go out.
    world.resource_mut::<WorldControl>().kick(bob, "out");
    world.run_ticks(2);
    world.entity_mut(stray).remove::<Follows>();
    world.set_store_down(false);
    world.run_ticks(4);
    world.crash();
    assert_eq!(
        (world.all::<Crate>().len(), sizes(&world, ada)),
        (1, vec![])
    );
}
