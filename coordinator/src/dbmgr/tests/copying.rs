use std::{cell::Cell, path::Path};

use evershard_protocol::proto::operators::{AddOperator, AuditEntry, Operator, WriteAudit};

use super::*;
use crate::dbmgr::CopyError;

/// How many files are in the folder of an SQLite store.
fn files_beside(url: &str) -> usize {
    Path::new(url).parent().unwrap().read_dir().unwrap().count()
}

/// Puts a row in every table. The character with the highest id is deleted, and returned.
pub async fn fill(db: &Db) -> (Claim, World, u64) {
    let (ada, mut harbor) = db.player_in("ada", "harbor").await;
    let mines: Vec<_> = (0..1200).map(|id| mine(!id)).collect();
    let ledger = (
        services::score(ada, Ranking::Sum, -5),
        services::entry(ada, "bank", 1),
    );
    let writes = (write(ada, "wallet", "\0 5"), mines);
    db.commit(&mut harbor, (writes, ledger)).await;
    db.call(mail::grant("order 1", "ada", "gem")).await;
    let duel = matches::open(db, "DUEL", 2, true).await;
    matches::reserve(db, ada, reserve_seat::Target::World(duel.id)).await;
    let rule = plugins::rule("", 0, "tides", true);
    db.call(plugins::with_script(rule, 0, "return '?'")).await;
    let operator = Some(Operator::default());
    db.call(AddOperator {
        operator,
        token_hash: "hash".into(),
    })
    .await;
    let at = db.dbmgr.node().clock.unix_time().as_millis() as u64;
    let entry = Some(AuditEntry {
        at,
        ..AuditEntry::default()
    });
    db.call(WriteAudit { request: 1, entry }).await;
    actors::fill(db).await;
    let bob = db.player("bob").await;
    db.delete(bob).await;
    (ada, harbor, bob.character)
}

#[tokio::test]
async fn a_copy_in_any_direction_has_everything_and_reuses_no_id() {
    for from in Url::one_of_each() {
        let source = Db::at(&from).await;
        let (ada, harbor, deleted) = fill(&source).await;
        for to in Url::one_of_each() {
            let summary = copy_store(&from, &to).await.unwrap();
            assert_eq!(
                summary.to_string(),
                "1 account_entries, 0 account_letters, 2 accounts, 1 actor_letters, 1 audit_log, \
                 1 character_sections, 1 characters, 1 dead_letters, 1200 entity_sections, \
                 1 grants, 1 letters, 1 operators, 1 plugin_rules, 1 reservations, 1 scores, \
                 1 scripts, 1 wake_times, 2 worlds"
            );
            let copy = Db::at(&to).await;
            assert_eq!(copy.load(harbor.id).await.1, source.load(harbor.id).await.1);
            assert_eq!(copy.whereabouts(ada).await, source.whereabouts(ada).await);
            assert_eq!(copy.account("bob").await, None);
            assert_eq!(services::higher_sums(&copy, BOARD, -6).await, 1);
            assert!(copy.player("cy").await.character > deleted);
            assert!(copy.world("belt").await.id > harbor.id);
        }
    }
}

#[tokio::test]
async fn a_copy_of_a_live_store_is_of_one_moment() {
    for from in Url::one_of_each() {
        let (source, to) = (Db::at(&from).await, Url::sqlite());
        let (ada, mut harbor, _) = fill(&source).await;
        let id = harbor.id;
        let mut count = async || {
            let count = harbor.seq.to_string();
            let writes = (write(ada, "wallet", &count), entity(0, "wallet", &count));
            source.commit(&mut harbor, writes).await;
        };
        count().await;
        let copying = Cell::new(true);
        let playing = async {
            while copying.get() {
                count().await;
            }
        };
        join(playing, async {
            copy_store(&from, &to).await.unwrap();
            copying.set(false);
        })
        .await;
        let (_, loaded) = Db::at(&to).await.load(id).await;
        assert_eq!(loaded.characters[0].sections, loaded.entities[0].sections);
    }
}

