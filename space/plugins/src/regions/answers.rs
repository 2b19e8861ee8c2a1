//! The answer to a job, a question or a read comes to the region that asked. So a character waits
//! there for those that its calls may have caused.
//!
//! A system does not say whose call it is serving. Each request counts against all who called in its tick.

use std::{collections::BTreeSet, mem::take, time::Duration};

use crate::prelude::*;

/// How long after its call a character waits.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// How far past the border. Further out, the ghosts would not cover its default view.
const DEEPEST_WAIT: f32 = 14.0;

#[derive(Default)]
pub(super) struct OpenRequests(Vec<TickRequests>);

table_resource!(OpenRequests);

struct TickRequests {
    tick: u64,
    ids: Vec<u64>,
    callers: BTreeSet<Entity>,
}

impl OpenRequests {
    /// Whether a character that is this far past the border is to wait.
    pub fn hold(&self, character: Entity, depth: f32) -> bool {
        depth <= DEEPEST_WAIT && self.0.iter().any(|it| it.callers.contains(&character))
    }
}

pub(super) fn note(
    (info, requests): (Res<WorldInfo>, Res<Requests>),
    (mut open, mut borders): (ResMut<OpenRequests>, ResMut<Borders>),
) {
    let (tick, callers) = (info.tick(), take(&mut borders.callers));
    open.0.retain_mut(|it| {
        it.ids.retain(|&id| requests.is_pending(id));
        !it.ids.is_empty() && tick - it.tick <= info.ticks_in(LONGEST_WAIT)
    });
    let ids = requests.made_this_tick();
    if !ids.is_empty() && !callers.is_empty() {
        let callers = callers.into_iter().collect();
        open.0.push(TickRequests { tick, ids, callers });
    }
}
