//! Who the primary is.

use evershard::authority::Cause;

use super::*;

#[test]
fn a_handover_waits_for_acceptance_and_then_the_former_primary_is_ignored() {
    let mut fixture = Fixture::new(delegation());
    let [ada, bob, eve] = fixture.players;
    let first = fixture.hand_to(ada);
    assert_eq!(first.components, ["Position", "Crate"]);

    fixture.offer_to(bob);
    let offer = fixture.offer(bob);
    assert!(fixture.resizes(ada, &first, 1));
    assert!(!fixture.resizes(bob, offer.grant(), 2));
    assert!(fixture.call(eve, offer.accept()).is_err());
    let second = fixture.accept(bob);

    assert_eq!((fixture.primary(), fixture.grant(ada)), (Some(bob), None));
    assert!(!fixture.resizes(ada, &first, 3) && !fixture.resizes(ada, &second, 3));
    assert!(fixture.resizes(bob, &second, 4));
    let moved = Change::Lost(Cause::Moved);
    assert_eq!(fixture.changes(), [Change::Granted, moved, Change::Granted]);

    fixture.hand_to(ada);
    assert!(!fixture.resizes(ada, &first, 5), "an old term stays over");
    assert!(fixture.call(ada, first.update().into_release()).is_err());
}

#[test]
fn an_offer_that_fails_leaves_the_primary_as_it_is() {
    let mut fixture = Fixture::new(delegation());
    let [ada, bob, eve] = fixture.players;
    let grant = fixture.hand_to(ada);

    fixture.offer_to(bob);
    let declined = fixture.offer(bob);
    fixture.call(bob, declined.decline()).unwrap();
    fixture.offer_to(eve);
    fixture.world.disconnect(eve);
    fixture.world.run_ticks(1);
    fixture.offer_to(bob);
    let ignored = fixture.offer(bob);
    (0..25).for_each(|_| fixture.write(ada, grant.update()));

    assert!(fixture.call(bob, ignored.accept()).is_err());
    assert!(fixture.resizes(ada, &grant, 1));
    let failed = [Cause::Released, Cause::Gone, Cause::TimedOut].map(Change::NotGranted);
    assert_eq!(fixture.changes()[1..], failed);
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
    let mut fixture = Fixture::new(no_gauges);
    let [ada, bob, eve] = fixture.players;
    fixture.offer_to(ada);
    let offer = fixture.offer(ada);
    assert!(fixture.request(bob).unwrap_err().contains("being offered"));
    fixture.world.insert(ada, Gauge::default());

    assert_eq!(fixture.call(ada, offer.accept()), Err("hands full".into()));
    fixture.offer_to(ada);
    assert_eq!(fixture.request(bob), Ok(()));
    assert_eq!(fixture.request(eve), Err("taken".into()));

    let refused = Change::NotGranted(Cause::Refused("hands full".into()));
    assert_eq!(
        fixture.changes(),
        [refused.clone(), refused, Change::Granted]
    );
    assert_eq!(fixture.primary(), Some(bob));
}

#[test]
fn a_request_tells_nothing_of_what_is_hidden_and_a_delegation_shows_nothing() {
    let mut fixture = Fixture::new(delegation());
    let [ada, bob, _] = fixture.players;
    let missing = fixture.call(ada, authority::request(StableId { id: 77 }.into()));
    assert!(missing.is_err());
    assert_eq!(fixture.request(ada), missing, "the game has not allowed it");

    let bobs = Owner(fixture.world.id(bob));
    let open = delegation().on_request().or_nearest();
    fixture.thing().insert((open, Audience::Owner, bobs));
    fixture.world.run_ticks(5);
    assert_eq!(fixture.request(ada), missing);
    assert_eq!(fixture.request(bob), Ok(()));
    fixture.world.disconnect(bob);
    fixture.world.run_ticks(5);

    assert_eq!(fixture.get::<Delegation>().candidate(), None);
    assert_eq!(fixture.world.view(ada).count::<Crate>(), 0);
}

#[test]
fn when_the_primary_drops_the_nearest_are_asked_in_turn_and_then_the_server_keeps_it() {
    let mut fixture = Fixture::new(delegation().or_nearest());
    let [ada, bob, eve] = fixture.players;
    fixture.hand_to(eve);

    fixture.world.disconnect(eve);
    fixture.offer(ada);
    assert_eq!(fixture.primary(), None);
    let grant = fixture.accept(bob);
    assert!(fixture.resizes(bob, &grant, 1));

    fixture.world.run_for(SECOND * 10);
    assert_eq!(fixture.primary(), None);
    assert_eq!(fixture.get::<Delegation>().candidate(), None);
    let unanswered = Change::NotGranted(Cause::TimedOut);
    let (gone, silent) = (Change::Lost(Cause::Gone), Change::Lost(Cause::TimedOut));
    let expected = [
        gone,
        unanswered.clone(),
        Change::Granted,
        silent,
        unanswered,
    ];
    assert_eq!(fixture.changes()[1..], expected);
}

