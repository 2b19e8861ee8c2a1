//! How a server ends: at a signal, or when one of its nodes cannot go on.

use std::time::Duration;

use anyhow::bail;
use evershard_cluster::node::NodeFailure;
use tokio::time::timeout;
use tracing::info;

use super::signals::Signals;

/// How long a server with a failed node tries to save. What it needs for that may be what failed.
const FAILED_STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// Waits for a signal or a failure, and then runs `stop`. A second signal cuts that short.
pub(super) async fn until_stopped(
    signals: &mut Signals,
    failed: impl Future<Output = NodeFailure>,
    stop: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    tokio::select! {
        biased;
        failure = failed => return Err(after_failure(failure, stop).await),
        () = signals.first() => info!("stopping"),
    }
    tokio::select! {
        biased;
        stopped = stop => stopped,
        () = signals.second() => bail!("stopped at once, by a second signal"),
    }
}

pub(super) async fn after_failure(failure: NodeFailure, stop: impl Future) -> anyhow::Error {
    let _ = timeout(FAILED_STOP_TIMEOUT, stop).await;
    failure.into()
}

/// Combines a stop's outcome with the list of what it left unsaved.
pub(super) fn and_unsaved(
    stopped: anyhow::Result<()>,
    saved: Result<(), evershard_space::Unsaved>,
) -> anyhow::Result<()> {
    match (stopped, saved) {
        (Err(cause), Err(unsaved)) => bail!("{cause:#}; {unsaved}"),
        (Ok(()), Err(unsaved)) => Err(unsaved.into()),
        (stopped, Ok(())) => stopped.inspect(|()| info!("everything is saved")),
    }
}

#[cfg(test)]
mod tests {
    use evershard_cluster::node::{Environment, Node};
    use evershard_protocol::proto::node::Role;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_task_that_dies_ends_the_server_even_if_its_stop_hangs() {
        let node = Node::new(Role::Dbmgr, &Environment::simulated(1));
        node.spawn(async { panic!("the commit queue") });
        let mut signals = Signals::listen().unwrap();
        let ended = until_stopped(&mut signals, node.failed(), std::future::pending()).await;
        assert!(ended.unwrap_err().to_string().contains("the commit queue"));
    }
}
