//! Once faults stop, everyone is soon playing again, and sees what the server says they see.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail};
use evershard_client::{Point, View};
use evershard_kernel::stable_id::StableId;
use evershard_plugins::replication::Seen;
use evershard_protocol::ids::{CharacterId, NetId};
use tokio::time::{Instant, sleep};

use crate::sim::{Cluster, bot::Bot};

const TIMEOUT: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(250);
/// A client follows a course by itself, and is corrected only once it has drifted.
const POSITION_TOLERANCE: f32 = 0.25;
/// A ghost is a tick or two behind.
const GHOST_TOLERANCE: f32 = 3.0;
const SURELY_IN_VIEW: f32 = 8.0;

/// Each bot's view has to match once. It cannot match always, since the world keeps changing.
pub async fn check(cluster: &Cluster) -> Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    let mut unconfirmed: Vec<_> = cluster.bots.iter().collect();
    cluster.infrastructure.probe.record_views(true);
    loop {
        sleep(POLL).await;
        let mut problem = None;
        unconfirmed.retain(|bot| {
            let result = check_bot(cluster, bot);
            (result.map_err(|why| problem = Some(format!("{} {why}", bot.machine())))).is_err()
        });
        match problem {
            None => break,
            Some(problem) if Instant::now() >= deadline => {
                bail!("{TIMEOUT:?} after the last fault, {problem}");
            }
            Some(_) => {}
        }
    }
    cluster.infrastructure.probe.record_views(false);
    Ok(())
}

fn check_bot(cluster: &Cluster, bot: &Bot) -> Result<()> {
    let client = bot.client().context("is not playing")?;
    if bot.has_older_client() {
        bail!("still has the connection of an older login");
    }
    client.view(|view| {
        let character = CharacterId(view.my_id().0);
        let expected = cluster.infrastructure.probe.expected_view(
            character,
            view.world(),
            view.world_tick(view.tick()),
        );
        compare(
            view,
            &expected.context("is not being sent a current world")?,
        )?;
        compare_with_primaries(view, &cluster.infrastructure.probe.primaries_on(view.map()))
    })
}

/// What a region means to send includes its ghosts, so those are compared with their entities.
fn compare_with_primaries(view: &View, primaries: &BTreeMap<NetId, Point>) -> Result<()> {
    let Some(own) = primaries.get(&view.my_id()) else {
        return Ok(());
    };
    for entity in view.entities() {
        let (id, shown) = (entity.id(), entity.pose().map(|it| it.point()));
        match shown.map(|shown| (shown, primaries.get(&id))) {
            Some((_, None)) => bail!("sees entity {id}, which no region has"),
            Some((shown, Some(real))) if shown.distance(*real) > GHOST_TOLERANCE => {
                bail!("sees entity {id} at {shown:?}, and its region has it at {real:?}")
            }
            _ => {}
        }
    }
    let is_missed = |&(&id, at): &(&NetId, &Point)| {
        StableId::from(id).is_character()
            && at.distance(*own) < SURELY_IN_VIEW
            && view.entity(id).is_none()
    };
    match primaries.iter().find(is_missed) {
        Some((id, _)) => bail!("does not see character {id}, which is near in another region"),
        None => Ok(()),
    }
}

fn compare(view: &View, expected: &BTreeMap<NetId, Seen>) -> Result<()> {
    if let Some(extra) = view.entities().find(|it| !expected.contains_key(&it.id())) {
        bail!("sees entity {}, which it should not", extra.id());
    }
    expected.iter().try_for_each(|(id, seen)| {
        let entity = view.entity(*id);
        let entity = entity.with_context(|| format!("does not see entity {id}"))?;
        let components = entity.components();
        let components = components.map(|(name, value)| (name.to_owned(), value.to_vec()));
        if seen.components != components.collect() {
            bail!("has other components of entity {id}");
        }
        match (entity.pose().map(|pose| pose.point()), seen.point) {
            (None, None) => Ok(()),
            (Some(shown), Some(real)) if shown.distance_3d(real) <= POSITION_TOLERANCE => Ok(()),
            (shown, real) => bail!("sees entity {id} at {shown:?}, not at {real:?}"),
        }
    })
}
