//! `Audience::Rule` across a border.

use bevy_ecs::{lifecycle::HookContext, world::DeferredWorld};
use evershard_protocol::proto::Described;

use super::*;

const PRIVATE: &str = "behind the third barrel";

/// A banner is for those with at least as many points as its entity has. Points are private.
fn ranked() -> TestWorld {
    bordered(world_with(|app| {
        let rule = |viewer: EntityRef, subject: EntityRef| {
            let points = |it: EntityRef| it.get::<Score>().map_or(0, |it| it.points);
            points(viewer) >= points(subject)
        };
        app.replicate::<Banner>(Audience::Rule(rule))
            .carry::<Score>();
    }))
}

fn banners(world: &TestWorld, player: Player) -> Vec<String> {
    Vec::from_iter(world.view(player).all::<Banner>().map(|it| it.1.text))
}

#[test]
fn a_rule_follows_both_the_viewer_and_the_subject() {
    let mut world = ranked();
    let [ada, bob] = ["ada", "bob"].map(|it| join_at(&mut world, it, EAST));
    world.insert(ada, Score { points: 5 });
    let thing = (banner("one"), Score { points: 5 }, Position::from(WEST));
    let thing = world.region_at(WEST).spawn(thing).id();
    world.run_ticks(8);
    assert_eq!(
        [ada, bob].map(|it| banners(&world, it)),
        [vec!["one"], vec![]]
    );

    world.insert(ada, Score { points: 4 });
    world.insert(bob, Score { points: 5 });
    world.run_ticks(8);
    assert_eq!(
        [ada, bob].map(|it| banners(&world, it)),
        [vec![], vec!["one"]]
    );

    // What changes in the tick in which the rule turns false is not sent.
    let hidden = (banner(PRIVATE), Score { points: 6 });
    world.region_at(WEST).entity_mut(thing).insert(hidden);
    world.run_ticks(8);
    for player in [ada, bob] {
        assert_eq!(world.view(player).entities().count(), 2);
        assert!(!was_told(&world, player, PRIVATE));
    }
}

#[test]
fn a_viewer_that_loses_a_component_is_judged_without_it() {
    let mut world = ranked();
    let ada = join_at(&mut world, "ada", EAST);
    world.insert(ada, Score { points: 1 });
    (world.region_at(WEST)).spawn((banner("one"), Score { points: 1 }, Position::from(WEST)));
    world.run_ticks(8);
    assert_eq!(banners(&world, ada), ["one"]);
    let entity = world.find(ada).unwrap();
    world.region_at(EAST).entity_mut(entity).remove::<Score>();
    world.run_ticks(4);
    assert_eq!(banners(&world, ada), [""; 0]);
}

#[test]
fn one_entitys_rule_has_the_viewers_account_team_and_place() {
    let mut world = bordered(TestWorld::new());
    let places = [EAST, EAST, EAST, Point::new(20.0, 50.0)];
    let players = [0, 1, 2, 3].map(|it| join_at(&mut world, &format!("p{it}"), places[it]));
    for (index, player) in players.into_iter().enumerate() {
        world.insert(player, Roles::new((index != 1).then_some("staff")));
        world.insert(player, InTeam::new(if index == 2 { "blue" } else { "red" }));
    }
    let rule = Audience::Rule(|viewer, _| {
        viewer.get::<Roles>().unwrap().has("staff")
            && viewer.get() == Some(&InTeam::new("red"))
            && viewer.get::<Position>().unwrap().x < 15.0
            && viewer.get::<Owner>().unwrap().0 == viewer.get::<Character>().unwrap().stable_id()
    });
    (world.region_at(WEST)).spawn((badge(PRIVATE), rule, Position::from(WEST)));
    world.run_ticks(8);
    assert_eq!(
        players.map(|it| was_told(&world, it, PRIVATE)),
        [true, false, false, false]
    );
}

#[test]
fn a_viewer_with_a_component_that_cannot_be_copied_is_shown_nothing() {
    #[derive(Component)]
    struct Blind;

    let mut world = bordered(TestWorld::new());
    let [ada, bob] = ["ada", "bob"].map(|it| join_at(&mut world, it, EAST));
    let rule = Audience::Rule(|viewer, _| !viewer.contains::<Blind>());
    let thing = (badge("plain"), rule, Position::from(WEST));
    let thing = world.region_at(WEST).spawn(thing).id();
    world.run_ticks(8);
    assert_eq!([ada, bob].map(|it| world.view(it).count::<Badge>()), [1, 1]);
    world.insert(bob, Blind);
    world.run_ticks(4);
    (world.region_at(WEST).entity_mut(thing)).insert(badge(PRIVATE));
    world.run_ticks(4);
    assert_eq!(
        [ada, bob].map(|it| was_told(&world, it, PRIVATE)),
        [true, false]
    );
}

#[test]
fn no_viewer_is_taken_for_an_entity_that_the_subjects_region_has_or_had() {
    #[derive(Component)]
    struct Friends(Vec<Entity>);

    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", EAST);
    let west = world.region_at(WEST);
    let gone = Vec::from_iter(west.spawn_batch([(); 500]));
    gone.iter().for_each(|&it| _ = west.despawn(it));
    let last = gone.iter().map(|it| it.index_u32()).max().unwrap();
    let friends = Friends((0..=last).filter_map(Entity::from_raw_u32).collect());
    let [is_friend, is_stranger] = [
        Audience::Rule(|it, subject| subject.get::<Friends>().unwrap().0.contains(&it.id())),
        Audience::Rule(|it, subject| it.id() != subject.id()),
    ];
    west.spawn((badge(PRIVATE), friends, is_friend, Position::from(WEST)));
    west.spawn((badge("for strangers"), is_stranger, Position::from(WEST)));
    world.run_ticks(8);
    assert!(was_told(&world, ada, "for strangers") && !was_told(&world, ada, PRIVATE));
}

