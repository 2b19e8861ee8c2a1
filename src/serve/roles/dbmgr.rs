//! `dbmgr`

use std::{
    future::pending,
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::Router;
use clap::Args;
use evershard_coordinator::dbmgr::{self, OpenError, Store, open_store};
use evershard_shared::{
    node::{Backoff, Node},
    proto::node::Role,
};
use tokio::time::timeout;
use tracing::warn;

use super::{
    process::{Membership, Process},
    readiness::{check, needs},
};
use crate::serve::http::{Health, Probes};

/// How long the ready line waits for the store, so that a wrong URL or password fails first.
const FIRST_TRY: Duration = Duration::from_secs(1);
const PROBE_PATIENCE: Duration = Duration::from_secs(1);
/// How long a stopping process waits for its transactions.
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    membership: Membership,
    /// The store: postgres://USER:PASSWORD@HOST/DATABASE, or for one dbmgr alone, sqlite:PATH
    #[arg(long, value_name = "URL")]
    database: String,
}

pub(crate) async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let mut process = Process::join(Role::Dbmgr, &options.membership).await?;
    let (node, opened) = (process.node.clone(), Arc::new(OnceLock::new()));
    let mut starting = Box::pin(async {
        let store = wait_for_store(&node, &options.database).await?;
        let dbmgr = dbmgr::start(node.clone(), store.clone()).await?;
        opened.get_or_init(|| store);
        anyhow::Ok(dbmgr)
    });
    let started = timeout(FIRST_TRY, &mut starting).await.ok().transpose()?;
    let (asked, store) = (node.clone(), opened.clone());
    let probes = Probes::ready_if(move || readiness(asked.clone(), store.get().cloned()));
    process.open(Router::new(), probes, json)?;
    let dbmgr = match started {
        Some(dbmgr) => dbmgr,
        None => tokio::select! {
            biased;
            () = process.signal() => return Ok(()),
            started = starting => started?,
        },
    };
    let stop = async {
        // What was acknowledged is durable either way.
        let _ = timeout(CLOSE_PATIENCE, dbmgr.stop()).await;
        Ok(())
    };
    process.run(pending(), stop).await
}

async fn wait_for_store(node: &Node, url: &str) -> Result<Arc<dyn Store>, OpenError> {
    let (first, slowest) = (Duration::from_millis(200), Duration::from_secs(2));
    let (mut backoff, mut reported) = (Backoff::new(&node.random, first, slowest), String::new());
    loop {
        match open_store(url).await {
            Err(error) if error.is_transient() => {
                if std::mem::replace(&mut reported, error.to_string()) != reported {
                    node.span()
                        .in_scope(|| warn!(%error, "waiting for the store"));
                }
                backoff.wait().await;
            }
            opened => return opened,
        }
    }
}

async fn readiness(node: Node, store: Option<Arc<dyn Store>>) -> Health {
    let answers = match store {
        Some(store) => matches!(timeout(PROBE_PATIENCE, store.snapshot()).await, Ok(Ok(_))),
        None => false,
    };
    check(answers, "the store is unavailable")?;
    // Others can call it once they can find it.
    needs(&node, &[Role::Dbmgr]).await
}
