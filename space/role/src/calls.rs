//! What appmgr, and features, ask of a space's running worlds.

use std::{sync::Arc, time::Duration};

use bevy_ecs::world::World;
use evershard_cluster::calls::Failure;
use evershard_kernel::{Input, Monitor, guarded, try_plugin_change};
use evershard_protocol::proto::{
    node::Done,
    placement::{
        CheckPluginChange, KickPlayer, PluginsChanged, ReportWorlds, StopWorld, Stopped,
        SyncPlugins, WorldReport, WorldReports,
    },
};
use tokio::sync::oneshot;

use crate::{Space, handle::Command};

/// How long an empty world stays open for a player who has been sent to it.
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_WAITING_READS: usize = 16;

pub(crate) async fn stop_world(space: Space, call: StopWorld) -> Result<Stopped, Failure> {
    let Some(world) = space.world_at(call.world, call.epoch) else {
        return Ok(Stopped { stopped: false });
    };
    let (answer, stopped) = oneshot::channel();
    let stopped = if call.if_empty {
        let last_wanted = world.last_wanted.lock().await;
        last_wanted.elapsed() >= ARRIVAL_TIMEOUT && {
            world.command(Command::StopIfEmpty(answer));
            stopped.await.is_ok()
        }
    } else {
        world.command(Command::Drop(answer));
        stopped.await.is_ok()
    };
    Ok(Stopped { stopped })
}

pub(crate) async fn kick_player(space: Space, call: KickPlayer) -> Result<Done, Failure> {
    if let Some(world) = space.world(call.world) {
        world.post(Input::Kick(call));
    }
    Ok(Done {})
}

pub(crate) async fn report_worlds(
    space: Space,
    call: ReportWorlds,
) -> Result<WorldReports, Failure> {
    let worlds = space.worlds.lock();
    let mut reports = WorldReports {
        loading: worlds.loading.iter().map(|id| id.0).collect(),
        ..WorldReports::default()
    };
    let listed: Vec<_> = match call.actors {
        true => worlds.slots.keys().collect(),
        false => worlds.awake.iter().collect(),
    };
    let listed = listed
        .into_iter()
        .filter_map(|id| worlds.slots.get(id)?.running());
    for world in listed.filter(|it| it.actor.is_some() == call.actors) {
        reports.worlds.push(WorldReport {
            asleep: !worlds.awake.contains(&world.id),
            ..world.report()
        });
    }
    Ok(reports)
}

pub(crate) async fn check_plugin_change(
    space: Space,
    mut call: CheckPluginChange,
) -> Result<PluginsChanged, Failure> {
    let current = &mut call.current.get_or_insert_default().rules;
    space.sources.fill(current).await?;
    space.sources.fill(call.change.as_mut_slice()).await?;
    let game = space.game.clone();
    let tried = (space.node.blocking).run(move || try_plugin_change(&game, call));
    let tried = tried.await;
    Ok(PluginsChanged {
        unused: tried == Ok(false),
        refusal: tried.err().map(String::from),
    })
}

pub(crate) async fn sync_plugins(space: Space, call: SyncPlugins) -> Result<WorldReport, Failure> {
    let SyncPlugins { world, rules } = call;
    space
        .actors
        .note_revision(rules.as_ref().map_or(0, |it| it.revision));
    let gone = || {
        Failure(format!(
            "world {world} stopped or reloaded before it had run the change"
        ))
    };
    let (answer, report) = oneshot::channel();
    let mut rules = rules.unwrap_or_default();
    let row = space.world(world).ok_or_else(gone)?.row.clone();
    let _scratch = space.prepare(row, &mut rules).await?;
    let command = Command::Sync(rules, answer);
    space.world(world).ok_or_else(gone)?.command(command);
    report.await.map_err(|_| gone())
}

impl Space {
    /// Has a world commit and load again under `monitor`, which is dropped if that cannot be done.
    pub fn reload_monitored(&self, world: u64, epoch: u64, monitor: Arc<dyn Monitor>) {
        if let Some(world) = self.world_at(world, epoch) {
            world.command(Command::Monitor(monitor));
        }
    }

    /// Reads a world between two ticks. It takes one read a tick, so however many operators watch
    /// it, they cost it little.
    pub async fn read_world<T: Send + 'static>(
        &self,
        id: u64,
        read: impl FnOnce(&World) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let failure = |why: &str| Failure(format!("world {id} {why}"));
        let stopped = || failure("is not running just now");
        let (answer, result) = oneshot::channel();
        // The handle is dropped before the wait, so that the read ends with its world.
        match &mut *self.world(id).ok_or_else(stopped)?.reads.lock() {
            waiting if waiting.len() == MAX_WAITING_READS => {
                return Err(failure("has too many inspections waiting"));
            }
            // A game's own `Message` code runs here, and must not take its world down.
            waiting => {
                waiting.push_back(Box::new(|world| _ = answer.send(guarded(|| read(world)))))
            }
        }
        self.world(id).inspect(|it| it.announce_input());
        let result = result.await.map_err(|_| stopped())?;
        result.map_err(|_| failure("has a component that cannot be read"))
    }
}
