//! Ticks one epoch of one world on time, and does the I/O that its outboxes ask for.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_kernel::{
    CORE, GatewayId, Halt, HostedWorld, Input, Monitor, Outbox, PluginPanic, Suspects,
};
use evershard_protocol::proto::{placement::WorldReport, store::PluginRules};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};

use crate::{
    Space,
    actors::{
        rest::{self, Over},
        serving,
    },
    handle::{Command, Handover, WorldHandle},
    metrics::SpaceMetrics,
    requests, stalls,
    unsaved::UnsavedWorld,
};

const REPORT_INTERVAL: Duration = Duration::from_millis(250);
/// As for each plugin, so that the two averages compare.
const AVERAGED_TICKS: u32 = 16;
const ROUTE_RENEWAL: Duration = Duration::from_secs(2);
const ROUTE_LIFETIME: Duration = Duration::from_secs(6);

pub(crate) enum End {
    /// With those who wait to hear it.
    Asked(Vec<oneshot::Sender<()>>),
    /// Its last commit is in the store, and holds its characters.
    Frozen(Handover),
    /// The same, to be loaded here again under this monitor.
    Monitored(Arc<dyn Monitor>),
    /// The same, to be loaded here again with a new plugin, and given these commands.
    Reloading(Vec<Command>),
    /// With the input that may have caused it.
    Panicked(PluginPanic, Option<Suspects>),
    Halted(Halt),
    /// Its tick does not end, or gets no thread. With the input that may have caused that.
    Stalled(Option<Suspects>),
}

struct Driver<'a> {
    space: &'a Space,
    handle: &'a Arc<WorldHandle>,
    overruns: u64,
    time_per_tick: Option<Duration>,
    syncing: Vec<(u64, oneshot::Sender<WorldReport>)>,
    stopping: Vec<oneshot::Sender<()>>,
    handover: Option<Handover>,
    monitor: Option<Arc<dyn Monitor>>,
}

pub(crate) async fn drive(
    space: &Space,
    handle: &Arc<WorldHandle>,
    world: HostedWorld,
    first_timeout: Duration,
) -> End {
    let mut driver = Driver {
        space,
        handle,
        overruns: 0,
        time_per_tick: None,
        syncing: Vec::new(),
        stopping: Vec::new(),
        handover: None,
        monitor: None,
    };
    space.metrics.players.inc_by(handle.players().into());
    let end = tokio::select! {
        biased;
        end = driver.run(world, first_timeout) => end,
        never = Box::pin(publish_route(space, handle)), if handle.actor.is_none() => never,
    };
    space.metrics.players.dec_by(handle.players().into());
    if matches!(end, End::Panicked(..) | End::Halted(_) | End::Stalled(_)) && space.is_draining() {
        let lost = UnsavedWorld::of(handle);
        space.worlds.lock().lost.push(lost);
    }
    end
}

