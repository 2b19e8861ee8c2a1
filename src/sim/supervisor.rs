//! Keeps a role running on each machine, and crashes, freezes and restarts it as the faults say.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use evershard_cluster::{discovery::Gateways, node::Node};
use evershard_coordinator::appmgr::Appmgr;
use evershard_gateway::{game, login};
use evershard_protocol::{ids::NodeId, proto::node::Role};
use evershard_space::{GameSpec, Space, TickPool};
use evershard_store::MemoryStore;
use parking_lot::Mutex;
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep},
};

use super::{
    Fault, Machine, Saved,
    infrastructure::Infrastructure,
    misconfiguration::{Misconfiguration, other_maps},
    process::Process,
};

/// Shorter than in production, so that worlds close many times in a run.
const LINGER: Duration = Duration::from_secs(4);
const RESTART_DELAY: Duration = Duration::from_secs(1);
/// Longer than any frame stays on the network, so that no checker hears of what a restore undid.
pub const RESTORE_DOWNTIME: Duration = Duration::from_secs(3);
/// How long clients may still present tokens and tickets from before a restore.
const STALE_TICKET_WINDOW: Duration = Duration::from_secs(60);

pub struct Supervisor {
    pub infrastructure: Arc<Infrastructure>,
    pub game_spec: GameSpec,
    /// What each tick counts as having taken.
    tick_cost: Duration,
    /// `None` while the machine's role is down.
    processes: Mutex<BTreeMap<Machine, Option<Supervised>>>,
    restore: Mutex<Restore>,
}

struct Supervised {
    process: Process,
    misconfiguration: Option<Misconfiguration>,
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

#[derive(Default)]
struct Restore {
    backup: Option<JoinHandle<(MemoryStore, Arc<Saved>)>>,
    began: Option<Instant>,
    /// Every role stays down while this is set.
    is_in_progress: bool,
}

impl Supervisor {
    /// Starts `replicas` of each role, and returns once all know their store.
    pub async fn start(
        infrastructure: Arc<Infrastructure>,
        game_spec: GameSpec,
        replicas: usize,
        tick_cost: Duration,
    ) -> Arc<Self> {
        let supervisor = Arc::new(Self {
            infrastructure,
            game_spec,
            tick_cost,
            processes: Mutex::new(Machine::servers(replicas).map(|it| (it, None)).collect()),
            restore: Mutex::default(),
        });
        Machine::servers(replicas).for_each(|machine| supervisor.apply_faults(machine));
        let has_joined = |it: &Supervised| {
            it.running.is_some() && it.process.node.membership().store().is_some()
        };
        while !(supervisor.processes.lock().values()).all(|it| it.as_ref().is_some_and(has_joined))
        {
            sleep(Duration::from_millis(10)).await;
        }
        supervisor
    }

    /// Crashes, starts, freezes, wakes and sets the clock of a machine's role, as the faults say.
    pub fn apply_faults(self: &Arc<Self>, machine: Machine) {
        let (faults, mut processes) = (&self.infrastructure.faults, self.processes.lock());
        let Some(slot) = processes.get_mut(&machine) else {
            return;
        };
        let is_killed = faults.has(&Fault::Kill(machine));
        let is_down =
            is_killed || faults.has(&Fault::Crash(machine)) || self.restore.lock().is_in_progress;
        let misconfiguration = Misconfiguration::of(machine, faults);
        if let Some(old) = slot.take_if(|it| is_down || it.misconfiguration != misconfiguration) {
            if is_killed {
                faults.kill(&old.process.incarnation);
                (self.infrastructure.directory).drop_lease(machine, old.process.node.id());
            }
            faults.crash(&old.process.incarnation);
            old.process.node.kill();
        }
        if is_down {
            return;
        }
        let supervised = slot.get_or_insert_with(|| {
            let process = Process::new(&self.infrastructure, machine);
            let run = self.clone().supervise(process.clone(), misconfiguration);
            process.node.spawn(run);
            Supervised {
                process,
                misconfiguration,
                running: None,
            }
        });
        let node = &supervised.process.node;
        node.set_frozen(faults.has(&Fault::Freeze(machine)));
        let skew = faults.find(|fault| match *fault {
            Fault::ClockSkew(skewed, seconds) if skewed == machine => Some(f64::from(seconds)),
            _ => None,
        });
        let now = self.infrastructure.environment.clock.unix_time();
        let skewed = now.as_secs_f64() + skew.unwrap_or(0.0);
        node.clock.set(Duration::from_secs_f64(skewed.max(0.0)));
    }

