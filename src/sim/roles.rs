//! The real roles, each started as a process of its own would be, on simulated environment.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use evershard_client::{Discovery, DiscoveryError};
use evershard_cluster::{
    discovery::{Choice, Gateways},
    node::{Environment, Metrics, Node},
};
use evershard_coordinator::{appmgr, appmgr::Appmgr, dbmgr};
use evershard_gateway::{
    game,
    login::{self, PasswordCost},
};
use evershard_protocol::{
    ids::{NodeId, StoreId},
    proto::{login::Gateway, node::Role},
};
use evershard_space::{GameSpec, Space, TickPool};
use evershard_store::MemoryStore;
use evershard_transport::{Clock, Server};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::{
    Fault, Machine,
    checks::Checks,
    outside::{
        directory::FaultyDirectory,
        links::Links,
        sockets::Internet,
        store::FaultyStore,
        weather::{Host, Weather},
    },
    probe::Probe,
    restore::Restores,
    setup::Setup,
    timeline::Timeline,
};

pub const ADMIN_TOKEN: &str = "simulated";
/// Shorter than in production, as the grace period is, so that worlds close many times in a run.
const LINGER: Duration = Duration::from_secs(4);
/// How long a supervisor takes to start a process that has exited.
const RESTART: Duration = Duration::from_secs(1);
/// How long a client waits for an appmgr before it asks the next.
const DISCOVERY_TIMEOUT: Duration = Duration::from_millis(500);
const OTHER_STORE: StoreId = StoreId(2);

pub struct Roles {
    pub game_spec: GameSpec,
    /// Gives the secret, the true time of day and the randomness.
    pub environment: Environment,
    pub timeline: Timeline,
    pub weather: Arc<Weather>,
    pub links: Arc<Links>,
    pub internet: Arc<Internet>,
    pub directory: Arc<FaultyDirectory>,
    pub tables: Mutex<MemoryStore>,
    pub restores: Mutex<Restores>,
    pub checks: Arc<Checks>,
    pub probe: Arc<Probe>,
    /// `None` while the machine's role is starting or down.
    pub processes: Mutex<BTreeMap<Machine, Option<Process>>>,
}

pub struct Process {
    host: Arc<Host>,
    node: Node,
    setup: Setup,
    /// `None` while it starts.
    running: Option<Running>,
}

#[derive(Clone)]
pub enum Running {
    Login(login::Login),
    Game(game::Game),
    Space(Space),
    Appmgr(Box<Appmgr>, BTreeMap<Role, Gateways>),
    Dbmgr,
}

impl Roles {
    /// Crashes, starts, freezes, wakes and sets the clock of a machine's role, as the faults say.
    pub fn follow_faults(self: &Arc<Self>, machine: Machine) {
        let mut processes = self.processes.lock();
        let Some(process) = processes.get_mut(&machine) else {
            return;
        };
        let is_down = self.weather.has(&Fault::Crash(machine)) || self.restores.lock().is_under_way;
        let setup = Setup::of(machine, &self.weather);
        if let Some(process) = process.take_if(|process| is_down || process.setup != setup) {
            self.weather.crash(&process.host);
            process.node.kill();
        }
        if is_down {
            return;
        }
        let node = &process
            .get_or_insert_with(|| self.launch(machine, setup))
            .node;
        node.set_frozen(self.weather.has(&Fault::Freeze(machine)));
        let skew = self.weather.find(|fault| match *fault {
            Fault::ClockSkew(skewed, seconds) if skewed == machine => Some(seconds),
            _ => None,
        });
        let now = self.environment.clock.unix_time().as_secs_f64();
        (node.clock).set(Duration::from_secs_f64(
            (now + f64::from(skew.unwrap_or(0))).max(0.0),
        ));
    }

    pub fn follow_all_faults(self: &Arc<Self>) {
        let machines: Vec<_> = self.processes.lock().keys().copied().collect();
        machines
            .into_iter()
            .for_each(|machine| self.follow_faults(machine));
    }

    /// Whether every role runs, and knows its store.
    pub fn have_joined(&self) -> bool {
        let has_joined =
            |it: &Process| it.running.is_some() && it.node.membership().store().is_some();
        (self.processes.lock().values()).all(|process| process.as_ref().is_some_and(has_joined))
    }

    pub fn running(&self) -> Vec<(Machine, Running)> {
        let processes = self.processes.lock();
        let running = processes
            .iter()
            .filter_map(|(machine, process)| Some((*machine, process.as_ref()?.running.clone()?)));
        running.collect()
    }

    pub fn node(&self, machine: Machine) -> Option<Node> {
        Some(self.processes.lock().get(&machine)?.as_ref()?.node.clone())
    }

    pub fn machine_of(&self, node: NodeId) -> Option<Machine> {
        let processes = self.processes.lock();
        let mut running = processes.values().flatten();
        Some(running.find(|it| it.node.id() == node)?.host.machine)
    }