impl Driver<'_> {
    async fn run(&mut self, mut world: HostedWorld, first_timeout: Duration) -> End {
        let mut first_timeout = Some(first_timeout);
        let step = self.space.game.step();
        world.use_threads(self.space.pool.threads);
        let (mut due, mut reported) = (Instant::now(), Instant::now());
        let (mut next_tick, mut rules_read) = (Some(0), None);
        loop {
            if let Some(actor) = &self.handle.actor {
                world = match rest::wait(self.space, self.handle, actor, world, next_tick).await {
                    Ok(world) => world,
                    Err(Over::Stopped) => return End::Asked(Vec::new()),
                    Err(Over::Stalled) => return End::Stalled(None),
                    Err(Over::Broken) => return End::Reloading(Vec::new()),
                };
                rest::follow_rules(self.space, self.handle, actor, &mut rules_read).await;
            } else {
                tokio::select! {
                    biased;
                    // Its players stand still, so it does not wait for the next tick.
                    () = self.handle.committed.notified(), if world.is_frozen() => {}
                    () = sleep_until(due) => {}
                }
            }
            let turn = match self.handle.actor {
                Some(_) => self.space.actors.ticks.acquire().await.ok(),
                None => None,
            };
            let mut inbox = self.handle.take_inbox();
            if let Some(end) = self.obey(&mut inbox) {
                return end;
            }
            let space = self.space.clone();
            let timeout = first_timeout.take().unwrap_or(space.pool.timeout);
            space.metrics.inbox_length.observe(inbox.len() as f64);
            inbox.insert(0, Input::Time(space.wall_clock()));
            let inputs = world.suspects_in(&inbox);
            let ticked = stalls::run(self.space, self.handle.id, timeout, move |stopwatch| {
                let (result, busy) = space.pool.with_cpu_time(|| world.tick(inbox, stopwatch));
                let result = result.map(|outbox| encode_batches(outbox, &space.metrics));
                (world, result, stopwatch(), busy)
            });
            let Ok(ticked) = ticked.await else {
                // A thread that hangs is lost for good, so these get no second try.
                return End::Stalled(Some(Suspects {
                    world: self.handle.id.0,
                    epoch: self.handle.epoch.0,
                    inputs,
                    is_certain: true,
                    problem: "the tick that read it did not end".into(),
                }));
            };
            drop(turn);
            let Some((ticked, result, took, busy)) = ticked else {
                let panic = PluginPanic {
                    plugin: CORE.into(),
                    message: "the tick's thread panicked".into(),
                };
                return End::Panicked(panic, None);
            };
            world = ticked;
            self.space.metrics.tick_seconds.observe(took.as_secs_f64());
            match self.handle.actor {
                // The first tick restores what was loaded.
                _ if self.time_per_tick.is_none() => {}
                Some(_) => self.handle.load.lock().add_irregular(busy),
                None => self.handle.load.lock().add_regular(busy, step),
            }
            let past = self.time_per_tick.unwrap_or(took);
            self.time_per_tick = Some((past * (AVERAGED_TICKS - 1) + took) / AVERAGED_TICKS);
            let (mut outbox, batches) = match result {
                Ok(output) => output,
                Err(Halt::Panicked(panic)) => return End::Panicked(panic, world.take_suspects()),
                Err(halt) => return End::Halted(halt),
            };
            // Before the commit can be answered, so that whoever hears of it finds it listed.
            if outbox.commit.is_some()
                || !self.syncing.is_empty()
                || reported.elapsed() >= REPORT_INTERVAL
            {
                reported = Instant::now();
                self.report(&world);
            }
            for (gateway, batch) in batches {
                self.space.gateways.send(gateway, batch);
            }
            if let Some(actor) = &self.handle.actor {
                serving::send(self.space, actor, std::mem::take(&mut outbox.output));
                next_tick = outbox.next_tick;
            }
            if outbox.stopped {
                return match (self.handover.take(), self.monitor.take()) {
                    (Some(handover), _) if world.is_frozen() => End::Frozen(handover),
                    (_, Some(monitor)) if world.is_frozen() => End::Monitored(monitor),
                    _ if world.wants_reload() => End::Reloading(self.take_syncs()),
                    _ => End::Asked(std::mem::take(&mut self.stopping)),
                };
            }
            if !world.is_stopping() {
                self.stopping.clear();
            }
            requests::serve(self.space, self.handle, outbox);
            // Only now, so that the players' packets do not wait for it.
            let read = self.handle.reads.lock().pop_front();
            if let Some(read) = read {
                let done = stalls::run(self.space, self.handle.id, timeout, move |_| {
                    read(world.world());
                    world
                });
                let Ok(Some(unchanged)) = done.await else {
                    return End::Stalled(None);
                };
                world = unchanged;
            }

            due += step;
            // Lost time is not made up, or one slow tick would make the next ones late too.
            if due < Instant::now() && self.handle.actor.is_none() {
                due = Instant::now();
                self.overruns += 1;
                self.space.metrics.overruns.inc();
            }
        }
    }

    fn obey(&mut self, inbox: &mut Vec<Input>) -> Option<End> {
        for command in std::mem::take(&mut *self.handle.commands.lock()) {
            match command {
                Command::Sync(rules, answer) => {
                    self.syncing.push((rules.revision, answer));
                    inbox.push(Input::Rules(rules));
                }
                Command::StopIfEmpty(answer) => {
                    self.stopping.push(answer);
                    inbox.push(Input::StopIfEmpty);
                }
                Command::HandOver(handover) => {
                    self.handover.get_or_insert(handover);
                    inbox.push(Input::HandOver);
                }
                Command::Monitor(monitor) => {
                    self.monitor = Some(monitor);
                    inbox.push(Input::HandOver);
                }
                Command::Suspend => inbox.push(Input::HandOver),
                Command::ShutDown => inbox.push(Input::ShutDown),
                Command::Drop(answer) => return Some(End::Asked(vec![answer])),
            }
        }
        None
    }

    /// For the next epoch, which reads the rules themselves from the store.
    fn take_syncs(&mut self) -> Vec<Command> {
        let sync = |(_, answer)| Command::Sync(PluginRules::default(), answer);
        self.syncing.drain(..).map(sync).collect()
    }

    fn report(&mut self, world: &HostedWorld) {
        let report = WorldReport {
            overruns: self.overruns,
            micros_per_tick: self.time_per_tick.unwrap_or_default().as_secs_f64() * 1e6,
            ..world.report()
        };
        let before = std::mem::replace(&mut *self.handle.report.lock(), report.clone());
        let metrics = &self.space.metrics;
        (metrics.players).inc_by(i64::from(report.players) - i64::from(before.players));
        metrics.count_plugin_time(&report.plugins, report.tick.saturating_sub(before.tick));
        let is_proven = |(revision, _): &mut (u64, _)| *revision <= report.rules_revision;
        for (_, answer) in self.syncing.extract_if(.., is_proven) {
            let _ = answer.send(report.clone());
        }
    }
}

/// On the tick's thread, to keep the copying off the I/O threads.
fn encode_batches(mut outbox: Outbox, metrics: &SpaceMetrics) -> (Outbox, Vec<(GatewayId, Bytes)>) {
    let mut batches = Vec::new();
    for (gateway, batch) in outbox.batches.drain(..) {
        (batch.dismissed.iter()).for_each(|dismissed| metrics.count_dismissal(dismissed));
        let bytes = batch.into_frame();
        metrics.sent_bytes.inc_by(bytes.len() as u64);
        batches.push((gateway, bytes));
    }
    (outbox, batches)
}

async fn publish_route(space: &Space, handle: &WorldHandle) -> End {
    let route = space.route_to(handle);
    loop {
        // Without it, gateways ask appmgr.
        let directory = &space.node.directory;
        let _ = directory.put_route(route.clone(), ROUTE_LIFETIME).await;
        tokio::time::sleep(ROUTE_RENEWAL).await;
    }
}
