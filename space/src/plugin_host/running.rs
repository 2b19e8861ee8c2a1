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

/// A plugin that a world is running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PluginStatus {
    /// The plugin's name.
    pub name: String,
    /// The plugin's version.
    pub version: String,
    /// A moving average of the time that its systems take, with the observers and custom
    /// schedules that they set off.
    pub time_per_tick: Duration,
}

pub(super) struct RunningPlugin {
    pub spec: PluginSpec,
    /// Rises with each plugin that the host adds.
    pub serial: u64,
    pub layouts: Vec<Layout>,
    pub observers: Vec<Share>,
    /// The owners of the other entities that the build spawned.
    pub entity_owners: Vec<Arc<Part>>,
    /// The resources that the build created or wrote.
    pub claims: BTreeSet<ComponentId>,
    pub declared: Vec<Declaration>,
    pub time_this_tick: Duration,
    pub time_per_tick: Option<Duration>,
}

impl RunningPlugin {
    pub fn shares(&self) -> impl Iterator<Item = &Share> {
        self.layouts
            .iter()
            .flat_map(Layout::shares)
            .chain(&self.observers)
    }

    pub fn holds(&self, part: &Arc<Part>) -> bool {
        self.shares().any(|share| share.holds(part))
            || self.entity_owners.iter().any(|own| Arc::ptr_eq(own, part))
    }

    /// Whether it has code whose use of resources cannot be seen.
    pub fn can_reach_anything(&self) -> bool {
        let mut usages = self.shares().map(|share| &share.part.usage);
        !self.entity_owners.is_empty() || usages.any(|usage| usage.unbounded || usage.deferred)
    }

    pub fn finish_tick(&mut self) {
        let time = std::mem::take(&mut self.time_this_tick);
        let past = self.time_per_tick.unwrap_or(time);
        self.time_per_tick = Some((past * (AVERAGED_TICKS - 1) + time) / AVERAGED_TICKS);
    }

    pub fn status(&self) -> PluginStatus {
        PluginStatus {
            name: self.spec.name().to_owned(),
            version: self.spec.get_version().to_owned(),
            time_per_tick: self.time_per_tick.unwrap_or_default(),
        }
    }
}
