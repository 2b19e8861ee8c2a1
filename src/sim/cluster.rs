use std::{sync::Arc, time::Duration};

use evershard_client::{Client, LoginError, bots::Behaviour};
use evershard_protocol::ids::WorldId;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::{
    Fault, Machine, Moment, Participants, Saved, bot::Bot, infrastructure::Infrastructure,
    operator, player::PlayerMachine, supervisor::Supervisor,
};

/// A running simulated cluster, as a script gets it from
/// [`TestCluster::script`](super::TestCluster::script).
pub struct Cluster {
    pub(super) infrastructure: Arc<Infrastructure>,
    pub(super) supervisor: Arc<Supervisor>,
    pub(super) bots: Vec<Bot>,
    behaviour: Behaviour,
    /// The accounts that a script has used. Their machines are numbered after those of the bots.
    guests: Mutex<Vec<PlayerMachine>>,
}

impl Cluster {
    pub(super) fn new(supervisor: Arc<Supervisor>, bots: usize, behaviour: &Behaviour) -> Self {
        let bots = (0..bots).map(|number| {
            let player =
                PlayerMachine::new(&supervisor, number, &format!("bot{number}"), behaviour);
            Bot::start(player, number, behaviour.clone())
        });
        Self {
            infrastructure: supervisor.infrastructure.clone(),
            bots: bots.collect(),
            supervisor,
            behaviour: behaviour.clone(),
            guests: Mutex::default(),
        }
    }

    /// Logs in as the character of this name, on the account of this name, and makes both if
    /// they are missing.
    pub async fn join(&self, name: &str) -> Result<Client, LoginError> {
        let player = self.guest(name);
        player.enter(player.select(name).await?).await
    }

    /// The computer that [`Self::join`] uses for this name.
    pub fn machine_of(&self, name: &str) -> Machine {
        self.guest(name).machine
    }

    /// The space that the store says a world is on, unless that has crashed.
    pub fn space_of(&self, world: WorldId) -> Option<Machine> {
        let space = self.saved().worlds.get(&world)?.space;
        self.supervisor.machine_of(space)
    }

    /// What the store holds now.
    pub fn saved(&self) -> Arc<Saved> {
        self.infrastructure.checks.saved()
    }

    /// Waits until a node next sends such a call. It arrives 1 to 3 ms later, and its answer as
    /// long after that.
    pub async fn next(&self, moment: Moment) -> Participants {
        let mut calls = self.infrastructure.calls();
        loop {
            let call = calls.recv().await.expect("the cluster keeps the sender");
            if let Some(participants) = call.at(moment) {
                return participants;
            }
        }
    }

    /// Does what `ctl table load` does with this CSV text, once, and says whether it succeeded.
    pub async fn load_table(&self, name: &str, csv: &str) -> bool {
        let (line, body) = (format!("PUT /tables/{name}"), json!({ "source": csv }));
        operator::request(self.supervisor.clone(), line, body.to_string()).await
    }

    /// Starts a fault.
    ///
    /// # Panics
    ///
    /// If it names a bot that does not exist.
    pub fn inject(&self, fault: Fault) {
        self.infrastructure.inject(fault.clone());
        let supervisor = &self.supervisor;
        let request = |line, body| {
            drop(tokio::spawn(operator::request(
                supervisor.clone(),
                line,
                body,
            )))
        };
        match fault {
            Fault::Panic(world) => self.infrastructure.probe.panic_in(world),
            Fault::Bot(number, whim) => self.bots[number].act_on(whim),
            Fault::Migrate(world, space) => {
                if let Some(node) = supervisor.node(space) {
                    let body = json!({ "space": node.id() });
                    request(format!("POST /worlds/{world}/migrate"), body.to_string());
                }
            }
            Fault::Kick(character) => {
                if let Some(character) = self.saved().character(character) {
                    let body = json!({ "name": character.name() });
                    request("POST /kick".into(), body.to_string());
                }
            }
            Fault::Drain(machine) => {
                if let Some(node) = supervisor.node(machine) {
                    request(format!("POST /nodes/{}/drain", node.id()), String::new());
                }
            }
            Fault::RemovePlugin(name) => request(format!("DELETE /plugins/{name}"), String::new()),
            Fault::Restore => supervisor.back_up(),
            _ => self.update_role(&fault),
        }
    }

    /// Ends a fault, if it is active.
    pub fn end(&self, fault: &Fault) {
        if !self.infrastructure.end(fault) {
            return;
        }
        match fault {
            Fault::RemovePlugin(name) => {
                let line = format!("PUT /plugins/{name}");
                tokio::spawn(operator::retry(self.supervisor.clone(), line));
            }
            Fault::Restore => self.supervisor.restore(),
            _ => self.update_role(fault),
        }
    }

    /// Starts a fault, waits, and ends it.
    pub async fn suffer(&self, fault: Fault, lasting: Duration) {
        self.inject(fault.clone());
        sleep(lasting).await;
        self.end(&fault);
    }

    /// Ends every fault.
    pub fn heal(&self) {
        while let Some(fault) = self.infrastructure.faults.find(|fault| Some(fault.clone())) {
            self.end(&fault);
        }
        self.infrastructure.probe.cancel_requests();
    }

    fn update_role(&self, fault: &Fault) {
        if let Fault::Crash(machine)
        | Fault::Kill(machine)
        | Fault::Freeze(machine)
        | Fault::ClockSkew(machine, _)
        | Fault::OtherAssets(machine)
        | Fault::OtherStore(machine) = fault
        {
            self.supervisor.apply_faults(*machine);
        }
    }

    fn guest(&self, name: &str) -> PlayerMachine {
        let mut guests = self.guests.lock();
        if let Some(player) = guests.iter().find(|it| it.account == name) {
            return player.clone();
        }
        let number = self.bots.len() + guests.len();
        let player = PlayerMachine::new(&self.supervisor, number, name, &self.behaviour);
        guests.push_mut(player).clone()
    }
}
