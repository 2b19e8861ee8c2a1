//! The directory, with the delays, outages and lost writes that Redis can have.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use evershard_cluster::directory::{Directory, DirectoryError, MemoryDirectory, Result};
use evershard_protocol::{
    ids::{AccountId, NodeId, WorldId},
    proto::node::{Grant, Lease, Presence, Role, Route},
};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::active_faults::ActiveFaults;
use crate::sim::{Fault, Machine};

const TIMEOUT: Duration = Duration::from_millis(500);

pub struct FaultyDirectory {
    faults: Arc<ActiveFaults>,
    primary: Mutex<Arc<MemoryDirectory>>,
    standby: Mutex<Option<MemoryDirectory>>,
}

impl FaultyDirectory {
    pub fn new(faults: Arc<ActiveFaults>) -> Arc<Self> {
        Arc::new(Self {
            faults,
            primary: Mutex::default(),
            standby: Mutex::default(),
        })
    }

    pub fn of(self: &Arc<Self>, machine: Machine) -> Arc<dyn Directory> {
        let directory = self.clone();
        Arc::new(Connection { directory, machine })
    }

    pub fn contents(&self) -> Arc<MemoryDirectory> {
        self.primary.lock().clone()
    }

    pub fn empty(&self) {
        *self.primary.lock() = Arc::default();
    }

    /// The node's connection has closed. That is lost on a directory that its machine cannot reach.
    pub fn drop_lease(&self, machine: Machine, NodeId(node): NodeId) {
        if !self.faults.is_cut(machine, Machine::Directory) {
            let (contents, lease) = (
                self.contents(),
                Lease {
                    node,
                    ..Lease::default()
                },
            );
            tokio::spawn(async move { contents.put_lease(lease, Duration::ZERO).await });
        }
    }

    /// The standby gets no write from now on.
    pub fn stop_replicating(&self) {
        *self.standby.lock() = Some(self.contents().copy());
    }

    pub fn fail_over(&self) {
        if let Some(standby) = self.standby.lock().take() {
            *self.primary.lock() = Arc::new(standby);
        }
    }
}

struct Connection {
    directory: Arc<FaultyDirectory>,
    machine: Machine,
}

impl Connection {
    async fn travel(&self, from: Machine, to: Machine) -> Result<()> {
        let faults = &self.directory.faults;
        if faults.has(&Fault::Crash(Machine::Directory)) {
            return Err(DirectoryError::Unavailable("it is down".into()));
        }
        let lateness = faults.lateness(from, to);
        let is_frozen = faults.has(&Fault::Freeze(Machine::Directory));
        if is_frozen || faults.is_cut(from, to) || lateness > TIMEOUT {
            sleep(TIMEOUT).await;
            return Err(DirectoryError::Unavailable("it did not answer".into()));
        }
        if !lateness.is_zero() {
            sleep(lateness).await;
        }
        Ok(())
    }
}

macro_rules! pass_on {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $answer:ty;)*) => {
        #[async_trait]
        impl Directory for Connection {$(
            async fn $method(&self, $($argument: $kind),*) -> Result<$answer> {
                self.travel(self.machine, Machine::Directory).await?;
                let answer = self.directory.contents().$method($($argument),*).await;
                self.travel(Machine::Directory, self.machine).await?;
                answer
            }
        )*}
    };
}

pass_on! {
    put_lease(lease: Lease, lifetime: Duration) -> ();
    leases(role: Role) -> Vec<Lease>;
    put_token(token: &[u8], grant: Grant, lifetime: Duration) -> ();
    take_token(token: &[u8]) -> Option<Grant>;
    put_presence(account: AccountId, presence: Presence, lifetime: Duration) -> ();
    clear_presence(account: AccountId, presence: Presence) -> ();
    presence(account: AccountId) -> Option<Presence>;
    put_route(route: Route, lifetime: Duration) -> ();
    route(world: WorldId) -> Option<Route>;
}
