use std::{collections::VecDeque, time::Duration};

use evershard_kernel::prelude::*;

use crate::base::Position;

/// How far back a lagging or lying client can reach.
const LIMIT: Duration = Duration::from_millis(500);

/// Remembers where an entity was for half a second, so that a shot can be judged against what
/// the shooter saw: `rewind.at(call.seen_tick())`.
#[derive(Component, Clone, Debug, Default)]
pub struct Rewind {
    /// Oldest first.
    positions: VecDeque<Position>,
    last_tick: u64,
}

impl Rewind {
    /// Where it was at the end of that tick, or of the nearest one that is remembered. `None`
    /// during the entity's first tick.
    pub fn at(&self, tick: u64) -> Option<Position> {
        let back = usize::try_from(self.last_tick.saturating_sub(tick)).unwrap_or(usize::MAX);
        self.positions
            .get(self.positions.len().checked_sub(1)?.saturating_sub(back))
            .copied()
    }

    /// Call it once a tick.
    pub(crate) fn push(&mut self, position: Position, info: &WorldInfo) {
        if self.positions.len() >= info.ticks_in(LIMIT) as usize {
            self.positions.pop_front();
        }
        self.positions.push_back(position);
        self.last_tick = info.tick();
    }
}

pub(super) fn remember(info: Res<WorldInfo>, mut entities: Query<(&Position, &mut Rewind)>) {
    for (&position, mut rewind) in &mut entities {
        rewind.push(position, &info);
    }
}