    fn launch(self: &Arc<Self>, machine: Machine, setup: Setup) -> Process {
        let host = Host::new(machine);
        let role = match machine {
            Machine::Login(_) => Role::Login,
            Machine::Game(_) => Role::Game,
            Machine::Space(_) => Role::Space,
            Machine::Appmgr(_) => Role::Appmgr,
            _ => Role::Dbmgr,
        };
        let environment = Environment {
            clock: Clock::starting_at(self.environment.clock.unix_time()),
            directory: self.directory.of(machine),
            network: self.links.of(&host),
            metrics: Metrics::default(),
            ..self.environment.clone()
        };
        let node = Node::new(role, &environment);
        self.timeline.name(node.id(), machine);
        node.spawn(self.clone().live(host.clone(), node.clone(), setup));
        Process {
            host,
            node,
            setup,
            running: None,
        }
    }

    /// Runs a role until it exits, and starts it again as a supervisor would.
    async fn live(self: Arc<Self>, host: Arc<Host>, node: Node, setup: Setup) {
        let machine = host.machine;
        let run = async {
            let running = match self.start(&host, node.clone(), setup).await {
                Ok(running) => running,
                Err(refusal) if matches!(machine, Machine::Dbmgr(_)) => return refusal.to_string(),
                Err(error) => panic!("{machine} cannot start: {error:#}"),
            };
            if let Some(Some(process)) = self.processes.lock().get_mut(&machine) {
                process.running = Some(running.clone());
            }
            match running {
                Running::Space(space) => space.drained().await,
                Running::Game(game) => game.drained().await,
                _ => std::future::pending().await,
            }
            "it has drained".to_owned()
        };
        let why = tokio::select! {
            biased;
            why = run => why,
            failure = node.failed() => failure.to_string(),
        };
        self.timeline.note(machine, format!("exits: {why}"));
        self.processes.lock().insert(machine, None);
        node.kill();
        tokio::spawn(async move {
            sleep(RESTART).await;
            self.weather.crash(&host);
            self.follow_faults(machine);
        });
    }

    async fn start(&self, host: &Arc<Host>, node: Node, setup: Setup) -> anyhow::Result<Running> {
        let machine = host.machine;
        let bind = || {
            Server::bind(
                &*self.internet.of(host),
                ([0; 4], 7451).into(),
                &node.random,
            )
        };
        Ok(match machine {
            Machine::Login(_) => {
                let settings = login::Settings {
                    password_cost: PasswordCost::LOWEST,
                    ..Default::default()
                };
                Running::Login(login::start(node.clone(), bind()?, settings).await?)
            }
            Machine::Game(_) => {
                let settings = game::Settings {
                    grace: self.game_spec.grace,
                    ..Default::default()
                };
                Running::Game(game::start(node.clone(), bind()?, settings).await?)
            }
            Machine::Space(_) => {
                let probe = self.probe.clone();
                let game_spec = GameSpec {
                    probe: Some(Arc::new(move |ticked| probe.visit(machine, ticked))),
                    maps: setup.maps(&self.game_spec),
                    ..self.game_spec.clone()
                };
                Running::Space(Space::start(node, game_spec, TickPool::inline()).await?)
            }
            Machine::Appmgr(_) => {
                let settings = appmgr::Settings {
                    admin_token: Some(ADMIN_TOKEN.into()),
                    empty_world_linger: LINGER,
                    ..Default::default()
                };
                let gateways = [Role::Login, Role::Game].map(|it| (it, Gateways::new(&node, it)));
                let maps = setup.maps(&self.game_spec).list().clone();
                let appmgr = appmgr::start(node, maps, settings).await?;
                Running::Appmgr(appmgr.into(), gateways.into())
            }
            _ => {
                let is_foreign = setup == Setup::OtherStore;
                let store = FaultyStore {
                    tables: match is_foreign {
                        true => MemoryStore::new(OTHER_STORE),
                        false => self.tables.lock().clone(),
                    },
                    is_foreign,
                    machine,
                    weather: self.weather.clone(),
                    checks: self.checks.clone(),
                };
                dbmgr::join(node, Arc::new(store)).await?;
                Running::Dbmgr
            }
        })
    }
}

/// A player's way to `GET /login` and `GET /game`, at each appmgr in turn.
pub struct AskAppmgrs(pub Arc<Roles>, pub Machine);

impl AskAppmgrs {
    async fn ask(&self, role: Role) -> Result<Vec<Gateway>, DiscoveryError> {
        let Self(roles, player) = self;
        let mut failure = String::from("no appmgr answers");
        for (machine, running) in roles.running() {
            let Running::Appmgr(_, gateways) = running else {
                continue;
            };
            if !(roles.weather).are_in_touch(&Host::new(*player), &Host::new(machine)) {
                sleep(DISCOVERY_TIMEOUT).await;
                continue;
            }
            match gateways[&role].choose().await {
                Ok(Choice { best, alternatives }) => return Ok([vec![best], alternatives].concat()),
                Err(error) => failure = error.to_string(),
            }
        }
        Err(DiscoveryError(failure))
    }
}

#[async_trait]
impl Discovery for AskAppmgrs {
    async fn login_gateways(&self) -> Result<Vec<Gateway>, DiscoveryError> {
        self.ask(Role::Login).await
    }

    async fn game_gateways(&self) -> Result<Vec<Gateway>, DiscoveryError> {
        self.ask(Role::Game).await
    }
}
