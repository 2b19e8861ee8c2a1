use verdict::Result::*;

use super::*;

on_each_store! {
    an_account_has_one_held_character_and_a_login_is_sent_to_its_holder,
    the_store_itself_refuses_two_held_characters_of_an_account,
    a_login_lower_than_the_highest_entered_is_refused,
    an_ended_login_is_told_apart_from_one_that_a_newer_has_replaced,
    a_teleport_is_claimed_only_at_its_destination,
    a_destination_that_closes_or_turns_away_binds_no_longer,
    creation_and_arrival_last_until_the_character_settles,
    of_racing_claims_through_two_dbmgrs_one_wins_for_each_account,
}

async fn an_account_has_one_held_character_and_a_login_is_sent_to_its_holder(db: Db) {
    let (first, bob) = (db.player("ada").await, db.player("bob").await);
    let second = db.character(first.account, "alt").await;
    let (mut harbor, mut belt) = (db.world("harbor").await, db.world("belt").await);
    db.enter(&mut harbor, second).await;
    assert_eq!(db.claim(&mut belt, second).await, HeldElsewhere);
    assert_eq!(db.claim(&mut belt, first).await, HeldElsewhere);
    assert_eq!(db.claim(&mut harbor, first).await, HeldElsewhere);
    assert_eq!(db.claim(&mut harbor, second).await, Granted);
    let stolen = Claim {
        character: first.character,
        ..bob
    };
    assert_eq!(db.claim(&mut belt, stolen).await, NoSuchCharacter);
    db.release(&mut belt, second, 0).await;
    assert_eq!(db.whereabouts(first).await.holder, harbor.id);

    let swap = (release(second, 0), first);
    assert_eq!(db.commit(&mut harbor, swap).await[0].result(), Granted);
}

async fn the_store_itself_refuses_two_held_characters_of_an_account(db: Db) {
    let account = db.player("ada").await.account;
    db.character(account, "alt").await;
    let harbor = db.world("harbor").await;
    let mut transaction = db.store.begin().await.unwrap();
    let (tx, filter) = (
        transaction.tables(),
        CharacterFilter::OfAccount(AccountId(account)),
    );
    let mut both = tx.characters(filter).await.unwrap();
    for character in both.values_mut() {
        character.place.holder = Some(WorldId(harbor.id));
    }
    let both: Vec<_> = both.values().collect();
    assert!(tx.update_places(&both[..1]).await.is_ok());
    assert!(tx.update_places(&both).await.is_err());
}

async fn a_login_lower_than_the_highest_entered_is_refused(db: Db) {
    let (ada, mut harbor) = (db.player("ada").await, db.world("harbor").await);
    let login = |login| Claim { login, ..ada };
    for _ in 1..=3 {
        db.issue_login(ada).await;
    }
    assert_eq!(db.enter(&mut harbor, login(2)).await.login, 2);
    assert_eq!(db.claim(&mut harbor, login(1)).await, StaleLogin);
    db.release(&mut harbor, ada, 0).await;
    assert_eq!(db.claim(&mut harbor, login(1)).await, StaleLogin);
    assert_eq!(db.claim(&mut harbor, login(2)).await, Granted);
    let logout = Release {
        lowest_login: 3,
        ..release(ada, 0)
    };
    db.commit(&mut harbor, logout).await;
    assert_eq!(db.claim(&mut harbor, login(2)).await, StaleLogin);
    assert_eq!(db.claim(&mut harbor, login(3)).await, Granted);
}

async fn an_ended_login_is_told_apart_from_one_that_a_newer_has_replaced(db: Db) {
    let (ada, mut harbor) = (db.player("ada").await, db.world("harbor").await);
    let account = ada.account;
    assert_eq!(db.issue_login(ada).await.login, ada.login);
    assert!(!db.enter(&mut harbor, ada).await.login_ended);
    // A token that is never used.
    db.issue_login(ada).await;
    db.call(EndLogins { account }).await;
    assert_eq!(db.claim(&mut harbor, ada).await, EndedLogin);
    let (mut harbor, loaded) = db.load(harbor.id).await;
    assert!(loaded.characters[0].login_ended);

    let login = db.issue_login(ada).await.login;
    assert_eq!(db.claim(&mut harbor, ada).await, EndedLogin);
    db.enter(&mut harbor, Claim { login, ..ada }).await;
    assert_eq!(db.claim(&mut harbor, ada).await, StaleLogin);
}