    pub fn running(&self) -> Vec<(Machine, Running)> {
        let processes = self.processes.lock();
        let up = processes.values().flatten();
        (up.filter_map(|it| Some((it.process.machine, it.running.clone()?)))).collect()
    }

    pub fn node(&self, machine: Machine) -> Option<Node> {
        let processes = self.processes.lock();
        Some(processes.get(&machine)?.as_ref()?.process.node.clone())
    }

    pub fn machine_of(&self, node: NodeId) -> Option<Machine> {
        let processes = self.processes.lock();
        let mut up = processes.values().flatten().map(|it| &it.process);
        Some(up.find(|it| it.node.id() == node)?.machine)
    }

    /// Copies the store, unless a restore is in progress or an earlier backup still awaits one.
    pub fn back_up(&self) {
        let (mut restore, infrastructure) = (self.restore.lock(), self.infrastructure.clone());
        if restore.backup.is_none() && !restore.is_in_progress {
            restore.backup = Some(tokio::spawn(async move {
                let tables = infrastructure.tables.lock().clone();
                (tables.copy().await, infrastructure.checks.saved())
            }));
        }
    }

    /// Stops every role, puts the backup in the store's place, and starts them again.
    pub fn restore(self: &Arc<Self>) {
        let Some(backup) = self.restore.lock().backup.take() else {
            return;
        };
        self.restore.lock().began = Some(Instant::now());
        self.set_restoring(true);
        let supervisor = self.clone();
        tokio::spawn(async move {
            sleep(RESTORE_DOWNTIME).await;
            let (tables, saved) = backup.await.expect("copying does not panic");
            let infrastructure = &supervisor.infrastructure;
            *infrastructure.tables.lock() = tables;
            infrastructure.checks.restart(saved);
            (infrastructure.timeline).note("operator", "has restored the backup");
            supervisor.set_restoring(false);
        });
    }

    pub fn has_restored_recently(&self) -> bool {
        (self.restore.lock().began).is_some_and(|began| began.elapsed() < STALE_TICKET_WINDOW)
    }

    fn set_restoring(self: &Arc<Self>, is_in_progress: bool) {
        self.restore.lock().is_in_progress = is_in_progress;
        let machines = Vec::from_iter(self.processes.lock().keys().copied());
        machines.into_iter().for_each(|it| self.apply_faults(it));
    }

    /// Runs a role until it exits, and then starts it again.
    async fn supervise(
        self: Arc<Self>,
        process: Process,
        misconfiguration: Option<Misconfiguration>,
    ) {
        let machine = process.machine;
        let run = async {
            let running = match self.start_role(&process, misconfiguration).await {
                Ok(running) => running,
                Err(refusal) if matches!(machine, Machine::Dbmgr(_)) => return refusal.to_string(),
                Err(error) => panic!("{machine} cannot start: {error:#}"),
            };
            if let Some(Some(supervised)) = self.processes.lock().get_mut(&machine) {
                supervised.running = Some(running.clone());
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
            failure = process.node.failed() => failure.to_string(),
        };
        (self.infrastructure.timeline).note(machine, format!("exits: {why}"));
        self.processes.lock().insert(machine, None);
        process.node.kill();
        tokio::spawn(async move {
            sleep(RESTART_DELAY).await;
            self.infrastructure.faults.crash(&process.incarnation);
            self.apply_faults(machine);
        });
    }

    async fn start_role(
        &self,
        process: &Process,
        misconfiguration: Option<Misconfiguration>,
    ) -> anyhow::Result<Running> {
        let mut game_spec = self.game_spec.clone();
        if misconfiguration == Some(Misconfiguration::OtherAssets) {
            game_spec.maps = other_maps(&game_spec.maps);
        }
        Ok(match process.machine {
            Machine::Login(_) => Running::Login(process.start_login().await?),
            Machine::Game(_) => Running::Game(process.start_game(game_spec.grace).await?),
            Machine::Space(_) => {
                let pool = TickPool::simulated(self.tick_cost);
                Running::Space(process.start_space(game_spec, pool).await?)
            }
            Machine::Appmgr(_) => {
                let gateways =
                    [Role::Login, Role::Game].map(|it| (it, Gateways::new(&process.node, it)));
                let appmgr = process.start_appmgr(&game_spec, LINGER).await?;
                Running::Appmgr(appmgr.into(), gateways.into())
            }
            _ => {
                process.start_dbmgr(misconfiguration.is_some()).await?;
                Running::Dbmgr
            }
        })
    }
}
