//! What only PostgreSQL can show: transactions that overlap, and a server that comes and goes.

use commit_answer::Result::{Applied, WrongEpoch};
use evershard_test_servers::PASSWORD;

use super::*;

/// For a test that holds a transaction open on purpose.
const NO_IDLE_TIMEOUT: &str = "&options[idle_in_transaction_session_timeout]=0";

pub async fn until_one_waits_for_a_lock(url: &str) {
    let sql = "SELECT count(*) FROM pg_stat_activity
               WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually(async || Postgres::query(url, sql) == "1").await;
}

#[tokio::test]
async fn a_commit_that_waits_behind_a_takeover_is_refused() {
    let url = Url::postgres();
    let (db, other) = (
        Db::at(&url).await,
        Db::at(&(url.to_string() + NO_IDLE_TIMEOUT)).await,
    );
    let mut old = db.world("harbor").await;

    let mut takeover = other.store.begin().await.unwrap();
    let tx = takeover.tables();
    let mut row = tx.lock_world(WorldId(old.id)).await.unwrap().unwrap();
    row.epoch.0 += 1;
    tx.update_world(&row).await.unwrap();
    let stale = db.call(old.next(entity(1, "mine", "old")));
    let (answer, ()) = join(stale, async {
        until_one_waits_for_a_lock(&url).await;
        takeover.commit().await.unwrap();
    })
    .await;
    assert_eq!(answer.result(), WrongEpoch);
    assert_eq!(other.entities(old.id).await, []);
}

#[tokio::test]
async fn a_takeover_sees_exactly_the_commits_that_were_acknowledged() {
    let db = Db::on_postgres().await;
    let other = db.another().await;
    let mut world = db.world("harbor").await;
    let mut acknowledged = 0;
    for _ in 0..20 {
        let id = world.id;
        let committing = async {
            loop {
                let commit = world.next(entity(acknowledged, "n", ""));
                match db.call(commit).await.result() {
                    Applied => acknowledged += 1,
                    refusal => return assert_eq!(refusal, WrongEpoch),
                }
            }
        };
        let ((), (new, loaded)) = join(committing, other.load(id)).await;
        assert_eq!(loaded.entities.len() as u64, acknowledged);
        world = new;
    }
}

#[tokio::test]
async fn racing_claims_in_opposite_orders_do_not_deadlock() {
    let db = Db::on_postgres().await;
    let other = db.another().await;
    let mut players = Vec::new();
    for index in 0..30 {
        players.push(db.player(&format!("player {index}")).await);
    }
    let (mut harbor, mut belt) = (db.world("harbor").await, db.world("belt").await);
    let all_leave = || Vec::from_iter(players.iter().map(|&it| release(it, 0)));
    let reversed: Vec<_> = players.iter().rev().copied().collect();
    for _ in 0..15 {
        // Each is alone in its group, so a deadlock would fail the call.
        let (ours, theirs) = join(
            db.commit(&mut harbor, players.clone()),
            other.commit(&mut belt, reversed.clone()),
        )
        .await;
        for (ours, theirs) in ours.iter().zip(theirs.iter().rev()) {
            assert_ne!(ours.character.is_some(), theirs.character.is_some());
        }
        let leaving = db.commit(&mut harbor, all_leave());
        join(leaving, other.commit(&mut belt, all_leave())).await;
    }
}

#[tokio::test]
async fn a_commit_that_waits_for_an_account_does_not_keep_its_character_from_being_deleted() {
    let url = Url::postgres();
    let impatient = url.to_string() + NO_IDLE_TIMEOUT + "&options[lock_timeout]=100";
    let (db, other) = (Db::at(&url).await, Db::at(&impatient).await);
    let (ada, bob) = (db.player("ada").await, db.player("bob").await);
    let twin = db.character(bob.account, "twin").await;
    let mut harbor = db.world("harbor").await;

    let mut deletion = other.store.begin().await.unwrap();
    let account = [AccountId(bob.account)].into();
    deletion.tables().lock_accounts(&account).await.unwrap();
    let commit = db.call(harbor.next((posting(ada, "bob", ""), twin)));
    let (answer, ()) = join(commit, async {
        until_one_waits_for_a_lock(&url).await;
        let doomed = CharacterId(bob.character);
        deletion.tables().delete_character(doomed).await.unwrap();
        deletion.commit().await.unwrap();
    })
    .await;
    assert_eq!(answer.returned_letters, [(ada.character, 1)].into());
}

