//! The faults that are active, and what they mean for traffic between two machines.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use evershard_protocol::Random;
use evershard_transport::impairment::Impairment;
use parking_lot::Mutex;
use tokio::sync::{Notify, futures::Notified};

use crate::sim::{Fault, Machine};

/// How much later a reliable stream delivers for each packet that it has to send again.
const RESEND: Duration = Duration::from_millis(60);
const MOST_RESENDS: u32 = 8;

pub struct ActiveFaults {
    faults: Mutex<Vec<Fault>>,
    changed: Notify,
    pub random: Random,
}

/// One start of a process on a machine.
pub struct Incarnation {
    pub machine: Machine,
    crashed: AtomicBool,
    /// It has crashed, and its machine has not.
    killed: AtomicBool,
}

impl Incarnation {
    pub fn new(machine: Machine) -> Arc<Self> {
        let (crashed, killed) = Default::default();
        Arc::new(Self {
            machine,
            crashed,
            killed,
        })
    }

    pub fn has_crashed(&self) -> bool {
        self.crashed.load(Ordering::Relaxed)
    }
}

impl ActiveFaults {
    pub fn new(random: Random) -> Arc<Self> {
        Arc::new(Self {
            faults: Mutex::default(),
            changed: Notify::new(),
            random,
        })
    }

    pub fn add(&self, fault: Fault) {
        self.faults.lock().push(fault);
        self.changed.notify_waiters();
    }

    /// Returns whether it was active.
    pub fn remove(&self, fault: &Fault) -> bool {
        let mut faults = self.faults.lock();
        let index = faults.iter().position(|other| other == fault);
        self.changed.notify_waiters();
        index.map(|index| faults.remove(index)).is_some()
    }

    pub fn crash(&self, process: &Incarnation) {
        process.crashed.store(true, Ordering::Relaxed);
        self.changed.notify_waiters();
    }

    pub fn kill(&self, process: &Incarnation) {
        process.killed.store(true, Ordering::Relaxed);
        self.crash(process);
    }

    /// Whether a packet to the process is refused, and its sender hears of that.
    pub fn is_refused(&self, from: &Incarnation, to: &Incarnation) -> bool {
        to.killed.load(Ordering::Relaxed)
            && !self.is_silent(from)
            && !self.has(&Fault::Crash(to.machine))
            && !self.is_cut(from.machine, to.machine)
            && !self.is_cut(to.machine, from.machine)
    }

    pub fn has(&self, fault: &Fault) -> bool {
        self.faults.lock().contains(fault)
    }

    pub fn find<T>(&self, pick: impl Fn(&Fault) -> Option<T>) -> Option<T> {
        self.faults.lock().iter().find_map(pick)
    }

    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    pub fn is_cut(&self, from: Machine, to: Machine) -> bool {
        self.faults.lock().iter().any(|fault| match *fault {
            Fault::Partition(one, other) => [(one, other), (other, one)].contains(&(from, to)),
            Fault::OneWayPartition(one, other) => (one, other) == (from, to),
            Fault::Isolate(machine) => machine == from || machine == to,
            _ => false,
        })
    }

    /// Whether the process answers nothing, not even at the transport level.
    pub fn is_silent(&self, process: &Incarnation) -> bool {
        process.has_crashed() || self.has(&Fault::Freeze(process.machine))
    }

    /// Whether traffic passes in both directions.
    pub fn are_connected(&self, one: &Incarnation, other: &Incarnation) -> bool {
        let hears = |from: &Incarnation, to: &Incarnation| {
            !self.is_silent(from) && !self.is_cut(from.machine, to.machine)
        };
        hears(one, other) && hears(other, one)
    }

    pub fn impairment(&self, from: Machine, to: Machine) -> Option<Impairment> {
        self.find(|fault| match *fault {
            Fault::BadLink(machine, link) if machine == from || machine == to => Some(link),
            _ => None,
        })
    }

    /// How much later than usual a message on a reliable stream arrives.
    pub fn lateness(&self, from: Machine, to: Machine) -> Duration {
        self.impairment(from, to).map_or(Duration::ZERO, |link| {
            let resends = (0..MOST_RESENDS).take_while(|_| self.happens(link.loss));
            link.latency + RESEND * resends.count() as u32 + self.up_to(link.jitter)
        })
    }

    /// Returns true with this probability.
    pub fn happens(&self, share: f32) -> bool {
        self.random.fraction() < share
    }

    /// A random time, in whole milliseconds.
    pub fn up_to(&self, longest: Duration) -> Duration {
        Duration::from_millis(self.random.below(longest.as_millis() as u64 + 1))
    }
}
