//! Who the primary is.

use evershard::authority::Cause;

use super::*;
use crate::scene::SECOND;

#[test]
fn a_handover_waits_for_acceptance_and_then_the_former_primary_is_ignored() {
    let mut scene = Scene::new(delegation());
    let [ada, bob, eve] = scene.players;
    let first = scene.hand_to(ada);
    assert_eq!(first.components, ["Position", "Crate"]);

    scene.offer_to(bob);
    let offer = scene.offer(bob);
    assert!(scene.resizes(ada, &first, 1));
    assert!(!scene.resizes(bob, offer.grant(), 2));
    assert!(scene.call(eve, offer.accept()).is_err());
    let second = scene.accept(bob);

    assert_eq!((scene.primary(), scene.grant(ada)), (Some(bob), None));
    assert!(!scene.resizes(ada, &first, 3) && !scene.resizes(ada, &second, 3));
    assert!(scene.resizes(bob, &second, 4));
    let moved = Change::Lost(Cause::Moved);
    assert_eq!(scene.changes(), [Change::Granted, moved, Change::Granted]);

    scene.hand_to(ada);
    assert!(!scene.resizes(ada, &first, 5), "an old term stays over");
    assert!(scene.call(ada, first.update().into_release()).is_err());
}

#[test]
fn an_offer_that_fails_leaves_the_primary_as_it_is() {
    let mut scene = Scene::new(delegation());
    let [ada, bob, eve] = scene.players;
    let grant = scene.hand_to(ada);

    scene.offer_to(bob);
    let declined = scene.offer(bob);
    scene.call(bob, declined.decline()).unwrap();
    scene.offer_to(eve);
    scene.world.disconnect(eve);
    scene.world.run_ticks(1);
    scene.offer_to(bob);
    let ignored = scene.offer(bob);
    (0..25).for_each(|_| scene.write(ada, grant.update()));

    assert!(scene.call(bob, ignored.accept()).is_err());
    assert!(scene.resizes(ada, &grant, 1));
    let failed = [Cause::Released, Cause::Gone, Cause::TimedOut].map(Change::NotGranted);
    assert_eq!(scene.changes()[1..], failed);
}

#[test]
fn the_game_refuses_an_offer_an_acceptance_or_a_request() {
    let no_gauges = delegation().on_request().check_handover(|handover| {
        match (handover.to.contains::<Gauge>(), handover.from) {
            (true, _) => Err("hands full".into()),
            (_, Some(_)) if handover.requested => Err("taken".into()),
            _ => Ok(()),
        }
    });
    let mut scene = Scene::new(no_gauges);
    let [ada, bob, eve] = scene.players;
    scene.offer_to(ada);
    let offer = scene.offer(ada);
    assert!(scene.request(bob).unwrap_err().contains("being offered"));
    scene.world.insert(ada, Gauge::default());

    assert_eq!(scene.call(ada, offer.accept()), Err("hands full".into()));
    scene.offer_to(ada);
    assert_eq!(scene.request(bob), Ok(()));
    assert_eq!(scene.request(eve), Err("taken".into()));

    let refused = Change::NotGranted(Cause::Refused("hands full".into()));
    assert_eq!(scene.changes(), [refused.clone(), refused, Change::Granted]);
    assert_eq!(scene.primary(), Some(bob));
}

#[test]
fn a_request_tells_nothing_of_what_is_hidden_and_a_delegation_shows_nothing() {
    let mut scene = Scene::new(delegation());
    let [ada, bob, _] = scene.players;
    let missing = scene.call(ada, authority::request(StableId { id: 77 }.into()));
    assert!(missing.is_err());
    assert_eq!(scene.request(ada), missing, "the game has not allowed it");

    let bobs = Owner(scene.world.id(bob));
    let open = delegation().on_request().or_nearest();
    scene.thing().insert((open, Audience::Owner, bobs));
    scene.world.run_ticks(5);
    assert_eq!(scene.request(ada), missing);
    assert_eq!(scene.request(bob), Ok(()));
    scene.world.disconnect(bob);
    scene.world.run_ticks(5);

    assert_eq!(scene.get::<Delegation>().candidate(), None);
    assert_eq!(scene.world.view(ada).count::<Crate>(), 0);
}

#[test]
fn when_the_primary_drops_the_nearest_are_asked_in_turn_and_then_the_server_keeps_it() {
    let mut scene = Scene::new(delegation().or_nearest());
    let [ada, bob, eve] = scene.players;
    scene.hand_to(eve);

    scene.world.disconnect(eve);
    scene.offer(ada);
    assert_eq!(scene.primary(), None);
    let grant = scene.accept(bob);
    assert!(scene.resizes(bob, &grant, 1));

    scene.world.run_for(SECOND * 10);
    assert_eq!(scene.primary(), None);
    assert_eq!(scene.get::<Delegation>().candidate(), None);
    let unanswered = Change::NotGranted(Cause::TimedOut);
    let (gone, silent) = (Change::Lost(Cause::Gone), Change::Lost(Cause::TimedOut));
    let expected = [
        gone,
        unanswered.clone(),
        Change::Granted,
        silent,
        unanswered,
    ];
    assert_eq!(scene.changes()[1..], expected);
}

