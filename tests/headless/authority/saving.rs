//! Saved components, and reloads.

use evershard::authority::Cause;

use super::*;

fn refusal(fixture: &mut Fixture) -> String {
    match fixture.changes().pop() {
        Some(Change::NotGranted(Cause::Refused(why)) | Change::Lost(Cause::Refused(why))) => why,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_saved_component_is_not_delegated_unless_its_entity_is_transient() {
    let mut fixture = Fixture::new(Delegation::new().component::<Score>(|_| Ok(())));
    let ada = fixture.players[0];
    fixture.thing().insert(Score::default());

    fixture.offer_to(ada);
    assert!(refusal(&mut fixture).starts_with("its Score is saved"));

    fixture.thing().insert(Transient);
    fixture.hand_to(ada);
}

#[test]
fn a_characters_position_is_a_saved_component() {
    let mut fixture = Fixture::new(Delegation::new());
    let ada = fixture.players[0];
    fixture.world.insert(ada, (delegation(), Transient));
    fixture.thing = fixture.world.entity(ada);

    fixture.offer_to(ada);

    assert!(refusal(&mut fixture).starts_with("its Position is saved"));
}

#[test]
fn so_is_the_name_of_a_saved_entity() {
    let mut fixture = Fixture::new(Delegation::new().component::<Name>(|_| Ok(())));
    fixture.thing().insert((Name::default(), Score::default()));

    fixture.offer_to(fixture.players[0]);

    assert!(refusal(&mut fixture).starts_with("its Name is saved"));
}

#[test]
fn an_entity_that_becomes_a_saved_one_is_taken_back_before_the_next_write() {
    let (mut fixture, ada, grant) = held_by_ada(delegation());

    fixture.thing().insert(Score::default());
    fixture.write(ada, grant.update().position(5.0, 0.0, 5.0));

    assert_eq!(*fixture.get::<Position>(), Position::default());
    assert!(refusal(&mut fixture).starts_with("its Position is saved"));
}

#[test]
fn what_the_game_allows_is_saved_and_no_term_outlasts_a_reload() {
    let saved = || {
        Delegation::new()
            .saved_component::<Score>(|_| Ok(()))
            .saved_component::<Position>(|_| Ok(()))
    };
    let mut fixture = Fixture::new(saved());
    let ada = fixture.players[0];
    fixture.thing().insert(Score::default());
    let old = fixture.hand_to(ada);
    let update = old.update().position(3.0, 0.0, 4.0);
    fixture.write(ada, update.set(&Score { points: 5 }));
    fixture.world.save();

    fixture.world.crash();

    fixture.thing = fixture.world.all::<Score>()[0].0;
    assert_eq!((fixture.primary(), fixture.grant(ada)), (None, None));
    assert_eq!(*fixture.get::<Position>(), Position::new(3.0, 4.0));
    fixture.thing().insert(saved());
    let new = fixture.hand_to(ada);
    assert_eq!(new.entity, old.entity);
    fixture.write(ada, old.update().set(&Score { points: 6 }));
    assert_eq!(fixture.get::<Score>().points, 5);
}
