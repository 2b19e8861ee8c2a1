//! Snapshots for a match without a referee. Players take turns to send one, and it is kept only
//! if its digest is the hash that most of them reported for that frame.

use std::{collections::BTreeMap, time::Duration};

use evershard_protocol::lockstep::{
    MAX_SNAPSHOT_BYTES, SNAPSHOT_PART_BYTES, digest, is_checkpoint,
    proto::{LockstepSnapshotPart, LockstepSnapshotWanted},
};
use tracing::debug;

use super::{
    Lockstep,
    control::Match,
    member::{Member, Upload},
};
use crate::prelude::*;

/// How long a part may take, before the next player is asked.
const PART_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) fn gather(
    mut lockstep: ResMut<Lockstep>,
    mut parts: MessageReader<Call<LockstepSnapshotPart>>,
    info: Res<WorldInfo>,
    mut rpcs: Rpcs,
) {
    let Lockstep {
        current,
        snapshot,
        members,
        ..
    } = lockstep.bypass_change_detection();
    let Some(current) = current.as_mut().filter(|it| it.referee.is_none()) else {
        return parts.clear();
    };
    let (before, deadline) = (snapshot.frame, info.tick() + info.ticks_in(PART_TIMEOUT));
    current.uploads.under_way.take_if(|upload| {
        let feed = members.get(&upload.from).and_then(Member::live_feed);
        feed != Some(upload.wanted.feed) || upload.deadline < info.tick()
    });
    for part in parts.read() {
        let Some(mut upload) = current.uploads.under_way.take_if(|upload| {
            members[&upload.from].entity == part.caller
                && (upload.wanted.feed, upload.wanted.frame) == (part.feed, part.frame)
        }) else {
            continue;
        };
        upload.state.extend_from_slice(&part.data);
        let fits = upload.state.len() <= MAX_SNAPSHOT_BYTES;
        if fits && part.data.len() >= SNAPSHOT_PART_BYTES {
            current.uploads.under_way = Some(Upload { deadline, ..upload });
        } else if fits && digest(&upload.state) == upload.hash {
            *snapshot = current.snapshot_at(part.frame, upload.state);
        } else {
            debug!(character = %upload.from, frame = part.frame, "a snapshot is not the agreed one");
        }
    }
    if current.uploads.under_way.is_none()
        && let Some(upload) = next_upload(current, members, snapshot.frame, deadline)
    {
        rpcs.send(To::Player(members[&upload.from].entity), upload.wanted);
        current.uploads.last_asked = Some(upload.from);
        current.uploads.under_way = Some(upload);
    }
    if snapshot.frame != before {
        lockstep.set_changed();
    }
}

fn next_upload(
    current: &Match,
    members: &BTreeMap<CharacterId, Member>,
    snapshot: u64,
    deadline: u64,
) -> Option<Upload> {
    let (frame, hash) = current.tally.agreed_after(snapshot).find(|&(number, _)| {
        let frame = current.log.get(number);
        frame.is_some_and(|frame| is_checkpoint(number, frame, current.snapshot_every))
    })?;
    let able = current.seats.keys().filter_map(|&character| {
        let member = members.get(&character)?;
        let has_it = member.diverged.is_none() && member.hashes_taken >= frame;
        Some((character, member.live_feed().filter(|_| has_it)?))
    });
    let has_had_turn = |character| Some(character) <= current.uploads.last_asked;
    let (from, feed) = able.min_by_key(|&(character, _)| has_had_turn(character))?;
    Some(Upload {
        from,
        wanted: LockstepSnapshotWanted { feed, frame },
        hash,
        state: Vec::new(),
        deadline,
    })
}
