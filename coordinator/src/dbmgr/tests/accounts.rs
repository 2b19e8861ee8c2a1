use character_changed::Result::*;

use super::*;

on_each_store! {
    an_account_id_that_is_taken_is_drawn_again,
    names_are_unique_by_key_and_characters_are_limited,
    only_an_owned_character_at_rest_is_deleted_and_its_id_is_not_reused,
    a_new_login_is_higher_than_any_issued_or_entered,
    a_dropped_transaction_leaves_nothing,
    a_banned_account_gets_no_login_and_its_old_ones_stay_ended,
}

/// The second dbmgr has the first one's seed, so it draws the same ids.
async fn an_account_id_that_is_taken_is_drawn_again(db: Db) {
    let ada = db.account("ada").await.unwrap();
    let bob = db.another().await.account("bob").await.unwrap();
    assert_ne!(ada, bob);
    assert!([ada, bob].iter().all(|id| (1..1 << 53).contains(id)));
}

async fn names_are_unique_by_key_and_characters_are_limited(db: Db) {
    let ada = db.account("Ada'); --").await.unwrap();
    assert_eq!(db.account("ADA'); --").await, None);
    let found = db.find_account("ada'); --").await.unwrap();
    assert_eq!((found.id, &*found.password_hash), (ada, "hash"));

    assert_eq!(db.create(ada, "One").await.result(), Done);
    assert_eq!(db.create(ada, "ONE").await.result(), NameTaken);
    assert_eq!(db.create(ada, "Two").await.result(), Done);
    assert_eq!(db.create(ada, "Three").await.result(), TooMany);
    let repeated = db.create(ada, "One").await;
    assert_eq!((repeated.result(), repeated.character), (Done, 1));
    assert_eq!(db.create(u64::MAX, "Three").await.result(), NotFound);
    let listed = db.call(ListCharacters { account: ada }).await.characters;
    let names: Vec<_> = listed.iter().map(|listed| &listed.name).collect();
    assert_eq!(names, ["One", "Two"]);
    let named = async |name: &str| db.call(FindCharacterNamed { name: name.into() }).await;
    let (id, name) = (listed[0].id, "One".into());
    assert_eq!(named(" oNE ").await, CharacterNamed { id, name });
    assert_eq!(named("Three").await, CharacterNamed::default());
}

async fn only_an_owned_character_at_rest_is_deleted_and_its_id_is_not_reused(db: Db) {
    let (bob, ada) = (db.player("bob").await, db.player("ada").await);
    let (mut harbor, wreck) = (db.world("harbor").await, db.world("wreck").await);
    let account = bob.account;
    assert_eq!(db.delete(Claim { account, ..ada }).await, NotFound);
    db.enter(&mut harbor, ada).await;
    db.commit(&mut harbor, write(ada, "wallet", "5")).await;
    assert_eq!(db.delete(ada).await, Held);
    db.release(&mut harbor, ada, wreck.id).await;
    assert_eq!(db.delete(ada).await, Held);
    db.close(wreck).await;
    assert_eq!(db.delete(ada).await, Done);
    assert!(!db.whereabouts(ada).await.exists);

    let again = db.character(ada.account, "ada").await;
    assert!(again.character > ada.character);
    assert_eq!(db.enter(&mut harbor, again).await.sections, []);
}

async fn a_new_login_is_higher_than_any_issued_or_entered(db: Db) {
    let (ada, bob) = (db.player("ada").await, db.player("bob").await);
    let character = bob.character;
    assert_eq!(db.issue_login(ada).await.login, 1);
    assert_eq!(db.issue_login(Claim { character, ..ada }).await.login, 0);
    let db = db.restart().await;
    assert_eq!(db.issue_login(ada).await.login, 2);
    let mut harbor = db.world("harbor").await;
    db.enter(&mut harbor, Claim { login: 9, ..ada }).await;
    assert_eq!(db.issue_login(ada).await.login, 10);
}

async fn a_dropped_transaction_leaves_nothing(db: Db) {
    let ada = db.player("ada").await;
    let mut transaction = db.store.begin().await.unwrap();
    let bob = CreateAccount {
        key: "bob".into(),
        ..CreateAccount::default()
    };
    let (tx, character) = (transaction.tables(), CharacterId(ada.character));
    assert!(tx.insert_account(AccountId(1), &bob).await.unwrap());
    tx.delete_character(character).await.unwrap();
    drop(transaction);
    assert!(db.account("bob").await.is_some());
    assert!(db.whereabouts(ada).await.exists);
}

async fn a_banned_account_gets_no_login_and_its_old_ones_stay_ended(db: Db) {
    let account = db.account("Ada").await.unwrap();
    let character = db.create(account, "One").await.character;
    let issue = IssueLogin { account, character };
    let old = db.call(issue).await.login;
    let reason = Some("it's rude".to_owned());
    let ban = |reason| SetBan { account, reason };
    db.call(ban(reason.clone())).await;
    let ended = db.call(EndLogins { account }).await.login;
    assert!(ended > old);

    let refused = db.call(issue).await;
    assert_eq!((refused.login, &refused.ban), (0, &reason));
    assert_eq!(db.find_account("ada").await.unwrap().ban, reason);
    for key in ["ada", "one"] {
        let player = db.find_player(key).await;
        assert_eq!((&*player.name, player.login), ("One", ended));
        assert_eq!(player.ban, reason);
    }
    let bans = db.call(ListBans {}).await.bans;
    assert_eq!((bans.len(), &*bans[0].name), (1, "Ada"));
    assert_eq!(db.call(ListPlayers {}).await.players, []);

    db.call(ban(None)).await;
    assert!(db.call(issue).await.login > ended);
}
