//! Loads, commits and answers that take more than a page.

use commit_answer::Result::{Applied, WrongEpoch};
use evershard_cluster::paging::PagedCommit;
use evershard_protocol::pages::Weight;
use evershard_store::rules::maintenance::SECTION_BATCH;

use super::*;

on_each_store! {
    a_load_in_pages_of_any_size_is_the_whole_world,
    a_page_is_bounded_and_is_refused_to_a_superseded_world,
    claims_are_answered_whole_however_large_their_characters,
    a_commit_in_parts_is_all_or_nothing_and_once,
    a_large_dungeon_closes_at_once_and_the_next_starts_empty,
}

const PAGE: u32 = 4000;

/// Entities of two sections, with ids on both sides of the sign bit.
fn mines(count: u64, data: &str) -> Vec<EntityWrite> {
    let mine = |index: u64| {
        let mut write = entity(index.wrapping_sub(count / 2), "mine", data);
        write.sections.push(section("owner", &index.to_string()));
        write
    };
    (0..count).map(mine).collect()
}

/// Six characters, each of which nearly fills a page.
async fn crowd(db: &Db, world: &mut World) -> Vec<Claim> {
    let mut players = Vec::new();
    for name in ["a", "b", "c", "d", "e", "f"] {
        let player = db.player(name).await;
        db.enter(world, player).await;
        let hoard = write(player, "hoard", &name.repeat(2500));
        let entry = services::entry(player, name, 1);
        db.commit(world, (hoard, entry)).await;
        players.push(player);
    }
    players
}

async fn a_load_in_pages_of_any_size_is_the_whole_world(db: Db) {
    let (mut harbor, mut belt) = (db.world("harbor").await, db.world("belt").await);
    crowd(&db, &mut harbor).await;
    db.commit(&mut harbor, mines(20, "ours")).await;
    db.commit(&mut belt, mines(3, "theirs")).await;
    let whole = db.call(loading(harbor.id, 0)).await;
    assert_eq!((whole.entities.len(), whole.characters.len()), (20, 6));
    for page_bytes in [1, 512, 1500, PAGE] {
        let paged = load_world(&db.caller, loading(harbor.id, page_bytes)).await;
        let paged = paged.unwrap();
        assert_eq!(paged.entities, whole.entities);
        assert_eq!(paged.characters, whole.characters);
        assert_eq!(paged.more_after, None);
    }
}

async fn a_page_is_bounded_and_is_refused_to_a_superseded_world(db: Db) {
    let mut harbor = db.world("harbor").await;
    let players = crowd(&db, &mut harbor).await;
    db.commit(&mut harbor, mines(50, &"x".repeat(999))).await;
    let first = db.call(loading(harbor.id, PAGE)).await;
    assert!(first.entities.weight() < 2 * u64::from(PAGE));
    let partial: Vec<_> = first.characters.iter().map(|it| it.partial).collect();
    assert_eq!(partial, [false, false, true, true, true, true]);

    let (world, epoch) = (harbor.id, first.world.unwrap().epoch);
    let entities = ReadEntities {
        world,
        epoch,
        after: first.more_after,
        page_bytes: PAGE,
    };
    let characters = ReadCharacters {
        world,
        epoch,
        characters: players.iter().map(|it| it.character).collect(),
        page_bytes: PAGE,
    };
    let weight = db.call(entities.clone()).await.entities.weight();
    assert!((u64::from(PAGE)..2 * u64::from(PAGE)).contains(&weight));
    assert_eq!(db.call(characters.clone()).await.characters.len(), 2);

    db.load(world).await;
    for page in [db.call(entities).await, db.call(characters).await] {
        assert!(page.superseded && page.entities.is_empty() && page.characters.is_empty());
    }
}

async fn claims_are_answered_whole_however_large_their_characters(db: Db) {
    let (mut harbor, mut belt) = (db.world("harbor").await, db.world("belt").await);
    let players = crowd(&db, &mut harbor).await;
    let (mut harbor, before) = db.load(harbor.id).await;
    let releases: Vec<_> = players.iter().map(|&player| release(player, 0)).collect();
    db.commit(&mut harbor, releases).await;

    let mut claiming = belt.next(players);
    claiming.page_bytes = PAGE;
    let granted = |answer: CommitAnswer| answer.verdicts.into_iter().flat_map(|it| it.character);
    let first = granted(db.call(claiming.clone()).await);
    assert_eq!(first.filter(|it| !it.sections.is_empty()).count(), 2);
    let answer = PagedCommit::new(claiming, PAGE).send(&db.caller).await;
    let saved = |it: HeldCharacter| (it.id, it.partial, it.sections, it.account_entries);
    let after: Vec<_> = granted(answer.unwrap()).map(saved).collect();
    let before: Vec<_> = before.characters.into_iter().map(saved).collect();
    assert_eq!(after, before);
}

async fn a_commit_in_parts_is_all_or_nothing_and_once(db: Db) {
    let (ada, mut harbor) = db.player_in("ada", "harbor").await;
    let large = |world: &mut World, data: &str| {
        let commit = world.next((mines(60, data), write(ada, "wallet", data)));
        PagedCommit::new(commit, PAGE)
    };
    let saved = async |world: &mut World| {
        let loaded;
        (*world, loaded) = db.load(world.id).await;
        let entities = loaded.entities.iter().map(|it| &it.sections[0]);
        let all = entities.chain(&loaded.characters[0].sections);
        all.map(|section| section.data.clone()).collect::<Vec<_>>()
    };

    // One part of two has come, when the world is taken over.
    let mut old = harbor;
    let part = Some(harbor.next(entity(999, "mine", "lost")));
    db.call(StageCommitPart { index: 0, part }).await;
    harbor.seq -= 1;
    let mut commit = harbor.next(());
    commit.parts = 2;
    let error = db.failure(&commit).await;
    assert!(error.contains("missing"), "{error}");
    assert!(saved(&mut harbor).await.is_empty());
    let late = large(&mut old, "late").send(&db.caller).await.unwrap();
    assert_eq!(late.result(), WrongEpoch);

    for data in ["first", "second"] {
        let mut copy = harbor;
        // The repeat stages its parts again, and they must not be taken for the next commit's.
        for mut commit in [large(&mut harbor, data), large(&mut copy, data)] {
            assert_eq!(commit.send(&db.caller).await.unwrap().result(), Applied);
        }
    }
    assert_eq!(saved(&mut harbor).await, ["second"; 61]);
}

/// Leaves more than a batch behind.
pub async fn close_a_large_dungeon(db: &Db) {
    let mut wreck = db.world("wreck").await;
    let count = SECTION_BATCH as u64 + 10;
    let commit = wreck.next(mines(count, ""));
    let mut commit = PagedCommit::new(commit, 1 << 20);
    assert_eq!(commit.send(&db.caller).await.unwrap().result(), Applied);
    db.close(wreck).await;
}

async fn a_large_dungeon_closes_at_once_and_the_next_starts_empty(db: Db) {
    close_a_large_dungeon(&db).await;
    let (mut wreck, loaded) = db.open_and_load("wreck", "0").await;
    assert_eq!(loaded.entities, []);
    db.commit(&mut wreck, mines(2, "")).await;
    db.sweep(0).await;
    assert_eq!(db.entities(wreck.id).await.len(), 2);
}
