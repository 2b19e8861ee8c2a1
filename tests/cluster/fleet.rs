//! A cluster with two places for each role, whose processes a test kills and replaces.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU8, Ordering},
};

use crate::{
    harness::{Backing, ROLES, await_ready},
    support::Server,
};

pub struct Fleet {
    pub backing: Backing,
    /// A loopback address of its own, so that the appmgrs' ports stay free while they are dead.
    host: String,
    servers: BTreeMap<(&'static str, usize), Server>,
}

impl Fleet {
    /// With a node in the first place of each role.
    pub fn start(backing: Backing) -> Self {
        static FLEETS: AtomicU8 = AtomicU8::new(1);
        let [low, high, ..] = std::process::id().to_le_bytes();
        let number = FLEETS.fetch_add(1, Ordering::Relaxed);
        let mut fleet = Self {
            backing,
            host: format!("127.{}.{low}.{number}", high | 0x80),
            servers: BTreeMap::new(),
        };
        fleet.fill(0);
        fleet
    }

    /// What clients are given: both appmgrs, alive or not.
    pub fn url(&self) -> String {
        [0, 1]
            .map(|place| format!("http://{}", self.http(place)))
            .join(",")
    }

    pub fn fill(&mut self, place: usize) {
        ROLES.into_iter().for_each(|role| self.add(role, place));
    }

    /// Starts a node, and waits until it can serve.
    pub fn add(&mut self, role: &'static str, place: usize) {
        let mut command = self.backing.command(role);
        if role == "appmgr" {
            command.args(["--http", &self.http(place)]);
        }
        // A busy machine may need longer than the default to start everything again.
        let server = Server::start(command.env("EVERSHARD_GRACE", "120"));
        await_ready(&server);
        assert!(self.servers.insert((role, place), server).is_none());
    }

    pub fn get(&self, role: &'static str, place: usize) -> &Server {
        &self.servers[&(role, place)]
    }

    /// `kill -9`
    pub fn kill(&mut self, role: &'static str, place: usize) {
        drop(self.servers.remove(&(role, place)).expect("it runs"));
    }

    pub fn kill_all(&mut self) {
        for server in self.servers.values() {
            server.process.signal(rustix::process::Signal::KILL);
        }
        self.servers.clear();
    }

    fn http(&self, place: usize) -> String {
        format!("{}:{}", self.host, 7450 + place)
    }
}
