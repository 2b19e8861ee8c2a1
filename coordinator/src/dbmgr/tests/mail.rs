use std::time::Duration;

use evershard_protocol::{
    ids::CharacterId,
    services::{LETTERS_AT_ONCE, MAILBOX_LETTERS, choose_letters},
};
use futures_util::future::join;
use letter::Returned;
use letter_granted::Result as Granted;

use super::*;

on_each_store! {
    a_repeated_commit_posts_once_and_a_superseded_one_not_at_all,
    a_letter_stays_until_the_world_that_holds_its_reader_takes_it,
    a_letter_that_cannot_be_delivered_comes_back,
    a_full_mailbox_does_not_keep_another_from_its_letter,
    a_deleted_characters_letters_go_back,
    a_deleted_characters_grants_stay_with_its_account,
    an_answer_brings_the_letters_that_choose_letters_would,
    a_key_grants_one_letter,
    letters_that_a_world_cannot_read_are_left_out,
    a_world_hears_how_many_of_a_senders_letters_have_come_back,
    a_letter_has_its_time,
}

const KIND: &str = "game.Parcel";

pub fn posting(from: Claim, to: &str, payload: &str) -> Posting {
    Posting {
        sender: from.character,
        to: Some(posting::To::Name(to.into())),
        kind: KIND.into(),
        payload: payload.to_owned().into(),
    }
}

pub fn posting_all(postings: Vec<Posting>) -> impl FnOnce(&mut Commit) {
    |commit| commit.ledger.get_or_insert_default().postings = postings
}

pub fn grant(key: &str, to: &str, payload: &str) -> GrantLetter {
    GrantLetter {
        key: key.into(),
        recipient: to.into(),
        kind: KIND.into(),
        payload: payload.to_owned().into(),
    }
}

fn collection(kind: &str, except: impl IntoIterator<Item = u64>) -> Collection {
    Collection {
        kind: kind.into(),
        except: except.into_iter().collect(),
    }
}

/// Takes some letters, and returns those that the answer brings.
async fn exchange(db: &Db, world: &mut World, taken: &[Letter]) -> Vec<Letter> {
    let commit = world.next(|commit| {
        commit.collect = vec![collection("game.Other", []), collection(KIND, [])];
        let taken = taken
            .iter()
            .map(|&Letter { recipient, id, .. }| TakenLetter { recipient, id });
        commit.ledger.get_or_insert_default().taken = taken.collect();
    });
    db.call(commit).await.letters
}

fn read(letters: &[Letter]) -> Vec<(&str, Returned, &str)> {
    let text = |bytes| str::from_utf8(bytes).unwrap();
    let all = letters.iter();
    all.map(|it| (&*it.correspondent_name, it.returned(), text(&it.payload)))
        .collect()
}

/// Ada is in the harbor, and Bob in the belt.
async fn apart(db: &Db) -> ((Claim, World), (Claim, World)) {
    let (ada, bob) = (db.player("Ada").await, db.player("Bob").await);
    let (mut harbor, mut belt) = (db.world("harbor").await, db.world("belt").await);
    db.enter(&mut harbor, ada).await;
    db.enter(&mut belt, bob).await;
    ((ada, harbor), (bob, belt))
}

async fn a_repeated_commit_posts_once_and_a_superseded_one_not_at_all(db: Db) {
    let ((ada, mut harbor), (_, mut belt)) = apart(&db).await;
    let commit = harbor.next(posting_all(vec![
        posting(ada, "BOB", "1"),
        posting(ada, "bob", "2"),
    ]));
    db.call(commit.clone()).await;
    let db = db.restart().await;
    db.call(commit).await;
    db.load(harbor.id).await;
    db.call(harbor.next(posting_all(vec![posting(ada, "bob", "3")])))
        .await;

    let letters = exchange(&db, &mut belt, &[]).await;
    assert_eq!(
        read(&letters),
        [("Ada", Returned::Not, "1"), ("Ada", Returned::Not, "2")]
    );
    assert_eq!(letters[0].correspondent, ada.character);
}

async fn a_letter_stays_until_the_world_that_holds_its_reader_takes_it(db: Db) {
    let ((ada, mut harbor), (bob, mut belt)) = apart(&db).await;
    let foreign = Posting {
        kind: "game.Unknown".into(),
        ..posting(ada, "bob", "2")
    };
    (db.commit(
        &mut harbor,
        posting_all(vec![posting(ada, "bob", "1"), foreign]),
    ))
    .await;
    let letters = exchange(&db, &mut belt, &[]).await;
    assert_eq!(read(&letters), [("Ada", Returned::Not, "1")]);

    assert_eq!(exchange(&db, &mut harbor, &letters).await, []);
    db.release(&mut belt, bob, 0).await;
    assert_eq!(exchange(&db, &mut belt, &letters).await, []);
    db.enter(&mut harbor, bob).await;
    assert_eq!(exchange(&db, &mut harbor, &[]).await, letters);
    assert_eq!(exchange(&db, &mut harbor, &letters).await, []);
}

