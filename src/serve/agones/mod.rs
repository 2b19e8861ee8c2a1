//! Keeps Agones told of a space or a game gateway that it runs.
//!
//! Each duty is a task of its own, which nothing else waits for. So a sidecar that is absent, slow
//! or failing costs only a line in the log.

mod sidecar;

use std::time::Duration;

use anyhow::Result;
use evershard_cluster::node::Node;
use evershard_gateway::game::Game;
use evershard_space::Space;
use evershard_transport::host_port::HostPort;
use tokio::time::sleep;
use tracing::{info, warn};

pub(super) use self::sidecar::Sidecar;
use super::health::Health;

const INTERVAL: Duration = Duration::from_secs(1);

/// A role that Agones can run.
pub(super) trait GameServer: Health + Clone + 'static {
    fn players(&self) -> usize;
    fn worlds(&self) -> usize;
    /// Completes once the threads that do its work have shown that they still do.
    fn probe(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

impl GameServer for Space {
    fn players(&self) -> usize {
        self.player_count() as usize
    }

    fn worlds(&self) -> usize {
        self.world_count()
    }

    async fn probe(&self) {
        self.probe_tick_threads().await;
    }
}

impl GameServer for Game {
    fn players(&self) -> usize {
        self.sessions()
    }

    fn worlds(&self) -> usize {
        self.world_proxies()
    }
}

/// Logs how one duty goes, each time that changes.
struct Duty {
    name: &'static str,
    sidecar: Sidecar,
    problem: Option<String>,
}

impl Duty {
    fn new(name: &'static str, sidecar: &Sidecar) -> Self {
        Self {
            name,
            sidecar: sidecar.clone(),
            problem: None,
        }
    }

    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let (duty, sidecar) = (self.name, &self.sidecar.url);
        let problem = outcome.as_ref().err().map(|error| format!("{error:#}"));
        match &problem {
            _ if problem == self.problem => {}
            Some(why) => warn!(sidecar, duty, why, "the Agones sidecar fails"),
            None => info!(sidecar, duty, "the Agones sidecar works again"),
        }
        self.problem = problem;
        outcome.ok()
    }
}

impl Sidecar {
    /// Waits until it is known, since a gateway must not send clients to a guess.
    pub async fn public_address(&self) -> HostPort {
        let mut duty = Duty::new("address", self);
        loop {
            let address = self.status().await.and_then(|it| it.public_address());
            if let Some(address) = duty.note(address) {
                return address;
            }
            sleep(INTERVAL).await;
        }
    }

    /// Reports on `server` while `node` lives.
    pub fn report(&self, node: &Node, server: &impl GameServer) {
        let duty = |name| Duty::new(name, self);
        node.spawn(keep_healthy(duty("health"), node.clone(), server.clone()));
        node.spawn(keep_state(duty("state"), node.clone(), server.clone()));
        let (players, worlds) = (server.clone(), server.clone());
        node.spawn(keep_counter(duty("players"), move || players.players()));
        node.spawn(keep_counter(duty("worlds"), move || worlds.worlds()));
    }

    /// Has Agones delete this game server. For after its node is killed.
    pub async fn shut_down(&self) {
        Duty::new("shutdown", self).note(self.post("/shutdown").await);
    }
}

async fn keep_healthy(mut duty: Duty, node: Node, server: impl GameServer) {
    loop {
        server.probe().await;
        if server.check_alive(&node).is_ok() {
            duty.note(duty.sidecar.post("/health").await);
        }
        sleep(INTERVAL).await;
    }
}

/// Agones changes a state some time after it is asked to, and may forget the request. So this
/// compares with the state that it has.
async fn keep_state(mut duty: Duty, node: Node, server: impl GameServer) {
    loop {
        let step = async {
            let has_players = server.players() > 0;
            let path = match (duty.sidecar.status().await?.state.as_str(), has_players) {
                ("Ready" | "Reserved", true) => "/allocate",
                ("Scheduled", true) => "/ready",
                ("Scheduled" | "Allocated", false) if server.check_ready(&node).await.is_ok() => {
                    "/ready"
                }
                _ => return Ok(()),
            };
            duty.sidecar.post(path).await
        };
        let outcome = step.await;
        duty.note(outcome);
        sleep(INTERVAL).await;
    }
}

/// The counter has the duty's name.
async fn keep_counter(mut duty: Duty, read: impl Fn() -> usize) {
    let mut reported = None;
    loop {
        let count = read();
        if reported != Some(count) {
            let outcome = duty.sidecar.set_counter(duty.name, count).await;
            reported = duty.note(outcome).map(|()| count);
        }
        sleep(INTERVAL).await;
    }
}
