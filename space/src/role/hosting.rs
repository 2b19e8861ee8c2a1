//! A world's life on this space: its load, its reloads after a panic, and its hand-over.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use evershard_cluster::{
    calls::{CallError, Failure},
    paging,
};
use evershard_protocol::{
    ids::WorldId,
    pages::{PAGE_BYTES, Weight},
    proto::{
        node::Done,
        placement::{HostWorld, Hosted, hosted},
        store::{LoadWorld, PluginRule, ReadPluginRules, Scope, WritePluginRule},
    },
};
use evershard_transport::Backoff;
use tokio::{sync::oneshot, time::Instant};
use tracing::{Instrument, error, error_span, info, warn};

use super::{
    Intake, Shared,
    driver::{self, Command, End, WorldHandle},
    stalls,
};
use crate::{
    game_spec::{BASICS, PERSISTENCE},
    plugin_host::PluginPanic,
    recording::Recorder,
    world::{Halt, HostedWorld},
};

/// A plugin that panics this often within the window is switched off in that world.
pub(crate) const STRIKES: usize = 3;
const STRIKE_WINDOW: Duration = Duration::from_secs(300);
/// A load may take as long as this many ticks may.
const LOAD_TIMEOUT: u32 = 4;
/// A load and the first tick, which restores what was loaded, get their time again for each this
/// much of saved state.
const BYTES_PER_TIMEOUT: u64 = 32 << 20;

type Answer = Result<hosted::Result, CallError>;

pub(super) enum Slot {
    /// With those who wait for the load.
    Loading(Vec<oneshot::Sender<Answer>>),
    Running(Arc<WorldHandle>),
}

impl Slot {
    pub fn running(&self) -> Option<&Arc<WorldHandle>> {
        match self {
            Self::Running(world) => Some(world),
            Self::Loading(_) => None,
        }
    }
}

/// Answers `HostWorld`.
pub(super) async fn host(shared: Arc<Shared>, call: HostWorld) -> Result<Hosted, Failure> {
    let id = WorldId(call.world);
    let (answer, loaded) = oneshot::channel();
    {
        let mut worlds = shared.worlds.lock();
        let intake = worlds.intake;
        match worlds.slots.get_mut(&id) {
            // It was taken over while this space stood still, and has been placed here again.
            Some(Slot::Running(world)) if world.epoch.0 < call.epoch => {
                world.command(Command::Drop(oneshot::channel().0));
                return Err(Failure("an older epoch of it is still stopping".into()));
            }
            Some(Slot::Running(world)) => {
                let Ok(mut last_wanted) = world.last_wanted.try_lock() else {
                    return Err(Failure("it has stood empty, and is stopping".into()));
                };
                *last_wanted = Instant::now();
                return Ok(Hosted {
                    result: Some(hosted::Result::Epoch(world.epoch.0)),
                });
            }
            Some(Slot::Loading(waiting)) => waiting.push(answer),
            None if intake != Intake::Open || shared.stalls.is_failing() => {
                let result = Some(decline(&shared, id));
                return Ok(Hosted { result });
            }
            None => {
                worlds.slots.insert(id, Slot::Loading(vec![answer]));
                let span = error_span!(parent: shared.node.span(), "world", world = %id);
                shared.node.spawn(live(shared.clone(), id).instrument(span));
            }
        }
    }
    Ok(Hosted {
        result: Some(loaded.await??),
    })
}

fn decline(shared: &Shared, id: WorldId) -> hosted::Result {
    shared.metrics.count_refusal("takes_no_worlds");
    if shared.stalls.is_culprit(id) {
        hosted::Result::Hung(Done {})
    } else {
        hosted::Result::Declined(Done {})
    }
}

async fn live(shared: Arc<Shared>, id: WorldId) {
    let mut strikes: VecDeque<(String, Instant)> = VecDeque::new();
    let (mut pause, mut recorder, mut commands) = (None, None, Vec::new());
    let answer = loop {
        let (world, first_timeout) = match load(&shared, id, recorder.take()).await {
            Ok(loaded) => loaded,
            Err(answer) => break answer,
        };
        let handle = Arc::new(WorldHandle::new(&world));
        commands.drain(..).for_each(|it| handle.command(it));
        let epoch = handle.epoch;
        info!(%epoch, map = world.report().map, "a world is running");
        settle(
            &shared,
            id,
            Some(Slot::Running(handle.clone())),
            &Ok(hosted::Result::Epoch(epoch.0)),
        );
        shared.metrics.worlds.inc();
        let end = driver::drive(&shared, &handle, world, first_timeout).await;
        shared.metrics.worlds.dec();
        let mut reloads = matches!(
            end,
            End::Frozen(_) | End::Halted(Halt::Panicked(_) | Halt::SeqGap)
        ) && shared.worlds.lock().intake != Intake::ShuttingDown;
        // Even while shutting down, so that the characters that it holds are released.
        reloads |= matches!(end, End::Recording(_) | End::Reloading(_));
        // Gateways that hear of this ask for the world again, and wait for the reload.
        settle(
            &shared,
            id,
            reloads.then(|| Slot::Loading(Vec::new())),
            &Ok(hosted::Result::Epoch(epoch.0)),
        );
        if !matches!(end, End::Frozen(_)) {
            shared.gateways.announce_gone(id, epoch);
        }
        match end {
            End::Frozen(handover) => {
                if handover.finish(&shared).await {
                    settle(&shared, id, None, &Ok(hosted::Result::NotMine(Done {})));
                    reloads = false;
                }
                // Only now, so that gateways find the world where it is to stay.
                shared.gateways.announce_gone(id, epoch);
            }
            End::Recording(next) => recorder = Some(next),
            End::Reloading(waiting) => commands = waiting,
            End::Stalled => {
                warn!(%epoch, "a world was given up");
                (shared.recordings).end(id.0, epoch.0, "the next tick did not end");
            }
            End::Asked(waiting) => {
                info!(%epoch, "a world has stopped");
                for answer in waiting {
                    let _ = answer.send(());
                }
            }
            End::Halted(Halt::Panicked(panic)) => {
                error!(%epoch, plugin = panic.plugin, panic.message, "a tick panicked; the world goes back to its last commit");
                shared.metrics.panics.inc();
                if !strike(&shared, id, &mut strikes, &panic).await {
                    let backoff = Backoff::new(
                        &shared.node.random,
                        Duration::from_millis(200),
                        Duration::from_secs(5),
                    );
                    pause.get_or_insert(backoff).wait().await;
                }
            }
            End::Halted(halt) => warn!(%epoch, "a world has stopped: {halt}"),
        }
        if !reloads {
            return;
        }
    };
    settle(&shared, id, None, &answer);
}

