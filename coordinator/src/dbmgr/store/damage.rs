//! What is said of a full disk or a damaged database, and how a damaged file is kept from harm.

use std::{fs, path::Path};

use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use super::OpenError;

const FULL: &str = "the disk is full or cannot be written; what was saved is safe, and saving goes \
                    on once there is room";
const DAMAGED: &str = "the database is damaged; keep its files, and restore a backup";

/// The database's own words, after what they mean for an operator.
pub fn explain(error: &sqlx::Error) -> String {
    match meaning(error) {
        Some(meaning) => format!("{meaning} ({error})"),
        None => error.to_string(),
    }
}

fn meaning(error: &sqlx::Error) -> Option<&'static str> {
    match &*error.as_database_error()?.code()? {
        // SQLite's FULL, IOERR_WRITE and IOERR_SHMSIZE, and PostgreSQL's disk_full.
        "13" | "778" | "4874" | "53100" => Some(FULL),
        // CORRUPT, NOTADB, CORRUPT_SEQUENCE and CORRUPT_INDEX; data_corrupted and index_corrupted.
        "11" | "26" | "523" | "779" | "XX001" | "XX002" => Some(DAMAGED),
        _ => None,
    }
}

/// Reads all of an SQLite file before anything writes to it, since writes spread damage.
pub async fn check(path: &Path) -> Result<(), OpenError> {
    let damaged = |how: &str| OpenError::unusable(path.display(), format!("{DAMAGED} ({how})"));
    let size = |path: &Path| fs::metadata(path).map(|file| file.len()).ok();
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    // SQLite would delete the log, and begin an empty store.
    if size(path) == Some(0) && size(log.as_ref()) > Some(0) {
        return Err(damaged("it is empty, though its write-ahead log is not"));
    }
    match first_finding(path).await {
        Ok(finding) if finding == "ok" => Ok(()),
        Ok(finding) => Err(damaged(finding.lines().last().unwrap_or_default())),
        Err(error) if meaning(&error) == Some(DAMAGED) => Err(damaged(&error.to_string())),
        // It is missing, or in a state that only a writer can mend or explain.
        Err(_) => Ok(()),
    }
}

async fn first_finding(path: &Path) -> sqlx::Result<String> {
    let file = SqliteConnectOptions::new().filename(path).read_only(true);
    let mut connection = file.connect().await?;
    let check = sqlx::query_scalar("PRAGMA quick_check(1)");
    let finding = check.fetch_one(&mut connection).await;
    let closed = connection.close().await;
    finding.and_then(|finding| closed.map(|()| finding))
}

#[cfg(test)]
mod tests {
    use evershard_shared::{ids::AccountId, proto::store::CreateAccount};
    use tempfile::TempDir;

    use super::*;
    use crate::dbmgr::{SqliteStore, Store, StoreError};

    const PAGE: usize = 4096;

    async fn add_account(store: &SqliteStore, number: usize) -> Result<(), StoreError> {
        let account = CreateAccount {
            key: number.to_string(),
            name: "x".repeat(PAGE),
            password_hash: String::new(),
        };
        let mut transaction = store.begin().await?;
        let id = AccountId(number as u64 + 1);
        transaction.insert_account(id, &account).await?;
        transaction.commit().await
    }

    /// SQLite takes this for the end of the disk.
    async fn allow_pages(store: &SqliteStore, count: usize) {
        let mut session = store.exclusive().await.unwrap();
        let pragma = format!("PRAGMA max_page_count = {count}");
        session.run(&pragma, &[]).await.unwrap();
        session.commit().await.unwrap();
    }

    #[tokio::test]
    async fn a_full_disk_is_named_loses_nothing_and_passes() {
        let folder = TempDir::new().unwrap();
        let store = SqliteStore::open(folder.path().join("db")).await.unwrap();
        add_account(&store, 1).await.unwrap();

        allow_pages(&store, 1).await;
        let error = add_account(&store, 2).await.unwrap_err().to_string();
        assert!(error.contains("the disk is full"), "{error}");
        allow_pages(&store, 1000).await;
        add_account(&store, 3).await.unwrap();
        store.close().await;

        let store = SqliteStore::open(folder.path().join("db")).await.unwrap();
        let mut snapshot = store.snapshot().await.unwrap();
        for (key, exists) in [("1", true), ("2", false), ("3", true)] {
            assert_eq!(snapshot.account(key).await.unwrap().is_some(), exists);
        }
    }

    #[tokio::test]
    async fn a_damaged_file_is_named_and_left_as_it_is() {
        let folder = TempDir::new().unwrap();
        let (path, log) = (folder.path().join("db"), folder.path().join("db-wal"));
        let store = SqliteStore::open(&path).await.unwrap();
        for number in 0..10 {
            add_account(&store, number).await.unwrap();
        }
        store.close().await;
        let whole = fs::read(&path).unwrap();
        // A log such as a crash leaves.
        let store = SqliteStore::open(&path).await.unwrap();
        add_account(&store, 10).await.unwrap();
        let logged = fs::read(&log).unwrap();
        store.close().await;
        let overwritten = |page: usize| {
            let mut bytes = whole.clone();
            bytes[page * PAGE..][..PAGE].fill(0xAB);
            bytes
        };

        for (file, logged) in [
            (overwritten(0), &[][..]),
            (overwritten(whole.len() / PAGE - 1), &[]),
            (overwritten(10), &logged),
            (whole[..whole.len() / 2].to_vec(), &[]),
            (Vec::new(), &logged),
        ] {
            fs::write(&path, &file).unwrap();
            fs::write(&log, logged).unwrap();
            let error = SqliteStore::open(&path).await.err().unwrap().to_string();
            assert!(error.contains("db: the database is damaged"), "{error}");
            assert!(fs::read(&path).unwrap() == file, "{error}");
            assert!(fs::read(&log).unwrap_or_default() == logged, "{error}");
        }
    }
}
