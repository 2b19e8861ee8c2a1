//! A world's life on this space: its load, its reloads after a panic, and its hand-over.

use std::{sync::Arc, time::Duration};

use evershard_cluster::{calls::Failure, paging};
use evershard_kernel::{
    Halt, HostedWorld, Monitor, PluginPanic, Suspects,
    strikes::{Strikes, switch_off},
};
use evershard_protocol::{
    ids::WorldId,
    pages::PAGE_BYTES,
    proto::{
        node::Done,
        placement::{Arrival, HostWorld, Hosted, hosted},
        store::{LoadWorld, ReadPluginRules, Scope, WritePluginRule},
    },
};
use evershard_transport::Backoff;
use tokio::{sync::oneshot, time::Instant};
use tracing::{Instrument, debug, error, error_span, info, warn};

use crate::{
    Space,
    actors::rest,
    driver::{self, End},
    handle::{Command, LoadAnswer, Slot, WorldHandle},
    space::Intake,
    stalls,
};

/// Answers `HostWorld`.
pub(crate) async fn host(space: Space, call: HostWorld) -> Result<Hosted, Failure> {
    let id = WorldId(call.world);
    if let Some(linger) = call.linger_ms {
        *space.actors.linger.lock() = Duration::from_millis(linger);
    }
    let (answer, loaded) = oneshot::channel();
    {
        let mut worlds = space.worlds.lock();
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
            None if intake != Intake::Open || space.stalls.is_failing() => {
                let result = Some(decline(&space, id));
                return Ok(Hosted { result });
            }
            None => {
                worlds.set_slot(id, Some(Slot::Loading(vec![answer])));
                let span = error_span!(parent: space.node.span(), "world", world = %id);
                let epochs = run_epochs(space.clone(), id, call.arrival.unwrap_or_default());
                space.node.spawn(epochs.instrument(span));
            }
        }
    }
    Ok(Hosted {
        result: Some(loaded.await??),
    })
}

fn decline(space: &Space, id: WorldId) -> hosted::Result {
    space.metrics.count_refusal("takes_no_worlds");
    if space.stalls.is_culprit(id) {
        hosted::Result::Hung(Done {})
    } else {
        hosted::Result::Declined(Done {})
    }
}

/// Loads and drives the world, epoch after epoch, until it stops or goes elsewhere.
async fn run_epochs(space: Space, id: WorldId, mut arrival: Arrival) {
    let (mut strikes, began, ms) = (Strikes::default(), Instant::now(), Duration::from_millis);
    let (mut pause, mut next_monitor, mut commands) = (None, None, Vec::new());
    loop {
        let monitor = next_monitor.take();
        let (world, first_timeout) = match Box::pin(load(&space, id, monitor.clone())).await {
            Ok(loaded) => loaded,
            Err(answer) => return set_slot(&space, id, None, answer),
        };
        let handle = Arc::new(WorldHandle::new(&world, arrival));
        commands.drain(..).for_each(|it| handle.command(it));
        let epoch = handle.epoch;
        match &handle.actor {
            Some(actor) => {
                debug!(%epoch, actor = actor.address, "an actor is running");
                space.actors.local.lock().insert(actor.address.clone(), id);
            }
            None => info!(%epoch, map = world.info().row.map, "a world is running"),
        }
        let set = |slot| set_slot(&space, id, slot, Ok(hosted::Result::Epoch(epoch.0)));
        set(Some(Slot::Running(handle.clone())));
        let count = match handle.actor {
            Some(_) => &space.metrics.actors,
            None => &space.metrics.worlds,
        };
        count.inc();
        let end = driver::drive(&space, &handle, world, first_timeout).await;
        count.dec();
        arrival.tick_load = handle.tick_load();
        if let Some(actor) = &handle.actor {
            let mut local = space.actors.local.lock();
            // A later world of the address may run here already.
            if local.get(&actor.address) == Some(&id) {
                local.remove(&actor.address);
            }
        }
        let mut reloads = match end {
            End::Frozen(_) | End::Panicked(..) | End::Halted(Halt::SeqGap) => {
                space.worlds.lock().intake != Intake::ShuttingDown
            }
            // Even while shutting down, so that the characters that it holds are released.
            End::Monitored(_) | End::Reloading(_) => true,
            End::Halted(_) | End::Stalled(_) | End::Asked(_) => false,
        };
        // Gateways that hear of this ask for the world again, and wait for the reload.
        set(reloads.then(|| Slot::Loading(Vec::new())));
        if !matches!(end, End::Frozen(_)) && handle.actor.is_none() {
            space.gateways.announce_gone(id, epoch);
        }
        match end {
            End::Frozen(handover) => {
                if handover.finish(&space, arrival.tick_load).await {
                    set_slot(&space, id, None, Ok(hosted::Result::NotMine(Done {})));
                    reloads = false;
                }
                // Only now, so that gateways find the world where it is to stay.
                space.gateways.announce_gone(id, epoch);
            }
            End::Monitored(monitor) => next_monitor = Some(monitor),
            End::Reloading(waiting) => commands = waiting,
            End::Stalled(suspects) => {
                set_aside(&space, suspects.filter(|_| space.stalls.is_culprit(id))).await;
                warn!(%epoch, "a world was given up");
                monitor.inspect(|it| it.end("the next tick did not end"));
            }
            End::Asked(waiting) => {
                waiting.into_iter().for_each(|answer| _ = answer.send(()));
                match &handle.actor {
                    Some(_) if space.is_draining() => {}
                    Some(actor) => rest::close(&space, &handle, actor).await,
                    None => info!(%epoch, "a world has stopped"),
                }
            }
            End::Panicked(panic, suspects) => {
                error!(%epoch, plugin = panic.plugin, panic.message, "a tick panicked; the world goes back to its last commit");
                space.metrics.panics.inc();
                let is_explained = set_aside(&space, suspects).await && handle.actor.is_some();
                if !is_explained && strikes.add(&panic, began.elapsed()) {
                    let backoff = || Backoff::new(&space.node.random, ms(200), ms(5000));
                    match store_switch_off(&space, id, &panic).await {
                        Some(()) => strikes.forget(&panic.plugin),
                        None => pause.get_or_insert_with(backoff).wait().await,
                    }
                }
            }
            End::Halted(halt) => warn!(%epoch, "a world has stopped: {halt}"),
        }
        if !reloads {
            return;
        }
    }
}

