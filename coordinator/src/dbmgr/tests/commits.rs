use commit_answer::Result::*;

use super::*;
use crate::dbmgr::commit_queue::QUEUED_COMMITS;

on_each_store! {
    the_epoch_is_checked_before_the_seq,
    only_the_next_seq_is_applied,
    a_repeat_changes_nothing_and_returns_the_stored_verdicts,
    a_world_writes_only_the_characters_that_it_holds,
    only_named_sections_change_and_the_last_change_stands,
    a_commit_larger_than_one_statement_is_whole,
    commits_that_wait_share_a_transaction_and_are_fenced_alone,
}

async fn the_epoch_is_checked_before_the_seq(db: Db) {
    let mut old = db.world("harbor").await;
    let (mut new, _) = db.load(old.id).await;
    let mut stale = || old.next(entity(1, "mine", "old"));
    let (first, second, third) = (stale(), stale(), stale());
    assert_eq!(db.call(first.clone()).await.result(), WrongEpoch);
    db.commit(&mut new, ()).await;
    // To the new epoch, these would be a repeat, the next and a gap.
    for commit in [first, second, third] {
        assert_eq!(db.call(commit).await.result(), WrongEpoch);
    }
    assert_eq!(db.call(Commit::default()).await.result(), WrongEpoch);
    assert_eq!(db.entities(old.id).await, []);
}

async fn only_the_next_seq_is_applied(db: Db) {
    let mut harbor = db.world("harbor").await;
    let template = harbor.next(mine(1));
    let send = async |commit: &Commit, seq| {
        let commit = commit.clone();
        db.call(Commit { seq, ..commit }).await.result()
    };
    for seq in [0, 2, u64::MAX] {
        assert_eq!(send(&template, seq).await, SeqGap);
    }
    let empty = harbor.next(());
    assert_eq!(send(&empty, 1).await, Applied);
    assert_eq!(send(&empty, 2).await, Applied);
    assert_eq!(send(&template, 1).await, SeqGap);
    assert_eq!(db.entities(harbor.id).await, []);
}

async fn a_repeat_changes_nothing_and_returns_the_stored_verdicts(db: Db) {
    let (ada, bob) = (db.player("ada").await, db.player("bob").await);
    let (mut harbor, mut belt) = (db.world("harbor").await, db.world("belt").await);
    db.enter(&mut belt, ada).await;
    db.enter(&mut belt, bob).await;
    db.commit(&mut belt, (write(ada, "wallet", "5"), release(ada, 0)))
        .await;
    let mut commit = harbor.next(vec![ada, bob]);
    let first = db.call(commit.clone()).await;
    let granted = first.verdicts[0].character.as_ref().unwrap();
    assert_eq!(granted.sections, [section("wallet", "5")]);
    assert_eq!(first.verdicts[1].result(), verdict::Result::HeldElsewhere);

    // Judged afresh, the second claim would now be granted, and the write applied.
    db.release(&mut belt, bob, 0).await;
    commit.character_writes.push(write(ada, "wallet", "9"));
    let account = ada.account;
    db.call(EndLogins { account }).await;
    let db = db.restart().await;
    assert_eq!(db.call(commit).await, first);
    assert_eq!(db.whereabouts(bob).await.holder, 0);

    let empty = harbor.next(());
    db.call(empty.clone()).await;
    assert_eq!(db.call(empty).await.verdicts, []);
}

async fn a_world_writes_only_the_characters_that_it_holds(db: Db) {
    let ada = db.player("ada").await;
    let (mut harbor, mut belt) = (db.world("harbor").await, db.world("belt").await);
    let forged = || write(ada, "wallet", "999");
    db.enter(&mut harbor, ada).await;
    db.commit(&mut belt, forged()).await;
    db.release(&mut harbor, ada, 0).await;
    db.commit(&mut harbor, forged()).await;
    assert_eq!(db.enter(&mut harbor, ada).await.sections, []);
}