#[test]
fn a_primary_that_drops_in_the_middle_of_a_handover_leaves_it_to_the_server_until_accepted() {
    let mut scene = Scene::new(delegation());
    let [ada, bob, _] = scene.players;
    scene.hand_to(ada);
    scene.offer_to(bob);

    scene.world.log_out(ada);
    assert_eq!(scene.primary(), None);
    scene.accept(bob);
    assert_eq!(scene.primary(), Some(bob));
}

#[test]
fn each_way_back_to_the_server_ends_the_term() {
    let ways: [(fn(&mut Scene, Player), Cause); 6] = [
        (|it, _| it.delegation().reclaim(), Cause::Reclaimed),
        (
            |it, _| _ = it.thing().remove::<Delegation>(),
            Cause::Reclaimed,
        ),
        (
            |it, _| _ = it.thing().insert(delegation()),
            Cause::Reclaimed,
        ),
        (|it, _| it.world.run_for(SECOND * 2), Cause::TimedOut),
        (
            |it, ada| {
                it.world.disconnect(ada);
                it.world.run_ticks(1);
                it.world.resume(ada).unwrap();
            },
            Cause::Gone,
        ),
        (
            |it, _| {
                it.world.remove_plugin("authority").unwrap();
                assert_eq!(it.primary(), None);
                it.world.add_plugin("authority").unwrap();
            },
            Cause::Reclaimed,
        ),
    ];
    for (index, (way, cause)) in ways.into_iter().enumerate() {
        let mut scene = Scene::new(delegation());
        let ada = scene.players[0];
        let grant = scene.hand_to(ada);

        way(&mut scene, ada);
        scene.world.run_ticks(2);

        assert!(!scene.resizes(ada, &grant, 1), "{index}");
        assert_eq!((scene.primary(), scene.grant(ada)), (None, None), "{index}");
        assert_eq!(scene.changes()[1..], [Change::Lost(cause)], "{index}");
    }
}

#[test]
fn a_new_connection_keeps_the_grant_under_another_term() {
    let mut scene = Scene::new(delegation());
    let ada = scene.players[0];
    let old = scene.hand_to(ada);

    scene.world.resume(ada).unwrap();
    scene.world.run_ticks(2);

    let new = scene.grant(ada).unwrap();
    assert!(!scene.resizes(ada, &old, 1) && scene.resizes(ada, &new, 2));
}

#[test]
fn a_despawn_ends_its_grant() {
    let mut scene = Scene::new(delegation());
    let ada = scene.players[0];
    let grant = scene.hand_to(ada);

    scene.thing().despawn();
    scene.write(ada, grant.update().set(&Crate { size: 1 }));

    let me = scene.world.view(ada).me().unwrap();
    assert!(me.components().all(|(name, _)| name.ends_with(".Name")));
}

#[test]
fn a_release_brings_its_last_values_and_counts_even_if_they_are_refused() {
    let mut scene = Scene::new(delegation());
    let ada = scene.players[0];
    for size in [7, 700] {
        let last = scene.hand_to(ada).update().set(&Crate { size });
        assert_eq!(scene.call(ada, last.into_release()), Ok(()));
        assert_eq!((scene.primary(), scene.get::<Crate>().size), (None, 7));
    }
}

#[test]
fn a_client_holds_a_limited_number() {
    let mut scene = Scene::new(delegation().on_request());
    let ada = scene.players[0];
    let character = scene.world.entity(ada);
    for _ in 0..70 {
        let offered = delegation().offered_to(character);
        (scene.world).spawn((Crate::default(), Position::default(), offered));
    }
    scene.world.run_ticks(5);

    let offers = authority::offers(scene.world.view(ada));
    assert_eq!(offers.len(), 64);
    assert!(scene.request(ada).unwrap_err().contains("at most 64"));
    scene.call(ada, offers[0].decline()).unwrap();
    assert_eq!(scene.request(ada), Ok(()));
}

#[test]
fn a_game_without_the_plugin_has_none_of_it_in_its_schema() {
    let mut world = TestWorld::new();
    let ada = world.join("ada");
    let schema = world.view(ada).schema();
    let mut names = schema.callable_names().chain(schema.component_names());
    assert!(names.all(|name| !name.contains("authority")));
}
