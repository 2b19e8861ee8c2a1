use std::time::Duration;

use evershard_shared::services::{LETTERS_AT_ONCE, MAILBOX_LETTERS};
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
