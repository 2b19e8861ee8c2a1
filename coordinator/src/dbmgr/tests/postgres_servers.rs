//! PostgreSQL as operators set it up: with other defaults, with standbys, behind a pooler, and on
//! another machine.

use std::sync::atomic::{AtomicU16, Ordering};

use commit_answer::Result::Applied;
use evershard_test_servers::{PASSWORD, PgBouncer};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};

use super::*;
use crate::dbmgr::OpenError;

async fn refusal(url: &str) -> OpenError {
    open_store(url).await.err().expect("the store opened")
}

async fn why_unwritable(db: &Db) -> String {
    db.store.check_writable().await.unwrap_err().to_string()
}

/// Sends a commit until it is answered, as a world does.
async fn commit_at_last(db: &Db, commit: &Commit) {
    let applied = |answer: CommitAnswer| answer.result() == Applied;
    eventually(async || db.caller.call(commit).await.is_ok_and(applied)).await;
}

/// Sends each new connection to the port that it holds then, and leaves the others as they are.
async fn forwarder(first: u16) -> (u16, Arc<AtomicU16>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let target = Arc::new(AtomicU16::new(first));
    let current = target.clone();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let address = ("127.0.0.1", current.load(Ordering::Relaxed));
            tokio::spawn(async move {
                copy_bidirectional(&mut client, &mut TcpStream::connect(address).await?).await
            });
        }
    });
    (port, target)
}

#[tokio::test]
async fn an_acknowledged_commit_survives_a_crash_whatever_the_default() {
    let mut server = Postgres::start();
    let db = Db::at(&server.url()).await;
    let mut harbor = db.world("harbor").await;
    server.set("wal_writer_delay", "10s");
    server.set("synchronous_commit", "off");
    for id in 0..20 {
        db.commit(&mut harbor, mine(id)).await;
    }
    server.restart();
    assert_eq!(db.entities(harbor.id).await.len(), 20);
}

#[tokio::test]
async fn a_weaker_synchronous_commit_is_raised_and_a_stronger_one_kept() {
    let url = Url::postgres();
    let mut harbor = Db::at(&url).await.world("harbor").await;
    let watch = "
        CREATE TABLE seen (level TEXT);
        CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            DELETE FROM seen; INSERT INTO seen VALUES (current_setting('synchronous_commit'));
            RETURN NULL;
        END $$;
        CREATE CONSTRAINT TRIGGER at_commit AFTER UPDATE ON worlds INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION look();";
    Postgres::query(&url, watch);
    let name = Postgres::query(&url, "SELECT current_database()");
    for (whose, default, used) in [
        ("", "off", "on"),
        ("", "local", "on"),
        ("", "remote_apply", "remote_apply"),
        ("ROLE evershard IN", "remote_write", "on"),
    ] {
        let set = format!("ALTER {whose} DATABASE {name} SET synchronous_commit = {default}");
        Postgres::query(&url, &set);
        Db::at(&url).await.commit(&mut harbor, ()).await;
        assert_eq!(Postgres::query(&url, "TABLE seen"), used, "{default}");
    }
}

#[tokio::test]
async fn a_server_without_fsync_acknowledges_nothing() {
    let server = Postgres::start();
    let db = Db::at(&server.url()).await;
    let commit = db.world("harbor").await.next(());
    server.set("fsync", "off");
    db.failure(&commit).await;
    assert!(why_unwritable(&db).await.contains("fsync=off"));
    let error = refusal(&server.url()).await;
    assert!(error.to_string().contains("set fsync=on") && !error.is_transient());
    server.set("fsync", "on");
    assert_eq!(db.call(commit).await.result(), Applied);
}

#[tokio::test]
async fn a_released_store_in_latin_1_is_refused_untouched_and_moves_by_a_copy() {
    let server = Postgres::shared();
    let old = server.create_database_with("ENCODING LATIN1 TEMPLATE template0");
    Postgres::query(&old, &released_dump("postgres"));
    let rename = "UPDATE accounts SET name_key = 'zo' || chr(235) WHERE name_key = 'ada'";
    Postgres::query(&old, rename);

    let error = refusal(&old).await;
    let shown = error.to_string();
    assert!(shown.contains("LATIN1") && shown.contains("`store copy`"));
    assert!(!error.is_transient());
    let version = "SELECT max(version) FROM _sqlx_migrations";
    assert_eq!(Postgres::query(&old, version), "1");

    let new = server.create_database();
    copy_store(&old, &new).await.unwrap();
    let db = Db::at(&new).await;
    assert_eq!(db.account("Zoë").await, None);
    assert!(db.account("船長").await.is_some());

    let target = server.create_database_with("ENCODING LATIN1 TEMPLATE template0");
    let error = copy_store(&new, &target).await.unwrap_err().to_string();
    assert!(error.contains("LATIN1"), "{error}");
}

