//! The directory as one node sees it: without what belongs to another cluster.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, WorldId},
    proto::node::{Grant, Lease, Presence, Role, Route},
};
use ring::digest::{SHA256, digest};

use super::Membership;
use crate::directory::{Directory, Result};

pub(crate) struct ClusterDirectory {
    pub whole: Arc<dyn Directory>,
    pub membership: Arc<Membership>,
}

impl ClusterDirectory {
    /// Where a world's route is kept. World ids and epochs repeat in another store, and after a
    /// restore in the same one, so each run of a cluster has keys of its own.
    fn route_key(&self, world: u64) -> u64 {
        let Some(cluster) = self.membership.cluster() else {
            return world;
        };
        let run = [cluster.store, cluster.founded_ms].map(u64::to_be_bytes);
        let hash = digest(&SHA256, run.as_flattened());
        world ^ u64::from_be_bytes(*hash.as_ref().first_chunk().expect("a hash has 32 bytes"))
    }
}

#[async_trait]
impl Directory for ClusterDirectory {
    async fn put_lease(&self, lease: Lease, lifetime: Duration) -> Result<()> {
        self.whole.put_lease(lease, lifetime).await
    }

    async fn leases(&self, role: Role) -> Result<Vec<Lease>> {
        let mut leases = self.whole.leases(role).await?;
        let ours = self.membership.store();
        leases.retain(|lease| {
            let stores = ours.zip(lease.cluster);
            !lease.joining && stores.is_none_or(|(ours, theirs)| ours.0 == theirs.store)
        });
        Ok(leases)
    }

    async fn put_token(&self, token: &[u8], grant: Grant, lifetime: Duration) -> Result<()> {
        self.whole.put_token(token, grant, lifetime).await
    }

    async fn take_token(&self, token: &[u8]) -> Result<Option<Grant>> {
        self.whole.take_token(token).await
    }

    async fn put_presence(
        &self,
        account: AccountId,
        presence: Presence,
        lifetime: Duration,
    ) -> Result<()> {
        self.whole.put_presence(account, presence, lifetime).await
    }

    async fn clear_presence(&self, account: AccountId, presence: Presence) -> Result<()> {
        self.whole.clear_presence(account, presence).await
    }

    async fn presence(&self, account: AccountId) -> Result<Option<Presence>> {
        self.whole.presence(account).await
    }

    async fn put_route(&self, route: Route, lifetime: Duration) -> Result<()> {
        let world = self.route_key(route.world);
        let route = Route { world, ..route };
        self.whole.put_route(route, lifetime).await
    }

    async fn route(&self, WorldId(world): WorldId) -> Result<Option<Route>> {
        let route = self.whole.route(WorldId(self.route_key(world))).await?;
        Ok(route.map(|route| Route { world, ..route }))
    }
}
