//! The components that say what an entity follows, such as channels. They are no protobuf messages,
//! so each feature declares how its own cross a border.

use evershard_kernel::prelude::*;

/// Reads and writes one such component as a list of names.
pub(crate) struct SubscriptionType {
    /// The same in every build.
    pub name: String,
    pub get: fn(EntityRef) -> Option<Vec<String>>,
    pub set: fn(&mut EntityWorldMut, Vec<String>),
}

impl SubscriptionType {
    pub fn declare(self, app: &mut App) {
        declare(app, format!("the crossing of {}", self.name), "", self);
    }
}
