use std::{sync::Arc, time::Duration};

use evershard_client::{Client, LoginError, bots::Behaviour};
use evershard_cluster::node::Environment;
use evershard_protocol::ids::WorldId;
use evershard_space::GameSpec;
use evershard_store::MemoryStore;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::{
    Fault, GameChecks, Machine, Moment, Saved, Scene,
    bot::Bot,
    checks::Checks,
    operator,
    outside::{
        directory::FaultyDirectory,
        links::{Links, Wiring},
        sockets::Internet,
        weather::Weather,
        wiretap::Wiretap,
    },
    player::Player,
    probe::Probe,
    roles::Roles,
    timeline::Timeline,
};

/// That of the links over QUIC.
pub(super) const LINK_TIMEOUT: Duration = Duration::from_millis(1500);
/// A peer whose role is stuck while its transport still answers keeps its links for longer.
const LONG_LINK_TIMEOUT: Duration = Duration::from_secs(20);

/// A running simulated cluster, as a script gets it from
/// [`TestCluster::script`](super::TestCluster::script).
pub struct Cluster {
    roles: Arc<Roles>,
    wiretap: Arc<Wiretap>,
    bots: Vec<Bot>,
    behaviour: Behaviour,
    /// The accounts that a script has used. Their machines follow those of the bots.
    guests: Mutex<Vec<(String, Player)>>,
}

impl Cluster {
    pub(super) async fn start(
        game_spec: GameSpec,
        game_checks: &GameChecks,
        replicas: usize,
        timeline: &Timeline,
        seed: u64,
    ) -> Self {
        let environment = Environment::simulated(seed);
        let weather = Weather::new(environment.random.fork());
        let checks = Checks::new(timeline.clone(), game_checks);
        let wiretap = Wiretap::new(timeline.clone(), checks.clone());
        let wiring = Wiring {
            timeout: if weather.happens(0.25) {
                LONG_LINK_TIMEOUT
            } else {
                LINK_TIMEOUT
            },
            reuses_addresses: weather.happens(0.5),
        };
        let roles = Arc::new(Roles {
            game_spec,
            environment,
            timeline: timeline.clone(),
            links: Links::new(weather.clone(), wiretap.clone(), wiring),
            internet: Internet::start(weather.clone(), timeline.clone()),
            directory: FaultyDirectory::new(weather.clone()),
            tables: Mutex::new(MemoryStore::default()),
            restores: Mutex::default(),
            probe: Probe::new(checks.clone()),
            processes: Mutex::new(Machine::servers(replicas).map(|it| (it, None)).collect()),
            weather,
            checks,
        });
        Machine::servers(replicas).for_each(|machine| roles.follow_faults(machine));
        while !roles.have_joined() {
            sleep(Duration::from_millis(10)).await;
        }
        Self {
            roles,
            wiretap,
            bots: Vec::new(),
            behaviour: Behaviour::default(),
            guests: Mutex::default(),
        }
    }

    pub(super) fn add_bots(&mut self, count: usize, behaviour: &Behaviour) {
        self.behaviour = behaviour.clone();
        self.bots.extend((0..count).map(|number| {
            let player = Player::new(&self.roles, number, &format!("bot{number}"), behaviour);
            Bot::start(player, number, behaviour.clone())
        }));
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
        self.roles
            .machine_of(self.saved().worlds.get(&world)?.space)
    }

    /// What the store holds now.
    pub fn saved(&self) -> Arc<Saved> {
        self.roles.checks.saved()
    }

    /// Waits until a node next sends such a call. It arrives 1 to 3 ms later, and its answer as
    /// long after that.
    pub async fn next(&self, moment: Moment) -> Scene {
        self.wiretap.next(moment).await
    }

    /// Starts a fault.
    ///
    /// # Panics
    ///
    /// If it names a bot that there is not.
    pub fn inject(&self, fault: Fault) {
        let roles = &self.roles;
        roles.timeline.fault_began(&fault);
        let ask = |request, body| drop(tokio::spawn(operator::ask(roles.clone(), request, body)));
        match &fault {
            Fault::Panic(world) => return roles.probe.panic_in(*world),
            Fault::Bot(number, whim) => return self.bots[*number].act_on(*whim),
            Fault::Migrate(world, space) => {
                if let Some(node) = roles.node(*space) {
                    let body = json!({ "space": node.id() });
                    ask(format!("POST /worlds/{world}/migrate"), body.to_string());
                }
                return;
            }
            Fault::Kick(character) => {
                if let Some(character) = self.saved().character(*character) {
                    let body = json!({ "name": character.name() });
                    ask("POST /kick".into(), body.to_string());
                }
                return;
            }
            Fault::Drain(machine) => {
                if let Some(node) = roles.node(*machine) {
                    ask(format!("POST /nodes/{}/drain", node.id()), String::new());
                }
                return;
            }
            Fault::RemovePlugin(name) => ask(format!("DELETE /plugins/{name}"), String::new()),
            Fault::Crash(Machine::Directory) => roles.directory.empty(),
            Fault::ForgetfulDirectory => roles.directory.stop_replicating(),
            Fault::Restore => roles.back_up(),
            _ => {}
        }
        roles.weather.add(fault.clone());
        self.update_role(&fault);
    }

    /// Ends a fault, if it is under way.
    pub fn end(&self, fault: &Fault) {
        let roles = &self.roles;
        if !roles.weather.remove(fault) {
            return;
        }
        roles.timeline.fault_ended(fault);
        match fault {
            Fault::RemovePlugin(name) => {
                tokio::spawn(operator::insist(
                    roles.clone(),
                    format!("PUT /plugins/{name}"),
                ));
            }
            Fault::ForgetfulDirectory => roles.directory.fail_over(),
            Fault::Restore => roles.restore(),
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
        while let Some(fault) = self.roles.weather.find(|fault| Some(fault.clone())) {
            self.end(&fault);
        }
        self.roles.probe.stand_down();
    }

    pub(super) fn roles(&self) -> &Arc<Roles> {
        &self.roles
    }

    pub(super) fn probe(&self) -> &Probe {
        &self.roles.probe
    }

    pub(super) fn directory(&self) -> &FaultyDirectory {
        &self.roles.directory
    }

    pub(super) fn bots(&self) -> &[Bot] {
        &self.bots
    }

    fn update_role(&self, fault: &Fault) {
        if let Fault::Crash(machine)
        | Fault::Freeze(machine)
        | Fault::ClockSkew(machine, _)
        | Fault::OtherAssets(machine)
        | Fault::OtherStore(machine) = fault
        {
            self.roles.follow_faults(*machine);
        }
    }

    fn guest(&self, name: &str) -> Player {
        let mut guests = self.guests.lock();
        if let Some((_, player)) = guests.iter().find(|(known, _)| known == name) {
            return player.clone();
        }
        let player = Player::new(
            &self.roles,
            self.bots.len() + guests.len(),
            name,
            &self.behaviour,
        );
        guests.push((name.to_owned(), player.clone()));
        player
    }
}
