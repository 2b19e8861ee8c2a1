//! A match as two sections: the snapshot, which is large and seldom changes, and the rest.

use evershard_protocol::lockstep::proto::{Frame, LockstepResync, Operation};
use tracing::error;

use super::{
    Lockstep,
    control::{Match, Seat},
    log::Log,
};
use crate::prelude::*;

#[derive(Clone, PartialEq, prost::Message)]
struct SavedMatch {
    /// 0 if there is no match.
    #[prost(uint64, tag = "1")]
    number: u64,
    #[prost(fixed64, tag = "2")]
    id: u64,
    #[prost(uint32, tag = "3")]
    input_delay: u32,
    #[prost(uint32, tag = "4")]
    snapshot_every: u32,
    #[prost(message, repeated, tag = "5")]
    seats: Vec<SavedSeat>,
    #[prost(message, repeated, tag = "6")]
    changes: Vec<Operation>,
    /// The frame before the first of `frames`, and its history.
    #[prost(uint64, tag = "7")]
    base: u64,
    #[prost(fixed64, tag = "8")]
    history: u64,
    #[prost(message, repeated, tag = "9")]
    frames: Vec<Frame>,
    #[prost(int32, optional, tag = "10")]
    ending: Option<i32>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct SavedSeat {
    #[prost(uint64, tag = "1")]
    character: u64,
    #[prost(uint32, tag = "2")]
    number: u32,
    #[prost(uint64, tag = "3")]
    inputs_sealed: u64,
}

pub(super) fn add(app: &mut App) {
    let rest = SectionType::part_of_resource(
        "evershard.lockstep.match",
        |it: &Lockstep| it.current.as_ref().map(save).unwrap_or_default(),
        |it, saved| it.current = (saved.number != 0).then(|| restore(saved)),
    );
    let snapshot = SectionType::part_of_resource(
        "evershard.lockstep.snapshot",
        |it: &Lockstep| it.snapshot.clone(),
        |it, saved| it.snapshot = saved,
    );
    rest.declare(app);
    snapshot.declare(app);
}

/// Once both sections have been read.
pub(super) fn resume(lockstep: ResMut<Lockstep>, info: Res<WorldInfo>, mut rpcs: Rpcs) {
    let Lockstep {
        settings,
        world,
        current,
        snapshot,
        ..
    } = lockstep.into_inner();
    *world = info.id().0;
    let is_torn = |it: &mut Match| it.log.history(snapshot.frame).is_none();
    if current.take_if(is_torn).is_some() {
        error!("a match is dropped, since its saved frames do not follow from its snapshot");
    }
    if let (Some(current), Some(load)) = (current, settings.referee) {
        current.restore_referee(load, snapshot);
    }
    // The plugin has come to a running world, so no fresh view tells clients to ask.
    if info.tick() > 1 {
        rpcs.send(To::Region, LockstepResync {});
    }
}

fn save(current: &Match) -> SavedMatch {
    let (base, history) = current.log.base();
    let seats = current.seats.iter().map(|(character, seat)| SavedSeat {
        character: character.0,
        number: seat.number,
        inputs_sealed: seat.inputs_sealed,
    });
    SavedMatch {
        number: current.number,
        id: current.id,
        input_delay: current.input_delay,
        snapshot_every: current.snapshot_every,
        seats: seats.collect(),
        changes: current.changes.iter().cloned().collect(),
        base,
        history,
        frames: current.log.since(base).cloned().collect(),
        ending: current.ending.map(i32::from),
    }
}

fn restore(saved: SavedMatch) -> Match {
    let mut log = Log::after(saved.base, saved.history);
    saved.frames.into_iter().for_each(|frame| log.push(frame));
    let seats = saved.seats.iter().map(|saved| {
        let seat = Seat {
            number: saved.number,
            inputs_sealed: saved.inputs_sealed,
        };
        (CharacterId(saved.character), seat)
    });
    Match {
        number: saved.number,
        id: saved.id,
        input_delay: saved.input_delay,
        snapshot_every: saved.snapshot_every,
        seats: seats.collect(),
        changes: saved.changes.into(),
        log,
        ending: (saved.ending).map(|cause| cause.try_into().unwrap_or_default()),
        referee: None,
        tally: Default::default(),
        uploads: Default::default(),
    }
}
