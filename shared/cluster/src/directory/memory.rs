use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, WorldId},
    proto::node::{Grant, Lease, Presence, Role, Route},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Directory, Result};

/// The directory of roles that share a process.
#[derive(Default)]
pub struct MemoryDirectory {
    leases: Mutex<Expiring<u64, Lease>>,
    tokens: Mutex<Expiring<Vec<u8>, Grant>>,
    presences: Mutex<Expiring<AccountId, Presence>>,
    routes: Mutex<Expiring<u64, Route>>,
}

impl MemoryDirectory {
    /// Another with the same entries, as a standby that gets no more writes would have.
    pub fn copy(&self) -> Self {
        Self {
            leases: self.leases.lock().clone().into(),
            tokens: self.tokens.lock().clone().into(),
            presences: self.presences.lock().clone().into(),
            routes: self.routes.lock().clone().into(),
        }
    }
}

#[async_trait]
impl Directory for MemoryDirectory {
    async fn put_lease(&self, lease: Lease, lifetime: Duration) -> Result<()> {
        self.leases.lock().put(lease.node, lease, lifetime);
        Ok(())
    }

    async fn leases(&self, role: Role) -> Result<Vec<Lease>> {
        let leases = self.leases.lock();
        let live = leases.entries.keys().filter_map(|node| leases.get(node));
        Ok(live.filter(|lease| lease.role() == role).cloned().collect())
    }

    async fn put_token(&self, token: &[u8], grant: Grant, lifetime: Duration) -> Result<()> {
        self.tokens.lock().put(token.to_vec(), grant, lifetime);
        Ok(())
    }

    async fn take_token(&self, token: &[u8]) -> Result<Option<Grant>> {
        let (mut tokens, token) = (self.tokens.lock(), token.to_vec());
        let grant = tokens.get(&token).copied();
        tokens.entries.remove(&token);
        Ok(grant)
    }

    async fn put_presence(
        &self,
        account: AccountId,
        presence: Presence,
        lifetime: Duration,
    ) -> Result<()> {
        let mut presences = self.presences.lock();
        let rank = |presence: &Presence| (presence.login, presence.attempt);
        if presences.get(&account).map(rank) <= Some(rank(&presence)) {
            presences.put(account, presence, lifetime);
        }
        Ok(())
    }

    async fn clear_presence(&self, account: AccountId, presence: Presence) -> Result<()> {
        let mut presences = self.presences.lock();
        if presences.get(&account) == Some(&presence) {
            presences.entries.remove(&account);
        }
        Ok(())
    }

    async fn presence(&self, account: AccountId) -> Result<Option<Presence>> {
        Ok(self.presences.lock().get(&account).copied())
    }

    async fn put_route(&self, route: Route, lifetime: Duration) -> Result<()> {
        let mut routes = self.routes.lock();
        if routes.get(&route.world).map(|known| known.epoch) <= Some(route.epoch) {
            routes.put(route.world, route, lifetime);
        }
        Ok(())
    }

    async fn route(&self, world: WorldId) -> Result<Option<Route>> {
        Ok(self.routes.lock().get(&world.0).cloned())
    }
}

#[derive(Clone)]
struct Expiring<K, V> {
    entries: BTreeMap<K, (V, Instant)>,
    /// Expired entries are swept each time the map doubles, which bounds it at constant cost.
    sweep_at: usize,
}

impl<K, V> Default for Expiring<K, V> {
    fn default() -> Self {
        Self {
            entries: BTreeMap::new(),
            sweep_at: 0,
        }
    }
}

impl<K: Ord, V> Expiring<K, V> {
    fn get(&self, key: &K) -> Option<&V> {
        let (value, expiry) = self.entries.get(key)?;
        (*expiry > Instant::now()).then_some(value)
    }

    fn put(&mut self, key: K, value: V, lifetime: Duration) {
        let now = Instant::now();
        if self.entries.len() >= self.sweep_at {
            self.entries.retain(|_, (_, expiry)| *expiry > now);
            self.sweep_at = (self.entries.len() * 2).max(64);
        }
        self.entries.insert(key, (value, now + lifetime));
    }
}
