use evershard_protocol::{
    actors::KNOWN_TO_SECTION,
    proto::{
        accounts::{DeleteAccount, ReadStoredAccount, read_stored_account::Contents},
        actors::{list_actors::Filter, resolve_dead_letter::Action, *},
        deletion::{CharacterDeleted, KnownTo},
    },
    services::{ACTOR_MAILBOX_LETTERS, MAILBOX_LETTERS},
};
use letter::Returned::{self, *};

use super::*;

on_each_store! {
    letters_go_to_an_actor_and_back_and_name_whom_to_nudge,
    a_full_mailbox_returns_letters_but_takes_an_actors_reply,
    due_actors_are_listed_in_pages,
    a_deleted_actor_returns_its_letters_and_leaves_no_row,
    a_blamed_letter_is_found_out_and_the_operator_resolves_it,
    an_erasure_reaches_actors_letters_and_dead_letters_and_tells_actors,
}

const GUILD: &str = "guild/a'b";

async fn guild(db: &Db) -> World {
    db.open_and_load("actor:guild", "a'b").await.0
}

fn to_guild(from: Claim, payload: &str) -> Posting {
    Posting {
        to: Some(posting::To::Actor(GUILD.into())),
        ..posting(from, "", payload)
    }
}

fn from_guild(to: Claim, payload: &str) -> Posting {
    Posting {
        sender: 0,
        sender_actor: GUILD.into(),
        to: Some(posting::To::Character(to.character)),
        ..posting(to, "", payload)
    }
}

/// A commit of the guild's, at the time 100.
async fn act(
    db: &Db,
    world: &mut World,
    change: impl FnOnce(&mut Commit, &mut ActorCommit),
) -> CommitAnswer {
    let mut commit = world.next(Vec::<Claim>::new());
    let mut own = ActorCommit {
        now: 100,
        actor: GUILD.into(),
        ..ActorCommit::default()
    };
    change(&mut commit, &mut own);
    commit.actor = Some(own);
    db.call(commit).await
}

async fn mailbox(db: &Db, of: Claim) -> Vec<(Returned, String)> {
    let of = [CharacterId(of.character)].into();
    let letters = db.directly(async |tx| tx.letters_to(&of).await).await;
    letters
        .into_iter()
        .map(|it| (it.returned(), it.correspondent_actor))
        .collect()
}

async fn due(db: &Db, now: u64, after: Option<DueActor>, limit: u32) -> Vec<DueActor> {
    db.call(ListDueActors { now, after, limit }).await.actors
}

/// Puts a row in each of the actors' tables.
pub async fn fill(db: &Db) {
    let letter = Letter {
        recipient_actor: GUILD.into(),
        ..Letter::default()
    };
    db.directly(async |tx| {
        tx.insert_actor_letters(&[letter]).await?;
        tx.set_wake_times(&[(GUILD.into(), 5)].into()).await?;
        tx.insert_dead_letters(&[DeadLetter::default()]).await
    })
    .await;
}

async fn letters_go_to_an_actor_and_back_and_name_whom_to_nudge(db: Db) {
    let (ada, mut harbor) = db.player_in("Ada", "harbor").await;
    let sending = harbor.next(vec![to_guild(ada, "one"), to_guild(ada, "two")]);
    assert_eq!(db.call(sending.clone()).await.actors_to_nudge, [GUILD]);
    db.call(sending).await;

    let mut guild = guild(&db).await;
    let letters = act(&db, &mut guild, |_, _| ()).await.letters;
    let read = letters
        .iter()
        .map(|it| (&*it.correspondent_name, &*it.payload));
    assert_eq!(
        Vec::from_iter(read),
        [("Ada", &b"one"[..]), ("Ada", b"two")]
    );
    let answer = act(&db, &mut guild, |commit, _| {
        (from_guild(ada, "thanks"), letters[0].taken()).add_to(commit);
        commit
            .ledger
            .as_mut()
            .unwrap()
            .postponed
            .insert(letters[1].id, 101);
    });
    let answer = answer.await;
    assert_eq!(
        (answer.worlds_to_nudge, answer.letters),
        (vec![harbor.id], vec![])
    );
    assert_eq!(mailbox(&db, ada).await, [(Not, GUILD.into())]);
    assert_eq!(
        act(&db, &mut guild, |_, own| own.now = 101).await.letters[0].payload,
        "two"
    );

    db.release(&mut harbor, ada, 0).await;
    db.delete(ada).await;
    let [back] = &act(&db, &mut guild, |_, _| ()).await.letters[..] else {
        panic!("not one letter");
    };
    assert_eq!(
        (back.returned(), &*back.payload),
        (NoSuchCharacter, &b"thanks"[..])
    );
}

