//! What a primary's writes do.

use std::time::Duration;

use evershard_protocol::proto::authority as wire;

use super::*;

#[test]
fn a_write_reaches_the_others_and_a_repeated_one_is_no_change() {
    let mut fixture = Fixture::new(delegation().component::<Facing>(|_| Ok(())));
    let [ada, bob, _] = fixture.players;
    fixture.thing().insert(Facing::default());
    let grant = fixture.hand_to(ada);
    let update = (grant.update().position(4.0, 1.0, 2.0).facing(1.0)).set(&Crate { size: 9 });

    fixture.write(ada, update.clone());
    let changed = fixture.thing().get_change_ticks::<Crate>().unwrap().changed;
    fixture.write(ada, update);

    let seen = fixture.world.view(bob).entity(grant.entity).unwrap();
    let pose = seen.pose().unwrap();
    assert_eq!(seen.get(), Some(Crate { size: 9 }));
    assert_eq!([pose.x, pose.y, pose.z, pose.yaw.round()], [4., 1., 2., 1.]);
    let ticks = fixture.thing().get_change_ticks::<Crate>().unwrap();
    assert_eq!(ticks.changed, changed);
}

#[test]
fn a_refused_update_changes_nothing_and_voids_those_behind_it() {
    let (mut fixture, ada, grant) = held_by_ada(delegation());

    let moved = grant.update().position(5.0, 0.0, 5.0);
    fixture.write(ada, moved.clone().set(&Crate { size: 101 }));
    fixture.write(ada, moved);

    assert_eq!(*fixture.get::<Position>(), Position::default());
    assert_eq!(fixture.corrections(ada), ["too large"]);
    assert_eq!(fixture.changes()[1], Change::Corrected("too large".into()));
    let renewed = fixture.grant(ada).unwrap();
    assert!(fixture.resizes(ada, &renewed, 1));
}

#[test]
fn bad_values_are_refused_whatever_the_validator_would_say() {
    let panicky = delegation()
        .component::<Facing>(|_| Ok(()))
        .component::<Name>(|_| Ok(()))
        .component::<Gauge>(|write| {
            assert!(write.new.label.is_empty());
            Ok(())
        });
    let mut fixture = Fixture::new(panicky);
    let ada = fixture.players[0];
    fixture
        .thing()
        .insert((Gauge::default(), Facing::default()));
    let grant = fixture.hand_to(ada);
    let long = "l".repeat(900);
    type Spoil<'a> = &'a dyn Fn(authority::Update) -> authority::Update;
    let cases: [(Spoil, &str); 8] = [
        (&|it| it.position(f32::NAN, 0.0, 0.0), "within 100000"),
        (&|it| it.position(0.0, 1e30, 0.0), "within 100000"),
        (&|it| it.facing(f32::INFINITY), "not a valid Facing"),
        (&|it| it.set(&gauge(f32::NAN, 0.0, "")), "not finite"),
        (&|it| it.set(&gauge(0.0, 0.0, &long)), "at most 900"),
        (&|it| it.set(&gauge(0.0, 0.0, "panic")), "could not decide"),
        (&|it| it.set(&Score { points: 1 }), "Score is not delegated"),
        (&|it| it.set(&Name::default()), "has no Name"),
    ];
    for (spoil, reason) in cases {
        fixture.write(ada, spoil(fixture.grant(ada).unwrap().update()));
        let told = fixture.corrections(ada).pop().unwrap();
        assert!(told.contains(reason), "{told}");
    }

    let update = wire::Update {
        entity: grant.entity.0,
        term: fixture.grant(ada).unwrap().term,
        values: vec![wire::Value {
            component: "Crate".into(),
            data: vec![0xff; 20].into(),
        }],
    };
    let updates = vec![wire::Update::default(), update];
    fixture.world.call(ada, wire::WriteDelegated { updates });
    assert!(
        fixture
            .call(ada, wire::ReleaseAuthority::default())
            .is_err()
    );
    let told = fixture.corrections(ada).pop().unwrap();
    assert_eq!(told, "that is not a valid Crate");
    assert_eq!(*fixture.get::<Gauge>(), Gauge::default());

    let far = fixture
        .grant(ada)
        .unwrap()
        .update()
        .position(-1e5, 1e5, 1e5);
    fixture.write(ada, far);
    assert_eq!(fixture.get::<Position>().x, -1e5);
}

#[test]
fn writing_more_often_gains_no_speed() {
    let a_tile_a_tick = Delegation::new().component::<Position>(|write| {
        let ticks = write.elapsed.div_duration_f32(Duration::from_millis(50));
        let is_slow = write.old.distance(*write.new) <= ticks;
        is_slow.then_some(()).ok_or_else(|| "too fast".into())
    });
    let (mut fixture, ada, grant) = held_by_ada(a_tile_a_tick);
    let to = |x: f32| grant.update().position(x, 0.0, 0.0);
    fixture.world.run_ticks(10);
    fixture.write(ada, to(10.0));

    for x in 11..20 {
        fixture.world.call(ada, to(x as f32).into_write());
    }
    fixture.world.run_ticks(2);

    assert_eq!(fixture.get::<Position>().x, 10.0);
    assert_eq!(fixture.corrections(ada), ["too fast"]);
}

#[test]
fn the_servers_own_write_stands_and_the_new_term_comes_with_it() {
    let (mut fixture, ada, _) = held_by_ada(delegation().timeout(SECOND * 60));
    fixture.world.set_link(ada, terrible(), terrible());
    for x in 1..30 {
        let grant = fixture.grant(ada).unwrap();
        let on_its_way = grant.update().position(-5.0, 0.0, 0.0);
        fixture.world.call(ada, on_its_way.into_write());
        fixture.thing().insert(Position::new(x as f32, 0.0));

        let term = |world: &TestWorld| authority::grants(world.view(ada))[0].term;
        fixture.world.run_until(|world| term(world) != grant.term);

        let seen = fixture.world.view(ada).entity(grant.entity).unwrap();
        assert_eq!(seen.pose().unwrap().x, x as f32);
        assert_eq!(fixture.get::<Position>().x, x as f32);
    }
}

#[test]
fn built_in_movement_stands_aside_while_a_client_has_the_position() {
    let mut fixture = Fixture::new(Delegation::new());
    let ada = fixture.players[0];
    fixture.thing = fixture.world.entity(ada);
    let own = Delegation::new().saved_component::<Position>(|_| Ok(()));
    fixture
        .thing()
        .insert((own, Steering(Point::new(1.0, 0.0))));
    let grant = fixture.hand_to(ada);
    let start = *fixture.get::<Position>();

    let refusal = fixture.call(ada, MoveTo { x: 9.0, z: 9.0 }).unwrap_err();
    fixture.thing().insert(Goal(Point::new(9.0, 9.0)));
    fixture.world.run_ticks(5);

    assert_eq!(refusal, "the character's position is delegated");
    assert_eq!(*fixture.get::<Position>(), start);
    assert_eq!(fixture.grant(ada), Some(grant));

    fixture.world.remove_plugin("authority").unwrap();
    fixture.call(ada, MoveTo { x: 2.0, z: 2.0 }).unwrap();
    fixture.world.run_for(SECOND);
    assert_eq!(*fixture.get::<Position>(), Position::new(2.0, 2.0));
}
