use std::{panic::AssertUnwindSafe, path::Path, time::Duration};

use evershard_client::bots::Behaviour;
use evershard_space::GameSpec;
use futures_util::{FutureExt, future::join_all};
use tokio::time::{Instant, sleep_until, timeout};
use tracing::Level;

use super::{
    Cluster, GameChecks, Report,
    bot::Bot,
    checks::{leftovers, recovery},
    hosts::{self, Lan},
    nemesis, probe,
    run::Run,
    supervisor::Supervisor,
};
use crate::Game;

/// Shorter than in production, so that it runs out many times in a run.
const GRACE: Duration = Duration::from_secs(10);
/// The last part of a run, in which bots play and nothing fails.
const FAULT_FREE_END: Duration = Duration::from_secs(15);
/// The share of a space that a world counts as needing, so that a few are worth rebalancing.
const WORLD_LOAD: f64 = 0.15;
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(600);

/// Runs a game on a simulated cluster, and checks Evershard's promises and the game's own.
///
/// A run has its own runtime, so call it from a plain `#[test]`.
#[derive(Clone)]
#[must_use]
pub struct TestCluster {
    game_spec: GameSpec,
    game_checks: GameChecks,
    behaviour: Behaviour,
    /// The plugins that faults may remove and add.
    plugins: Vec<String>,
    bots: usize,
    replicas: usize,
    duration: Duration,
    log_level: Level,
}

impl TestCluster {
    /// The game's plugins, maps, bots and invariants: ten bots and two of every role, for two
    /// minutes.
    ///
    /// # Panics
    ///
    /// If the game could not start.
    #[track_caller]
    pub fn new(game: &Game) -> Self {
        match Self::with_assets(game, None) {
            Ok(cluster) => cluster,
            Err(error) => panic!("{error:#}"),
        }
    }

    pub(crate) fn with_assets(game: &Game, folder: Option<&Path>) -> anyhow::Result<Self> {
        let mut game_spec = game.game_spec(folder)?;
        let built_in = evershard_plugins::catalog();
        let mut plugins = game_spec.catalog.default_set();
        plugins.retain(|name| built_in.get(name).is_none());
        plugins.push("movement".into());
        for workload in &game.checks.workloads {
            game_spec.catalog.insert(workload.clone())?;
        }
        game_spec.catalog.insert(probe::panic_plugin())?;
        game_spec.grace = GRACE;
        Ok(Self {
            game_spec,
            game_checks: game.checks.clone(),
            behaviour: game.bots.clone(),
            plugins,
            bots: 10,
            replicas: 2,
            duration: Duration::from_secs(120),
            log_level: Level::INFO,
        })
    }

    /// How many bots play.
    pub fn bots(self, bots: usize) -> Self {
        Self { bots, ..self }
    }

    /// What the bots do, if not what the game's own do.
    pub fn behaviour(self, behaviour: Behaviour) -> Self {
        Self { behaviour, ..self }
    }

    /// How many there are of each role.
    ///
    /// # Panics
    ///
    /// If it is 0.
    #[track_caller]
    pub fn replicas(self, replicas: usize) -> Self {
        assert!(replicas > 0, "a cluster needs one of each role");
        Self { replicas, ..self }
    }

    /// How long bots play in [`Self::run`], at least. Faults stop 15 seconds before that.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Puts the roles' debug logs on the timeline too. The run stays the same.
    pub fn verbose(self) -> Self {
        let log_level = Level::DEBUG;
        Self { log_level, ..self }
    }

    /// One run, with faults drawn from the seed.
    pub fn run(&self, seed: u64) -> Report {
        let tick_cost = self.game_spec.step().mul_f64(WORLD_LOAD);
        self.simulate(seed, self.duration, tick_cost, async |cluster| {
            let span = self.duration.saturating_sub(FAULT_FREE_END);
            let faults = nemesis::run(cluster, self.replicas, &self.plugins, span);
            let _ = timeout(span, faults).await;
        })
    }

