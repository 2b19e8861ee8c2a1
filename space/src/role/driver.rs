//! Ticks one epoch of one world on time, and does the I/O that its outboxes ask for.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use evershard_cluster::paging::PagedCommit;
use evershard_protocol::{
    ids::{Epoch, WorldId},
    pages::PAGE_BYTES,
    proto::{
        node::Route,
        placement::{Broadcast, WorldReport},
        relay::session_event::Kind,
        store::{Commit, PluginRules},
    },
};
use evershard_transport::Backoff;
use parking_lot::Mutex;
use prost::Message;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep_until},
};
use tracing::{Instrument, warn};

use super::{
    Shared, broadcasts, errands, handover::Handover, inspections::Inspections,
    metrics::SpaceMetrics, stalls,
};
use crate::{
    game_spec::BASICS,
    plugin_host::PluginPanic,
    recording::Recorder,
    world::{GatewayId, Halt, HostedWorld, Input, Outbox, Request},
};

/// Clients' messages beyond this many in one inbox are shed. Gateways limit each client, so
/// only a world that has stopped ticking gets here.
const MAX_INBOX: usize = 200_000;
/// The same for what other worlds publish.
const MAX_INBOX_FOR_BROADCASTS: usize = 20_000;
const REPORT_INTERVAL: Duration = Duration::from_millis(250);
/// As for each plugin, so that the two averages compare.
const AVERAGED_TICKS: u32 = 16;
const ROUTE_RENEWAL: Duration = Duration::from_secs(2);
const ROUTE_LIFETIME: Duration = Duration::from_secs(6);

/// What the space asks of a world's driver. A dropped sender means no.
pub(super) enum Command {
    Sync(PluginRules, oneshot::Sender<WorldReport>),
    StopIfEmpty(oneshot::Sender<()>),
    Drop(oneshot::Sender<()>),
    HandOver(Handover),
    Record(Recorder),
    ShutDown,
}

pub(super) enum End {
    /// With those who wait to hear it.
    Asked(Vec<oneshot::Sender<()>>),
    /// Its last commit is in the store, and holds its characters.
    Frozen(Handover),
    /// The same, to be loaded here again with this recorder.
    Recording(Recorder),
    /// The same, to be loaded here again with a new plugin, and given these commands.
    Reloading(Vec<Command>),
    Halted(Halt),
    /// Its tick does not end, or gets no thread.
    Stalled,
}

/// A running world, as the rest of the space reaches it.
pub(super) struct WorldHandle {
    pub id: WorldId,
    pub epoch: Epoch,
    pub inspections: Inspections,
    /// When appmgr last asked for it, to send somebody there. Whoever stops it for being empty
    /// holds the lock until it has stopped or declined.
    pub last_wanted: tokio::sync::Mutex<Instant>,
    inbox: Mutex<Vec<Input>>,
    /// Those that it listens to.
    channels: Mutex<BTreeSet<String>>,
    commands: Mutex<Vec<Command>>,
    report: Mutex<WorldReport>,
    /// When the commit in flight was made.
    committing: Mutex<Option<Instant>>,
    last_commit_wait: Mutex<Duration>,
    committed: Notify,
}

impl WorldHandle {
    pub fn new(world: &HostedWorld) -> Self {
        let report = world.report();
        Self {
            id: WorldId(report.world),
            epoch: Epoch(report.epoch),
            inspections: Inspections::default(),
            last_wanted: Instant::now().into(),
            inbox: Mutex::default(),
            channels: Mutex::default(),
            commands: Mutex::default(),
            report: Mutex::new(report),
            committing: Mutex::default(),
            last_commit_wait: Mutex::default(),
            committed: Notify::new(),
        }
    }

    pub fn post(&self, input: Input) {
        let mut inbox = self.inbox.lock();
        if let Input::Committed(_) = input {
            *self.last_commit_wait.lock() = self.commit_age();
            *self.committing.lock() = None;
            self.committed.notify_one();
        }
        // A lost frame leaves a gap in the client's calls, for which the world drops the client.
        let can_shed = matches!(&input, Input::Session(_, event) if !matches!(event.kind, Some(Kind::Detach(_))));
        if inbox.len() < MAX_INBOX || !can_shed {
            inbox.push(input);
        }
    }

    /// Posts those of the broadcasts that it listens to, and returns how many it had no room for.
    pub fn offer(&self, broadcasts: &[Broadcast]) -> usize {
        let (channels, mut inbox) = (self.channels.lock(), self.inbox.lock());
        let mut heard = broadcasts
            .iter()
            .filter(|it| channels.contains(&it.channel));
        let room = MAX_INBOX_FOR_BROADCASTS.saturating_sub(inbox.len());
        inbox.extend(heard.by_ref().take(room).cloned().map(Input::Broadcast));
        heard.count()
    }

