//! Players' searches must leave a connection for logins.

use async_trait::async_trait;
use evershard_store::{Result, Transaction};
use tokio::{sync::Semaphore, time::sleep};

use super::*;
use crate::dbmgr::calls::SEARCH_TIMEOUT;

/// Has two readers, and takes long over each read.
struct SlowStore(MemoryStore, Semaphore);

#[async_trait]
impl Store for SlowStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        self.0.begin().await
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        let _reader = self.1.acquire().await;
        sleep(SEARCH_TIMEOUT * 2).await;
        self.0.snapshot().await
    }

    async fn close(&self) {}
}

#[tokio::test(start_paused = true)]
async fn slow_leaderboards_and_searches_are_turned_away_and_a_login_gets_through() {
    let store = SlowStore(MemoryStore::default(), Semaphore::new(2));
    let db = Db::start(Arc::new(store), 1).await;
    db.account("ada").await;
    let browse = async |number: u32| match number % 2 {
        0 => db.caller.call(&ReadStandings::default()).await.is_ok(),
        _ => db.caller.call(&FindMatches::default()).await.is_ok(),
    };
    let (answered, login) = join(join_all((0..40).map(browse)), async {
        sleep(Duration::from_millis(100)).await;
        db.find_account("ada").await
    })
    .await;
    assert!(login.is_some());
    assert_eq!(answered.iter().filter(|&&it| it).count(), 1);
}
