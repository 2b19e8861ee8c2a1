//! Moves worlds and actors from busy spaces to idle ones.
//!
//! Only the appmgr with the lowest id acts. Safety does not rest on that: a hand-over names the
//! epoch that was measured, and a world carries its load, its age and its last space with it.

mod plan;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use evershard_protocol::{
    ids::{NodeId, WorldId},
    proto::{
        fleet::ReportCosts,
        node::{Lease, Route},
    },
};
use futures_util::future::join_all;
pub use plan::utilisation;
use plan::{Candidate, PlannedMove};
use tokio::time::{Instant, sleep};
use tracing::debug;

use super::{moves::MoveCause, placement::Placement, spaces::REPORT_TIMEOUT};

const INTERVAL: Duration = Duration::from_secs(1);
/// Loads must be uneven at this many looks in a row.
const UNEVEN_LOOKS: u32 = 3;
const MOVES_AT_ONCE: usize = 4;
/// Each costs two calls to dbmgr.
const MAX_CANDIDATES: usize = 16;
/// For this long, a space that did not take a world gets none, and a world is not offered to a
/// space that cannot run it.
const RETRY_AFTER: Duration = Duration::from_secs(60);

struct Rebalancer {
    placement: Arc<Placement>,
    floor: f64,
    /// When a space last failed to take a world, or with `None`, any.
    refusals: BTreeMap<(NodeId, Option<WorldId>), Instant>,
}

/// `floor` is the utilisation below which no space is worth relieving.
pub fn start(placement: Arc<Placement>, floor: f64) {
    let node = placement.node.clone();
    let mut rebalancer = Rebalancer {
        placement,
        floor,
        refusals: BTreeMap::new(),
    };
    node.spawn(async move {
        loop {
            rebalancer.until_uneven().await;
            while rebalancer.round().await {
                sleep(INTERVAL).await;
            }
        }
    });
}

impl Rebalancer {
    async fn until_uneven(&self) {
        let mut looks = 0;
        while looks < UNEVEN_LOOKS {
            sleep(INTERVAL).await;
            let is_uneven = plan::is_uneven(&self.spaces().await, self.floor);
            looks = if is_uneven { looks + 1 } else { 0 };
        }
    }

    /// The spaces that can take worlds, or none if it is not for this appmgr to move any.
    async fn spaces(&self) -> Vec<Lease> {
        let mut spaces = self.placement.spaces.answering().await.unwrap_or_default();
        spaces.retain(|space| !space.draining && !space.failing);
        let leader = self.placement.leader().await;
        spaces.retain(|_| leader.as_ref().map(|it| it.node) == Some(self.placement.node.id().0));
        spaces
    }

    /// Returns whether it moved anything.
    async fn round(&mut self) -> bool {
        self.refusals.retain(|_, at| at.elapsed() < RETRY_AFTER);
        let (placement, mut spaces) = (self.placement.clone(), self.measure().await);
        let mut moves = Vec::new();
        for _ in 0..MAX_CANDIDATES {
            let next = plan::next_move(&mut spaces, self.floor, |world, space| {
                let keys = [None, Some(WorldId(world.world))].map(|it| (NodeId(space.node), it));
                !keys.iter().any(|key| self.refusals.contains_key(key))
            });
            let Some(planned) = next.filter(|_| moves.len() < MOVES_AT_ONCE) else {
                break;
            };
            let (world, target) = (WorldId(planned.world.world), NodeId(planned.to.node));
            let Ok((row, needs)) = placement.row_and_needs(world).await else {
                break;
            };
            // It has moved since it was measured, so the other figures are out of date too.
            if (row.space, row.epoch) != (planned.from.node, planned.world.epoch) {
                break;
            }
            if needs.check(&planned.to).is_err() {
                self.refusals.insert((target, Some(world)), Instant::now());
                continue;
            }
            plan::apply(&mut spaces, &planned);
            let (cause, placement) = (explain(&planned), &placement);
            let source = Route {
                world: row.id,
                epoch: row.epoch,
                space: row.space,
                address: planned.from.address,
            };
            moves.push(async move {
                let moved = placement.hand_over_from(source, row, planned.to, cause);
                (target, moved.await)
            });
        }
        let mut has_moved = false;
        for (target, outcome) in join_all(moves).await {
            has_moved |= outcome.is_ok();
            if let Err(error) = outcome {
                debug!(%target, %error, "a world was not rebalanced");
                self.refusals.insert((target, None), Instant::now());
            }
        }
        has_moved
    }

    async fn measure(&self) -> Vec<Candidate> {
        let caller = self.placement.caller.with_timeout(REPORT_TIMEOUT);
        let ask = async |mut lease: Lease| {
            let costs = caller.call_at(&lease.address, &ReportCosts {}).await.ok()?;
            lease.tick_load = costs.tick_load;
            let worlds = costs.worlds;
            Some(Candidate { lease, worlds })
        };
        let answers = join_all(self.spaces().await.into_iter().map(ask)).await;
        answers.into_iter().flatten().collect()
    }
}

fn explain(PlannedMove { world, from, to }: &PlannedMove) -> MoveCause {
    MoveCause::Rebalance {
        from: utilisation(from),
        to: utilisation(to),
        world: plan::share(from, world.tick_load),
    }
}
