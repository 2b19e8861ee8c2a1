//! Saved components, and reloads.

use evershard::authority::Cause;

use super::*;

fn refusal(scene: &mut Scene) -> String {
    match scene.changes().pop() {
        Some(Change::NotGranted(Cause::Refused(why)) | Change::Lost(Cause::Refused(why))) => why,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_saved_component_is_not_delegated_unless_its_entity_is_transient() {
    let mut scene = Scene::new(Delegation::new().component::<Score>(|_| Ok(())));
    let ada = scene.players[0];
    scene.thing().insert(Score::default());

    scene.offer_to(ada);
    assert!(refusal(&mut scene).starts_with("its Score is saved"));

    scene.thing().insert(Transient);
    scene.hand_to(ada);
}

#[test]
fn a_characters_position_is_a_saved_component() {
    let mut scene = Scene::new(Delegation::new());
    let ada = scene.players[0];
    scene.world.insert(ada, (delegation(), Transient));
    scene.thing = scene.world.entity(ada);

    scene.offer_to(ada);

    assert!(refusal(&mut scene).starts_with("its Position is saved"));
}

#[test]
fn so_is_the_name_of_a_saved_entity() {
    let mut scene = Scene::new(Delegation::new().component::<Name>(|_| Ok(())));
    scene.thing().insert((Name::default(), Score::default()));

    scene.offer_to(scene.players[0]);

    assert!(refusal(&mut scene).starts_with("its Name is saved"));
}

#[test]
fn an_entity_that_becomes_a_saved_one_is_taken_back_before_the_next_write() {
    let mut scene = Scene::new(delegation());
    let ada = scene.players[0];
    let grant = scene.hand_to(ada);

    scene.thing().insert(Score::default());
    scene.write(ada, grant.update().position(5.0, 0.0, 5.0));

    assert_eq!(*scene.get::<Position>(), Position::default());
    assert!(refusal(&mut scene).starts_with("its Position is saved"));
}

#[test]
fn what_the_game_allows_is_saved_and_no_term_outlasts_a_reload() {
    let saved = || {
        Delegation::new()
            .saved_component::<Score>(|_| Ok(()))
            .saved_component::<Position>(|_| Ok(()))
    };
    let mut scene = Scene::new(saved());
    let ada = scene.players[0];
    scene.thing().insert(Score::default());
    let old = scene.hand_to(ada);
    let update = old.update().position(3.0, 0.0, 4.0);
    scene.write(ada, update.set(&Score { points: 5 }));
    scene.world.save();

    scene.world.crash();

    scene.thing = scene.world.all::<Score>()[0].0;
    assert_eq!((scene.primary(), scene.grant(ada)), (None, None));
    assert_eq!(*scene.get::<Position>(), Position::new(3.0, 4.0));
    scene.thing().insert(saved());
    let new = scene.hand_to(ada);
    assert_eq!(new.entity, old.entity);
    scene.write(ada, old.update().set(&Score { points: 6 }));
    assert_eq!(scene.get::<Score>().points, 5);
}
