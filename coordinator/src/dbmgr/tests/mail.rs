use character_changed::Result::Done;
use evershard_protocol::services::{LETTERS_AT_ONCE, MAILBOX_LETTERS};
use evershard_store::tables::choose_letters;
use letter::{Returned, Returned::*};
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
    let wanted = vec![collection("game.Other", []), collection(KIND, [])];
    let take = |&Letter { recipient, id, .. }| TakenLetter { recipient, id };
    let taken: Vec<_> = taken.iter().map(take).collect();
    db.call(world.next((wanted, taken))).await.letters
}

fn read(letters: &[Letter]) -> Vec<(&str, Returned, &str)> {
    let text = |bytes| str::from_utf8(bytes).unwrap();
    let all = letters.iter();
    all.map(|it| (&*it.correspondent_name, it.returned(), text(&it.payload)))
        .collect()
}

/// Ada is in the harbor, and Bob in the belt.
async fn apart(db: &Db) -> ((Claim, World), (Claim, World)) {
    let ada = db.player_in("Ada", "harbor").await;
    (ada, db.player_in("Bob", "belt").await)
}

async fn a_repeated_commit_posts_once_and_a_superseded_one_not_at_all(db: Db) {
    let ((ada, mut harbor), (_, mut belt)) = apart(&db).await;
    let commit = harbor.next((posting(ada, "BOB", "1"), posting(ada, "bob", "2")));
    db.call(commit.clone()).await;
    let db = db.restart().await;
    db.call(commit).await;
    db.load(harbor.id).await;
    db.call(harbor.next(posting(ada, "bob", "3"))).await;

    let letters = exchange(&db, &mut belt, &[]).await;
    assert_eq!(read(&letters), [("Ada", Not, "1"), ("Ada", Not, "2")]);
    assert_eq!(letters[0].correspondent, ada.character);
}

async fn a_letter_stays_until_the_world_that_holds_its_reader_takes_it(db: Db) {
    let ((ada, mut harbor), (bob, mut belt)) = apart(&db).await;
    let foreign = Posting {
        kind: "game.Unknown".into(),
        ..posting(ada, "bob", "2")
    };
    let postings = (posting(ada, "bob", "1"), foreign);
    db.commit(&mut harbor, postings).await;
    let letters = exchange(&db, &mut belt, &[]).await;
    assert_eq!(read(&letters), [("Ada", Not, "1")]);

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
    db.commit(&mut harbor, postings).await;

    let expected = [("Bob", MailboxFull, "1"), ("Eve", NoSuchCharacter, "2")];
    assert_eq!(read(&exchange(&db, &mut harbor, &[]).await), expected);
}

async fn a_full_mailbox_does_not_keep_another_from_its_letter(db: Db) {
    let ((ada, mut harbor), (_, mut belt)) = apart(&db).await;
    db.enter(&mut belt, db.player("cy").await).await;
    let mut postings = vec![posting(ada, "bob", "many"); LETTERS_AT_ONCE + 10];
    postings.push(posting(ada, "cy", "one"));
    db.commit(&mut harbor, postings).await;

    let first = exchange(&db, &mut belt, &[]).await;
    assert_eq!(first.len(), LETTERS_AT_ONCE);
    assert_eq!(first.last().unwrap().payload, "one");
    assert_eq!(exchange(&db, &mut belt, &first).await.len(), 11);
}

async fn a_deleted_characters_letters_go_back(db: Db) {
    let ((ada, mut harbor), (bob, mut belt)) = apart(&db).await;
    db.release(&mut belt, bob, 0).await;
    db.commit(&mut harbor, posting(ada, "bob", "1")).await;
    db.call(grant("order", "bob", "gem")).await;
    assert_eq!(db.delete(bob).await, Done);

    let letters = exchange(&db, &mut harbor, &[]).await;
    assert_eq!(read(&letters), [("Bob", NoSuchCharacter, "1")]);
    let again = db.call(grant("order", "bob", "gem")).await;
    assert_eq!(again.result(), Granted::SentBefore);
}

async fn a_deleted_characters_grants_stay_with_its_account(db: Db) {
    let (first, mut harbor) = (db.player("first").await, db.world("harbor").await);
    let second = db.character(first.account, "second").await;
    db.call(grant("1", "first", "gem")).await;
    let welcome = Posting {
        sender: 0,
        ..posting(first, "first", "a gift for each new character")
    };
    db.commit(&mut harbor, welcome).await;
    assert_eq!(db.delete(first).await, Done);
    db.call(grant("2", "second", "ruby")).await;
    assert_eq!(db.delete(second).await, Done);

    // The name is no claim to them.
    let stranger = db.account("stranger").await.unwrap();
    db.enter(&mut harbor, db.character(stranger, "first").await)
        .await;
    assert_eq!(exchange(&db, &mut harbor, &[]).await, []);
    let third = db.character(first.account, "third").await;
    assert_eq!(db.delete(third).await, Done);
    let fourth = db.character(first.account, "fourth").await;
    let fifth = db.character(first.account, "fifth").await;
    db.enter(&mut harbor, fourth).await;
    let letters = exchange(&db, &mut harbor, &[]).await;
    let expected = [("", Not, "gem"), ("", Not, "ruby")];
    assert_eq!(read(&letters), expected);
    assert_eq!(exchange(&db, &mut harbor, &letters).await, []);
    db.release(&mut harbor, fourth, 0).await;
    db.enter(&mut harbor, fifth).await;
    assert_eq!(exchange(&db, &mut harbor, &[]).await, []);
}