async fn a_teleport_is_claimed_only_at_its_destination(db: Db) {
    let ada = db.player("ada").await;
    let (mut harbor, mut wreck) = (db.world("harbor").await, db.world("wreck").await);
    let mut expected = Whereabouts {
        exists: true,
        destination: wreck.id,
        last_public_map: "harbor".into(),
        ..Whereabouts::default()
    };
    db.enter(&mut harbor, ada).await;
    db.commit(
        &mut harbor,
        (write(ada, "wallet", "5"), release(ada, wreck.id)),
    )
    .await;
    assert_eq!(db.whereabouts(ada).await, expected);
    assert_eq!(db.claim(&mut harbor, ada).await, ExpectedElsewhere);
    let arrived = db.enter(&mut wreck, ada).await;
    assert_eq!(arrived.sections, [section("wallet", "5")]);

    db.release(&mut wreck, ada, 0).await;
    (expected.destination, expected.last_dungeon) = (0, wreck.id);
    assert_eq!(db.whereabouts(ada).await, expected);
    db.enter(&mut wreck, ada).await;
    db.release(&mut wreck, ada, harbor.id).await;
    (expected.destination, expected.last_dungeon) = (harbor.id, 0);
    assert_eq!(db.whereabouts(ada).await, expected);
}

async fn a_destination_that_closes_or_turns_away_binds_no_longer(db: Db) {
    let ada = db.player("ada").await;
    let (mut harbor, mut wreck) = (db.world("harbor").await, db.world("wreck").await);
    let turn_away = |world: &mut World| Commit {
        turned_away: vec![ada.character],
        ..world.next(())
    };
    db.enter(&mut harbor, ada).await;
    db.release(&mut harbor, ada, wreck.id).await;
    db.call(turn_away(&mut harbor)).await;
    assert_eq!(db.claim(&mut harbor, ada).await, ExpectedElsewhere);
    db.call(turn_away(&mut wreck)).await;
    assert_eq!(db.claim(&mut harbor, ada).await, Granted);

    db.release(&mut harbor, ada, wreck.id).await;
    db.close(wreck).await;
    assert_eq!(db.whereabouts(ada).await.destination, 0);
    assert_eq!(db.claim(&mut harbor, ada).await, Granted);
}

async fn creation_and_arrival_last_until_the_character_settles(db: Db) {
    let (ada, mut harbor) = db.player_in("ada", "harbor").await;
    let leave = Release {
        arrival: "dock".into(),
        ..release(ada, 0)
    };
    db.commit(&mut harbor, leave).await;
    db.enter(&mut harbor, ada).await;
    db.release(&mut harbor, ada, 0).await;
    let unsettled = db.enter(&mut harbor, ada).await;
    assert_eq!(unsettled.creation.unwrap(), "pilot");
    assert_eq!(unsettled.arrival, "dock");

    let settle = CharacterWrite {
        settled: true,
        summary: Some("level 2".into()),
        ..write(ada, "class", "pilot")
    };
    db.commit(&mut harbor, (settle, release(ada, 0))).await;
    let settled = db.enter(&mut harbor, ada).await;
    assert_eq!((settled.creation, settled.arrival.len()), (None, 0));
    let account = ada.account;
    let listed = db.call(ListCharacters { account }).await.characters;
    assert_eq!(listed[0].summary, "level 2");
}

async fn of_racing_claims_through_two_dbmgrs_one_wins_for_each_account(db: Db) {
    let dbs = [db.another().await, db];
    let mut players = Vec::new();
    for name in ["ada", "bob", "cy"] {
        let first = dbs[0].player(name).await;
        let second = dbs[0].character(first.account, &name.repeat(2)).await;
        players.push([first, second]);
    }
    let mut racing = Vec::new();
    for index in 0..12 {
        let mut world = dbs[0].world(&format!("map {index}")).await;
        let mut claims: Vec<_> = players.iter().map(|both| both[index / 2 % 2]).collect();
        claims.rotate_left(index % 3);
        racing.push(dbs[index % 2].call(world.next(claims)));
    }
    let verdicts = join_all(racing).await.into_iter().flat_map(|a| a.verdicts);
    let winners = verdicts.filter_map(|verdict| Some(verdict.character?.account));
    let mut winners: Vec<_> = winners.collect();
    winners.sort();
    let accounts: Vec<_> = players.iter().map(|both| both[0].account).collect();
    assert_eq!(winners, accounts);
}
