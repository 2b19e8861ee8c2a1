//! An actor between two ticks: it waits, then sleeps, and in the end closes.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use evershard_kernel::{HostedWorld, SleepingActor};
use evershard_protocol::proto::store::CloseWorld;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{debug, error};

use super::{ActorHandle, audit, routing};
use crate::{
    Space,
    handle::{Command, WorldHandle},
    stalls,
};

/// An idle actor sleeps after this long.
const SLEEP_AFTER: Duration = Duration::from_secs(10);
/// While a space has more worlds awake than this, it sleeps after `CROWDED_SLEEP_AFTER`.
const CROWD: usize = 256;
const CROWDED_SLEEP_AFTER: Duration = Duration::from_millis(250);
const RULES_RETRY: Duration = Duration::from_millis(500);
/// So that a timer which is years off does not overflow the runtime's.
const MAX_WAIT: Duration = Duration::from_secs(86_400);

/// Why an actor has no next tick.
pub(crate) enum Over {
    /// It is idle, or was told to stop. Everything is saved.
    Stopped,
    /// Putting it to sleep or waking it does not end.
    Stalled,
    /// It could not be woken, and has to be loaded from the store.
    Broken,
}

/// Returns the actor once it has input, or `next_tick` has come on the wall clock.
pub(crate) async fn wait(
    space: &Space,
    handle: &Arc<WorldHandle>,
    actor: &ActorHandle,
    world: HostedWorld,
    next_tick: Option<u64>,
) -> Result<HostedWorld, Over> {
    let mut has_work = std::pin::pin!(async {
        tokio::select! {
            biased;
            () = until_input(handle, actor) => {}
            () = until_time(space, next_tick) => {}
        }
    });
    handle.keep_open();
    let can_sleep = world.can_sleep() && handle.topics.lock().is_empty();
    tokio::select! {
        biased;
        () = &mut has_work => return Ok(world),
        () = until_sleepy(space), if can_sleep => {}
    }
    // Not behind the loads, or a burst of them would have every world in memory at once.
    let turn = space.actors.ticks.acquire().await;
    let sleeping = on_thread(space, handle, space.pool.timeout, move || world.sleep()).await?;
    drop(turn);
    space.worlds.lock().awake.remove(&handle.id);
    let is_wanted = tokio::select! {
        biased;
        () = has_work => !(handle.commands.lock().iter()).any(Command::stops),
        () = until_unwanted(space, handle) => false,
    };
    space.worlds.lock().awake.insert(handle.id);
    match is_wanted {
        true => wake(space, handle, sleeping).await,
        false => Err(Over::Stopped),
    }
}

async fn until_input(handle: &WorldHandle, actor: &ActorHandle) {
    while !handle.has_input() {
        actor.has_input.notified().await;
    }
}

async fn until_time(space: &Space, time: Option<u64>) {
    let Some(time) = time else {
        return std::future::pending().await;
    };
    while let left @ 1.. = time.saturating_sub(space.wall_clock()) {
        sleep(Duration::from_millis(left).min(MAX_WAIT)).await;
    }
}

async fn until_sleepy(space: &Space) {
    let latest = Instant::now() + SLEEP_AFTER.min(*space.actors.linger.lock() / 2);
    loop {
        sleep(CROWDED_SLEEP_AFTER).await;
        if Instant::now() >= latest || space.worlds.lock().awake.len() > CROWD {
            return;
        }
    }
}

async fn until_unwanted(space: &Space, handle: &WorldHandle) {
    loop {
        let closes = *handle.last_wanted.lock().await + *space.actors.linger.lock();
        if closes <= Instant::now() {
            return;
        }
        sleep_until(closes).await;
    }
}

async fn wake(
    space: &Space,
    handle: &WorldHandle,
    sleeping: SleepingActor,
) -> Result<HostedWorld, Over> {
    let (owner, seed) = (space.clone(), u64::from_le_bytes(space.node.random.bytes()));
    let timeout = space.pool.time_to_load(sleeping.loaded());
    let _turn = space.actors.loads.acquire().await;
    let woken = on_thread(space, handle, timeout, move || {
        sleeping.wake(&owner.game, seed)
    });
    let woken = woken
        .await?
        .inspect_err(|error| error!(%error, "an actor cannot be woken"));
    woken.map_err(|_| Over::Broken)
}

/// Dropping a world and building one both run a game's code.
async fn on_thread<T: Send + 'static>(
    space: &Space,
    handle: &WorldHandle,
    timeout: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Over> {
    let done = stalls::run(space, handle.id, timeout, |_| work()).await;
    done.map_err(|_| Over::Stalled)?.ok_or(Over::Broken)
}

/// Has an actor that is behind the space's plugin rules read them, unless it has just tried to. It
/// waits a moment for them, so that one which has slept through a change does not act on the old.
pub(crate) async fn follow_rules(
    space: &Space,
    handle: &WorldHandle,
    actor: &ActorHandle,
    last_try: &mut Option<Instant>,
) {
    let revision = space.actors.rules_revision.load(Ordering::Relaxed);
    if revision <= handle.report.lock().rules_revision
        || last_try.is_some_and(|at| at.elapsed() < RULES_RETRY)
    {
        return;
    }
    space.node.spawn(audit::sync(space.clone(), handle.id.0));
    let arrival = async {
        while handle.commands.lock().is_empty() {
            actor.has_input.notified().await;
        }
    };
    let _ = timeout(RULES_RETRY, arrival).await;
    *last_try = Some(Instant::now());
}

/// Closes the row of an actor that has stopped. If that fails, an audit does it later.
pub(crate) async fn close(space: &Space, handle: &WorldHandle, actor: &ActorHandle) {
    let close = CloseWorld {
        world: handle.id.0,
        expected_epoch: handle.epoch.0,
        keep_state: true,
    };
    if let Err(error) = space.caller.call(&close).await {
        debug!(%error, "an actor was not closed");
    }
    // A nudge may have come while it was stopping.
    if !handle.inbox.lock().is_empty() {
        routing::nudge_actor(space, actor.address.clone());
    }
}