    /// One run, with the faults that `script` injects and no others. When it returns they all
    /// end, and the cluster has to recover. It may take ten simulated minutes.
    ///
    /// ```no_run
    /// use evershard::{prelude::*, sim::{Fault, TestCluster}};
    ///
    /// let cluster = TestCluster::new(&Game::new("my-game")).bots(0);
    /// let report = cluster.script(1, async |cluster| {
    ///     let ada = cluster.join("ada").await.unwrap();
    ///     let space = cluster.space_of(ada.view(|view| view.world())).unwrap();
    ///     cluster.inject(Fault::Crash(space));
    ///     ada.log_out().await.unwrap();
    /// });
    /// report.assert_passed();
    /// ```
    pub fn script(&self, seed: u64, script: impl AsyncFnOnce(&Cluster)) -> Report {
        self.simulate(seed, Duration::ZERO, Duration::ZERO, async |cluster| {
            // The panic is a violation already, and the report says what led up to it.
            let script = AssertUnwindSafe(script(cluster)).catch_unwind();
            if timeout(SCRIPT_TIMEOUT, script).await.is_err() {
                let message = format!("it was still waiting after {SCRIPT_TIMEOUT:?}");
                cluster.infrastructure.timeline.violation("script", message);
            }
        })
    }

    /// One run in which the bots host the game themselves, and most of them are
    /// [successors](crate::Game::successor). Hosts and successors quit, are killed, are split from each
    /// other and have slow links, as the seed decides.
    ///
    /// After each fault there has to be one host again, with every player. The game's invariants are
    /// checked across hosts whenever the first successor has lived.
    ///
    /// # Panics
    ///
    /// With fewer than two bots.
    #[track_caller]
    pub fn run_with_successors(&self, seed: u64) -> Report {
        assert!(self.bots >= 2, "a host and a successor need two bots");
        self.plan(seed).execute(async |infrastructure| {
            let timeline = infrastructure.timeline.clone();
            let game_spec = GameSpec {
                grace: GameSpec::GRACE,
                ..self.game_spec.clone()
            };
            let (checks, behaviour) = (self.game_checks.clone(), self.behaviour.clone());
            let lan = Lan::new(infrastructure, game_spec, checks, behaviour);
            tokio::select! {
                biased;
                () = timeline.until_violated() => {}
                result = hosts::run(&lan, self.bots, self.duration) => if let Err((checker, why)) = result {
                    timeline.violation(checker, format!("{why:#}"));
                },
            }
        })
    }

    fn plan(&self, seed: u64) -> Run {
        Run {
            seed,
            log_level: self.log_level,
            real_time: false,
            link_timeout: None,
            game_checks: self.game_checks.clone(),
        }
    }

    fn simulate(
        &self,
        seed: u64,
        at_least: Duration,
        tick_cost: Duration,
        faults: impl AsyncFnOnce(&Cluster),
    ) -> Report {
        self.plan(seed).execute(async |infrastructure| {
            let timeline = infrastructure.timeline.clone();
            let supervisor = Supervisor::start(
                infrastructure,
                self.game_spec.clone(),
                self.replicas,
                tick_cost,
            )
            .await;
            let earliest_end = Instant::now() + at_least;
            let cluster = Cluster::new(supervisor, self.bots, &self.behaviour);
            let whole = async {
                faults(&cluster).await;
                cluster.heal();
                (recovery::check(&cluster).await).map_err(|why| ("recovery", why))?;
                sleep_until(earliest_end).await;
                join_all(cluster.bots.iter().map(Bot::retire)).await;
                (leftovers::check(&cluster).await).map_err(|why| ("leftovers", why))
            };
            tokio::select! {
                biased;
                () = timeline.until_violated() => {}
                result = whole => if let Err((checker, why)) = result {
                    timeline.violation(checker, format!("{why:#}"));
                },
            }
        })
    }
}