/// Replaces the world's slot, and answers those who waited in the old one.
fn settle(shared: &Shared, id: WorldId, slot: Option<Slot>, answer: &Answer) {
    let slots = &mut shared.worlds.lock().slots;
    let old = match slot {
        Some(slot) => slots.insert(id, slot),
        None => slots.remove(&id),
    };
    if let Some(Slot::Loading(waiting)) = old {
        waiting
            .into_iter()
            .for_each(|waiter| drop(waiter.send(answer.clone())));
    }
}

/// Returns the world, and how long its first tick may take.
async fn load(
    shared: &Arc<Shared>,
    id: WorldId,
    recorder: Option<Recorder>,
) -> Result<(HostedWorld, Duration), Answer> {
    let request = LoadWorld {
        world: id.0,
        space: shared.node.id().0,
        page_bytes: PAGE_BYTES,
    };
    let loaded = (paging::load_world(&shared.caller, request).await).map_err(Err)?;
    if loaded.world.is_none() {
        return Err(Ok(hosted::Result::NotMine(Done {})));
    }
    let (game_spec, seed) = (
        shared.game_spec.clone(),
        u64::from_le_bytes(shared.node.random.bytes()),
    );
    let first_timeout = shared.pool.timeout * (1 + loaded.weight() / BYTES_PER_TIMEOUT) as u32;
    let timeout = first_timeout * LOAD_TIMEOUT;
    let world = stalls::run(shared, id, timeout, move |_| match recorder {
        Some(recorder) => recorder.load(&game_spec, loaded, seed),
        None => HostedWorld::load(&game_spec, loaded, seed),
    });
    world
        .await
        .map_err(|_| Ok(decline(shared, id)))?
        .unwrap_or_else(|| Err("loading it panicked".into()))
        .map(|world| (world, first_timeout))
        .map_err(|why| {
            error!(why, "a world cannot be loaded");
            Ok(hosted::Result::Broken(why))
        })
}

/// Counts a panic, and switches its plugin off at the last strike. Returns whether a reload
/// at once stands a chance.
async fn strike(
    shared: &Shared,
    id: WorldId,
    strikes: &mut VecDeque<(String, Instant)>,
    panic: &PluginPanic,
) -> bool {
    strikes.retain(|(_, when)| when.elapsed() < STRIKE_WINDOW);
    strikes.push_back((panic.plugin.clone(), Instant::now()));
    if strikes
        .iter()
        .filter(|(plugin, _)| *plugin == panic.plugin)
        .count()
        < STRIKES
    {
        return true;
    }
    let Some(mut rule) = switched_off(panic) else {
        return false;
    };
    let scope = Some(Scope {
        world: id.0,
        ..Scope::default()
    });
    // A script keeps its version, for when it is switched on again.
    let Ok(current) = shared
        .caller
        .call(&ReadPluginRules {
            scope: scope.clone(),
        })
        .await
    else {
        return false;
    };
    rule.script = current
        .rules
        .into_iter()
        .find(|current| current.name == rule.name)
        .and_then(|current| current.script);
    let write = WritePluginRule {
        scope,
        rule: Some(rule),
    };
    let written = shared.caller.call(&write).await.is_ok();
    if written {
        error!(
            plugin = panic.plugin,
            "a plugin that keeps panicking is switched off in this world"
        );
        strikes.retain(|(plugin, _)| *plugin != panic.plugin);
    }
    written
}

/// The rule for a plugin that keeps panicking, unless a world is better stopped than run without it.
pub(crate) fn switched_off(panic: &PluginPanic) -> Option<PluginRule> {
    (![BASICS, PERSISTENCE].contains(&panic.plugin.as_str())).then(|| PluginRule {
        name: panic.plugin.clone(),
        problem: format!(
            "switched off after {STRIKES} panics; the last: {}",
            panic.message
        ),
        ..PluginRule::default()
    })
}
