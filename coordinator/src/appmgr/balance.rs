use std::{collections::BTreeMap, mem, time::Duration};

use evershard_protocol::ids::NodeId;
use tokio::time::Instant;

/// A choice counts for one to two of these, by when its load shows in the node's lease.
const PERIOD: Duration = Duration::from_secs(1);

/// How often each node was chosen lately. Leases lag, and without this a whole burst would go
/// to the node that looked idlest when it began.
pub struct RecentChoices {
    period_start: Instant,
    current: BTreeMap<NodeId, u64>,
    previous: BTreeMap<NodeId, u64>,
}

impl RecentChoices {
    pub fn new() -> Self {
        Self {
            period_start: Instant::now(),
            current: BTreeMap::new(),
            previous: BTreeMap::new(),
        }
    }

    /// Chooses the node with the least load, where each recent choice adds `weight`.
    pub fn choose(
        &mut self,
        loads: impl Iterator<Item = (NodeId, u32)>,
        weight: u64,
    ) -> Option<NodeId> {
        let age = self.period_start.elapsed();
        if age >= PERIOD {
            self.previous = mem::take(&mut self.current);
            if age >= 2 * PERIOD {
                self.previous.clear();
            }
            self.period_start = Instant::now();
        }
        let (chosen, _) = loads.min_by_key(|(node, load)| {
            let choices = [&self.current, &self.previous].map(|period| period.get(node));
            u64::from(*load) + weight * choices.into_iter().flatten().sum::<u64>()
        })?;
        *self.current.entry(chosen).or_default() += 1;
        Some(chosen)
    }
}
