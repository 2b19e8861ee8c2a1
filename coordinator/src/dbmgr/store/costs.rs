//! What calls cost at one size and at ten times that: blocks read on PostgreSQL, and steps of its
//! virtual machine on SQLite. `--nocapture` prints the figures.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use evershard_protocol::{pages::PAGE_BYTES, proto::store::*};
use evershard_store::{
    Tables,
    rules::{
        commits,
        maintenance::{Progress, Task},
        pages, plugins, worlds,
    },
    services::leaderboards,
};

use super::{SqliteStore, session::Session, sql_store::Database, values::Value};

const NOW: Duration = Duration::from_secs(1000 * 86_400);
const KIND: &str = "game.Parcel";

struct Meter {
    writer: Box<dyn Database>,
    /// Only on SQLite.
    steps: Option<Arc<AtomicU64>>,
    /// Has PostgreSQL drop its dead rows, as autovacuum would.
    vacuum: Box<dyn Fn()>,
    /// Of world 1, which is at epoch 0.
    seq: u64,
}

impl Meter {
    async fn on_sqlite(folder: &tempfile::TempDir) -> Self {
        let store = SqliteStore::open(folder.path().join("db")).await.unwrap();
        let steps = Arc::new(AtomicU64::new(0));
        let (counter, mut writer) = (steps.clone(), store.writer.pool.acquire().await.unwrap());
        (writer.lock_handle().await.unwrap()).set_progress_handler(1, move || {
            counter.fetch_add(1, Ordering::Relaxed);
            true
        });
        drop(writer);
        Self::new(store.writer, Some(steps)).await
    }

    async fn new(writer: impl Database + 'static, steps: Option<Arc<AtomicU64>>) -> Self {
        let (seq, world) = (0, "('harbor', '0', false, 7)");
        let meter = Self {
            writer: Box::new(writer),
            steps,
            vacuum: Box::new(|| ()),
            seq,
        };
        let sql = format!("INSERT INTO worlds (map, instance, dungeon, space) VALUES {world}");
        meter.execute(&sql, &[]).await;
        meter
    }

