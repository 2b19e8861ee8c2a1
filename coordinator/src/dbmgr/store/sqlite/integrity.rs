//! Finds damage in a file before anything writes to it.

use std::{fs, path::Path};

use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use super::files;
use crate::dbmgr::store::errors::{DAMAGED, DatabaseError, meaning};

/// Reads all of an SQLite file before anything writes to it, since writes spread damage.
pub async fn check(path: &Path) -> Result<(), DatabaseError> {
    check_length(path)?;
    match first_finding(path).await {
        Ok(finding) if finding == "ok" => Ok(()),
        Ok(finding) => Err(damaged(path, finding.lines().last().unwrap_or_default())),
        Err(error) if meaning(&error) == Some(DAMAGED) => Err(damaged(path, &error.to_string())),
        // It is missing, or in a state that only a writer can repair or explain.
        Err(_) => Ok(()),
    }
}

/// Refuses an empty file that has a log. SQLite would delete the log, and begin an empty store.
pub fn check_length(path: &Path) -> Result<(), DatabaseError> {
    let size = |path: &Path| fs::metadata(path).map(|file| file.len()).ok();
    if size(path) == Some(0) && size(&files::beside(path, "-wal")) > Some(0) {
        return Err(damaged(
            path,
            "it is empty, though its write-ahead log is not",
        ));
    }
    Ok(())
}

fn damaged(path: &Path, how: &str) -> DatabaseError {
    DatabaseError::permanent(path.display(), format!("{DAMAGED} ({how})"))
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
    use evershard_protocol::{ids::AccountId, proto::store::CreateAccount};
    use evershard_store::{Store, StoreError, records::AccountFilter};
    use tempfile::TempDir;

    use super::*;
    use crate::dbmgr::{SqliteStore, store::sql_store::Database};

    const PAGE: usize = 4096;

    async fn add_account(store: &SqliteStore, number: usize) -> Result<(), StoreError> {
        let account = CreateAccount {
            key: number.to_string(),
            name: "x".repeat(PAGE),
            password_hash: String::new(),
        };
        let mut transaction = store.begin().await?;
        let id = AccountId(number as u64 + 1);
        transaction.tables().insert_account(id, &account).await?;
        transaction.commit().await
    }

    /// SQLite takes this for the end of the disk.
    async fn allow_pages(store: &SqliteStore, count: usize) {
        let mut session = store.writer.begin().await.unwrap();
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
            let found = snapshot.tables().account(AccountFilter::WithKey(key)).await;
            assert_eq!(found.unwrap().is_some(), exists);
        }
    }

    /// Past the time for which a failed write counts.
    async fn a_minute_later() {
        tokio::time::pause();
        tokio::time::advance(std::time::Duration::from_secs(60)).await;
        tokio::time::resume();
    }

    #[tokio::test]
    async fn a_full_store_says_that_it_takes_no_writes_until_it_does() {
        let folder = TempDir::new().unwrap();
        let store = SqliteStore::open(folder.path().join("db")).await.unwrap();
        store.check_writable().await.unwrap();
        allow_pages(&store, 1).await;

        // Not even a caller who overlooks the failure is told that it is saved.
        let mut session = store.writer.begin().await.unwrap();
        let large =
            "INSERT INTO scripts (name, version, source) VALUES ('a', 1, hex(zeroblob(99999)))";
        assert!(session.run(large, &[]).await.is_err());
        assert!(session.commit().await.is_err());

        // A commit that needs no room succeeds, and proves nothing.
        allow_pages(&store, 1000).await;
        let error = store.check_writable().await.unwrap_err().to_string();
        assert!(error.contains("the disk is full"), "{error}");
        a_minute_later().await;
        store.check_writable().await.unwrap();
        let mut snapshot = store.snapshot().await.unwrap();
        assert_eq!(snapshot.tables().rules_revision().await.unwrap(), 0);
    }

    #[tokio::test]
    async fn a_read_only_store_goes_on_saying_so() {
        let folder = TempDir::new().unwrap();
        let store = SqliteStore::open(folder.path().join("db")).await.unwrap();
        let mut session = store.writer.begin().await.unwrap();
        session.run("PRAGMA query_only = true", &[]).await.unwrap();
        drop(session);
        assert!(add_account(&store, 1).await.is_err());
        for _ in 0..2 {
            let error = store.check_writable().await.unwrap_err().to_string();
            assert!(error.contains("read-only"), "{error}");
            a_minute_later().await;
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
