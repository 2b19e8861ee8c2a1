//! What tells a store from another, and from a copy of itself.

use evershard_protocol::ids::{NodeId, StoreId};
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use super::*;
use crate::dbmgr::copy_store;

on_each_store! {
    a_store_keeps_its_id,
    a_listed_dbmgr_is_found_through_another,
}

impl Db {
    async fn store_id(&self) -> StoreId {
        let mut snapshot = self.store.snapshot().await.unwrap();
        snapshot.store_id().await.unwrap()
    }

    async fn add_dbmgr(&self, node: u64) {
        let mut transaction = self.store.begin().await.unwrap();
        transaction.add_dbmgr(NodeId(node)).await.unwrap();
        transaction.commit().await.unwrap();
    }

    /// A copy in SQLite, whose dbmgr draws other random numbers.
    async fn restored(&self, folder: &TempDir) -> Self {
        let to = file(folder).to_str().unwrap().to_owned();
        copy_store(self.url.as_ref().unwrap(), &to).await.unwrap();
        Self::start_seeded(open_store(&to).await.unwrap(), Some(to), 2).await
    }
}

async fn a_store_keeps_its_id(db: Db) {
    let id = db.store_id().await;
    assert!((1..1 << 63).contains(&id.0));
    assert_eq!(db.restart().await.store_id().await, id);
}

async fn a_listed_dbmgr_is_found_through_another(db: Db) {
    let other = db.another().await;
    let finds = async |node| other.call(FindDbmgr { node }).await.found;
    db.add_dbmgr(5).await;
    db.add_dbmgr(5).await;
    assert_eq!((finds(5).await, finds(6).await), (true, false));
    let mut transaction = db.store.begin().await.unwrap();
    transaction.remove_dbmgr(NodeId(5)).await.unwrap();
    transaction.commit().await.unwrap();
    assert!(!finds(5).await);
}

/// Two stores from the same release's fixture: each gets an id of its own, which its copy has too.
async fn check_migrated(one: Db, other: Db) {
    assert_ne!(one.store_id().await, other.store_id().await);
    let ada = one.call(FindAccount { key: "ada".into() }).await.account;
    assert_eq!(ada.unwrap().id, 1);

    let folder = TempDir::new().unwrap();
    let copy = one.restored(&folder).await;
    assert_eq!(copy.store_id().await, one.store_id().await);
    one.add_dbmgr(5).await;
    assert!(!copy.call(FindDbmgr { node: 5 }).await.found);
    assert_ne!(one.account("lost").await, copy.account("newcomer").await);
}

pub async fn sqlite_of_version_1() -> Db {
    let folder = TempDir::new().unwrap();
    let options = SqliteConnectOptions::new().filename(file(&folder));
    let options = options.create_if_missing(true).foreign_keys(false);
    let mut connection = options.connect().await.unwrap();
    let dump = sqlx::raw_sql(sqlx::AssertSqlSafe(fixture("sqlite.sql")));
    dump.execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
    let db = Db::at(file(&folder).to_str().unwrap()).await;
    let folder = Some(Arc::new(folder));
    Db { folder, ..db }
}

#[cfg(feature = "postgres")]
pub async fn postgres_of_version_1(server: &evershard_test_servers::Postgres) -> Db {
    let url = server.create_database();
    evershard_test_servers::Postgres::query(&url, &fixture("postgres.sql"));
    Db::at(&url).await
}

fn fixture(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/v1");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap()
}

#[tokio::test]
async fn a_sqlite_store_of_version_1_gets_an_id_which_its_copy_has() {
    check_migrated(sqlite_of_version_1().await, sqlite_of_version_1().await).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn a_postgres_store_of_version_1_gets_an_id_which_its_copy_has() {
    let server = evershard_test_servers::Postgres::shared();
    let one = postgres_of_version_1(&server).await;
    check_migrated(one, postgres_of_version_1(&server).await).await;
}
