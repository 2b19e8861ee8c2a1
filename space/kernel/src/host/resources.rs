//! Decides when a resource that a plugin created can go.
//!
//! It stays while a running plugin's build wrote it or a running system names it. Beyond that,
//! `init_resource` leaves no trace when the resource exists, so a plugin added later may have
//! asked for it, and may reach it through an observer, a command or an exclusive system. Then the
//! resource *lingers*: it goes with the last such plugin, and if nobody has changed it by the time
//! its own plugin returns, it is made anew.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bevy_ecs::{change_detection::Tick, component::ComponentId, prelude::*};

use super::{part::Part, running::RunningPlugin, snapshot::changed_since};

#[derive(Default)]
pub(super) struct ResourceOwners {
    records: BTreeMap<ComponentId, Record>,
}

struct Record {
    /// The plugins that have claimed it.
    claimants: Vec<String>,
    /// The serial number of the last plugin added before it existed.
    created_after: u64,
    nested: bool,
    lingering_since: Option<Tick>,
    /// Keeps alive the entities that the resource may refer to.
    _referents: Option<Arc<Part>>,
}

impl ResourceOwners {
    pub fn record(
        &mut self,
        id: ComponentId,
        serial: u64,
        nested: bool,
        referents: Option<Arc<Part>>,
    ) {
        let earlier = self.records.remove(&id);
        // Whoever may have asked for the old value may ask for the new one.
        let created_after = earlier.as_ref().map_or(serial, |old| old.created_after);
        let record = Record {
            claimants: earlier.map(|earlier| earlier.claimants).unwrap_or_default(),
            created_after,
            nested,
            lingering_since: None,
            _referents: referents,
        };
        self.records.insert(id, record);
    }

    pub fn is_nested(&self, id: ComponentId) -> bool {
        self.records.get(&id).is_some_and(|record| record.nested)
    }

    /// Whether a plugin created the resource and a running one is known to use it.
    pub fn is_in_use(&self, id: ComponentId) -> bool {
        let record = self.records.get(&id);
        record.is_some_and(|record| record.lingering_since.is_none())
    }

    pub fn is_lingering(&self, id: ComponentId) -> bool {
        self.records.contains_key(&id) && !self.is_in_use(id)
    }

    /// The lingering resources that a returning plugin should create afresh.
    pub fn left_by(&self, world: &World, plugin: &str) -> BTreeSet<ComponentId> {
        let is_left = |id, record: &Record| {
            let untouched =
                |since| world.contains_resource_by_id(id) && !changed_since(world, id, since);
            record.claimants.iter().any(|name| name == plugin)
                && record.lingering_since.is_some_and(untouched)
        };
        let left = self
            .records
            .iter()
            .filter(|(id, record)| is_left(**id, record));
        left.map(|(&id, _)| id).collect()
    }

    /// Removes the resources that no running plugin can be using.
    pub fn sweep(&mut self, world: &mut World, plugins: &[RunningPlugin]) {
        let now = world.increment_change_tick();
        self.records.retain(|&id, record| {
            let claimants = plugins.iter().filter(|plugin| plugin.claims.contains(&id));
            let names: Vec<_> = claimants
                .map(|plugin| plugin.spec.name().to_owned())
                .collect();
            let mut shares = plugins.iter().flat_map(RunningPlugin::shares);
            if !names.is_empty() || shares.any(|share| share.part.uses(id)) {
                record.claimants.retain(|name| !names.contains(name));
                record.claimants.extend(names);
                record.lingering_since = None;
                return true;
            }
            let mut later = plugins
                .iter()
                .filter(|each| each.serial > record.created_after);
            if later.any(RunningPlugin::can_reach_anything) {
                record.lingering_since.get_or_insert(now);
                return true;
            }
            world.remove_resource_by_id(id);
            false
        });
    }
}
