//! Compares the actors that a space runs with its rows in the store. An idle actor does not commit,
//! so this is how it finds out that it was superseded.

use std::{collections::BTreeMap, time::Duration};

use evershard_cluster::calls::{CallError, Failure};
use evershard_protocol::{
    ids::WorldId,
    proto::{
        actors::{AnnounceRules, ListActors, list_actors::Filter},
        node::Done,
        placement::SyncPlugins,
        store::{CloseWorld, ReadPluginRules, Scope},
    },
};
use tokio::{sync::oneshot, time::sleep};
use tracing::{debug, info};

use crate::{Space, calls, handle::Command};

const AUDIT_INTERVAL: Duration = Duration::from_secs(20);

pub(crate) async fn run(space: Space) {
    // The rows that ran nowhere at the last audit, with their epochs.
    let mut unused = BTreeMap::new();
    loop {
        sleep(AUDIT_INTERVAL).await;
        if let Err(error) = audit(&space, &mut unused).await {
            debug!(%error, "actors were not audited");
        }
    }
}

async fn audit(space: &Space, unused: &mut BTreeMap<u64, u64>) -> Result<(), CallError> {
    // Before the rows, so that each of these is in them unless it is a stray.
    let running = space
        .all_worlds()
        .into_iter()
        .filter(|it| it.actor.is_some());
    let running: Vec<_> = running.map(|it| (it.id.0, it.epoch.0)).collect();
    let filter = Some(Filter::Space(space.node.id().0));
    let list = space.caller.call(&ListActors { filter }).await?;
    space.actors.note_revision(list.rules_revision);
    let mut rows = BTreeMap::from_iter(list.worlds.iter().map(|row| (row.id, row.epoch)));
    for (world, epoch) in running {
        if rows.remove(&world) != Some(epoch)
            && let Some(stray) = space.world_at(world, epoch)
        {
            info!(world, epoch, "stopping a stray actor");
            stray.command(Command::Drop(oneshot::channel().0));
        }
    }
    rows.retain(|&id, _| !space.worlds.lock().slots.contains_key(&WorldId(id)));
    let before = std::mem::replace(unused, rows.clone());
    for (world, expected_epoch) in rows {
        if before.get(&world) == Some(&expected_epoch) {
            let close = CloseWorld {
                world,
                expected_epoch,
                keep_state: true,
            };
            space.caller.call(&close).await?;
        }
    }
    Ok(())
}

/// Answers `AnnounceRules`.
pub(crate) async fn announce_rules(space: Space, call: AnnounceRules) -> Result<Done, Failure> {
    space.actors.note_revision(call.revision);
    Ok(Done {})
}

/// Gives a running actor its stored rules.
pub(super) async fn sync(space: Space, world: u64) {
    let scope = Some(Scope {
        world,
        ..Scope::default()
    });
    let synced = async {
        let rules = Some(space.caller.call(&ReadPluginRules { scope }).await?);
        calls::sync_plugins(space.clone(), SyncPlugins { world, rules }).await
    };
    if let Err(Failure(why)) = synced.await {
        debug!(world, why, "an actor was not given its plugin rules");
    }
}
