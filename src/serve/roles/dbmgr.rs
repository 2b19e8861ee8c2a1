//! `dbmgr`

use std::{future::pending, sync::Arc, time::Duration};

use axum::Router;
use clap::Args;
use evershard_cluster::{node::Node, settings::seconds};
use evershard_coordinator::{
    dbmgr,
    dbmgr::{OpenError, open_store},
};
use evershard_protocol::proto::node::Role;
use evershard_store::Store;
use evershard_transport::Backoff;
use tokio::time::timeout;
use tracing::warn;

use super::process::{NodeFlags, Process};
use crate::serve::health::DbmgrLease;

/// How long the ready line waits for the store, so that a wrong URL or password fails before it.
const OPEN_WAIT: Duration = Duration::from_secs(1);
/// How long it then waits for the cluster, which takes a few seconds to refuse a wrong database.
const JOIN_WAIT: Duration = Duration::from_secs(6);
/// How long a stopping process waits for its transactions.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    node: NodeFlags,
    /// The store: postgres://USER:PASSWORD@HOST/DATABASE, or for one dbmgr alone, sqlite:PATH
    #[arg(long, value_name = "URL")]
    database: String,
    /// How long the last dbmgr goes on after SIGTERM, for spaces that are stopping too
    #[arg(long, default_value = "60", value_parser = seconds, value_name = "SECONDS")]
    drain_timeout: Duration,
}

pub(crate) async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let (mut process, http) = Process::bind(Role::Dbmgr, &options.node).await?;
    let node = process.node.clone();
    let mut opening = Box::pin(wait_for_store(&node, &options.database));
    let opened = timeout(OPEN_WAIT, &mut opening).await.ok().transpose()?;
    let wait = opened.as_ref().map_or(Duration::ZERO, |_| JOIN_WAIT);
    let mut starting = Box::pin(async {
        let store = match opened {
            Some(store) => store,
            None => opening.await?,
        };
        anyhow::Ok(dbmgr::join(node.clone(), store).await?)
    });
    let started = timeout(wait, &mut starting).await.ok().transpose()?;
    process.serve(http, Router::new(), DbmgrLease, json)?;
    let dbmgr = match started {
        Some(dbmgr) => dbmgr,
        None => tokio::select! {
            biased;
            () = process.signals.first() => return Ok(()),
            started = starting => started?,
        },
    };
    let stop = async {
        let _ = timeout(options.drain_timeout, dbmgr.drain()).await;
        // What was acknowledged is durable either way.
        let _ = timeout(CLOSE_TIMEOUT, dbmgr.stop()).await;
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
