use std::collections::{BTreeMap, BTreeSet};

use evershard_cluster::{
    calls::{Failure, Router},
    node::{LEASE_LIFETIME, LEASE_RENEWAL},
};
use evershard_protocol::proto::node::{Done, Lease, Offer};
use parking_lot::{Mutex, MutexGuard};

use super::*;

const LOAD_TIME: Duration = Duration::from_millis(30);

/// A space that loads worlds from dbmgr, and only pretends to run them.
#[derive(Clone)]
pub struct FakeSpace {
    pub node: Node,
    caller: Caller,
    state: Arc<Mutex<State>>,
    one_load: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
pub struct State {
    pub worlds: BTreeMap<u64, WorldReport>,
    pub load: u32,
    /// The share of its one tick thread that it needs.
    pub tick_load: f64,
    pub unleased: bool,
    /// It takes calls, and neither answers them nor renews its lease.
    pub frozen: bool,
    pub broken: bool,
    /// Worlds that refuse to stop as empty.
    pub expecting: BTreeSet<u64>,
    /// Worlds in which no plugin can start.
    pub cursed: BTreeSet<u64>,
    pub report_delay: Duration,
    pub report_calls: usize,
    pub host_calls: usize,
    pub stops: Vec<StopWorld>,
    pub checks: Vec<CheckPluginChange>,
    loading: BTreeSet<u64>,
}

impl FakeSpace {
    pub async fn start(environment: &Environment) -> Self {
        let node = Node::new(Role::Space, environment);
        let space = Self {
            caller: Caller::new(&node),
            node: node.clone(),
            state: Arc::default(),
            one_load: Arc::default(),
        };
        let (host, reporter) = (space.clone(), space.clone());
        let router = Router::default()
            .on(move |request| host.clone().host(request))
            .on(move |request| reporter.clone().report(request));
        let router = space.answering(router, State::stop);
        let router = space.answering(router, State::check);
        let router = space.answering(router, State::sync);
        let address = router.listen(&node).await.unwrap();
        space.renew(&address).await;
        let renewer = space.clone();
        node.spawn(async move {
            loop {
                sleep(LEASE_RENEWAL).await;
                renewer.renew(&address).await;
            }
        });
        space
    }

    pub fn id(&self) -> u64 {
        self.node.id().0
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn runs(&self, world: u64) -> bool {
        self.state().worlds.contains_key(&world)
    }

    fn answering<C: Call>(&self, router: Router, answer: fn(&mut State, C) -> C::Reply) -> Router {
        let space = self.clone();
        router.on(move |request| {
            let space = space.clone();
            async move {
                space.until_thawed().await;
                Ok(answer(&mut space.state(), request))
            }
        })
    }

    async fn until_thawed(&self) {
        while self.state().frozen {
            sleep(Duration::from_millis(100)).await;
        }
    }

    async fn renew(&self, address: &str) {
        self.until_thawed().await;
        let tick_load = self.state().tick_load;
        let lease = Lease {
            node: self.id(),
            role: Role::Space.into(),
            address: address.into(),
            gateway: None,
            load: self.state().load,
            tick_load,
            tick_threads: 1,
            in_fleet: true,
            offer: Some(Offer {
                maps: maps().iter().map(|map| map.name.clone()).collect(),
                plugins: ["a", "b", "c", "mines"].map(String::from).into(),
                versions: maps().versions().collect(),
            }),
            ..Lease::default()
        };
        if !self.state().unleased {
            let put = self.node.directory.put_lease(lease, LEASE_LIFETIME);
            put.await.unwrap();
        }
    }

    async fn report(self, _: ReportWorlds) -> Result<WorldReports, Failure> {
        self.state().report_calls += 1;
        let delay = self.state().report_delay;
        sleep(delay).await;
        self.until_thawed().await;
        let state = self.state();
        Ok(WorldReports {
            worlds: state.worlds.values().cloned().collect(),
            loading: state.loading.iter().copied().collect(),
        })
    }

    async fn host(self, HostWorld { world, .. }: HostWorld) -> Result<Hosted, Failure> {
        self.state().host_calls += 1;
        let running = || Some(self.state().worlds.get(&world)?.epoch);
        if running().is_none() {
            self.state().loading.insert(world);
            sleep(LOAD_TIME).await;
        }
        self.until_thawed().await;
        let _turn = self.one_load.lock().await;
        let result = match running() {
            Some(epoch) => hosted::Result::Epoch(epoch),
            None => self.load(world).await?,
        };
        self.state().loading.remove(&world);
        let result = Some(result);
        Ok(Hosted { result })
    }

    async fn load(&self, world: u64) -> Result<hosted::Result, Failure> {
        let space = self.id();
        let load = LoadWorld {
            world,
            space,
            page_bytes: 0,
        };
        let loaded = self.caller.call(&load).await?;
        let Some(row) = loaded.world else {
            return Ok(hosted::Result::NotMine(Done {}));
        };
        let mut state = self.state();
        if state.broken {
            return Ok(hosted::Result::Broken("a bad section".into()));
        }
        let report = WorldReport {
            world,
            epoch: row.epoch,
            map: row.map,
            players: row.held,
            ..WorldReport::default()
        };
        state.worlds.insert(world, report);
        let rules = loaded.plugins;
        state.sync(SyncPlugins { world, rules });
        Ok(hosted::Result::Epoch(row.epoch))
    }
}

impl State {
    fn stop(&mut self, stop: StopWorld) -> Stopped {
        self.stops.push(stop);
        let report = self.worlds.get(&stop.world);
        let stopped = report.is_some_and(|report| report.epoch == stop.epoch)
            && !(stop.if_empty && self.expecting.contains(&stop.world));
        if stopped {
            self.worlds.remove(&stop.world);
        }
        Stopped { stopped }
    }

    /// Refuses to remove anything from under characters unless forced.
    fn check(&mut self, check: CheckPluginChange) -> PluginsChanged {
        let removes = !check.change.as_ref().unwrap().enabled;
        let refused = removes && check.populated && !check.force;
        self.checks.push(check);
        let refusal = refused.then(|| "it needs force".into());
        PluginsChanged {
            refusal,
            unused: false,
        }
    }

    fn sync(&mut self, sync: SyncPlugins) -> WorldReport {
        let (report, rules) = (self.worlds.get_mut(&sync.world), sync.rules);
        let (report, rules) = (report.unwrap(), rules.unwrap());
        let cursed = self.cursed.contains(&sync.world);
        let enabled = rules.rules.into_iter().filter(|rule| rule.enabled);
        let plugins = enabled.map(|rule| PluginReport {
            name: rule.name,
            version: rule.source.map_or(0, |source| source.version).to_string(),
            running: !cursed,
            micros_per_tick: 1.5,
            problem: if cursed { "it panicked" } else { "" }.into(),
            last_failure: String::new(),
        });
        report.plugins = plugins.collect();
        report.rules_revision = rules.revision;
        report.clone()
    }
}