#[tokio::test]
async fn any_text_is_saved_and_copied_as_it_is() {
    let server = Postgres::shared();
    let texts = [
        "\0",
        "a\0b",
        "船🚀",
        "\u{FDD0}",
        "\u{FDD0}\0",
        "\u{FDD0}0",
        "\u{FDD0}1",
    ];
    for encoding in ["UTF8", "SQL_ASCII"] {
        let url = server.create_database_with(&format!("ENCODING {encoding} TEMPLATE template0"));
        let db = Db::at(&url).await;
        let row = db.open_world("wreck", "team\0").await;
        let (mut world, _) = db.load(row.id).await;
        let writes = (0..).zip(texts).map(|(id, text)| entity(id, text, ""));
        db.commit(&mut world, Vec::from_iter(writes)).await;

        let (file, restored) = (Url::sqlite(), Url::postgres());
        copy_store(&url, &file).await.unwrap();
        copy_store(&file, &restored).await.unwrap();
        for url in [&*url, &file, &restored] {
            let (_, loaded) = Db::at(url).await.load(row.id).await;
            assert_eq!(loaded.world.unwrap().instance, "team\0");
            let names: Vec<_> = (loaded.entities.iter().map(|it| &it.sections[0].name)).collect();
            assert_eq!(names, texts);
        }
    }
}

#[tokio::test]
async fn behind_a_forwarder_it_leaves_a_standby_and_follows_a_promotion() {
    for pooled in [false, true] {
        let mut primary = Postgres::start();
        let standby = primary.start_standby();
        let (port, target) = forwarder(primary.port()).await;
        let mut url = primary
            .url()
            .replace(&format!(":{}/", primary.port()), &format!(":{port}/"));
        let pooler = PgBouncer::start(port);
        if pooled {
            url = pooler.url(&url);
        }
        let db = Db::at(&url).await;
        let mut harbor = db.world("harbor").await;

        // The standby stays up, and would keep its connections.
        primary.kill();
        target.store(standby.port(), Ordering::Relaxed);
        let commit = harbor.next(mine(1));
        db.failure(&commit).await;
        eventually(async || why_unwritable(&db).await.contains("standby")).await;
        assert!(db.store.snapshot().await.is_err());
        primary.restart();
        target.store(primary.port(), Ordering::Relaxed);
        commit_at_last(&db, &commit).await;

        primary.kill();
        standby.promote();
        target.store(standby.port(), Ordering::Relaxed);
        commit_at_last(&db, &harbor.next(mine(2))).await;
        db.store.check_writable().await.unwrap();
        assert_eq!(db.entities(harbor.id).await.len(), 2);
    }
}

#[tokio::test]
async fn among_several_hosts_it_finds_the_primary() {
    let mut primary = Postgres::start();
    let standby = primary.start_standby();
    let both = format!("@127.0.0.1:{},", standby.port());
    let url = primary.url().replace('@', &both);
    let db = Db::at(&url).await;
    let mut harbor = db.world("harbor").await;
    assert_eq!(db.call(harbor.next(mine(1))).await.result(), Applied);

    primary.kill();
    let error = refusal(&url).await;
    let shown = error.to_string();
    assert!(shown.contains("standby"), "{shown}");
    assert!(shown.contains("refused"), "{shown}");
    assert!(error.is_transient() && !shown.contains(PASSWORD));
    standby.promote();
    assert_eq!(db.call(harbor.next(mine(2))).await.result(), Applied);
    assert_eq!(db.entities(harbor.id).await.len(), 2);
}