#[test]
fn a_rule_that_panics_on_a_copy_shows_nothing_and_costs_no_plugin() {
    let mut world = bordered(world_with(|app| {
        let rule = |viewer: EntityRef, _: EntityRef| viewer.get::<Creation>().unwrap().0.is_empty();
        app.replicate::<Banner>(Audience::Rule(rule));
    }));
    let [ada, bob] = [("ada", WEST), ("bob", EAST)].map(|it| join_at(&mut world, it.0, it.1));
    [ada, bob]
        .iter()
        .for_each(|&it| world.insert(it, Creation(Vec::new())));
    (world.region_at(WEST)).spawn((banner("one"), Position::from(WEST)));
    world.run_ticks(8);
    assert_eq!(
        [ada, bob].map(|it| banners(&world, it)),
        [vec!["one"], vec![]]
    );
}

#[test]
fn a_copy_has_timers_a_walk_and_what_evershard_replicates() {
    let mut world = bordered(TestWorld::new());
    let players = ["ada", "bob", "cy"].map(|it| join_at(&mut world, it, EAST));
    world.insert(players[1], Timers::once("blind", SECOND * 60));
    world.insert(players[2], Speed(0.1));
    world.call(players[2], MoveTo { x: 20.0, z: 50.0 });
    let rule = Audience::Rule(|viewer, _| {
        let is_blind = viewer
            .get::<Timers>()
            .is_some_and(|it| it.left("blind").is_some());
        viewer.contains::<Name>() && !is_blind && !viewer.contains::<Path>()
    });
    world.run_ticks(2);
    (world.region_at(WEST)).spawn((badge(PRIVATE), rule, Position::from(WEST)));
    world.run_ticks(8);
    assert_eq!(
        players.map(|it| was_told(&world, it, PRIVATE)),
        [true, false, false]
    );
}

#[test]
fn a_component_that_only_the_viewers_region_has_a_plugin_for_is_not_overlooked() {
    let mut world = bordered(world_with(|app| {
        if app.world().resource::<WorldInfo>().region() == Some(Region::at(100, EAST)) {
            app.carry::<Score>();
        }
    }));
    let [ada, bob] = ["ada", "bob"].map(|it| join_at(&mut world, it, EAST));
    world.insert(bob, Score::default());
    let rule = Audience::Rule(|viewer, _| !viewer.contains::<Score>());
    (world.region_at(WEST)).spawn((badge(PRIVATE), rule, Position::from(WEST)));
    world.run_ticks(8);
    assert_eq!(
        [ada, bob].map(|it| was_told(&world, it, PRIVATE)),
        [true, false]
    );
}

#[test]
fn a_component_with_a_hook_is_not_copied() {
    fn need_the_world(world: DeferredWorld, _: HookContext) {
        world.resource::<WorldInfo>();
    }
    #[derive(Component, Clone, PartialEq, prost::Message)]
    #[component(on_remove = need_the_world)]
    struct Hooked {}

    impl prost::Name for Hooked {
        const NAME: &str = Ping::NAME;
        const PACKAGE: &str = Ping::PACKAGE;
    }

    impl Described for Hooked {
        const DESCRIPTORS: &[u8] = Ping::DESCRIPTORS;
    }

    let mut world = bordered(world_with(|app| _ = app.carry::<Hooked>()));
    let [ada, bob] = ["ada", "bob"].map(|it| join_at(&mut world, it, EAST));
    world.insert(bob, Hooked {});
    (world.region_at(WEST)).spawn((badge(""), Audience::Rule(|_, _| true), Position::from(WEST)));
    world.run_ticks(8);
    assert_eq!([ada, bob].map(|it| world.view(it).count::<Badge>()), [1, 0]);
    world.insert(bob, Position::new(90.0, 50.0));
    world.run_ticks(8);
    assert_eq!(world.view(ada).count::<Badge>(), 1);
}

#[test]
fn the_rules_of_a_neighbour_that_is_away_allow_nothing() {
    let mut world = ranked();
    let ada = join_at(&mut world, "ada", EAST);
    (world.region_at(WEST)).spawn((banner("one"), Crate { size: 1 }, Position::from(WEST)));
    for (is_away, seen) in [(false, 1), (true, 0), (false, 1)] {
        world.set_region_away(WEST, is_away);
        world.run_for(SECOND);
        let view = world.view(ada);
        assert_eq!([view.count::<Crate>(), view.count::<Banner>()], [1, seen]);
    }
}

#[test]
fn what_a_characters_own_rule_hides_from_its_player_stays_hidden_after_a_crossing() {
    let mut world = bordered(TestWorld::new());
    let [ada, bob] = [("ada", WEST), ("bob", EAST)].map(|it| join_at(&mut world, it.0, it.1));
    let to_others = Audience::Rule(|viewer, subject| viewer.id() != subject.id());
    world.insert(ada, (badge(PRIVATE), AudienceOf::<Badge>::new(to_others)));
    world.call(ada, MoveTo { x: 15.0, z: 50.0 });
    run_until_in(&mut world, ada, EAST);
    world.run_ticks(8);
    assert_eq!(
        [ada, bob].map(|it| was_told(&world, it, PRIVATE)),
        [false, true]
    );
}
