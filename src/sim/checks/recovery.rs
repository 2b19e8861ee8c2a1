//! Once faults stop, everyone is soon playing again, and sees what the server says they see.

use std::{collections::BTreeMap, time::Duration};

use evershard_client::View;
use evershard_protocol::ids::{CharacterId, NetId};
use evershard_space::world::Seen;
use tokio::time::{Instant, sleep};

use super::Finding;
use crate::sim::{Cluster, bot::Bot};

const TIMEOUT: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(250);
/// A client follows a course by itself, and is corrected only once it has drifted.
const POSITION_TOLERANCE: f32 = 0.25;

/// Each bot has to be right at one moment: in a world that keeps changing, none is always.
pub async fn check(cluster: &Cluster) -> Finding {
    let deadline = Instant::now() + TIMEOUT;
    let mut doubted: Vec<_> = cluster.bots().iter().collect();
    cluster.probe().record_sights(true);
    loop {
        sleep(POLL).await;
        let mut problem = None;
        doubted.retain(|bot| {
            let finding = check_bot(cluster, bot);
            (finding.map_err(|why| problem = Some(format!("{} {why}", bot.machine())))).is_err()
        });
        match problem {
            None => break,
            Some(problem) if Instant::now() >= deadline => {
                return Err(format!("{TIMEOUT:?} after the last fault, {problem}"));
            }
            Some(_) => {}
        }
    }
    cluster.probe().record_sights(false);
    Ok(())
}

fn check_bot(cluster: &Cluster, bot: &Bot) -> Finding {
    let client = bot.client().ok_or("is not playing")?;
    if bot.has_older_client() {
        return Err("still has the connection of an older login".into());
    }
    client.view(|view| {
        let character = CharacterId(view.my_id().0);
        let sight = cluster.probe().sight(character, view.world(), view.tick());
        compare(view, &sight.ok_or("is not being sent a current world")?)
    })
}

fn compare(view: &View, sight: &BTreeMap<NetId, Seen>) -> Finding {
    if let Some(ghost) = view.entities().find(|it| !sight.contains_key(&it.id())) {
        return Err(format!("sees entity {}, which it should not", ghost.id()));
    }
    sight.iter().try_for_each(|(id, seen)| {
        let entity = view.entity(*id);
        let entity = entity.ok_or_else(|| format!("does not see entity {id}"))?;
        let components = entity.components();
        let components = components.map(|(name, value)| (name.to_owned(), value.to_vec()));
        if seen.components != components.collect() {
            return Err(format!("has other components of entity {id}"));
        }
        match (entity.pose().map(|pose| pose.point()), seen.point) {
            (None, None) => Ok(()),
            (Some(shown), Some(real)) if shown.distance(real) <= POSITION_TOLERANCE => Ok(()),
            (shown, real) => Err(format!("sees entity {id} at {shown:?}, not at {real:?}")),
        }
    })
}
