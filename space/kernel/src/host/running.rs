//! What the host keeps of a running plugin.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bevy_ecs::component::ComponentId;

use super::{
    PluginSpec,
    declarations::Declaration,
    layout::Layout,
    part::{Part, Share},
};

/// The weight of the past in the moving average: about a second of ticks.
const AVERAGED_TICKS: u32 = 16;

pub(crate) struct RunningPlugin {
    pub spec: PluginSpec,
    /// Rises with each plugin that the host adds.
    pub(super) serial: u64,
    pub(super) layouts: Vec<Layout>,
    pub(super) observers: Vec<Share>,
    /// The owners of the other entities that the build spawned.
    pub(super) entity_owners: Vec<Arc<Part>>,
    /// The resources that the build created or wrote.
    pub(super) claims: BTreeSet<ComponentId>,
    pub(super) declared: Vec<Declaration>,
    pub(super) time_this_tick: Duration,
    /// A moving average of the time that its systems take, with the observers and custom
    /// schedules that they set off.
    pub time_per_tick: Option<Duration>,
}

impl RunningPlugin {
    pub(super) fn new(spec: PluginSpec, layouts: Vec<Layout>, declared: Vec<Declaration>) -> Self {
        Self {
            spec,
            serial: 0,
            layouts,
            observers: Vec::new(),
            entity_owners: Vec::new(),
            claims: BTreeSet::new(),
            declared,
            time_this_tick: Duration::ZERO,
            time_per_tick: None,
        }
    }

    pub(super) fn shares(&self) -> impl Iterator<Item = &Share> {
        self.layouts
            .iter()
            .flat_map(Layout::shares)
            .chain(&self.observers)
    }

    pub(super) fn holds(&self, part: &Arc<Part>) -> bool {
        self.shares().any(|share| share.holds(part))
            || self.entity_owners.iter().any(|own| Arc::ptr_eq(own, part))
    }

    /// Whether it has code whose use of resources cannot be seen.
    pub(super) fn can_reach_anything(&self) -> bool {
        let mut usages = self.shares().map(|share| &share.part.usage);
        !self.entity_owners.is_empty() || usages.any(|usage| usage.unbounded || usage.deferred)
    }

    pub(super) fn finish_tick(&mut self) {
        let time = std::mem::take(&mut self.time_this_tick);
        let past = self.time_per_tick.unwrap_or(time);
        self.time_per_tick = Some((past * (AVERAGED_TICKS - 1) + time) / AVERAGED_TICKS);
    }
}