    async fn execute(&self, sql: &str, values: &[Value<'_>]) {
        let mut tx = self.writer.begin().await.unwrap();
        tx.fetch(sql, values, false).await.unwrap();
        tx.commit().await.unwrap();
    }

    /// Runs an `INSERT ... SELECT` with a row for each `i` in `after + 1 ..= last`, and `data` for `?`.
    async fn insert(&self, (after, last): (u64, u64), sql: &str, data: usize) {
        let data = Bytes::from(vec![7; data]);
        let values = vec![Value::from(&data); sql.matches('?').count()];
        for first in (after + 1..=last).step_by(20_000) {
            let last = last.min(first + 19_999);
            let numbers = format!("SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last}");
            let sql = format!("WITH RECURSIVE n (i) AS ({numbers}) INSERT INTO {sql} FROM n");
            self.execute(&sql, &values).await;
        }
    }

    async fn add_players(&self, ids: (u64, u64), holder: &str) {
        let sql = "accounts (id, name_key, name, password_hash) SELECT i, 'guest:' || i, '', ''";
        self.insert(ids, sql, 0).await;
        let sql = "characters (id, account, name_key, name, holder) SELECT i, i, 'c' || i, 'c'";
        self.insert(ids, &format!("{sql}, {holder}"), 0).await;
    }

    async fn add_letters(&self, count: u64, to: u64, kind: &str) {
        let sql = format!(
            "letters (recipient, correspondent, correspondent_name, returned, kind, payload, sent_at)
             SELECT {to}, 0, '', 0, '{kind}', ?, 0"
        );
        self.insert((0, count), &sql, 100).await;
    }

    /// Has PostgreSQL take its statistics, as autovacuum would.
    async fn analyze(&self) {
        if self.steps.is_none() {
            self.execute("ANALYZE", &[]).await;
        }
    }

    async fn so_far(&self, tx: &mut Box<dyn Session>) -> u64 {
        if let Some(steps) = &self.steps {
            return steps.load(Ordering::Relaxed);
        }
        let sql = "SELECT CAST(sum(pg_stat_get_xact_blocks_fetched(oid)) AS BIGINT) AS blocks
                   FROM pg_class WHERE relnamespace = CAST('public' AS regnamespace)";
        tx.number(sql, &[], "blocks").await.unwrap()
    }

    async fn measure<T>(&self, work: impl AsyncFnOnce(&mut dyn Tables) -> T) -> (u64, T) {
        let mut tx = self.writer.begin().await.unwrap();
        let before = self.so_far(&mut tx).await;
        let result = work(&mut tx).await;
        let cost = self.so_far(&mut tx).await - before;
        tx.commit().await.unwrap();
        (cost, result)
    }

    /// A commit that asks for letters, and those that it is brought.
    async fn commit(&mut self, ledger: Ledger) -> (u64, Vec<Letter>) {
        self.seq += 1;
        let commit = Commit {
            world: 1,
            seq: self.seq,
            ledger: Some(ledger),
            collect: vec![Collection {
                kind: KIND.into(),
                except: Vec::new(),
            }],
            ..Commit::default()
        };
        let apply = async |tx: &mut dyn Tables| commits::apply(tx, &[&commit], NOW).await;
        let (cost, answers) = self.measure(apply).await;
        (cost, answers.unwrap().remove(0).letters)
    }

    async fn batch(&self, task: Task) -> (u64, Progress) {
        let (cost, progress) = self.measure(async |tx| task.run(tx, NOW).await).await;
        (cost, progress.unwrap())
    }

    /// Ten times the size may deepen an index, and must do no more.
    #[track_caller]
    fn assert_flat(&self, what: &str, costs: &[u64]) {
        let unit = self.steps.as_ref().map_or("blocks", |_| "steps");
        println!("{what}: {costs:?} {unit}");
        assert!(costs[1] <= 2 * costs[0] + 20, "{what}: {costs:?} {unit}");
    }
}

/// The ids that take a table to `size`, and then to ten times that.
fn growth(size: u64) -> [(u64, u64); 2] {
    [(0, size), (size, 10 * size)]
}

macro_rules! on_each_database {
    ($($(#[$attribute:meta])* $name:ident: $test:ident($($size:expr)?),)*) => {
        mod sqlite {$(
            #[tokio::test]
            $(#[$attribute])*
            async fn $name() {
                let folder = tempfile::TempDir::new().unwrap();
                super::$test(super::Meter::on_sqlite(&folder).await $(, $size)?).await;
            }
        )*}
        #[cfg(feature = "postgres")]
        mod postgres {$(
            #[tokio::test]
            $(#[$attribute])*
            async fn $name() {
                use evershard_test_servers::Postgres;
                let server = Postgres::shared();
                let url = server.create_database();
                let store = crate::dbmgr::store::postgres::PostgresStore::connect(&url).await.unwrap();
                let mut meter = super::Meter::new(store.writer, None).await;
                meter.vacuum = Box::new(move || drop(Postgres::query(&url, "VACUUM")));
                super::$test(meter $(, $size)?).await;
            }
        )*}
    };
}

on_each_database! {
    a_mail_check_does_not_grow_with_the_letters: mail_check(),
    a_mailbox_is_filled_and_delivered_in_linear_work: full_mailbox(),
    a_rank_does_not_grow_with_the_board: ranks(3000),
    a_load_is_linear_in_the_entities: loads(6000),
    listing_and_deleting_do_not_grow_with_the_tables: maintenance(),
    #[ignore = "it takes minutes, for the figures of docs/performance.md"]
    a_million_scores: ranks(100_000),
    #[ignore = "it takes minutes, for the figures of docs/performance.md"]
    a_world_of_400_000_entities: loads(40_000),
}

/// The plans are made while there are no letters, and later while one character has them all.
async fn mail_check(mut meter: Meter) {
    meter.add_players((0, 2000), "1").await;
    meter.add_players((2000, 2001), "NULL").await;
    meter.analyze().await;
    let mut costs = Vec::new();
    for (letters, to, kind) in [
        (1000, 2001, KIND),
        (9000, 2001, KIND),
        (10_000, 2000, "game.Unwanted"),
    ] {
        for _ in 0..8 {
            meter.commit(Ledger::default()).await;
        }
        meter.add_letters(letters, to, kind).await;
        costs.push(meter.commit(Ledger::default()).await.0);
        meter.analyze().await;
        costs.push(meter.commit(Ledger::default()).await.0);
    }
    let what = "a commit of 2,000 players, with 1,000 and 10,000 letters for others";
    meter.assert_flat(what, &[costs[1], costs[3]]);
    let per_player = if meter.steps.is_some() { 60 } else { 8 };
    println!("with stale and fresh statistics, and then unwanted letters: {costs:?}");
    assert!(costs.iter().all(|cost| *cost < 2000 * per_player));
}

async fn full_mailbox(mut meter: Meter) {
    meter.add_players((0, 1), "1").await;
    meter.add_players((1, 2), "NULL").await;
    let (mut posting, mut delivering) = (Vec::new(), Vec::new());
    for letters in [1000, 10_000] {
        // The statistics say that there are no letters, as they usually do.
        meter.analyze().await;
        meter.add_letters(letters, 1, KIND).await;
        let postings = vec![Posting {
            to: Some(posting::To::Character(1)),
            kind: KIND.into(),
            ..Posting::default()
        }];
        let ledger = Ledger::default();
        let (mut total, mut brought) = meter.commit(Ledger { postings, ..ledger }).await;
        posting.push(total);
        let mut delivered = 0;
        while !brought.is_empty() {
            delivered += brought.len() as u64;
            let taken_letters =
                (brought.iter()).map(|&Letter { recipient, id, .. }| TakenLetter { recipient, id });
            let (taken, ledger) = (taken_letters.collect(), Ledger::default());
            let cost;
            (cost, brought) = meter.commit(Ledger { taken, ..ledger }).await;
            total += cost;
        }
        assert_eq!(delivered, letters + 1);
        delivering.push(total / delivered);
    }
    meter.assert_flat("a commit that posts to 1,000 and 10,000 letters", &posting);
    meter.assert_flat("each of 1,000 and 10,000 letters delivered", &delivering);
}

/// The scores have `size` values, scattered, and the last character has the worst.
async fn ranks(meter: Meter, size: u64) {
    let mut costs = Vec::new();
    for ids @ (_, last) in growth(size) {
        meter.add_players(ids, "NULL").await;
        let score = format!("(i % {size}) * CAST(7919 AS BIGINT) % {size}");
        let sql = format!("scores SELECT i, 'kills', 2, {score}, -1 - {score}, i");
        meter.insert(ids, &sql, 0).await;
        while meter.batch(Task::MaintainServices).await.1 == Progress::More {}
        (meter.vacuum)();
        meter.analyze().await;
        let read = ReadStandings {
            board: "kills".into(),
            ranking: Ranking::Sum.into(),
            count: 10,
            around: last,
        };
        let (cost, standings) =
            (meter.measure(async |tx| leaderboards::rules::read(tx, read).await)).await;
        let own = standings.unwrap().rows.pop().unwrap();
        assert_eq!((own.character, own.rank), (last, last - last / size + 1));
        costs.push(cost);
    }
    let what = format!("ten rows round the last of {size} scores, and of ten times that");
    meter.assert_flat(&what, &costs);
}

/// With no statistics, as just after the entities were first saved.
async fn loads(meter: Meter, size: u64) {
    let mut costs = Vec::new();
    for ids @ (_, last) in growth(size) {
        let sql = "entity_sections SELECT 'harbor', '0', i, 'mine', 1, ?";
        meter.insert(ids, sql, 700).await;
        let (world, page_bytes) = (1, PAGE_BYTES);
        let load = LoadWorld {
            world,
            space: 7,
            page_bytes,
        };
        let (mut total, loaded) = meter.measure(async |tx| worlds::load(tx, load).await).await;
        let loaded = loaded.unwrap().unwrap();
        let (epoch, mut after) = (loaded.world.unwrap().epoch, loaded.more_after);
        let mut entities = loaded.entities.len();
        while after.is_some() {
            let read = ReadEntities {
                world,
                epoch,
                after,
                page_bytes,
            };
            let (cost, page) =
                (meter.measure(async |tx| pages::read_entities(tx, read).await)).await;
            let page = page.unwrap();
            total += cost;
            entities += page.entities.len();
            after = page.more_after;
        }
        assert_eq!(entities as u64, last);
        costs.push(total * 1000 / last);
    }
    let what = format!("each thousand of {size} entities loaded, and of ten times that");
    meter.assert_flat(&what, &costs);
}

async fn maintenance(meter: Meter) {
    let (mut worlds, mut guests, mut listed) = (Vec::new(), Vec::new(), Vec::new());
    for ids in growth(3000) {
        let sql =
            "worlds (map, instance, dungeon, open, space) SELECT 'wreck', 'p' || i, true, false, 7";
        meter.insert(ids, sql, 0).await;
        meter.add_players(ids, "NULL").await;
        meter.insert(ids, "new_guests SELECT i, i", 0).await;
        let sql = format!("scripts SELECT 'drone', i, '{}'", "-".repeat(1000));
        meter.insert((ids.0 / 5, ids.1 / 5), &sql, 0).await;
        meter.analyze().await;

        for (task, costs) in [
            (Task::DeleteClosedWorlds, &mut worlds),
            (Task::DeleteUnusedGuests, &mut guests),
        ] {
            let (cost, progress) = meter.batch(task).await;
            assert_eq!(progress, Progress::More);
            costs.push(cost);
        }
        let name = "drone".into();
        let list = ListSourceVersions { name };
        let list = async |tx: &mut dyn Tables| plugins::list_source_versions(tx, list).await;
        let (cost, listing) = meter.measure(list).await;
        assert_eq!(listing.unwrap().versions.len() as u64, ids.1 / 5);
        listed.push(cost);
    }
    meter.assert_flat("a batch of 3,000 and 30,000 closed worlds", &worlds);
    meter.assert_flat("a batch of 3,000 and 30,000 unused guests", &guests);
    println!("listing 600 and 6,000 versions of a script: {listed:?}");
}