async fn a_letter_that_cannot_be_delivered_comes_back(db: Db) {
    let ((ada, mut harbor), _) = apart(&db).await;
    let mut postings = vec![posting(ada, "bob", "fits"); MAILBOX_LETTERS as usize];
    let from_nobody = |to| Posting {
        sender: 0,
        ..posting(ada, to, "prize")
    };
    postings.extend([posting(ada, "bob", "1"), posting(ada, "Eve", "2")]);
    postings.extend([from_nobody("eve"), from_nobody("bob")]);
    db.commit(&mut harbor, posting_all(postings)).await;

    assert_eq!(
        read(&exchange(&db, &mut harbor, &[]).await),
        [
            ("Bob", Returned::MailboxFull, "1"),
            ("Eve", Returned::NoSuchCharacter, "2")
        ]
    );
}

async fn a_full_mailbox_does_not_keep_another_from_its_letter(db: Db) {
    let ((ada, mut harbor), (_, mut belt)) = apart(&db).await;
    db.enter(&mut belt, db.player("cy").await).await;
    let mut postings = vec![posting(ada, "bob", "many"); LETTERS_AT_ONCE + 10];
    postings.push(posting(ada, "cy", "one"));
    db.commit(&mut harbor, posting_all(postings)).await;

    let first = exchange(&db, &mut belt, &[]).await;
    assert_eq!(
        (first.len(), read(&first).pop().unwrap().2),
        (LETTERS_AT_ONCE, "one")
    );
    assert_eq!(exchange(&db, &mut belt, &first).await.len(), 11);
}

async fn a_deleted_characters_letters_go_back(db: Db) {
    let ((ada, mut harbor), (bob, mut belt)) = apart(&db).await;
    db.release(&mut belt, bob, 0).await;
    (db.commit(&mut harbor, posting_all(vec![posting(ada, "bob", "1")]))).await;
    db.call(grant("order", "bob", "gem")).await;
    let Claim {
        account, character, ..
    } = bob;
    let deleted = db.call(DeleteCharacter { account, character }).await;
    assert_eq!(deleted.result(), character_changed::Result::Done);

    let letters = exchange(&db, &mut harbor, &[]).await;
    assert_eq!(read(&letters), [("Bob", Returned::NoSuchCharacter, "1")]);
    let again = db.call(grant("order", "bob", "gem")).await;
    assert_eq!(again.result(), Granted::SentBefore);
}

async fn delete(db: &Db, player: Claim) {
    let (account, character) = (player.account, player.character);
    let deleted = db.call(DeleteCharacter { account, character }).await;
    assert_eq!(deleted.result(), character_changed::Result::Done);
}

async fn a_deleted_characters_grants_stay_with_its_account(db: Db) {
    let (first, mut harbor) = (db.player("first").await, db.world("harbor").await);
    let second = db.character(first.account, "second").await;
    db.call(grant("1", "first", "gem")).await;
    let welcome = Posting {
        sender: 0,
        ..posting(first, "first", "a gift for each new character")
    };
    db.commit(&mut harbor, posting_all(vec![welcome])).await;
    delete(&db, first).await;
    db.call(grant("2", "second", "ruby")).await;
    delete(&db, second).await;

    // The name is no claim to them.
    let stranger = db.account("stranger").await.unwrap();
    db.enter(&mut harbor, db.character(stranger, "first").await)
        .await;
    assert_eq!(exchange(&db, &mut harbor, &[]).await, []);
    delete(&db, db.character(first.account, "third").await).await;
    let fourth = db.character(first.account, "fourth").await;
    let fifth = db.character(first.account, "fifth").await;
    db.enter(&mut harbor, fourth).await;
    let letters = exchange(&db, &mut harbor, &[]).await;
    let expected = [("", Returned::Not, "gem"), ("", Returned::Not, "ruby")];
    assert_eq!(read(&letters), expected);
    assert_eq!(exchange(&db, &mut harbor, &letters).await, []);
    db.release(&mut harbor, fourth, 0).await;
    db.enter(&mut harbor, fifth).await;
    assert_eq!(exchange(&db, &mut harbor, &[]).await, []);
}

/// In the fixture, Bob has a letter from Ada and a grant.
async fn check_migrated_grant(db: Db) {
    let bob = db
        .call(FindPlayer {
            key: "bob".into(),
            account_key: Some("bob".into()),
            account: 0,
        })
        .await
        .players
        .remove(0);
    let (account, character) = (bob.account, bob.character);
    let deleted = db.call(DeleteCharacter { account, character }).await;
    assert_eq!(deleted.result(), character_changed::Result::Done);
    let heir = CharacterId(db.character(account, "heir").await.character);
    let mut snapshot = db.store.snapshot().await.unwrap();
    let letters = snapshot
        .services()
        .letters_to(&[heir].into())
        .await
        .unwrap();
    let paid = snapshot.services().grant("order-1").await.unwrap().unwrap();
    let payloads: Vec<_> = letters.into_iter().map(|it| it.payload).collect();
    assert_eq!(payloads, [paid.payload]);
}