#[tokio::test]
async fn a_target_that_is_not_empty_is_refused_and_left_alone() {
    let source = Db::on_sqlite().await;
    source.account("ada").await;
    for to in Url::one_of_each() {
        let target = Db::at(&to).await;
        target.world("harbor").await;
        let error = copy_store(source.url(), &to).await;
        assert!(matches!(error, Err(CopyError::TargetNotEmpty("worlds"))));
        assert!(target.account("ada").await.is_some());
        assert_eq!(target.call(ListWorlds::default()).await.worlds.len(), 1);
    }
}

#[tokio::test]
async fn a_source_that_is_no_store_creates_nothing() {
    for from in Url::one_of_each() {
        let to = Url::sqlite();
        let urls = (from.clone(), to.clone());
        // Spawned, as a server does it: the future must be `Send`.
        let copied = tokio::spawn(async move { copy_store(&urls.0, &urls.1).await });
        let error = copied.await.unwrap().unwrap_err();
        assert!(matches!(error, CopyError::Open(_) | CopyError::EmptySource));
        assert!(!Path::new(&*from).exists() && files_beside(&to) == 0);
    }
}

#[tokio::test]
async fn a_store_with_no_game_is_no_source_but_is_a_target() {
    let source = Db::on_sqlite().await;
    source.account("ada").await;
    // Such as an interrupted copy of release 0.1.0 left.
    let mut empty = Url::one_of_each();
    for url in &empty {
        open_store(url).await.unwrap().close().await;
    }
    empty.push(Url::sqlite());
    std::fs::write(&**empty.last().unwrap(), "").unwrap();
    for url in empty {
        let error = copy_store(&url, &Url::sqlite()).await;
        assert!(matches!(error, Err(CopyError::EmptySource)), "{error:?}");
        let from = source.url();
        copy_store(from, &url).await.unwrap();
        assert_eq!(Db::at(&url).await.account("ada").await, None);
    }
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn a_copy_that_is_cut_short_leaves_no_game_and_can_be_run_again() {
    use sqlx::{Connection, Executor, PgConnection};

    use crate::dbmgr::OpenError;

    let from = Url::postgres();
    let source = Db::at(&from).await;
    let (_, harbor, _) = fill(&source).await;
    let (mut targets, existing) = (Url::one_of_each(), Url::one_of_each());
    for url in &existing {
        open_store(url).await.unwrap().close().await;
    }
    targets.extend(existing);
    for to in targets {
        // The copy waits here, with most of its rows written, until its source goes away.
        let mut gate = PgConnection::connect(&from).await.unwrap();
        gate.execute("BEGIN; LOCK TABLE scripts").await.unwrap();
        let (copied, ()) = join(copy_store(&from, &to), async {
            super::postgres::until_one_waits_for_a_lock(&from).await;
            let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                       WHERE datname = current_database() AND wait_event_type = 'Lock'";
            Postgres::query(&from, end);
        })
        .await;
        assert!(matches!(copied, Err(CopyError::Store(_))), "{copied:?}");
        gate.close().await.unwrap();

        let error = open_store(&to).await.err().unwrap();
        assert!(matches!(error, OpenError::UnfinishedCopy(_)), "{error}");
        let error = copy_store(&to, &Url::sqlite()).await.unwrap_err();
        assert!(error.to_string().contains("`store copy`"), "{error}");
        copy_store(&from, &to).await.unwrap();
        assert_eq!(Db::at(&to).await.entities(harbor.id).await.len(), 1200);
    }
}

#[tokio::test]
async fn a_whole_draft_that_never_got_its_name_is_replaced() {
    let source = Db::on_sqlite().await;
    let (from, to) = (source.url(), Url::sqlite());
    fill(&source).await;
    copy_store(from, &format!("{}.partial", &*to))
        .await
        .unwrap();
    source.account("cy").await;
    assert_eq!(copy_store(from, &to).await.unwrap().rows["accounts"], 3);
    assert_eq!(files_beside(&to), 1);
}

#[tokio::test]
async fn the_log_of_a_deleted_store_is_not_played_over_a_restored_one() {
    let source = Db::on_sqlite().await;
    let (from, to) = (source.url(), Url::sqlite());
    source.account("ada").await;
    let log = |path: &str| format!("{path}-wal");
    std::fs::copy(log(from), log(&to)).unwrap();
    let error = copy_store(from, &to).await.unwrap_err().to_string();
    assert!(error.contains("-wal is left of another store"), "{error}");
}