#[tokio::test]
async fn a_grant_is_kept_with_its_character_and_its_time() {
    let url = Url::postgres();
    let db = Db::at(&url).await;
    let (_, bob) = (db.player("ada").await, db.player("bob").await);
    db.dbmgr.node().clock.set(3 * DAY);
    db.call(mail::grant("order", "bob", "gem")).await;
    let sql = "SELECT character_id || ' ' || granted_at / 86400000 FROM grants";
    assert_eq!(Postgres::query(&url, sql), format!("{} 3", bob.character));
}

#[tokio::test]
async fn several_dbmgrs_migrate_at_once_and_refuse_a_newer_schema() {
    let url = Url::postgres();
    let dbs = join_all((0..5).map(|_| Db::at(&url))).await;
    let created = join_all(dbs.iter().map(|db| db.account("ada"))).await;
    assert_eq!(created.iter().flatten().count(), 1);

    let later = "INSERT INTO _sqlx_migrations VALUES (999, 'later', now(), true, '', 0)";
    Postgres::query(&url, later);
    let error = open_store(&url).await.err().unwrap();
    assert!(error.to_string().contains("has schema version 999"));
}

#[tokio::test]
async fn a_paused_dbmgr_loses_its_lock_and_its_writes() {
    check_a_paused_dbmgr_loses_its_lock(Db::on_postgres().await).await;
}

pub async fn check_a_paused_dbmgr_loses_its_lock(db: Db) {
    let (other, mut harbor) = (db.another().await, db.world("harbor").await);
    let mut paused = db.store.begin().await.unwrap();
    let advanced = paused.tables().advance_world(&harbor.next(())).await;
    assert!(advanced.unwrap().is_some());

    let (mut taken_over, _) = other.load(harbor.id).await;
    assert!(paused.commit().await.is_err());
    db.commit(&mut taken_over, ()).await;
}

#[tokio::test]
async fn it_carries_on_after_postgres_crashes() {
    let mut server = Postgres::start();
    let db = Db::at(&server.url()).await;
    let (ada, mut harbor) = db.player_in("ada", "harbor").await;
    let commit = harbor.next(write(ada, "wallet", "5"));

    server.kill();
    db.failure(&commit).await;
    let error = open_store(&server.url()).await.err().unwrap();
    assert!(error.is_transient(), "{error}");
    assert!(!format!("{error} {error:?}").contains(PASSWORD));

    server.restart();
    assert_eq!(db.call(commit).await.result(), Applied);
    let (_, loaded) = db.load(harbor.id).await;
    assert_eq!(loaded.characters[0].sections, [section("wallet", "5")]);
}

#[tokio::test]
async fn tls_is_verified_and_a_refusal_is_fatal() {
    let server = Postgres::start_with_tls();
    let url = server.url();
    assert!(Db::at(&url).await.account("ada").await.is_some());
    for (url, problem) in [
        (url.split('&').next().unwrap().to_owned(), "certificate"),
        (url.replace("ca.pem", "missing.pem"), "No such file"),
        (url.replace("verify-full", "disable"), "no encryption"),
        (url.replace(PASSWORD, "wrong-sesame"), "authentication"),
        (url.replace("/postgres?", "/missing?"), "does not exist"),
    ] {
        let error = open_store(&url).await.err().unwrap();
        let shown = format!("{error} {error:?}");
        assert!(shown.contains(problem), "{shown}");
        assert!(!shown.contains("sesame"), "{shown}");
        assert!(!error.is_transient(), "{shown}");
    }
}