    pub fn command(&self, command: Command) {
        self.commands.lock().push(command);
    }

    pub fn report(&self) -> WorldReport {
        let last_commit_wait = *self.last_commit_wait.lock();
        WorldReport {
            commit_age_ms: self.commit_age().as_secs_f64() * 1e3,
            last_commit_ms: last_commit_wait.as_secs_f64() * 1e3,
            ..self.report.lock().clone()
        }
    }

    pub fn commit_age(&self) -> Duration {
        (self.committing.lock()).map_or(Duration::ZERO, |made| made.elapsed())
    }

    pub fn players(&self) -> u32 {
        self.report.lock().players
    }
}

struct Driver<'a> {
    shared: &'a Arc<Shared>,
    handle: &'a Arc<WorldHandle>,
    overruns: u64,
    time_per_tick: Option<Duration>,
    syncing: Vec<(u64, oneshot::Sender<WorldReport>)>,
    stopping: Vec<oneshot::Sender<()>>,
    handover: Option<Handover>,
    recorder: Option<Recorder>,
}

pub(super) async fn drive(
    shared: &Arc<Shared>,
    handle: &Arc<WorldHandle>,
    world: HostedWorld,
    first_timeout: Duration,
) -> End {
    let mut driver = Driver {
        shared,
        handle,
        overruns: 0,
        time_per_tick: None,
        syncing: Vec::new(),
        stopping: Vec::new(),
        handover: None,
        recorder: None,
    };
    shared.metrics.players.inc_by(handle.players().into());
    let end = tokio::select! {
        biased;
        end = driver.run(world, first_timeout) => end,
        never = publish_route(shared, handle) => never,
    };
    shared.metrics.players.dec_by(handle.players().into());
    if matches!(end, End::Halted(_) | End::Stalled) {
        shared.note_loss(handle);
    }
    end
}

