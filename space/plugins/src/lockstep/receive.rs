//! What clients send: requests for frames, and reports.

use std::time::Duration;

use evershard_protocol::lockstep::{
    COMPARED_FRAMES, EndCause,
    proto::{LockstepDesync, LockstepFollow, LockstepReport},
};

use super::{
    Desync, Lockstep,
    member::{Feed, Member},
};
use crate::prelude::*;

/// How long players who disagree wait for the others' hashes to make a majority.
const TIE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn follow_members(
    mut lockstep: ResMut<Lockstep>,
    mut disconnected: MessageReader<Disconnected>,
    mut resumed: MessageReader<Resumed>,
    mut requests: MessageReader<Call<LockstepFollow>>,
    characters: Query<&Character>,
) {
    let members = &mut lockstep.bypass_change_detection().members;
    members.retain(|_, member| characters.contains(member.entity));
    let cut_off = disconnected.read().map(|it| it.entity);
    for entity in cut_off.chain(resumed.read().map(|it| it.entity)) {
        if let Ok(character) = characters.get(entity)
            && let Some(member) = members.get_mut(&character.id())
        {
            member.feed = Feed::None;
        }
    }
    for request in requests.read() {
        if let Ok(character) = characters.get(request.caller) {
            let member = members.entry(character.id());
            member.or_insert_with(|| Member::new(request.caller)).feed = match request.feed {
                0 => Feed::None,
                _ => Feed::Asked(**request),
            };
        }
    }
}

pub(super) fn read_reports(
    mut lockstep: ResMut<Lockstep>,
    mut reports: MessageReader<Call<LockstepReport>>,
    characters: Query<&Character>,
    info: Res<WorldInfo>,
) {
    let Lockstep {
        current, members, ..
    } = lockstep.bypass_change_detection();
    for report in reports.read() {
        let (Some(current), Ok(character)) = (&mut *current, characters.get(report.caller)) else {
            continue;
        };
        let (character, newest) = (character.id(), current.log.newest());
        let Some(member) = members.get_mut(&character) else {
            continue;
        };
        match &mut member.feed {
            Feed::Live { id, delivered } if *id == report.feed => {
                *delivered = report.received.clamp(*delivered, newest);
            }
            _ => continue,
        }
        let is_seated = current.seats.contains_key(&character);
        if is_seated && current.is_running() {
            member.take_inputs(report, newest + u64::from(current.input_delay));
        }
        // Those who watch repeat their hashes until there is one to compare with.
        let last = match is_seated {
            true => newest,
            false => current.tally.newest_agreed(),
        };
        for (frame, &hash) in (report.first_hash..=last).zip(&report.hashes) {
            if frame > member.hashes_taken {
                member.hashes_taken = frame;
                if member.diverged.is_none() && frame + COMPARED_FRAMES > newest {
                    current.tally.vote(frame, character, hash, info.tick());
                }
            }
        }
    }
}

pub(super) fn count_hashes(
    mut lockstep: ResMut<Lockstep>,
    info: Res<WorldInfo>,
    mut desyncs: MessageWriter<Desync>,
    mut rpcs: Rpcs,
) {
    let Lockstep {
        current: Some(current),
        members,
        ..
    } = lockstep.bypass_change_detection()
    else {
        return;
    };
    let overdue = info.tick().saturating_sub(info.ticks_in(TIE_TIMEOUT));
    current.tally.forget_old(current.log.newest());
    // One who was outvoted has no say until it is resynced.
    let has_say = |player: &_| members.get(player).is_none_or(|it| it.diverged.is_none());
    let players = current.seats.keys().copied().filter(has_say).collect();
    for desync in current.tally.count(players, overdue) {
        let (frame, outvoted) = (desync.frame, desync.outvoted);
        if !outvoted {
            current.end(EndCause::Disagreed);
        }
        let odd = desync.odd.iter().map(|character| character.0).collect();
        let notice = LockstepDesync {
            frame,
            odd,
            outvoted,
        };
        for (character, member) in members.iter_mut() {
            if desync.odd.contains(character) {
                member.diverged = Some(frame);
            }
            if member.feed != Feed::None {
                rpcs.send(To::Player(member.entity), notice.clone());
            }
        }
        desyncs.write(desync);
    }
}