async fn only_named_sections_change_and_the_last_change_stands(db: Db) {
    let (ada, mut harbor) = db.player_in("ada", "harbor").await;
    let writes = ["a", "b", "c"].map(|name| write(ada, name, "")).to_vec();
    let entities = [(0, "a"), (0, "b"), (0, "c"), (1, "a"), (1, "b"), (2, "a")];
    let entities = entities.map(|(id, name)| entity(id, name, "")).to_vec();
    db.commit(&mut harbor, (writes, entities)).await;

    let mut writes = vec![write(ada, "a", "1"), write(ada, "a", "2")];
    writes[0].removed.push("b".into());
    let entities = [(0, "a"), (1, "c"), (1, "d"), (2, "b"), (2, "c")];
    let mut entities = entities.map(|(id, name)| entity(id, name, "2")).to_vec();
    entities[0].removed.push("b".into());
    (entities[2].despawned, entities[3].despawned) = (true, true);
    db.commit(&mut harbor, (writes, entities)).await;
    let (_, loaded) = db.load(harbor.id).await;
    let expected = vec![section("a", "2"), section("c", "")];
    assert_eq!(loaded.characters[0].sections, expected);
    let entities = loaded.entities.into_iter().map(|e| (e.entity, e.sections));
    let entities: Vec<_> = entities.collect();
    assert_eq!(entities, [(0, expected), (2, vec![section("c", "2")])]);
}

async fn a_commit_larger_than_one_statement_is_whole(db: Db) {
    let mut harbor = db.world("harbor").await;
    let mines: Vec<_> = (0..6001).map(mine).collect();
    db.commit(&mut harbor, mines).await;
    assert_eq!(db.entities(harbor.id).await.len(), 6001);
}

async fn commits_that_wait_share_a_transaction_and_are_fenced_alone(db: Db) {
    let mut commits = Vec::new();
    for index in 0..20 {
        let mut world = db.world(&format!("map {index}")).await;
        commits.push(world.next(mine(1)));
    }
    commits[3].epoch += 1;
    commits[4].seq += 1;
    commits.push(commits[5].clone());

    let mut busy = db.store.begin().await.unwrap();
    busy.tables()
        .lock_world(WorldId(commits[0].world))
        .await
        .unwrap();
    let answers = join_all(commits.iter().map(|commit| db.call(commit.clone())));
    let (answers, ()) = join(answers, async {
        until_queued(&db, commits.len()).await;
        drop(busy);
    })
    .await;

    for (index, (commit, answer)) in commits.iter().zip(answers).enumerate() {
        let expected = match index {
            3 => WrongEpoch,
            4 => SeqGap,
            _ => Applied,
        };
        assert_eq!(answer.result(), expected);
        let saved = db.entities(commit.world).await.len();
        assert_eq!(saved, usize::from(expected == Applied));
    }
    assert!(db.shows_metric("evershard_dbmgr_commits_total{result=\"applied\"} 19"));
    // Those that came before the wait, those during it, and the retry.
    let groups = |count| format!("evershard_dbmgr_commit_group_size_count {count}");
    assert!((2..=3).any(|count| db.shows_metric(&groups(count))));
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_refuses_commits_until_it_drains() {
    let db = Db::in_memory().await;
    let commit = db.world("harbor").await.next(());
    let busy = db.store.begin().await.unwrap();
    let answers = join_all((0..QUEUED_COMMITS + 500).map(|_| db.caller.call(&commit))).await;
    let errors = answers.into_iter().map(|answer| answer.unwrap_err());
    let refused = errors.filter(|error| error.to_string().contains("full"));
    assert!((1..=500).contains(&refused.count()));
    drop(busy);
    until_queued(&db, 0).await;
    assert_eq!(db.call(commit).await.result(), Applied);
}

pub async fn until_queued(db: &Db, commits: usize) {
    let line = format!("evershard_dbmgr_commit_queue {commits}");
    eventually(async || db.shows_metric(&line)).await;
}