#[tokio::test]
async fn a_read_only_or_full_server_acknowledges_nothing_and_says_so() {
    let server = Postgres::start();
    let (url, db) = (server.url(), Db::at(&server.url()).await);
    let mut harbor = db.world("harbor").await;
    let commit = harbor.next(mine(1));

    server.set("default_transaction_read_only", "on");
    db.failure(&commit).await;
    assert!(why_unwritable(&db).await.contains("read-only"));
    server.set("default_transaction_read_only", "off");
    db.store.check_writable().await.unwrap();

    let fill = "
        CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE disk_full;
        END $$;
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON entity_sections INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION no_room();
        CREATE TRIGGER at_once BEFORE INSERT ON scripts EXECUTE FUNCTION no_room();";
    Postgres::query(&url, fill);
    db.failure(&commit).await;
    assert!(why_unwritable(&db).await.contains("the disk is full"));
    // Not even a caller who overlooks the failure is told that it is saved.
    let (mut careless, script) = (db.store.begin().await.unwrap(), Source::default());
    let inserted = careless.tables().insert_source("tides", &script).await;
    assert!(inserted.is_err());
    assert!(careless.commit().await.is_err());

    Postgres::query(&url, "DROP FUNCTION no_room CASCADE");
    assert_eq!(db.call(commit).await.result(), Applied);
    eventually(async || db.store.check_writable().await.is_ok()).await;
}

#[tokio::test]
async fn through_pgbouncer_several_dbmgrs_migrate_at_once_serve_and_are_copied() {
    let server = Postgres::shared();
    let pooler = PgBouncer::start(server.port());
    let url = pooler.url(&server.create_database());
    let dbs = join_all((0..5).map(|_| Db::at(&url))).await;
    let created = join_all(dbs.iter().map(|db| db.account("eve"))).await;
    assert_eq!(created.iter().flatten().count(), 1);
    let (_, harbor, _) = copying::fill(&dbs[0]).await;

    let other = pooler.url(&server.create_database());
    copy_store(&url, &other).await.unwrap();
    let (_, copied) = Db::at(&other).await.load(harbor.id).await;
    assert_eq!(copied, dbs[1].load(harbor.id).await.1);

    // Nothing of ours is left for the pooler's other clients.
    let left = "SELECT count(*), current_setting('lock_timeout') FROM pg_prepared_statements";
    for _ in 0..3 {
        assert_eq!(Postgres::query(&url, left), "0|0");
    }
    let error = refusal(&url.replace(PASSWORD, "wrong")).await;
    assert!(!error.is_transient(), "{error}");
}

#[tokio::test]
async fn through_pgbouncer_a_paused_dbmgr_loses_its_lock_and_its_writes() {
    let server = Postgres::shared();
    let pooler = PgBouncer::start(server.port());
    let db = Db::at(&pooler.url(&server.create_database())).await;
    super::postgres::check_a_paused_dbmgr_loses_its_lock(db).await;
}

#[tokio::test]
async fn a_direct_connection_keeps_its_statements_prepared() {
    let url = Url::postgres();
    let db = Db::at(&url).await;
    let watch = "
        CREATE TABLE seen (prepared BIGINT);
        CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO seen SELECT count(*) FROM pg_prepared_statements; RETURN NULL;
        END $$;
        CREATE TRIGGER look AFTER INSERT ON accounts EXECUTE FUNCTION look();";
    Postgres::query(&url, watch);
    db.account("ada").await.unwrap();
    assert_eq!(Postgres::query(&url, "SELECT prepared > 0 FROM seen"), "t");
}

#[tokio::test]
async fn a_server_elsewhere_must_prove_its_name_and_one_here_need_not() {
    let (plain, tls) = (Postgres::shared(), Postgres::start_with_tls());
    let bare = |url: String| url.split('?').next().unwrap().to_owned();
    let (plain_url, tls_url) = (bare(plain.create_database()), bare(tls.url()));
    // It reaches loopback too, but is not known to.
    let elsewhere = |url: &str| url.replace("127.0.0.1", "0.0.0.0");
    for (url, problem) in [
        (elsewhere(&plain_url), "does not support TLS"),
        (elsewhere(&tls_url), "UnknownIssuer"),
        (elsewhere(&tls_url) + "?sslmode=require", "UnknownIssuer"),
    ] {
        let error = refusal(&url).await;
        let shown = error.to_string();
        assert!(shown.contains(problem), "{shown}");
        assert!(shown.contains("sslrootcert"), "{shown}");
        assert!(!error.is_transient());
    }
    let (authority, socket) = (tls.ca_file(), plain.folder());
    for url in [
        elsewhere(&tls_url) + &format!("?sslrootcert={}", authority.display()),
        elsewhere(&plain_url) + &format!("?host={}", socket.display()),
        elsewhere(&plain_url) + "?sslmode=disable",
        plain_url.replace("127.0.0.1", "localhost"),
        plain_url,
        tls_url,
    ] {
        open_store(&url).await.unwrap().close().await;
    }
}
