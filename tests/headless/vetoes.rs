//! Gameplay's vetoes of moves, portals and logouts.

use evershard::{
    PathError,
    client::CloseReason,
    prelude::*,
    testing::{Player, PlayerStatus},
};

use crate::{protos::*, setup::*};

/// A `Badge` is its own reason.
fn badge_of(entity: EntityRef<'_>, _: &World) -> Option<String> {
    entity.get::<Badge>().map(|badge| badge.text.clone())
}

fn in_combat() -> (TestWorld, Player) {
    let world = world_with(|app| _ = app.persist::<Badge>("badge").veto_logout(badge_of));
    let (mut world, ada) = world.grace(SECOND).with_ada();
    world.insert(ada, badge("you are in combat"));
    (world, ada)
}

fn take_badge(world: &mut TestWorld, player: Player) {
    let entity = world.entity(player);
    world.entity_mut(entity).remove::<Badge>();
}

#[test]
fn a_vetoed_move_is_refused_and_one_under_way_stops() {
    let world = world_with(|app| _ = app.veto_move(badge_of));
    let (mut world, ada) = world
        .with_spec(listening_for::<WalkEnded>("ends"))
        .with_ada();
    world.call(ada, MoveTo { x: 30.0, z: 0.0 });
    world.run_ticks(5);
    let stunned_at = position(&world, ada);
    world.insert(ada, badge("you are stunned"));
    world.run_ticks(3);
    assert_eq!(problems(&world, ada), ["you are stunned"]);
    assert_eq!(heard::<WalkEnded>(&world)[0].result, Err(PathError::Vetoed));

    assert_eq!(
        world.refused(ada, MoveTo { x: 9.0, z: 9.0 }),
        "you are stunned"
    );
    assert_eq!(
        world.refused(ada, Steer { dx: 1.0, dz: 0.0 }),
        "you are stunned"
    );
    let stop = world.call(ada, Stop {});
    world.run_ticks(2);
    assert_eq!(
        world.outcome(ada, stop),
        Some(&evershard::client::CallOutcome::Applied)
    );
    assert_eq!(
        (position(&world, ada), problems(&world, ada).len()),
        (stunned_at, 1)
    );
    assert!(position_error(&world, ada, world.entity(ada)) < 0.02);

    take_badge(&mut world, ada);
    world.call(ada, MoveTo { x: 9.0, z: 9.0 });
    world.run_until(|world| position(world, ada) == Point::new(9.0, 9.0));
}

#[test]
fn every_rule_of_a_plugin_counts_for_any_entity_and_goes_with_its_plugin() {
    let mut world = world_with(|app| {
        app.veto_move(|_, _| None::<&str>)
            .veto_move(|it, _| it.contains::<Crate>().then_some("too heavy"));
    });
    let heavy = world.spawn((Crate::default(), Steering(Point::new(1.0, 0.0))));
    world.run_ticks(2);
    assert_eq!(world.world().get(heavy), Some(&Position::default()));
    world.remove_plugin("game").unwrap();
    world
        .entity_mut(heavy)
        .insert(Steering(Point::new(1.0, 0.0)));
    world.run_ticks(2);
    assert_ne!(world.world().get(heavy), Some(&Position::default()));
}

#[test]
fn every_creation_check_of_a_plugin_counts() {
    let mut world = world_with(|app| {
        app.check_creation(|_| Ok(()))
            .check_creation(|_| Err("closed".into()));
    });
    assert_eq!(world.try_join("ada", &[]), Err("closed".into()));
}

#[test]
fn a_rule_that_panics_is_its_plugins_panic() {
    let world = world_with(|app| _ = app.veto_move(|_, _| -> Option<&str> { panic!("oops") }));
    let (mut world, ada) = world.recover_from_panics().with_ada();
    world.call(ada, MoveTo { x: 1.0, z: 0.0 });
    world.run_ticks(2);
    assert_eq!(world.panics()[0].plugin, "game");
}

#[test]
fn a_vetoed_portal_leads_nowhere_and_says_why() {
    let locks = plugin("locks", |app| {
        app.veto_portal(|ship, portal, _| {
            (portal.name == "To belt" && !ship.contains::<Badge>()).then_some("you have no key")
        });
    });
    let (mut world, ada) = crate::game::ships()
        .test_world()
        .with_spec(locks)
        .with_ada();
    let walk_in = |world: &mut TestWorld| {
        world.insert(ada, Position::new(30.5, 13.5));
        world.call(ada, MoveTo { x: 32.5, z: 13.5 });
        world.run_for(SECOND);
    };
    walk_in(&mut world);
    assert_eq!(problems(&world, ada), ["you have no key"]);
    assert_eq!(world.status(ada), &PlayerStatus::Connected);
    world.insert(ada, badge("key"));
    walk_in(&mut world);
    assert_eq!(world.status(ada), &PlayerStatus::Teleported("belt".into()));
}

#[test]
fn a_vetoed_logout_says_why_and_play_goes_on() {
    let (mut world, ada) = in_combat();
    assert_eq!(world.try_log_out(ada), Err("you are in combat".into()));
    world.call(ada, MoveTo { x: 1.0, z: 0.0 });
    world.run_until(|world| position(world, ada).x == 1.0);
    world.insert(ada, badge(&"é".repeat(999)));
    assert_eq!(world.try_log_out(ada), Err("é".repeat(128)));
    take_badge(&mut world, ada);
    assert_eq!(world.try_log_out(ada), Ok(()));
}

#[test]
fn hanging_up_is_no_way_out_until_the_veto_ends_or_its_time_is_up() {
    let (mut world, ada) = in_combat();
    world.disconnect(ada);
    world.run_for(SECOND * 5);
    take_badge(&mut world, ada);
    world.run_ticks(2);
    assert_eq!(world.find(ada), None);

    let ada = world.join("ada");
    world.insert(ada, badge("for ever"));
    world.disconnect(ada);
    world.run_for(SECOND * 120);
    assert!(world.find(ada).is_some());
    world.run_for(SECOND * 2);
    assert_eq!(world.find(ada), None);
}

#[test]
fn a_kick_is_not_vetoed() {
    let (mut world, ada) = in_combat();
    let entity = world.entity(ada);
    world
        .resource_mut::<WorldControl>()
        .kick(entity, "cheating");
    world.run_ticks(4);
    let kicked = PlayerStatus::Closed(CloseReason::Kicked, "cheating".into());
    assert_eq!(world.status(ada), &kicked);
}
