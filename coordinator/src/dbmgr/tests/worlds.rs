use super::*;

on_each_store! {
    a_key_has_one_open_world_and_ids_are_not_reused,
    placing_compares_space_and_epoch_and_only_that_space_loads,
    loading_raises_the_epoch_and_reads_the_held_characters,
    closing_raises_the_epoch_and_releases_characters_as_committed,
    a_public_world_keeps_its_state_and_a_dungeon_does_not,
}

async fn a_key_has_one_open_world_and_ids_are_not_reused(db: Db) {
    let (other, first) = (db.open_world("harbor", "1").await, db.world("harbor").await);
    assert_eq!(db.open_world("harbor", "0").await.id, first.id);
    db.close(first).await;
    let (second, belt) = (db.world("harbor").await, db.world("belt").await);
    assert!(second.id > first.id);

    let list = async |map: &str, world| {
        let map = map.into();
        let rows = db
            .call(ListWorlds {
                map,
                world,
                ..ListWorlds::default()
            })
            .await
            .worlds;
        rows.iter().map(|row| row.id).collect::<Vec<_>>()
    };
    assert_eq!(list("", 0).await, [other.id, second.id, belt.id]);
    assert_eq!(list("harbor", 0).await, [other.id, second.id]);
    assert_eq!(list("", belt.id).await, [belt.id]);
    assert!(list("harbor", belt.id).await.is_empty());
    assert!(list("", first.id).await.is_empty());
}

async fn placing_compares_space_and_epoch_and_only_that_space_loads(db: Db) {
    let World { id, epoch, .. } = db.world("harbor").await;
    let place = async |expected_space, expected_epoch, space| {
        let place = PlaceWorld {
            world: id,
            expected_space,
            expected_epoch,
            space,
            map_hash: space * 10,
        };
        db.call(place).await.world.unwrap().space
    };
    assert_eq!(place(SPACE, epoch - 1, 8).await, SPACE);
    assert_eq!(place(SPACE, epoch, 8).await, 8);
    assert_eq!(place(SPACE, epoch, 9).await, 8);
    let load = loading(id, 0);
    assert_eq!(db.call(load).await.world, None);
    let row = db.call(LoadWorld { space: 8, ..load }).await.world.unwrap();
    assert_eq!((row.epoch, row.map_hash), (epoch + 1, 80));
}

async fn loading_raises_the_epoch_and_reads_the_held_characters(db: Db) {
    let (ada, bob) = (db.player("ada").await, db.player("bob").await);
    let mut old = db.world("harbor").await;
    for _ in 1..=4 {
        db.issue_login(ada).await;
    }
    let mut expected = db.enter(&mut old, Claim { login: 4, ..ada }).await;
    db.enter(&mut old, bob).await;
    db.commit(&mut old, (write(ada, "wallet", "5"), release(bob, 0)))
        .await;

    let db = db.restart().await;
    let (mut new, loaded) = db.load(old.id).await;
    expected.sections.push(section("wallet", "5"));
    assert_eq!(loaded.characters, [expected]);
    assert_eq!((new.epoch, loaded.world.unwrap().held), (old.epoch + 1, 1));
    assert_eq!(db.call(ListWorlds::default()).await.worlds[0].held, 1);
    let late = db.call(old.next(())).await;
    assert_eq!(late.result(), commit_answer::Result::WrongEpoch);
    db.commit(&mut new, ()).await;
    assert_eq!(db.call(ListWorlds::default()).await.worlds[0].seq, 1);
}

async fn closing_raises_the_epoch_and_releases_characters_as_committed(db: Db) {
    let ada = db.player("ada").await;
    let (mut harbor, mut wreck) = (db.world("harbor").await, db.world("wreck").await);
    let wallet = |credits| write(ada, "w", credits);
    db.enter(&mut wreck, ada).await;
    db.commit(&mut wreck, wallet("5")).await;
    let mut stale = closing(wreck, false);
    stale.expected_epoch -= 1;
    assert_eq!(db.call(stale).await.world.unwrap().held, 1);

    db.close(wreck).await;
    let raised = World {
        epoch: wreck.epoch + 1,
        seq: 0,
        ..wreck
    };
    for mut world in [wreck, raised] {
        let late = db.call(world.next(wallet("9"))).await;
        assert_eq!(late.result(), commit_answer::Result::WrongEpoch);
    }
    assert_eq!(db.call(loading(wreck.id, 0)).await.world, None);
    let whereabouts = db.whereabouts(ada).await;
    assert_eq!((whereabouts.holder, whereabouts.last_dungeon), (0, 0));
    let sections = db.enter(&mut harbor, ada).await.sections;
    assert_eq!(sections, [section("w", "5")]);
}

async fn a_public_world_keeps_its_state_and_a_dungeon_does_not(db: Db) {
    for (map, kept) in [("harbor", 1), ("wreck", 0)] {
        let mut world = db.world(map).await;
        db.commit(&mut world, mine(1)).await;
        db.close(world).await;
        for (instance, entities) in [("0", kept), ("1", 0)] {
            let (_, loaded) = db.open_and_load(map, instance).await;
            assert_eq!(loaded.entities.len(), entities);
        }
    }
}
