//! dbmgr: the only role that speaks SQL. It answers the calls of `store.proto` by applying one
//! set of rules to whichever [`Store`] it is given.

mod commit_queue;
mod metrics;
mod rules;
mod store;
#[cfg(test)]
mod tests;
mod turns;

use std::{sync::Arc, time::Duration};

use commit_queue::CommitQueue;
use evershard_shared::{
    calls::Router,
    link::LinkError,
    node::Node,
    proto::{node::Lease, store::Commit},
};
use rules::{accounts, leaderboards, mail, matches, players, plugins, worlds};
#[cfg(feature = "postgres")]
pub use store::PostgresStore;
pub use store::{
    CopyError, CopySummary, MemoryStore, OpenError, ServiceTables, SqliteStore, Store, StoreError,
    Transaction, copy_store, open_store, records,
};
use turns::Turns;

/// How many account writes may wait on the store at once, and so stand ahead of a commit.
const ACCOUNT_WRITES: usize = 4;
/// How long a read of a leaderboard or a search for matches waits for its turn.
const BROWSING_PATIENCE: Duration = Duration::from_secs(2);

/// A running dbmgr. It serves until its node is killed.
pub struct Dbmgr {
    node: Node,
    store: Arc<dyn Store>,
}

impl Dbmgr {
    /// The node that it runs as.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Stops serving and closes the store. What was acknowledged is durable without this.
    pub async fn stop(self) {
        self.node.kill();
        self.store.close().await;
    }
}

/// Starts answering calls, and publishes the node's lease.
pub async fn start(node: Node, store: Arc<dyn Store>) -> Result<Dbmgr, LinkError> {
    let account_writes = Turns::new(ACCOUNT_WRITES, None);
    // Any player can ask for these, so they leave a reader for logins.
    let browsing = Turns::new(store.readers() - 1, Some(BROWSING_PATIENCE));
    // Makes a handler that runs a rule in a transaction of its own. `+ now` gives it the time.
    macro_rules! handler {
        ($begin:ident, $commits:literal, $($rule:ident)::+ $(+ $now:ident)? $(, $turns:ident)?) => {{
            let store = store.clone();
            $(let $now = node.clock.clone();)?
            $(let $turns = $turns.clone();)?
            move |request| {
                let store = store.clone();
                $(let $now = $now.clone();)?
                $(let $turns = $turns.clone();)?
                async move {
                    $(let _turn = $turns.take().await?;)?
                    let mut transaction = store.$begin().await?;
                    let reply = $($rule)::+(&mut *transaction, request $(, $now.unix_time())?).await?;
                    if $commits {
                        transaction.commit().await?;
                    }
                    Ok(reply)
                }
            }
        }};
    }
    macro_rules! reading {
        ($($rule:tt)+) => { handler!(snapshot, false, $($rule)+) };
    }
    macro_rules! writing {
        ($($rule:tt)+) => { handler!(begin, true, $($rule)+) };
    }
    let commits = CommitQueue::start(&node, store.clone());
    let address = Router::default()
        .on(writing!(accounts::create_account, account_writes))
        .on(reading!(accounts::find_account))
        .on(reading!(accounts::list_characters))
        .on(writing!(accounts::create_character, account_writes))
        .on(writing!(accounts::delete_character, account_writes))
        .on(writing!(accounts::issue_login, account_writes))
        .on(reading!(accounts::find_character))
        .on(reading!(players::list))
        .on(reading!(players::find))
        .on(writing!(players::end_logins, account_writes))
        .on(writing!(players::set_ban, account_writes))
        .on(reading!(worlds::list))
        .on(writing!(worlds::open))
        .on(writing!(worlds::place))
        .on(writing!(worlds::load))
        .on(writing!(worlds::close))
        .on(move |commit: Commit| commits.clone().submit(commit))
        .on(writing!(mail::grant + now, account_writes))
        .on(reading!(leaderboards::read, browsing))
        .on(reading!(matches::find + now, browsing))
        .on(writing!(matches::reserve + now, account_writes))
        .on(reading!(plugins::read))
        .on(writing!(plugins::write))
        .on(reading!(plugins::list_scripts))
        .on(reading!(plugins::list_script_versions))
        .listen(&node)
        .await?;
    node.keep_lease(move || Lease {
        address: address.clone(),
        ..Lease::default()
    })
    .await;
    Ok(Dbmgr { node, store })
}