#[tokio::test]
async fn a_grant_of_schema_1_outlives_its_character() {
    check_migrated_grant(identity::sqlite_of_version_1().await).await;
    #[cfg(feature = "postgres")]
    {
        let server = evershard_test_servers::Postgres::shared();
        check_migrated_grant(identity::postgres_of_version_1(&server).await).await;
    }
}

/// More readers than an answer has letters, and then fewer, with uneven mailboxes of three kinds.
async fn an_answer_brings_the_letters_that_choose_letters_would(db: Db) {
    let (mut harbor, mut readers) = (db.world("harbor").await, Vec::new());
    for index in 0..270 {
        readers.push(db.player(&index.to_string()).await);
    }
    db.commit(&mut harbor, |c| c.claims.clone_from(&readers))
        .await;
    let random = evershard_protocol::Random::from_seed(1);
    let postings = (0..2000).map(|index| {
        let reader = if index < 270 {
            index
        } else {
            random.below(1 + index % 40)
        };
        Posting {
            kind: [KIND, "game.Other", "game.Unknown"][random.below(5) as usize / 2].into(),
            ..posting(readers[0], &reader.to_string(), "")
        }
    });
    let mut postings: Vec<_> = postings.collect();
    postings[..270]
        .iter_mut()
        .for_each(|it| it.kind = KIND.into());
    db.commit(&mut harbor, posting_all(postings)).await;

    let everyone = readers.iter().map(|it| CharacterId(it.character)).collect();
    let wanted = [collection("game.Other", []), collection(KIND, [])];
    let (mut brought, mut answers) = (Vec::new(), 0);
    while answers == 0 || !brought.is_empty() {
        brought = exchange(&db, &mut harbor, &brought).await;
        let mut snapshot = db.store.snapshot().await.unwrap();
        let waiting = snapshot.services().letters_to(&everyone).await.unwrap();
        assert_eq!(brought, choose_letters(waiting.iter(), &wanted));
        answers += 1;
    }
    assert!(answers > 5);
}

async fn a_key_grants_one_letter(db: Db) {
    let (((_, mut harbor), _), other) = (apart(&db).await, db.another().await);
    let order = || grant("order", "ada", "gem");
    let (one, two) = join(db.call(order()), other.call(order())).await;
    let mut results = [one.result(), two.result()];
    results.sort();
    assert_eq!(results, [Granted::Sent, Granted::SentBefore]);
    for (grant, result) in [
        (grant("order", "ada", "two gems"), Granted::KeyTaken),
        (grant("order", "bob", "gem"), Granted::KeyTaken),
        (grant("next", "eve", "gem"), Granted::NoSuchCharacter),
        (grant("next", "bob", "gem"), Granted::Sent),
    ] {
        assert_eq!(db.call(grant).await.result(), result);
    }
    let letters = exchange(&db, &mut harbor, &[]).await;
    assert_eq!(read(&letters), [("", Returned::Not, "gem")]);
}

async fn letters_that_a_world_cannot_read_are_left_out(db: Db) {
    let ((ada, mut harbor), (bob, mut belt)) = apart(&db).await;
    db.enter(&mut belt, db.player("cy").await).await;
    let other = Posting {
        kind: "game.Other".into(),
        ..posting(ada, "bob", "other")
    };
    let postings = vec![
        posting(ada, "bob", "stuck"),
        posting(ada, "cy", "cy's"),
        other,
    ];
    db.commit(&mut harbor, posting_all(postings)).await;
    // More than a statement has parameters for.
    let except = [bob.character].into_iter().chain(1000..41_000);
    let wanted = vec![collection(KIND, except), collection("game.Other", [])];
    let letters = db.call(belt.next(|it| it.collect = wanted)).await.letters;
    let payloads: Vec<_> = read(&letters).iter().map(|it| it.2).collect();
    assert_eq!(payloads, ["cy's", "other"]);
}

async fn a_world_hears_how_many_of_a_senders_letters_have_come_back(db: Db) {
    let ((ada, mut harbor), _) = apart(&db).await;
    let postings = ["eve", "ada", "bob", "eve"].map(|to| posting(ada, to, ""));
    let answer = db.call(harbor.next(posting_all(postings.into()))).await;
    assert_eq!(answer.returned_letters, [(ada.character, 2)].into());
    assert_eq!(db.enter(&mut harbor, ada).await.returned_letters, 2);
}

async fn a_letter_has_its_time(db: Db) {
    let ((ada, mut harbor), (_, mut belt)) = apart(&db).await;
    let days = |count: u64| Duration::from_secs(count * 86_400);
    db.dbmgr.node().clock.set(days(1));
    (db.commit(&mut harbor, posting_all(vec![posting(ada, "bob", "")]))).await;
    db.dbmgr.node().clock.set(days(2));
    db.call(grant("order", "bob", "")).await;
    let letters = exchange(&db, &mut belt, &[]).await;
    let days: Vec<_> = letters.iter().map(|it| it.sent_at / 86_400_000).collect();
    assert_eq!(days, [1, 2]);
}