async fn a_full_mailbox_returns_letters_but_takes_an_actors_reply(db: Db) {
    let ((ada, mut harbor), mut guild) = (db.player_in("Ada", "harbor").await, guild(&db).await);
    let filling = vec![from_guild(ada, ""); MAILBOX_LETTERS as usize + 1];
    let reply = Posting {
        is_reply: true,
        ..from_guild(ada, "")
    };
    let answer = act(&db, &mut guild, |commit, _| (filling, reply).add_to(commit)).await;
    assert_eq!(
        Vec::from_iter(answer.letters.iter().map(Letter::returned)),
        [MailboxFull]
    );
    db.commit(&mut harbor, to_guild(ada, "with her own mailbox full"))
        .await;
    let last = mailbox(&db, ada).await.split_off(MAILBOX_LETTERS as usize);
    assert_eq!(last, [(Not, GUILD.into()), (MailboxFull, GUILD.into())]);

    let bob = db.player("Bob").await;
    db.commit(
        &mut harbor,
        vec![to_guild(bob, ""); ACTOR_MAILBOX_LETTERS as usize],
    )
    .await;
    assert_eq!(mailbox(&db, bob).await, [(MailboxFull, GUILD.into())]);
}

async fn due_actors_are_listed_in_pages(db: Db) {
    let (ada, mut harbor) = db.player_in("Ada", "harbor").await;
    db.commit(&mut harbor, vec![to_guild(ada, ""); 3]).await;
    let times = [("a/1", 7), ("a/2", 7), ("a/0", 9), ("a/3", 11)];
    let times = times.map(|(actor, time)| (actor.to_owned(), time)).into();
    db.directly(async |tx| tx.set_wake_times(&times).await)
        .await;
    let first = due(&db, 10, None, 2).await;
    let second = due(&db, 10, first.last().cloned(), 5).await;
    let listed = first.iter().chain(&second).map(|it| it.actor.as_str());
    assert_eq!(Vec::from_iter(listed), [GUILD, "a/1", "a/2", "a/0"]);
}

async fn a_deleted_actor_returns_its_letters_and_leaves_no_row(db: Db) {
    let ((ada, mut harbor), mut guild) = (db.player_in("Ada", "harbor").await, guild(&db).await);
    let on_space = || ListActors {
        filter: Some(Filter::Space(SPACE)),
    };
    assert_eq!(db.call(on_space()).await.worlds[0].id, guild.id);
    assert_eq!(db.call(ListActorSpaces {}).await.spaces, [SPACE]);
    assert_eq!(db.call(ListWorlds::default()).await.worlds.len(), 1);
    act(&db, &mut guild, |commit, own| {
        mine(1).add_to(commit);
        own.wake_at = Some(5);
    })
    .await;
    db.commit(&mut harbor, to_guild(ada, "late")).await;
    assert_eq!(due(&db, 5, None, 9).await.len(), 2);

    act(&db, &mut guild, |_, own| own.deletes = true).await;
    assert_eq!(mailbox(&db, ada).await, [(ActorDeleted, GUILD.into())]);
    assert_eq!(due(&db, 5, None, 9).await, []);
    db.close(guild).await;
    assert_eq!(
        db.directly(async |tx| tx.lock_world(WorldId(guild.id)).await)
            .await,
        None
    );
    let (again, loaded) = db.open_and_load("actor:guild", "a'b").await;
    assert!(again.id > guild.id && loaded.entities.is_empty());
}

