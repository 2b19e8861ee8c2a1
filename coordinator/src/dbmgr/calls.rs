//! Serves the store's calls, and keeps those that players cause from taking all its connections.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_cluster::{
    calls::{Failure, Router},
    node::Node,
};
use evershard_protocol::{Random, calls::Method, proto::store::Commit};
use evershard_store::{CallContext, CallKind, Store, answer_encoded};
use futures_util::FutureExt;
use tokio::{sync::Semaphore, time::timeout};

use super::{commit_queue::CommitQueue, maintenance};

/// How many players' writes may wait on the store at once, and so stand ahead of a commit.
const PLAYER_WRITES: usize = 4;
/// How long a search, such as a read of a leaderboard, waits for a connection.
pub const SEARCH_TIMEOUT: Duration = Duration::from_secs(2);

struct StoreCalls {
    node: Node,
    store: Arc<dyn Store>,
    random: Random,
    player_writes: Semaphore,
    searches: Semaphore,
}

pub fn router(node: &Node, store: &Arc<dyn Store>) -> Router {
    let calls = Arc::new(StoreCalls {
        node: node.clone(),
        store: store.clone(),
        random: node.random.fork(),
        player_writes: Semaphore::new(PLAYER_WRITES),
        // One reader is left for logins.
        searches: Semaphore::new(store.readers() - 1),
    });
    let mut router = Router::default();
    for (method, kind) in evershard_store::methods() {
        let calls = calls.clone();
        let handler = move |request| calls.clone().answer(method, kind, request).boxed();
        router = router.on_encoded(method, handler);
    }
    // This replaces the store's own handler, so that many commits share a transaction.
    let commits = CommitQueue::start(node, store.clone(), maintenance::start(node, store.clone()));
    router.on(move |commit: Commit| commits.clone().submit(commit))
}

impl StoreCalls {
    async fn answer(
        self: Arc<Self>,
        method: Method,
        kind: CallKind,
        request: Bytes,
    ) -> Result<Bytes, Failure> {
        let _permit = match kind {
            CallKind::Read | CallKind::Write => None,
            CallKind::PlayerWrite => Some(self.player_writes.acquire().await?),
            CallKind::Search => {
                let permit = timeout(SEARCH_TIMEOUT, self.searches.acquire()).await;
                let busy = |_| Failure("too many such calls are waiting for the store".into());
                Some(permit.map_err(busy)??)
            }
        };
        let context = CallContext {
            now: self.node.clock.unix_time(),
            random: self.random.clone(),
        };
        Ok(answer_encoded(&*self.store, method, request, &context).await?)
    }
}
