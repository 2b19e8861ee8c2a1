//! Large values have a lane of their own, outside the budget: the connection paces them.

use evershard_protocol::{
    proto::world::{FromWorld, Patch},
    wire::BULK_LANE,
};
use prost::Message;

use super::{FRAME_BYTES, Sender, drain};
use crate::replication::{
    records::{Value, value_positions},
    slots::Mark,
};

/// The patches of the lane's next frame.
#[derive(Default)]
struct Patches {
    all: Vec<Patch>,
    bytes: usize,
}

impl Sender<'_> {
    pub(super) fn send_large(&mut self, mut allowance: usize) {
        let mut patches = Patches::default();
        self.for_each(
            |block| block[Mark::Pending] & block[Mark::Spawned],
            |it, slot| {
                let (index, shown) = it.occupant(slot);
                let record = &it.records.records[index as usize];
                for position in value_positions(it.view.slots.dirty(slot) & shown & record.large) {
                    if allowance == 0 {
                        return;
                    }
                    it.view.slots.clean(slot, 2 << position);
                    let value = &record.values[position];
                    let bytes = match it.patch(slot, position, value) {
                        Some(patch) if patch.deltas.is_empty() => continue,
                        Some(patch) => it.add_patch(&mut patches, patch),
                        None => it.send_whole(slot, value),
                    };
                    it.view.bases.set(slot, position, it.tick);
                    allowance = allowance.saturating_sub(bytes);
                }
            },
        );
        self.send_patches(patches.all);
    }

    fn patch(&self, slot: u32, position: usize, value: &Value) -> Option<Patch> {
        let base = self.view.bases.get(slot, position)?;
        Some(Patch {
            slot,
            component: value.component,
            age: self.tick - base,
            deltas: value.history.as_ref()?.deltas_after(base)?,
        })
    }

    /// Returns its size.
    fn add_patch(&mut self, patches: &mut Patches, patch: Patch) -> usize {
        let bytes = patch.encoded_len();
        patches.all.push(patch);
        patches.bytes += bytes;
        if patches.bytes >= FRAME_BYTES {
            self.send_patches(std::mem::take(patches).all);
        }
        bytes
    }

    fn send_patches(&mut self, patches: Vec<Patch>) {
        if !patches.is_empty() {
            let frame = FromWorld {
                patches,
                ..FromWorld::default()
            };
            (self.connection).send_frame(&mut self.worker.batches, BULK_LANE, frame);
        }
    }

    /// Returns its size.
    fn send_whole(&mut self, slot: u32, value: &Value) -> usize {
        (self.worker.frame).put_component(slot, value.component, value.bytes.as_deref());
        let frame = FromWorld {
            state: drain(&mut self.worker.frame),
            ..FromWorld::default()
        };
        (self.connection).send_frame(&mut self.worker.batches, BULK_LANE, frame)
    }
}
