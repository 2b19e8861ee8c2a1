use std::{collections::BTreeSet, sync::Arc};

use bevy_ecs::{component::ComponentId, system::SystemAccess};

/// The resources and components that a system touches.
#[derive(Default)]
pub(crate) struct Usage {
    /// The plugin that added it.
    pub plugin: Arc<str>,
    pub reads: BTreeSet<ComponentId>,
    pub writes: BTreeSet<ComponentId>,
    /// It can reach more than its parameters name, as an exclusive system or an observer can.
    pub unbounded: bool,
    /// It queues commands, which can reach anything.
    pub deferred: bool,
}

impl Usage {
    pub fn include(&mut self, access: &SystemAccess) {
        self.unbounded |= access.is_exclusive();
        for access in access.to_filtered_access_set().filtered_accesses() {
            let access = access.access();
            match access.reads().as_finite_set() {
                Some(reads) => self.reads.extend(reads.iter()),
                None => self.unbounded = true,
            }
            if let Some(writes) = access.writes().as_finite_set() {
                self.writes.extend(writes.iter());
            }
        }
    }
}
