//! Sends each client what it lacks: a snapshot, if need be, and then frames.

use evershard_protocol::lockstep::{
    ResyncCause,
    proto::{
        LockstepBacklog, LockstepFollow, LockstepFrames, LockstepResync, LockstepSync, Snapshot,
    },
};
use prost::Message;

use super::{
    Lockstep,
    control::{Match, Seat},
    log::{WINDOW, size_in_list},
    member::{Feed, Member},
    seal::FRAME_BYTES,
};
use crate::prelude::*;

/// Of frames in one datagram. With the other fields, that is an unreliable call's 900 bytes.
const DATAGRAM_BYTES: usize = FRAME_BYTES + 8;
const DATAGRAMS_PER_TICK: usize = 4;
/// A client that asks again and again gets snapshots and logs no faster than this.
const SYNC_BYTES_PER_SECOND: u64 = 256 << 10;

/// One client's turn.
struct Feeder<'a, 'w> {
    current: &'a Match,
    seat: Option<Seat>,
    member: &'a mut Member,
    rpcs: &'a mut Rpcs<'w>,
}

pub(super) fn send(mut lockstep: ResMut<Lockstep>, info: Res<WorldInfo>, mut rpcs: Rpcs) {
    let Lockstep {
        current,
        snapshot,
        members,
        ..
    } = lockstep.bypass_change_detection();
    for (character, member) in members {
        let to = To::Player(member.entity);
        let Some(current) = current else {
            if let Feed::Asked(request) = member.feed {
                member.feed = Feed::Waiting(request);
                let none = LockstepSync {
                    feed: request.feed,
                    ..LockstepSync::default()
                };
                rpcs.send(to, none);
            }
            continue;
        };
        let can_recover = member.diverged.is_some_and(|frame| frame <= snapshot.frame);
        let mut feeder = Feeder {
            current,
            seat: current.seats.get(character).copied(),
            member,
            rpcs: &mut rpcs,
        };
        match feeder.member.feed {
            Feed::None => {}
            Feed::Asked(request) | Feed::Waiting(request) => {
                if info.tick() >= feeder.member.next_sync {
                    let bytes = feeder.sync(request, snapshot, can_recover) as u64;
                    let pause = bytes * u64::from(info.tick_hz()) / SYNC_BYTES_PER_SECOND;
                    feeder.member.next_sync = info.tick() + pause;
                }
            }
            Feed::Live { id, delivered } if !can_recover => feeder.repeat(id, delivered),
            Feed::Live { .. } | Feed::Stale => {
                feeder.member.feed = Feed::None;
                feeder.rpcs.send(to, LockstepResync {});
            }
        }
    }
}

impl Feeder<'_, '_> {
    /// Starts a feed. Returns how many bytes that took.
    fn sync(&mut self, request: LockstepFollow, snapshot: &Snapshot, can_recover: bool) -> usize {
        let Self {
            current, member, ..
        } = self;
        let cause = if request.match_id != current.id {
            Some(ResyncCause::NewMatch)
        } else if can_recover {
            Some(ResyncCause::Desync)
        } else if request.history == 0 || request.frame < current.log.base().0 {
            Some(ResyncCause::Behind)
        } else if current.log.history(request.frame) != Some(request.history) {
            Some(ResyncCause::RolledBack)
        } else {
            None
        };
        if cause.is_some() || member.hashes_taken < snapshot.frame {
            member.hashes_taken = snapshot.frame;
        }
        member.diverged.take_if(|_| can_recover);
        member.inputs.clear();
        member.inputs_taken = self.seat.map_or(0, |seat| seat.inputs_sealed);
        let (id, delivered) = (request.feed, current.log.newest());
        member.feed = Feed::Live { id, delivered };
        let after = cause.map_or(request.frame, |_| snapshot.frame);
        let sync = LockstepSync {
            feed: id,
            match_id: self.current.id,
            input_delay: self.current.input_delay,
            snapshot_every: self.current.snapshot_every,
            snapshot: cause.map(|_| snapshot.clone()),
            cause: cause.unwrap_or_default().into(),
            frames: Some(self.frames(id, after, delivered)),
        };
        let bytes = sync.encoded_len();
        self.rpcs.send(To::Player(self.member.entity), sync);
        bytes
    }

    /// Sends every frame that is not known to have arrived, so the next tick makes up for a loss.
    fn repeat(&mut self, id: u64, delivered: u64) {
        let (log, to) = (&self.current.log, To::Player(self.member.entity));
        let newest = log.newest();
        if log.is_closed() && delivered == newest && self.member.hashes_taken == newest {
            return;
        }
        // The frames after which datagrams begin.
        let (mut cuts, mut bytes) = (vec![delivered], 0);
        for (before, frame) in (delivered..).zip(log.since(delivered)) {
            bytes += size_in_list(frame);
            if bytes > DATAGRAM_BYTES {
                cuts.push(before);
                bytes = size_in_list(frame);
            }
        }
        if cuts.len() > DATAGRAMS_PER_TICK || newest - delivered >= WINDOW {
            let frames = Some(self.frames(id, delivered, newest));
            self.rpcs.send(to, LockstepBacklog { frames });
            let delivered = newest;
            self.member.feed = Feed::Live { id, delivered };
            return;
        }
        cuts.push(newest);
        for span in cuts.windows(2) {
            let frames = self.frames(id, span[0], span[1]);
            self.rpcs.send(to.clone(), frames);
        }
    }

    fn frames(&self, feed: u64, after: u64, last: u64) -> LockstepFrames {
        let log = &self.current.log;
        let frames = log.since(after).take((last - after) as usize);
        let seat = self.seat.filter(|_| !log.is_closed());
        LockstepFrames {
            feed,
            first: after + 1,
            frames: frames.cloned().collect(),
            history: log.history(last).expect("the frame is in the log"),
            seat: seat.map(|seat| seat.number),
            inputs_sealed: self.member.inputs_sealed(),
            hashes_taken: self.member.hashes_taken,
        }
    }
}
