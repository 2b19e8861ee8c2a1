//! Which rule answers each call of `store.proto`, and in what kind of transaction.

use std::{sync::Arc, time::Duration};

use evershard_cluster::{
    calls::{Failure, Router},
    node::Node,
};
use evershard_protocol::proto::store::{Commit, LoadWorld, WorldLoaded};
use evershard_store::{
    Store,
    rules::{accounts, dbmgrs, leaderboards, mail, matches, pages, players, plugins, worlds},
};

use super::{commit_queue::CommitQueue, turns::Turns, upkeep};

/// How many account writes may wait on the store at once, and so stand ahead of a commit.
const ACCOUNT_WRITES: usize = 4;
/// How long a read of a leaderboard or a search for matches waits for its turn.
pub const BROWSING_TIMEOUT: Duration = Duration::from_secs(2);

pub fn router(node: &Node, store: &Arc<dyn Store>) -> Router {
    let account_writes = Turns::new(ACCOUNT_WRITES, None);
    // Any player can ask for these, so they leave a reader for logins.
    let browsing = Turns::new(store.readers() - 1, Some(BROWSING_TIMEOUT));
    let (clock, source) = (node.clock.clone(), node.random.fork());
    let (now, random) = (move || clock.unix_time(), move || source.clone());
    // Makes a handler that runs a rule in a transaction of its own. `+ now` gives it the time,
    // and `+ random` a random source.
    macro_rules! handler {
        ($begin:ident, $commits:literal, $($rule:ident)::+ $(+ $extra:ident)* $(, $turns:ident)?) => {{
            let store = store.clone();
            $(let $extra = $extra.clone();)*
            $(let $turns = $turns.clone();)?
            move |request| {
                let store = store.clone();
                $(let $extra = $extra.clone();)*
                $(let $turns = $turns.clone();)?
                async move {
                    $(let _turn = $turns.take().await?;)?
                    let mut transaction = store.$begin().await?;
                    let reply = $($rule)::+(&mut *transaction, request $(, $extra())*).await?;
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
    let commits = CommitQueue::start(node, store.clone(), upkeep::start(node, store.clone()));
    let loading = store.clone();
    Router::default()
        .on(reading!(dbmgrs::find))
        .on(writing!(
            accounts::create_account + random + now,
            account_writes
        ))
        .on(reading!(accounts::find_account))
        .on(writing!(accounts::link_account, account_writes))
        .on(reading!(accounts::list_characters))
        .on(writing!(accounts::create_character, account_writes))
        .on(writing!(accounts::delete_character, account_writes))
        .on(writing!(accounts::issue_login, account_writes))
        .on(reading!(accounts::find_character))
        .on(reading!(players::list))
        .on(reading!(players::find))
        .on(reading!(players::list_bans))
        .on(writing!(players::end_logins, account_writes))
        .on(writing!(players::set_ban, account_writes))
        .on(reading!(worlds::list))
        .on(writing!(worlds::open))
        .on(writing!(worlds::place))
        .on(move |request| load(loading.clone(), request))
        .on(reading!(pages::read_entities))
        .on(reading!(pages::read_characters))
        .on(writing!(worlds::close))
        .on(move |commit: Commit| commits.clone().submit(commit))
        .on(writing!(pages::stage))
        .on(writing!(mail::grant + now, account_writes))
        .on(reading!(leaderboards::read, browsing))
        .on(reading!(matches::find + now, browsing))
        .on(writing!(matches::reserve + now, account_writes))
        .on(reading!(plugins::read))
        .on(writing!(plugins::write))
        .on(reading!(plugins::list))
        .on(writing!(plugins::roll_back))
        .on(reading!(plugins::list_scripts))
        .on(reading!(plugins::list_script_versions))
}

/// It takes more than one transaction only after a large dungeon with the same key.
async fn load(store: Arc<dyn Store>, request: LoadWorld) -> Result<WorldLoaded, Failure> {
    loop {
        let mut transaction = store.begin().await?;
        let loaded = worlds::load(&mut *transaction, request).await?;
        transaction.commit().await?;
        if let Some(loaded) = loaded {
            return Ok(loaded);
        }
    }
}