#[test]
fn a_primary_that_drops_in_the_middle_of_a_handover_leaves_it_to_the_server_until_accepted() {
    let mut fixture = Fixture::new(delegation());
    let [ada, bob, _] = fixture.players;
    fixture.hand_to(ada);
    fixture.offer_to(bob);

    fixture.world.log_out(ada);
    assert_eq!(fixture.primary(), None);
    fixture.accept(bob);
    assert_eq!(fixture.primary(), Some(bob));
}

#[test]
fn each_way_back_to_the_server_ends_the_term() {
    #[track_caller]
    fn ends(cause: Cause, way: fn(&mut Fixture, Player)) {
        let (mut fixture, ada, grant) = held_by_ada(delegation());

        way(&mut fixture, ada);
        fixture.world.run_ticks(2);

        assert!(!fixture.resizes(ada, &grant, 1));
        assert_eq!((fixture.primary(), fixture.grant(ada)), (None, None));
        assert_eq!(fixture.changes()[1..], [Change::Lost(cause)]);
    }
    use Cause::{Gone, Reclaimed, TimedOut};
    ends(Reclaimed, |it, _| it.delegation().reclaim());
    ends(Reclaimed, |it, _| _ = it.thing().remove::<Delegation>());
    ends(Reclaimed, |it, _| _ = it.thing().insert(delegation()));
    ends(TimedOut, |it, _| it.world.run_for(SECOND * 2));
    ends(Gone, |it, ada| {
        it.world.disconnect(ada);
        it.world.run_ticks(1);
        it.world.resume(ada).unwrap();
    });
    ends(Reclaimed, |it, _| {
        it.world.remove_plugin("authority").unwrap();
        assert_eq!(it.primary(), None);
        it.world.add_plugin("authority").unwrap();
    });
}

#[test]
fn a_new_connection_keeps_the_grant_under_another_term() {
    let (mut fixture, ada, old) = held_by_ada(delegation());

    fixture.world.resume(ada).unwrap();
    fixture.world.run_ticks(2);

    let new = fixture.grant(ada).unwrap();
    assert!(!fixture.resizes(ada, &old, 1) && fixture.resizes(ada, &new, 2));
}

#[test]
fn a_despawn_ends_its_grant() {
    let (mut fixture, ada, grant) = held_by_ada(delegation());

    fixture.thing().despawn();
    fixture.write(ada, grant.update().set(&Crate { size: 1 }));

    let me = fixture.world.view(ada).me().unwrap();
    assert!(me.components().all(|(name, _)| name.ends_with(".Name")));
}

#[test]
fn a_release_brings_its_last_values_and_counts_even_if_they_are_refused() {
    let mut fixture = Fixture::new(delegation());
    let ada = fixture.players[0];
    for size in [7, 700] {
        let last = fixture.hand_to(ada).update().set(&Crate { size });
        assert_eq!(fixture.call(ada, last.into_release()), Ok(()));
        assert_eq!((fixture.primary(), fixture.get::<Crate>().size), (None, 7));
    }
}

#[test]
fn a_client_holds_a_limited_number() {
    let mut fixture = Fixture::new(delegation().on_request());
    let ada = fixture.players[0];
    let character = fixture.world.entity(ada);
    for _ in 0..70 {
        let offered = delegation().offered_to(character);
        (fixture.world).spawn((Crate::default(), Position::default(), offered));
    }
    fixture.world.run_ticks(5);

    let offers = authority::offers(fixture.world.view(ada));
    assert_eq!(offers.len(), 64);
    assert!(fixture.request(ada).unwrap_err().contains("at most 64"));
    fixture.call(ada, offers[0].decline()).unwrap();
    assert_eq!(fixture.request(ada), Ok(()));
}

#[test]
fn a_game_without_the_plugin_has_none_of_it_in_its_schema() {
    let (world, ada) = TestWorld::new().with_ada();
    let schema = world.view(ada).schema();
    let mut names = schema.callable_names().chain(schema.component_names());
    assert!(names.all(|name| !name.contains("authority")));
}
