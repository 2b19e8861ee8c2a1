//! What is deleted in the background, and what never is.

use evershard_store::rules::maintenance::Task;

use super::*;
use crate::dbmgr::maintenance::finish;

on_each_store! {
    closed_worlds_go_and_their_state_rules_and_ids_do_not,
    a_large_dungeons_sections_go,
    only_a_guest_with_nothing_to_lose_goes,
    only_an_old_version_that_has_long_been_out_of_use_goes,
}

impl Db {
    /// Has two dbmgrs do all maintenance at once, that many days from now.
    pub async fn sweep(&self, days: u32) {
        let now = self.dbmgr.node().clock.unix_time() + days * DAY;
        let sweep = || finish(&*self.store, Task::ALL.into(), move || now);
        let (one, other) = join(sweep(), sweep()).await;
        one.and(other).unwrap();
    }

    async fn has_row(&self, world: World) -> bool {
        let id = WorldId(world.id);
        let row = self.directly(async |tx| tx.lock_world(id).await);
        row.await.is_some()
    }
}

async fn closed_worlds_go_and_their_state_rules_and_ids_do_not(db: Db) {
    let (open, chosen) = (db.world("town").await, db.world("belt").await);
    let mut last = db.world("harbor").await;
    db.commit(&mut last, mine(1)).await;
    (db.call(plugins::rule("", chosen.id, "movement", false))).await;
    db.close(chosen).await;
    db.close(last).await;
    db.sweep(0).await;
    assert!(db.has_row(open).await && !db.has_row(last).await);

    let late = db.call(last.next(())).await;
    assert_eq!(late.result(), commit_answer::Result::WrongEpoch);
    let db = db.restart().await;
    let (harbor, loaded) = db.open_and_load("harbor", "0").await;
    assert!(harbor.id > last.id);
    assert_eq!(loaded.entities.len(), 1);
    let (_, belt) = db.open_and_load("belt", "0").await;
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
    let key = InstanceKey { map, instance };
    let left = db.directly(async |tx| tx.entity_sections(&key).await).await;
    assert_eq!(left.len(), 0);
    assert_eq!(db.directly(async |tx| tx.any_discarded().await).await, None);
}

async fn only_a_guest_with_nothing_to_lose_goes(db: Db) {
    let (played, mut harbor) = db.player_in("guest:played", "harbor").await;
    db.player("guest:written to").await;
    let letter = posting(played, "guest:written to", "");
    db.commit(&mut harbor, letter).await;
    db.release(&mut harbor, played, 0).await;
    db.player("guest:paid").await;
    db.call(mail::grant("1", "guest:paid", "")).await;
    let heir = db.player("guest:heir").await;
    db.call(mail::grant("2", "guest:heir", "")).await;
    db.delete(heir).await;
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
    assert!(db.find_account(&idle[0]).await.is_some());
    db.sweep(31).await;
    for key in &idle {
        assert!(db.find_account(key).await.is_none(), "{key}");
    }
    for key in ["played", "written to", "paid", "heir", "rude"] {
        let key = format!("guest:{key}");
        assert!(db.find_account(&key).await.is_some(), "{key}");
    }
    assert!(db.find_account("registered").await.is_some());
    let freed = db.create(played.account, &idle[0]).await;
    assert_eq!(freed.result(), character_changed::Result::Done);
}

async fn only_an_old_version_that_has_long_been_out_of_use_goes(db: Db) {
    let write = async |map, version, source: &str, enabled| {
        let rule = plugins::rule(map, 0, "drone", enabled);
        db.call(plugins::with_script(rule, version, source)).await;
    };
    let earlier = async || {
        let listed = plugins::script_versions(&db).await;
        assert!(listed.iter().all(|it| it.text == it.version.to_string()));
        let mut earlier = Vec::from_iter(listed.iter().map(|it| it.version));
        let newest = earlier.split_off(earlier.len() - 20);
        assert!(newest.into_iter().eq(6..=25));
        earlier
    };
    for version in 1..=25 {
        write("", 0, &version.to_string(), true).await;
    }
    write("harbor", 1, "", true).await;
    write("belt", 2, "", false).await;
    db.sweep(0).await;
    db.sweep(6).await;
    assert_eq!(earlier().await, [1, 2, 3, 4, 5]);

    // It was in use a moment ago, so it may be wanted back.
    write("town", 3, "", true).await;
    write("town", 25, "", true).await;
    db.sweep(8).await;
    assert_eq!(earlier().await, [1, 2, 3]);
    db.sweep(16).await;
    assert_eq!(earlier().await, [1, 2]);
}