/// Returns whether the store has heard of input that a failed tick is blamed on.
async fn set_aside(space: &Space, suspects: Option<Suspects>) -> bool {
    match suspects.and_then(|it| space.game.catalog.set_aside(&it)) {
        Some((method, call)) => space.caller.call_encoded(method, call).await.is_ok(),
        None => false,
    }
}

/// Replaces the world's slot, and answers those who waited in the old one.
fn set_slot(space: &Space, id: WorldId, slot: Option<Slot>, answer: LoadAnswer) {
    let old = space.worlds.lock().set_slot(id, slot);
    if let Some(Slot::Loading(waiting)) = old {
        (waiting.into_iter()).for_each(|waiter| _ = waiter.send(answer.clone()));
    }
}

/// Returns the world, and how long its first tick may take.
async fn load(
    space: &Space,
    id: WorldId,
    monitor: Option<Arc<dyn Monitor>>,
) -> Result<(HostedWorld, Duration), LoadAnswer> {
    let request = LoadWorld {
        world: id.0,
        space: space.node.id().0,
        page_bytes: PAGE_BYTES,
    };
    let mut loaded = (paging::load_world(&space.caller, request).await).map_err(Err)?;
    let Some(row) = loaded.world.clone() else {
        return Err(Ok(hosted::Result::NotMine(Done {})));
    };
    let (is_actor, rules) = (
        row.actor().is_some(),
        loaded.plugins.get_or_insert_default(),
    );
    let _scratch = space.prepare(row, rules).await.map_err(Err)?;
    let _turn = match is_actor {
        true => space.actors.loads.acquire().await.ok(),
        false => None,
    };
    loaded.now = space.wall_clock();
    let (game, seed) = (space.game.clone(), space.node.random.bytes());
    let first_timeout = space.pool.time_for_first_tick(&loaded);
    let (timeout, seed) = (space.pool.time_to_load(&loaded), u64::from_le_bytes(seed));
    let loading = stalls::run(space, id, timeout, move |_| match monitor {
        Some(monitor) => HostedWorld::load_monitored(&game, loaded, seed, monitor),
        None => HostedWorld::load(&game, loaded, seed),
    });
    let why = match loading.await.map_err(|_| Ok(decline(space, id)))? {
        Some(Ok(world)) => return Ok((world, first_timeout)),
        Some(Err(error)) => error.to_string(),
        None => "loading it panicked".into(),
    };
    error!(why, "a world cannot be loaded");
    Err(Ok(hosted::Result::Broken(why)))
}

/// `None` if the plugin is not switched off, so that a reload at once would only panic again.
async fn store_switch_off(space: &Space, id: WorldId, panic: &PluginPanic) -> Option<()> {
    let scope = Some(Scope {
        world: id.0,
        ..Scope::default()
    });
    let read = ReadPluginRules { scope };
    let current = space.caller.call(&read).await.ok()?;
    let rule = Some(switch_off(&space.game.catalog, &current, panic)?);
    let (scope, plugin) = (read.scope, &panic.plugin);
    (space.caller.call(&WritePluginRule { scope, rule }).await).ok()?;
    error!(
        plugin,
        "a plugin that keeps panicking is switched off in this world"
    );
    Some(())
}
