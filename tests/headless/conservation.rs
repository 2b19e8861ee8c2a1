//! Ordinary gameplay code neither loses nor doubles what is saved.

use evershard::{
    bevy_ecs::entity_disabling::Disabled, prelude::*, prost::Message as _, testing::Player,
};

use crate::{protos::*, setup::*};

fn bank() -> PluginSpec {
    plugin("bank", |app| {
        app.persist::<Score>("score")
            .init_resource::<Weather>()
            .persist_resource::<Weather>("weather");
    })
}

/// `Award` moves points from the caller into a saved crate, and `Double` from the weather.
fn trade() -> PluginSpec {
    fn pack(
        (mut own, mut common): (MessageReader<Call<Award>>, MessageReader<Call<Double>>),
        mut scores: Query<&mut Score>,
        mut weather: ResMut<Weather>,
        mut commands: Commands,
    ) {
        for call in own.read() {
            scores.get_mut(call.caller).unwrap().points -= call.points;
            let size = call.points as u32;
            commands.spawn(Crate { size });
        }
        for _ in common.read() {
            let size = std::mem::take(&mut weather.rain);
            commands.spawn(Crate { size });
        }
    }
    plugin("trade", |app| {
        app.persist::<Crate>("crate")
            .init_resource::<Weather>()
            .accept::<Award>()
            .accept::<Double>()
            .add_systems(Update, pack);
    })
}

fn packed(world: &TestWorld) -> u32 {
    world.all::<Crate>().iter().map(|(_, it)| it.size).sum()
}

fn saved_points(world: &TestWorld, player: Player) -> u64 {
    let (_, bytes) = world.saved_section(player, "score").unwrap();
    Score::decode(bytes).unwrap().points
}

#[test]
fn what_another_plugin_still_moves_stays_saved_without_its_own() {
    let mut world = TestWorld::new().with_spec(bank()).with_spec(trade());
    let ada = world.join("ada");
    world.insert(ada, Score { points: 500 });
    world.resource_mut::<Weather>().rain = 7;
    world.remove_plugin("bank").unwrap();
    world.call(ada, Award { points: 200 });
    world.save();
    world.crash();
    assert_eq!((points(&world, ada), packed(&world)), (300, 200));

    world.call(ada, Award { points: 100 });
    world.call(ada, Double {});
    world.run_ticks(2);
    world.log_out(ada);
    world.crash();
    world.add_plugin("bank").unwrap();
    world.join("ada");
    let rain = world.resource::<Weather>().rain;
    assert_eq!((points(&world, ada), packed(&world), rain), (200, 307, 0));
}

#[test]
fn a_map_that_never_ran_the_plugin_may_use_its_type_unsaved() {
    let world = TestWorld::new().with_spec(bank()).with_spec(trade());
    let mut world = on_a_map_with("trade", world).without("bank");
    let ada = world.store_section("ada", "score", 1, Score { points: 500 }.encode_to_vec());
    world.join("ada");
    world.insert(ada, Score { points: 1 });
    world.log_out(ada);
    assert_eq!(saved_points(&world, ada), 500);
}

#[test]
fn a_disabled_entity_is_saved_and_comes_back_disabled() {
    #[derive(Component)]
    struct Stowed;
    let stowing = plugin("stowing", |app| {
        app.register_disabling_component::<Stowed>()
    });
    let mut world = TestWorld::new().with_spec(stowing).with_spec(bank());
    let ada = world.join("ada");
    let chest = world.spawn(Score { points: 500 });
    world.save();
    let emptied = (Disabled, Score { points: 0 });
    world.entity_mut(chest).insert(emptied);
    world.spawn((Stowed, Score { points: 100 }));
    world.insert(ada, (Disabled, Score { points: 400 }));
    world.save();
    assert_eq!(saved_points(&world, ada), 400);

    world.crash();
    let world = world.world_mut();
    let mut all = world.query_filtered::<(&Score, Has<Disabled>), Without<Character>>();
    let mut all: Vec<_> = all.iter(world).map(|(it, off)| (it.points, off)).collect();
    all.sort_unstable();
    assert_eq!(all, [(0, true), (100, false)]);
}

#[test]
fn saved_children_outlast_a_logout_and_find_their_parent_again() {
    let parent_of = |world: &TestWorld, size| {
        let all = world.all::<Crate>();
        let (entity, _) = all.iter().find(|(_, it)| it.size == size).unwrap();
        (*entity, world.world().get(*entity).map(ChildOf::parent))
    };
    let (mut world, ada) = TestWorld::new().with_spec(trade()).with_ada();
    let bag = world.spawn((Crate { size: 1 }, ChildOf(world.entity(ada))));
    world.spawn((Crate { size: 2 }, ChildOf(bag)));
    let halo = world.spawn((Badge::default(), ChildOf(world.entity(ada))));
    world.spawn((Crate { size: 4 }, ChildOf(halo)));
    for crashes in [false, true] {
        world.log_out(ada);
        world.save();
        if crashes {
            world.crash();
        }
        assert_eq!((packed(&world), world.all::<Badge>().len()), (7, 0));
        assert_eq!(parent_of(&world, 1).1, None);
        world.join("ada");
        let (bag, owner) = parent_of(&world, 1);
        assert_eq!(owner, Some(world.entity(ada)));
        assert_eq!(parent_of(&world, 2).1, Some(bag));
        assert_eq!(parent_of(&world, 4).1, None);
    }
}

#[derive(Component, Clone)]
struct Monster;

#[derive(Component, Clone)]
struct Glow;

/// Players and monsters both have a `Score`, which `bank` persists.
fn monsters() -> PluginSpec {
    fn spawn(mut commands: Commands) {
        commands.spawn((Monster, Score { points: 1 }, Position::default()));
    }
    fn glow(dull: Query<(Entity, &Score), Without<Glow>>, mut commands: Commands) {
        for (entity, _) in dull.iter().filter(|(_, score)| score.points != 2) {
            commands.entity(entity).insert(Glow);
        }
    }
    plugin("monsters", |app| {
        app.add_systems(Startup, spawn.run_if(not(any_with_component::<Monster>)))
            .add_systems(Update, glow);
    })
}

#[test]
fn a_monster_does_not_come_back_by_halves_and_all_else_does_come_back() {
    let mut world = (TestWorld::new().with_spec(bank()).with_spec(trade())).with_spec(monsters());
    let ada = world.join("ada");
    world.insert(ada, Score { points: 100 });
    // Whole; made whole again by `glow`; saved for a component of its own; once whole.
    world.spawn(Score { points: 2 });
    world.spawn(Score { points: 3 });
    world.spawn((Score { points: 4 }, Crate::default(), Badge::default()));
    let falling = world.spawn((Score { points: 5 }, Badge::default()));
    world.save();
    world.entity_mut(falling).remove::<Badge>();
    world.log_out(ada);
    for _ in 0..2 {
        world.save();
        world.crash();
        let mut all: Vec<_> = world.all::<Score>().iter().map(|it| it.1.points).collect();
        all.sort_unstable();
        assert_eq!(all, vec![1, 2, 3, 4, 5]);
        assert_eq!(world.all::<Monster>().len(), 1);
    }
}