/// In the fixture, Bob has a letter from Ada and a grant.
#[tokio::test]
async fn a_grant_of_schema_1_outlives_its_character() {
    for db in Db::released().await {
        let Player {
            account, character, ..
        } = db.find_player("bob").await;
        let deleted = db.call(DeleteCharacter { account, character }).await;
        assert_eq!(deleted.result(), Done);
        let heir = [CharacterId(db.character(account, "heir").await.character)].into();
        let letters = db.directly(async |tx| tx.letters_to(&heir).await).await;
        let paid = db.directly(async |tx| tx.grant("order-1").await).await;
        let payloads: Vec<_> = letters.into_iter().map(|it| it.payload).collect();
        assert_eq!(payloads, [paid.unwrap().payload]);
    }
}

/// More readers than an answer has letters, and then fewer, with uneven mailboxes of three kinds.
async fn an_answer_brings_the_letters_that_choose_letters_would(db: Db) {
    let (mut harbor, mut readers) = (db.world("harbor").await, Vec::new());
    for index in 0..270 {
        readers.push(db.player(&index.to_string()).await);
    }
    db.commit(&mut harbor, readers.clone()).await;
    let random = evershard_protocol::Random::from_seed(1);
    let postings = (0..2000).map(|index| {
        let kind = [KIND, "game.Other", "game.Unknown"][random.below(5) as usize / 2];
        let (reader, kind) = match index {
            ..270 => (index, KIND),
            _ => (random.below(1 + index % 40), kind),
        };
        Posting {
            kind: kind.into(),
            ..posting(readers[0], &reader.to_string(), "")
        }
    });
    let postings: Vec<_> = postings.collect();
    db.commit(&mut harbor, postings).await;

    let everyone = readers.iter().map(|it| CharacterId(it.character)).collect();
    let wanted = [collection("game.Other", []), collection(KIND, [])];
    let (mut brought, mut answers) = (Vec::new(), 0);
    while answers == 0 || !brought.is_empty() {
        brought = exchange(&db, &mut harbor, &brought).await;
        let waiting = db.directly(async |tx| tx.letters_to(&everyone).await).await;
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
    assert_eq!(read(&letters), [("", Not, "gem")]);
}

async fn letters_that_a_world_cannot_read_are_left_out(db: Db) {
    let ((ada, mut harbor), (bob, mut belt)) = apart(&db).await;
    db.enter(&mut belt, db.player("cy").await).await;
    let other = Posting {
        kind: "game.Other".into(),
        ..posting(ada, "bob", "other")
    };
    let postings = (posting(ada, "bob", "stuck"), posting(ada, "cy", "cy's"));
    db.commit(&mut harbor, (postings, other)).await;
    // More than a statement has parameters for.
    let except = [bob.character].into_iter().chain(1000..41_000);
    let wanted = vec![collection(KIND, except), collection("game.Other", [])];
    let letters = db.call(belt.next(wanted)).await.letters;
    let payloads: Vec<_> = read(&letters).iter().map(|it| it.2).collect();
    assert_eq!(payloads, ["cy's", "other"]);
}

async fn a_world_hears_how_many_of_a_senders_letters_have_come_back(db: Db) {
    let ((ada, mut harbor), _) = apart(&db).await;
    let postings = ["eve", "ada", "bob", "eve"].map(|to| posting(ada, to, ""));
    let answer = db.call(harbor.next(postings.to_vec())).await;
    assert_eq!(answer.returned_letters, [(ada.character, 2)].into());
    assert_eq!(db.enter(&mut harbor, ada).await.returned_letters, 2);
}

async fn a_letter_has_its_time(db: Db) {
    let ((ada, mut harbor), (_, mut belt)) = apart(&db).await;

    db.dbmgr.node().clock.set(DAY);
    db.commit(&mut harbor, posting(ada, "bob", "")).await;
    db.dbmgr.node().clock.set(2 * DAY);
    db.call(grant("order", "bob", "")).await;
    let letters = exchange(&db, &mut belt, &[]).await;
    let days: Vec<_> = letters.iter().map(|it| it.sent_at / 86_400_000).collect();
    assert_eq!(days, [1, 2]);
}
