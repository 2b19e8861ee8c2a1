//! What is deleted in the background, and what never is.

use std::time::Duration;

use evershard_protocol::ids::WorldId;
use evershard_store::{records::InstanceKey, rules::upkeep::Task};
use futures_util::future::join;

use super::*;
use crate::dbmgr::upkeep::finish;

on_each_store! {
    closed_worlds_go_and_their_state_rules_and_ids_do_not,
    a_large_dungeons_sections_go,
    only_a_guest_with_nothing_to_lose_goes,
    only_an_old_version_that_has_long_been_out_of_use_goes,
}

impl Db {
    /// Has two dbmgrs do all of upkeep at once, that many days from now.
    pub async fn sweep(&self, days: u64) {
        let now = self.dbmgr.node().clock.unix_time() + Duration::from_secs(days * 86_400);
        let sweep = || finish(&*self.store, Task::ALL.into(), move || now);
        let (one, other) = join(sweep(), sweep()).await;
        one.and(other).unwrap();
    }

    async fn has_row(&self, world: World) -> bool {
        let mut transaction = self.store.begin().await.unwrap();
        let row = transaction.lock_world(WorldId(world.id)).await;
        row.unwrap().is_some()
    }

    async fn has_account(&self, key: &str) -> bool {
        let key = key.into();
        self.call(FindAccount { key }).await.account.is_some()
    }
}

async fn closed_worlds_go_and_their_state_rules_and_ids_do_not(db: Db) {
    let (open, chosen) = (db.world("town").await, db.world("belt").await);
    let mut last = db.world("harbor").await;
    (db.commit(&mut last, |c| c.entity_writes.push(entity(1, "mine", "")))).await;
    (db.call(plugins::rule("", chosen.id, "movement", false))).await;
    db.close(chosen).await;
    db.close(last).await;
    db.sweep(0).await;
    assert!(db.has_row(open).await && !db.has_row(last).await);

    let late = db.call(last.next(|_| ())).await;
    assert_eq!(late.result(), commit_answer::Result::WrongEpoch);
    let db = db.restart().await;
    let (harbor, loaded) = db.load(db.open_world("harbor", "0").await.id).await;
    assert!(harbor.id > last.id);
    assert_eq!(loaded.entities.len(), 1);
    let (_, belt) = db.load(db.open_world("belt", "0").await.id).await;
    assert_eq!(belt.plugins.unwrap().rules[0].name, "movement");
    db.sweep(0).await;
    assert!(!db.has_row(chosen).await);
}

#[tokio::test(start_paused = true)]
async fn a_dbmgr_sweeps_by_itself() {
    let db = Db::in_memory().await;
    for _ in 0..2 {
        let wreck = db.world("wreck").await;
        db.close(wreck).await;
        tokio::time::sleep(Duration::from_secs(700)).await;
        assert!(!db.has_row(wreck).await);
    }
}

async fn a_large_dungeons_sections_go(db: Db) {
    paging::close_a_large_dungeon(&db).await;
    db.sweep(0).await;
    let (map, instance) = ("wreck".into(), "0".into());
    let mut snapshot = db.store.snapshot().await.unwrap();
    let left = (snapshot.entity_sections(&InstanceKey { map, instance })).await;
    assert_eq!(left.unwrap().len(), 0);
    assert_eq!(snapshot.upkeep().any_discarded().await.unwrap(), None);
}

async fn only_a_guest_with_nothing_to_lose_goes(db: Db) {
    let mut harbor = db.world("harbor").await;
    let played = db.player("guest:played").await;
    db.enter(&mut harbor, played).await;
    db.player("guest:written to").await;
    let letter = mail::posting(played, "guest:written to", "");
    (db.commit(&mut harbor, mail::posting_all(vec![letter]))).await;
    db.release(&mut harbor, played, 0).await;
    db.player("guest:paid").await;
    db.call(mail::grant("1", "guest:paid", "")).await;
    let Claim {
        account, character, ..
    } = db.player("guest:heir").await;
    db.call(mail::grant("2", "guest:heir", "")).await;
    db.call(DeleteCharacter { account, character }).await;
    let (account, reason) = (db.player("guest:rude").await.account, Some("".into()));
    db.call(SetBan { account, reason }).await;
    db.player("registered").await;
    // More than a batch.
    let idle: Vec<_> = (0..60).map(|index| format!("guest:{index}")).collect();
    db.player(&idle[0]).await;
    for key in &idle[1..] {
        db.account(key).await;
    }

    db.sweep(29).await;
    assert!(db.has_account(&idle[0]).await);
    db.sweep(31).await;
    for key in &idle {
        assert!(!db.has_account(key).await, "{key}");
    }
    for key in ["played", "written to", "paid", "heir", "rude"] {
        assert!(db.has_account(&format!("guest:{key}")).await, "{key}");
    }
    assert!(db.has_account("registered").await);
    let freed = db.create(played.account, &idle[0]).await;
    assert_eq!(freed.result(), character_changed::Result::Done);
}

async fn only_an_old_version_that_has_long_been_out_of_use_goes(db: Db) {
    let write = async |map, version, source: String, enabled| {
        let mut write = plugins::rule(map, 0, "drone", enabled);
        write.rule.as_mut().unwrap().script = Some(Script { version, source });
        db.call(write).await;
    };
    let earlier = async || {
        let name = "drone".into();
        let listed = db.call(ListScriptVersions { name, version: 0 }).await;
        let newest = listed
            .scripts
            .iter()
            .map(|it| it.source.parse::<u32>().unwrap());
        assert!(newest.eq(6..=25));
        listed.earlier
    };
    for version in 1..=25 {
        write("", 0, version.to_string(), true).await;
    }
    write("harbor", 1, String::new(), true).await;
    write("belt", 2, String::new(), false).await;
    db.sweep(0).await;
    db.sweep(6).await;
    assert_eq!(earlier().await, [1, 2, 3, 4, 5]);

    // It was in use a moment ago, so it may be wanted back.
    write("town", 3, String::new(), true).await;
    write("town", 25, String::new(), true).await;
    db.sweep(8).await;
    assert_eq!(earlier().await, [1, 2, 3]);
    db.sweep(16).await;
    assert_eq!(earlier().await, [1, 2]);
}
