//! What `/healthz` and `/readyz` check in each kind of process.
//!
//! Anyone may ask, so an error here holds no address and no cause that belongs in the log.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use async_trait::async_trait;
use evershard_cluster::node::Node;
use evershard_coordinator::appmgr::Appmgr;
use evershard_gateway::{game::Game, login::Login};
use evershard_protocol::proto::node::{Lease, Role};
use evershard_space::Space;

use super::local::LocalCluster;

/// A space whose commit has waited this long is not saving, whatever the dbmgrs' leases say.
const MAX_COMMIT_AGE: Duration = Duration::from_secs(5);

/// A running role, as the probes see it. `node` is the one that serves the process's HTTP.
#[async_trait]
pub(super) trait Health: Send + Sync {
    /// Fails if only a restart would help.
    fn check_alive(&self, node: &Node) -> Result<()> {
        check_not_failed(node)
    }

    /// Fails if it cannot serve now.
    async fn check_ready(&self, node: &Node) -> Result<()>;
}

#[async_trait]
impl Health for Login {
    async fn check_ready(&self, node: &Node) -> Result<()> {
        ensure!(self.is_open(), "this login is draining");
        check_running(node, &[Role::Dbmgr, Role::Game]).await
    }
}

#[async_trait]
impl Health for Game {
    async fn check_ready(&self, node: &Node) -> Result<()> {
        ensure!(self.is_open(), "this game is draining");
        check_running(node, &[Role::Dbmgr, Role::Appmgr]).await
    }
}

#[async_trait]
impl Health for Appmgr {
    async fn check_ready(&self, node: &Node) -> Result<()> {
        check_running(node, &[Role::Dbmgr]).await
    }
}

#[async_trait]
impl Health for Space {
    fn check_alive(&self, node: &Node) -> Result<()> {
        ensure!(self.is_healthy(), "a world's tick does not end");
        check_not_failed(node)
    }

    async fn check_ready(&self, node: &Node) -> Result<()> {
        ensure!(!self.is_draining(), "this space is draining");
        check_running(node, &[Role::Dbmgr]).await?;
        check_saving(self)
    }
}

/// A dbmgr is judged by its own lease, since it serves HTTP before its store has opened.
pub(super) struct DbmgrLease;

#[async_trait]
impl Health for DbmgrLease {
    async fn check_ready(&self, node: &Node) -> Result<()> {
        let leases = leases(node, Role::Dbmgr).await?;
        let own = leases.iter().find(|lease| lease.node == node.id().0);
        ensure!(
            own.is_some_and(|own| !own.failing),
            "the store is unavailable"
        );
        ensure!(
            own.is_some_and(|own| !own.draining),
            "this dbmgr is stopping"
        );
        Ok(())
    }
}

#[async_trait]
impl Health for LocalCluster {
    fn check_alive(&self, _: &Node) -> Result<()> {
        self.nodes.iter().try_for_each(check_not_failed)
    }

    async fn check_ready(&self, node: &Node) -> Result<()> {
        ensure!(self.login.is_open(), "this server is stopping");
        check_running(node, &[Role::Dbmgr]).await?;
        ensure!(
            self.spaces.iter().any(Space::is_healthy),
            "a world's tick does not end"
        );
        self.spaces.iter().try_for_each(check_saving)
    }
}

fn check_not_failed(node: &Node) -> Result<()> {
    ensure!(node.failure().is_none(), "a node has failed: see the log");
    Ok(())
}

/// Fails unless the directory lists a node of each of `roles` that takes work.
async fn check_running(node: &Node, roles: &[Role]) -> Result<()> {
    for &role in roles {
        let mut leases = leases(node, role).await?;
        leases.retain(|lease| !lease.draining);
        ensure!(!leases.is_empty(), "no {} is running", role.name());
        let can_write = leases.iter().any(|lease| !lease.failing);
        ensure!(role != Role::Dbmgr || can_write, "the store is unavailable");
    }
    ensure!(node.membership().store().is_some(), "no dbmgr has answered");
    Ok(())
}

fn check_saving(space: &Space) -> Result<()> {
    let age = space.commit_age();
    ensure!(
        age < MAX_COMMIT_AGE,
        "a commit has waited {} s for the store",
        age.as_secs()
    );
    Ok(())
}

async fn leases(node: &Node, role: Role) -> Result<Vec<Lease>> {
    let leases = node.directory.leases(role).await;
    leases.map_err(|error| anyhow!(error.summary()))
}
