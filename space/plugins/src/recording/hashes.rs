//! A hash for each kind of state and of output, after each tick.

use std::collections::BTreeMap;

use prost::Message;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::prelude::*;

/// By name. What is absent has the hash 0.
pub(super) type Hashes = BTreeMap<String, u64>;

/// Remembers the last tick's hashes, since only changes are recorded.
#[derive(Default)]
pub(super) struct Hasher(Hashes);

impl Hasher {
    pub fn changes(&mut self, world: &HostedWorld, outcome: &Result<Outbox, Halt>) -> Hashes {
        let mut now = Hashes::new();
        match outcome {
            Ok(outbox) => {
                hash_state(world.world(), &mut now);
                hash_outbox(outbox, &mut now);
                (world.running_plugins())
                    .for_each(|name| add(&mut now, "plugins", 0, name.as_bytes()));
            }
            // Its state is half-written, and is never used.
            Err(halt) => {
                now.clone_from(&self.0);
                let cause = match halt {
                    // The message may have line numbers, which another build shifts.
                    Halt::Panicked(panic) => (1, panic.plugin.as_str()),
                    Halt::Superseded => (2, ""),
                    Halt::SeqGap => (3, ""),
                };
                add(&mut now, "halt", cause.0, cause.1.as_bytes());
            }
        }
        let changed = differing(&self.0, &now)
            .map(|name| (name.clone(), now.get(name).copied().unwrap_or(0)));
        let changed = changed.collect();
        self.0 = now;
        changed
    }
}

/// The names that are in one only, or have another hash in each. Some come twice.
pub(super) fn differing<'a>(
    one: &'a Hashes,
    other: &'a Hashes,
) -> impl Iterator<Item = &'a String> {
    (one.keys().chain(other.keys())).filter(|&name| one.get(name) != other.get(name))
}

/// A sum, so that the order in which Bevy keeps entities does not count.
fn add(hashes: &mut Hashes, name: &str, owner: u64, bytes: &[u8]) {
    let hash = xxh3_64_with_seed(&xxh3_64(bytes).to_le_bytes(), owner);
    match hashes.get_mut(name) {
        Some(sum) => *sum = sum.wrapping_add(hash),
        None => drop(hashes.insert(name.to_owned(), hash)),
    }
}

fn hash_state(world: &World, hashes: &mut Hashes) {
    let mut bytes = Vec::new();
    for state_type in registry::all(world) {
        (state_type.visit)(world, &mut |entity, value| {
            bytes.clear();
            value.encode(&mut bytes);
            let id = entity.and_then(|entity| stable_id(world, entity));
            add(hashes, &state_type.name, id.unwrap_or(0), &bytes);
        });
    }
}

/// State that the registry lacks shows here, once it has an effect.
fn hash_outbox(outbox: &Outbox, hashes: &mut Hashes) {
    for (gateway, batch) in &outbox.batches {
        add(hashes, "packets", gateway.0, &batch.encode_to_vec());
    }
    if let Some(commit) = &outbox.commit {
        add(hashes, "commit", 0, &commit.encode_to_vec());
    }
    for request in &outbox.requests {
        add(hashes, "requests", request.id, &request.message);
    }
    for (topic, &is_subscribed) in &outbox.broadcasts.subscriptions {
        add(hashes, "requests", is_subscribed.into(), topic.as_bytes());
    }
    for (id, reply) in &outbox.output.answers {
        add(hashes, "answers", *id, reply.as_deref().unwrap_or_default());
    }
    if let Some(publication) = &outbox.output.publication {
        add(hashes, "answers", 0, &publication.encode_to_vec());
    }
    let addressed = outbox.broadcasts.addressed.iter().map(|(_, it)| it);
    for broadcast in outbox.broadcasts.published.iter().chain(addressed) {
        add(hashes, "requests", 0, &broadcast.encode_to_vec());
    }
}

/// Bevy's own numbers would not do: one more resource in a build shifts them all.
pub(super) fn stable_id(world: &World, entity: Entity) -> Option<u64> {
    world.get(entity).map(|Identified(stable)| stable.id)
}
