//! What the roles run on: node links, UDP, the directory and the store. Each wraps an in-memory
//! implementation, and delays, drops or fails traffic as the active faults say.

pub mod active_faults;
pub mod calls;
pub mod directory;
mod network;
pub mod store;
mod udp;

use std::{sync::Arc, time::Duration};

use evershard_cluster::node::{Environment, Metrics};
use evershard_store::MemoryStore;
use evershard_transport::{Clock, Sockets};
pub use network::LINK_TIMEOUT;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use self::{
    active_faults::{ActiveFaults, Incarnation},
    calls::{CallMonitor, SentCall},
    directory::FaultyDirectory,
    network::FaultyNetwork,
    udp::FaultyUdp,
};
use super::{Fault, Machine, checks::Checks, probe::Probe, timeline::Timeline};

/// Everything in a simulated cluster but its roles and clients.
pub struct Infrastructure {
    /// Has the secret, the true time of day and the random source.
    pub(super) environment: Environment,
    pub(super) timeline: Timeline,
    pub(super) checks: Arc<Checks>,
    pub(super) probe: Arc<Probe>,
    pub(super) faults: Arc<ActiveFaults>,
    pub(super) directory: Arc<FaultyDirectory>,
    pub(super) tables: Mutex<MemoryStore>,
    pub(super) calls: Arc<CallMonitor>,
    pub(super) udp: Arc<FaultyUdp>,
    network: Arc<FaultyNetwork>,
}

impl Infrastructure {
    pub(super) fn new(seed: u64, link_timeout: Option<Duration>, checks: Arc<Checks>) -> Arc<Self> {
        let environment = Environment::simulated(seed);
        let faults = ActiveFaults::new(environment.random.fork());
        let calls = CallMonitor::new(checks.clone());
        Arc::new(Self {
            environment,
            timeline: checks.timeline.clone(),
            probe: Probe::new(checks.clone()),
            directory: FaultyDirectory::new(faults.clone()),
            tables: Mutex::default(),
            udp: FaultyUdp::start(faults.clone(), checks.timeline.clone()),
            network: FaultyNetwork::new(faults.clone(), calls.clone(), link_timeout),
            checks,
            faults,
            calls,
        })
    }

    /// Other networks, another directory and another secret, around the same store.
    pub fn with_same_store(&self) -> Arc<Self> {
        let seed = self.environment.random.below(u64::MAX);
        let other = Self::new(seed, Some(self.network.timeout), self.checks.clone());
        *other.tables.lock() = self.tables.lock().clone();
        other
    }

    /// Starts a fault of the networks, the directory or the store. Any other fault is only noted.
    pub fn inject(&self, fault: Fault) {
        use Fault::*;
        self.timeline.fault_began(&fault);
        match fault {
            Drain(_) | Migrate(..) | Kick(_) | Panic(_) | Bot(..) => return,
            Crash(Machine::Directory) => self.directory.empty(),
            ForgetfulDirectory => self.directory.stop_replicating(),
            _ => {}
        }
        self.faults.add(fault);
    }

    /// Ends a fault, and returns whether it was active.
    pub fn end(&self, fault: &Fault) -> bool {
        if !self.faults.remove(fault) {
            return false;
        }
        self.timeline.fault_ended(fault);
        if *fault == Fault::ForgetfulDirectory {
            self.directory.fail_over();
        }
        true
    }

    /// Every call that a node sends from now on.
    pub fn calls(&self) -> mpsc::UnboundedReceiver<SentCall> {
        self.calls.subscribe()
    }

    /// UDP sockets for a player's computer, which has an IP address of its own.
    pub fn sockets(&self, machine: Machine) -> Arc<dyn Sockets> {
        self.udp.of(&Incarnation::new(machine))
    }

    pub(super) fn environment_of(&self, incarnation: &Arc<Incarnation>) -> Environment {
        Environment {
            clock: Clock::starting_at(self.environment.clock.unix_time()),
            directory: self.directory.of(incarnation.machine),
            network: self.network.of(incarnation),
            metrics: Metrics::default(),
            ..self.environment.clone()
        }
    }
}
