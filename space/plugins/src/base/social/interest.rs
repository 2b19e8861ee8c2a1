use std::collections::{BTreeMap, BTreeSet};

use evershard_kernel::prelude::*;

/// Which characters care about which keys. Each feature keeps its own set for a character.
pub(super) struct Interest<K> {
    by_key: BTreeMap<K, BTreeSet<(Entity, &'static str)>>,
    by_character: BTreeMap<Entity, BTreeMap<&'static str, BTreeSet<K>>>,
}

impl<K> Default for Interest<K> {
    fn default() -> Self {
        Self {
            by_key: BTreeMap::new(),
            by_character: BTreeMap::new(),
        }
    }
}

impl<K: Ord + Clone> Interest<K> {
    /// Replaces a set. Returns each key that has got its first character, with `true`, or lost its last.
    pub fn set(
        &mut self,
        entity: Entity,
        feature: &'static str,
        new: BTreeSet<K>,
    ) -> Vec<(K, bool)> {
        let sets = self.by_character.entry(entity).or_default();
        let (old, mut changes) = (sets.remove(feature).unwrap_or_default(), Vec::new());
        for key in old.symmetric_difference(&new) {
            let mut all = self.by_key.remove(key).unwrap_or_default();
            let was_wanted = !all.is_empty();
            match new.contains(key) {
                true => all.insert((entity, feature)),
                false => all.remove(&(entity, feature)),
            };
            changes.extend((was_wanted == all.is_empty()).then(|| (key.clone(), !was_wanted)));
            self.by_key
                .extend((!all.is_empty()).then(|| (key.clone(), all)));
        }
        sets.extend((!new.is_empty()).then_some((feature, new)));
        if sets.is_empty() {
            self.by_character.remove(&entity);
        }
        changes
    }

    /// Empties all of a character's sets.
    pub fn remove(&mut self, entity: Entity) -> Vec<(K, bool)> {
        let sets = self.by_character.get(&entity).into_iter();
        let features = Vec::from_iter(sets.flat_map(|it| it.keys().copied()));
        let empty = |feature| self.set(entity, feature, BTreeSet::new());
        features.into_iter().flat_map(empty).collect()
    }

    /// A character is there once for each of its sets that has the key.
    pub fn characters(&self, key: &K) -> Vec<Entity> {
        let all = self.by_key.get(key).into_iter().flatten();
        all.map(|(entity, _)| *entity).collect()
    }

    pub fn contains(&self, key: &K) -> bool {
        self.by_key.contains_key(key)
    }
}
