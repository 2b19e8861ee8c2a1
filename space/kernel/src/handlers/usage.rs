use std::sync::Arc;

use bevy_ecs::{component::ComponentId, system::SystemAccess};

/// The resources and components that a system touches.
#[derive(Default)]
pub(crate) struct Usage {
    /// The plugin that added it.
    pub plugin: Arc<str>,
    pub reads: Vec<ComponentId>,
    pub writes: Vec<ComponentId>,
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
        // Each of a space's hundreds of worlds has these for each system.
        for ids in [&mut self.reads, &mut self.writes] {
            ids.sort_unstable();
            ids.dedup();
            ids.shrink_to_fit();
        }
    }
}