async fn a_blamed_letter_is_found_out_and_the_operator_resolves_it(db: Db) {
    let ((ada, mut harbor), mut guild) = (db.player_in("Ada", "harbor").await, guild(&db).await);
    db.commit(
        &mut harbor,
        vec![to_guild(ada, "bad"), to_guild(ada, "good")],
    )
    .await;
    let stale = World { epoch: 0, ..guild };
    for (blamer, expected) in [(stale, 2), (guild, 2), (guild, 1)] {
        let letters = act(&db, &mut guild, |_, _| ()).await.letters;
        assert_eq!(letters.len(), expected);
        db.call(BlameLetters {
            world: blamer.id,
            epoch: blamer.epoch,
            letters: letters.iter().map(Letter::taken).collect(),
            certain: false,
            problem: "it \0 panicked".into(),
        })
        .await;
    }
    assert_eq!(
        act(&db, &mut guild, |_, _| ()).await.letters[0].payload,
        "good"
    );
    let [dead] = &db
        .call(ListDeadLetters { after: 0, limit: 9 })
        .await
        .letters[..]
    else {
        panic!("not one letter");
    };
    assert_eq!(dead.problem, "it \0 panicked");
    for resolved in [1, 0] {
        let (id, action) = (dead.id, Action::Return.into());
        assert_eq!(
            db.call(ResolveDeadLetter { id, action })
                .await
                .letters
                .len(),
            resolved
        );
    }
    assert_eq!(mailbox(&db, ada).await, [(SentBack, GUILD.into())]);
}

async fn an_erasure_reaches_actors_letters_and_dead_letters_and_tells_actors(db: Db) {
    use prost::Message;
    let ((ada, mut harbor), mut guild) = (db.player_in("Ada", "harbor").await, guild(&db).await);
    let actors = vec![GUILD.into()];
    let known_to = String::from_utf8(KnownTo { actors }.encode_to_vec()).unwrap();
    let sent = vec![to_guild(ada, "poison"), to_guild(ada, "dues")];
    (db.commit(&mut harbor, (write(ada, KNOWN_TO_SECTION, &known_to), sent))).await;
    let gifts = vec![from_guild(ada, "bomb"), from_guild(ada, "prize")];
    let hers = act(&db, &mut guild, |commit, _| gifts.add_to(commit)).await;
    let (account, contents) = (ada.account, Some(Contents::All(true)));
    let stored = async || {
        (db.call(ReadStoredAccount { account, contents })
            .await
            .characters)
            .remove(0)
    };
    let guilds = stored().await.letters;
    for (reader, letter) in [(guild, &hers.letters[0]), (harbor, &guilds[0])] {
        db.call(BlameLetters {
            world: reader.id,
            epoch: reader.epoch,
            letters: vec![letter.taken()],
            certain: true,
            problem: String::new(),
        })
        .await;
    }
    let before = stored().await;
    let dead = before.dead_letters.into_iter().filter_map(|it| it.letter);
    let dead = Vec::from_iter(dead.map(|it| (it.payload, it.correspondent_name)));
    assert_eq!(
        dead,
        [("poison".into(), "Ada".into()), ("bomb".into(), "".into())]
    );
    assert_eq!(
        Vec::from_iter(before.sent_letters.iter().map(|it| &it.payload)),
        ["dues"]
    );

    db.release(&mut harbor, ada, 0).await;
    db.call(DeleteAccount { account }).await;
    let late = act(&db, &mut guild, |commit, _| {
        from_guild(ada, "late").add_to(commit)
    });
    let letters = late.await.letters;
    assert!(
        (letters.iter())
            .all(|it| (it.correspondent, &*it.correspondent_name) == (ada.character, ""))
    );
    let notice = CharacterDeleted { id: ada.character }.encode_to_vec();
    assert_eq!(
        Vec::from_iter(letters.iter().map(|it| (&it.payload[..], it.returned()))),
        [
            (&b"dues"[..], Not),
            (b"prize", NoSuchCharacter),
            (b"bomb", NoSuchCharacter),
            (&notice, Not),
            (b"late", NoSuchCharacter),
        ]
    );
    let dead = db
        .call(ListDeadLetters { after: 0, limit: 9 })
        .await
        .letters;
    let dead = dead.into_iter().filter_map(|it| it.letter);
    let dead = Vec::from_iter(dead.map(|it| (it.payload, it.correspondent_name)));
    assert_eq!(dead, [("poison".into(), String::new())]);
}