impl Driver<'_> {
    async fn run(&mut self, mut world: HostedWorld, first_timeout: Duration) -> End {
        let mut first_timeout = Some(first_timeout);
        let step = self.shared.game_spec.step();
        world.use_threads(self.shared.pool.threads);
        let (mut due, mut reported) = (Instant::now(), Instant::now());
        loop {
            tokio::select! {
                biased;
                // Its players stand still, so it does not wait for the next tick.
                () = self.handle.committed.notified(), if world.is_frozen() => {}
                () = sleep_until(due) => {}
            }
            let mut inbox = std::mem::take(&mut *self.handle.inbox.lock());
            if let Some(end) = self.obey(&mut inbox) {
                return end;
            }
            let shared = self.shared.clone();
            let timeout = first_timeout.take().unwrap_or(shared.pool.timeout);
            shared.metrics.inbox_length.observe(inbox.len() as f64);
            let ticked = stalls::run(self.shared, self.handle.id, timeout, move |stopwatch| {
                let result = world.tick(inbox, stopwatch);
                let result = result.map(|outbox| encode_batches(outbox, &shared.metrics));
                (world, result, stopwatch())
            });
            let Ok(ticked) = ticked.await else {
                return End::Stalled;
            };
            let Some((ticked, result, took)) = ticked else {
                let panic = PluginPanic {
                    plugin: BASICS.into(),
                    message: "the tick's thread panicked".into(),
                };
                return End::Halted(panic.into());
            };
            world = ticked;
            self.shared.metrics.tick_seconds.observe(took.as_secs_f64());
            let past = self.time_per_tick.unwrap_or(took);
            self.time_per_tick = Some((past * (AVERAGED_TICKS - 1) + took) / AVERAGED_TICKS);
            let (outbox, batches) = match result {
                Ok(output) => output,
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
            batches
                .into_iter()
                .for_each(|(gateway, batch)| self.shared.gateways.send(gateway, batch));
            if outbox.stopped {
                return match (self.handover.take(), self.recorder.take()) {
                    (Some(handover), _) if world.is_frozen() => End::Frozen(handover),
                    (_, Some(recorder)) if world.is_frozen() => End::Recording(recorder),
                    _ if world.wants_reload() => End::Reloading(self.take_syncs()),
                    _ => End::Asked(std::mem::take(&mut self.stopping)),
                };
            }
            if !world.is_stopping() {
                self.stopping.clear();
            }
            outbox
                .commit
                .into_iter()
                .for_each(|commit| self.send_commit(commit));
            outbox
                .requests
                .into_iter()
                .for_each(|request| self.serve(request));
            // Only now, so that the players' packets do not wait for it.
            if let Some(look) = self.handle.inspections.take_next() {
                let looked = stalls::run(self.shared, self.handle.id, timeout, move |_| {
                    look(world.world());
                    world
                });
                let Ok(Some(unchanged)) = looked.await else {
                    return End::Stalled;
                };
                world = unchanged;
            }

            due += step;
            // Lost time is not made up, or one slow tick would make the next ones late too.
            if due < Instant::now() {
                due = Instant::now();
                self.overruns += 1;
                self.shared.metrics.overruns.inc();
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
                Command::Record(recorder) => {
                    self.recorder = Some(recorder);
                    inbox.push(Input::HandOver);
                }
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
        self.shared
            .metrics
            .players
            .inc_by(i64::from(report.players) - i64::from(before.players));
        let ticks = report.tick.saturating_sub(before.tick);
        self.shared
            .metrics
            .count_plugin_time(&report.plugins, ticks);
        for (_, answer) in self
            .syncing
            .extract_if(.., |(revision, _)| *revision <= report.rules_revision)
        {
            let _ = answer.send(report.clone());
        }
    }

    /// Sends the same bytes until they are answered, or this epoch is over.
    fn send_commit(&self, commit: Commit) {
        let (shared, handle) = (self.shared.clone(), Arc::downgrade(self.handle));
        let started = *self.handle.committing.lock().insert(Instant::now());
        shared
            .metrics
            .commit_bytes
            .inc_by(commit.encoded_len() as u64);
        self.answer_with(async move {
            let (seq, mut commit) = (commit.seq, PagedCommit::new(commit, PAGE_BYTES));
            let mut backoff = Backoff::new(
                &shared.node.random,
                Duration::from_millis(50),
                Duration::from_secs(1),
            );
            for attempt in (0_u64..).take_while(|_| Weak::strong_count(&handle) > 0) {
                match commit.send(&shared.caller).await {
                    Ok(answer) => {
                        shared
                            .metrics
                            .commit_seconds
                            .observe(started.elapsed().as_secs_f64());
                        return Some(Input::Committed(answer));
                    }
                    Err(error) if attempt.is_multiple_of(30) => {
                        warn!(%error, seq, "a commit is waiting for the store")
                    }
                    Err(_) => {}
                }
                backoff.wait().await;
            }
            None
        });
    }

    fn serve(&self, request: Request) {
        let shared = self.shared.clone();
        match request {
            Request::FindWorld(character, quest) => self.answer_with(async move {
                let found = errands::find_world(&shared, quest).await;
                Some(Input::WorldFound(character, found))
            }),
            Request::ChangePlugin(change) => self.answer_with(async move {
                let result = errands::change_plugin(&shared, &change).await;
                Some(Input::PluginChanged(change.name, result))
            }),
            Request::Job(job) => self
                .answer_with(async move { Some(Input::JobDone(job.id, errands::run(job).await)) }),
            Request::Question(id, question) => self.answer_with(async move {
                Some(Input::JobDone(id, errands::ask(&shared, question).await))
            }),
            Request::Listen(channel) => drop(self.handle.channels.lock().insert(channel)),
            Request::StopListening(channel) => drop(self.handle.channels.lock().remove(&channel)),
            Request::Broadcast(broadcast) => broadcasts::publish(&shared, broadcast),
        }
    }

    fn answer_with(&self, work: impl Future<Output = Option<Input>> + Send + 'static) {
        let handle = Arc::downgrade(self.handle);
        let answer = async move {
            if let Some((input, handle)) = work.await.zip(handle.upgrade()) {
                handle.post(input);
            }
        };
        self.shared.node.spawn(answer.in_current_span());
    }
}

/// On the tick's thread, to keep the copying off the I/O threads.
fn encode_batches(mut outbox: Outbox, metrics: &SpaceMetrics) -> (Outbox, Vec<(GatewayId, Bytes)>) {
    let batches = outbox
        .batches
        .drain(..)
        .map(|(gateway, batch)| {
            batch
                .dismissed
                .iter()
                .for_each(|dismissed| metrics.count_dismissal(dismissed));
            let bytes = Bytes::from(batch.encode_to_vec());
            metrics.sent_bytes.inc_by(bytes.len() as u64);
            (gateway, bytes)
        })
        .collect();
    (outbox, batches)
}

async fn publish_route(shared: &Shared, handle: &WorldHandle) -> End {
    let route = Route {
        world: handle.id.0,
        epoch: handle.epoch.0,
        space: shared.node.id().0,
        address: shared.address.lock().clone(),
    };
    loop {
        // Without it, gateways ask appmgr.
        let _ = shared
            .node
            .directory
            .put_route(route.clone(), ROUTE_LIFETIME)
            .await;
        tokio::time::sleep(ROUTE_RENEWAL).await;
    }
}
