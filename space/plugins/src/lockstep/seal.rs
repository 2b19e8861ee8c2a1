//! Makes each tick's frame, of whatever has arrived. It waits for nobody.

use std::collections::BTreeMap;

use evershard_protocol::{
    ids::CharacterId,
    lockstep::{
        EndCause,
        proto::{Frame, Operation, operation::Kind},
    },
};

use super::{Lockstep, MatchEnded, control::Match, log::size_in_list, member::Member};
use crate::prelude::*;

/// Of operations, so that any frame fits a datagram. What does not fit waits for the next frame.
pub(super) const FRAME_BYTES: usize = 820;
/// A player's share of each frame, and how much of it can be saved up: enough for any input.
const INPUT_BYTES_PER_FRAME: usize = 64;
const INPUT_BURST_BYTES: usize = 600;
/// With the largest snapshot, it still fits one call.
const MAX_LOG_BYTES: usize = 768 << 10;

pub(super) fn seal(mut lockstep: ResMut<Lockstep>, mut ended: MessageWriter<MatchEnded>) {
    if (lockstep.current.as_ref()).is_none_or(|current| current.log.is_closed()) {
        return;
    }
    let Lockstep {
        settings,
        current: Some(current),
        snapshot,
        members,
        ..
    } = &mut *lockstep
    else {
        return;
    };
    let frame = current.log.newest() + 1;
    let longest = u64::from(current.snapshot_every + settings.snapshot_patience);
    if frame - snapshot.frame >= longest || current.log.bytes() >= MAX_LOG_BYTES {
        current.end(EndCause::NoSnapshot);
    }
    let (mut room, mut operations) = (FRAME_BYTES, Vec::new());
    while let Some(change) = (current.changes).pop_front_if(|it| size_in_list(it) <= room) {
        room -= size_in_list(&change);
        operations.push(change);
    }
    // Or an input could come before its player's join.
    if current.changes.is_empty() {
        operations.extend(due_inputs(current, members, frame, room));
    }
    let ending = current.ending;
    let end = ending.map(i32::from);
    current.log.push(Frame { operations, end });
    current.run_referee(frame, snapshot);
    if let Some(cause) = ending {
        ended.write(MatchEnded { frame, cause });
    }
}

fn due_inputs(
    current: &mut Match,
    members: &mut BTreeMap<CharacterId, Member>,
    frame: u64,
    mut room: usize,
) -> Vec<Operation> {
    let mut seats: Vec<_> = current.seats.iter_mut().collect();
    // Each is first in turn, so that full frames starve nobody.
    let first = frame.checked_rem(seats.len() as u64).unwrap_or(0);
    seats.rotate_left(first as usize);
    let mut operations = Vec::new();
    for (character, seat) in seats {
        let Some(member) = members.get_mut(character) else {
            continue;
        };
        member.input_debt = member.input_debt.saturating_sub(INPUT_BYTES_PER_FRAME);
        while let Some((number, input)) = member.inputs.front().filter(|it| it.1.frame <= frame) {
            let operation = Operation {
                seat: seat.number,
                kind: Some(Kind::Input(input.data.clone())),
            };
            let size = size_in_list(&operation);
            if size > room || member.input_debt + size > INPUT_BURST_BYTES {
                break;
            }
            (room, seat.inputs_sealed) = (room - size, *number);
            member.input_debt += size;
            member.inputs.pop_front();
            operations.push(operation);
        }
    }
    operations.sort_by_key(|operation| operation.seat);
    operations
}
