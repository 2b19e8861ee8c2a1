//! A world's match, and what gameplay can do with it.

use std::{
    any::Any,
    collections::{BTreeMap, VecDeque},
};

use bytes::Bytes;
use evershard_protocol::{
    ids::CharacterId,
    lockstep::{
        EndCause, MAX_INPUT_BYTES, MAX_SNAPSHOT_BYTES, Outcome, digest,
        proto::{Join, Leave, Operation, Snapshot, operation::Kind},
    },
};
use tracing::error;

use super::{
    LockstepPlugin,
    log::Log,
    member::{Member, Uploads},
    referee::{LoadReferee, Referee},
    tally::Tally,
};
use crate::prelude::*;

const MAX_SEATS: u32 = 64;
const MAX_WAITING_CHANGES: usize = 256;

/// The world's match. It is saved with the world, and goes back with it at a takeover.
///
/// Any client in the world can watch. Only those who were [added](Self::add_player) have inputs.
#[derive(Resource)]
pub struct Lockstep {
    pub(super) settings: LockstepPlugin,
    /// Its id, so that no two worlds' matches are taken for the same.
    pub(super) world: u64,
    pub(super) current: Option<Match>,
    /// Beside the match, since it is a section of its own.
    pub(super) snapshot: Snapshot,
    /// Those in the world who have asked for frames.
    pub(super) members: BTreeMap<CharacterId, Member>,
}

pub(super) struct Match {
    /// How many matches the world has had, this one included.
    pub number: u64,
    /// The history before the first frame. Never 0.
    pub id: u64,
    pub input_delay: u32,
    pub snapshot_every: u32,
    pub seats: BTreeMap<CharacterId, Seat>,
    /// Joins and leaves that are in no frame yet.
    pub changes: VecDeque<Operation>,
    pub log: Log,
    /// Once it is set, the next frame is the last.
    pub ending: Option<EndCause>,
    pub referee: Option<Box<dyn Referee>>,
    pub tally: Tally,
    pub uploads: Uploads,
}

#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub number: u32,
    /// Saved, so that an input which is sent again after a takeover is not run twice.
    pub inputs_sealed: u64,
}

/// Why a [`Lockstep`] did not do as it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LockstepError {
    /// The starting state has this many bytes.
    #[error("a match's state has {0} bytes; the limit is {MAX_SNAPSHOT_BYTES}")]
    StateTooLarge(usize),
    /// The referee's `load` gave this error.
    #[error("the referee cannot load the match's state: {0}")]
    Unreadable(String),
    /// None was started, or it has ended.
    #[error("no match is running")]
    NotRunning,
    /// Every seat is taken.
    #[error("all {MAX_SEATS} seats of the match are taken")]
    Full,
    /// A player's data has this many bytes.
    #[error("a player's data has {0} bytes; the limit is {MAX_INPUT_BYTES}")]
    DataTooLarge(usize),
    /// Players come and go faster than frames can tell.
    #[error("{MAX_WAITING_CHANGES} joins and leaves are still waiting for their frames")]
    Busy,
}

impl Lockstep {
    pub(super) fn new(settings: LockstepPlugin) -> Self {
        Self {
            settings,
            world: 0,
            current: None,
            snapshot: Snapshot::default(),
            members: BTreeMap::new(),
        }
    }

    /// Starts a match without players, from bytes that the simulation's `load` reads. Its first
    /// frame is sealed in this tick. Clients leave an earlier match at whatever frame they are.
    pub fn start(&mut self, state: &[u8]) -> Result<(), LockstepError> {
        if state.len() > MAX_SNAPSHOT_BYTES {
            return Err(LockstepError::StateTooLarge(state.len()));
        }
        let referee = self.settings.referee.map(|load| load(state));
        let referee = referee
            .transpose()
            .map_err(|why| LockstepError::Unreadable(why.0))?;
        let (input_delay, snapshot_every) =
            (self.settings.input_delay, self.settings.snapshot_every);
        let number = self.current.as_ref().map_or(1, |last| last.number + 1);
        let origin = [self.world, number, snapshot_every.into(), digest(state)];
        let id = digest(origin.map(u64::to_le_bytes).as_flattened()).max(1);
        self.current = Some(Match {
            number,
            id,
            input_delay,
            snapshot_every,
            seats: BTreeMap::new(),
            changes: VecDeque::new(),
            log: Log::after(0, id),
            ending: None,
            referee,
            tally: Tally::default(),
            uploads: Uploads::default(),
        });
        self.snapshot = Snapshot {
            state: Bytes::copy_from_slice(state),
            ..Snapshot::default()
        };
        self.members.values_mut().for_each(Member::leave_match);
        Ok(())
    }

    /// Makes this tick's frame the last. Clients can still fetch and check the whole match.
    pub fn end(&mut self) {
        if let Some(current) = &mut self.current {
            current.end(EndCause::Finished);
        }
    }

    /// Whether a match has started and has not ended.
    pub fn is_running(&self) -> bool {
        self.current.as_ref().is_some_and(Match::is_running)
    }

    /// Gives a character the lowest free seat, counted from 0, or returns the one that it has. The
    /// simulation gets an `Operation::Join` with `data`. The seat is kept while its player is away.
    pub fn add_player(
        &mut self,
        character: CharacterId,
        data: &[u8],
    ) -> Result<u32, LockstepError> {
        let running = self.current.as_mut().filter(|it| it.is_running());
        let Match { seats, changes, .. } = running.ok_or(LockstepError::NotRunning)?;
        if let Some(seat) = seats.get(&character) {
            return Ok(seat.number);
        }
        if data.len() > MAX_INPUT_BYTES {
            return Err(LockstepError::DataTooLarge(data.len()));
        }
        if changes.len() >= MAX_WAITING_CHANGES {
            return Err(LockstepError::Busy);
        }
        let is_free = |&number: &u32| seats.values().all(|seat| seat.number != number);
        let number = (0..MAX_SEATS).find(is_free).ok_or(LockstepError::Full)?;
        let seat = Seat {
            number,
            inputs_sealed: 0,
        };
        seats.insert(character, seat);
        changes.push_back(Operation {
            seat: number,
            kind: Some(Kind::Join(Join {
                character: character.0,
                data: Bytes::copy_from_slice(data),
            })),
        });
        Ok(number)
    }

    /// Frees a character's seat in a running match, if it has one. The simulation gets an
    /// `Operation::Leave`.
    pub fn remove_player(&mut self, character: CharacterId) {
        if let Some(current) = self.current.as_mut().filter(|it| it.is_running())
            && let Some(seat) = current.seats.remove(&character)
        {
            current.changes.push_back(Operation {
                seat: seat.number,
                kind: Some(Kind::Leave(Leave {})),
            });
            if let Some(member) = self.members.get_mut(&character) {
                member.inputs.clear();
            }
        }
    }

    /// Each player and its seat.
    pub fn players(&self) -> impl Iterator<Item = (CharacterId, u32)> {
        let seats = self.current.iter().flat_map(|current| &current.seats);
        seats.map(|(&character, seat)| (character, seat.number))
    }

    /// The newest frame, or 0 if there is none.
    pub fn frame(&self) -> u64 {
        self.current.as_ref().map_or(0, |it| it.log.newest())
    }

    /// The referee's state after the newest frame, if there is a referee and it runs an `S`.
    pub fn referee<S: 'static>(&self) -> Option<&S> {
        let referee: &dyn Any = self.current.as_ref()?.referee.as_deref()?;
        referee.downcast_ref()
    }

    /// The newest agreed state, and the frame that it comes after. Soon after a match has ended,
    /// that is the last frame: so a server without a referee learns the result.
    pub fn snapshot(&self) -> Option<(u64, &[u8])> {
        let snapshot = (self.snapshot.frame, &self.snapshot.state[..]);
        self.current.as_ref().map(|_| snapshot)
    }
}

impl Match {
    pub fn is_running(&self) -> bool {
        self.ending.is_none()
    }

    /// The first cause stands.
    pub fn end(&mut self, cause: EndCause) {
        self.ending.get_or_insert(cause);
    }

    /// Makes the snapshot of a frame in the log, and forgets the frames that it replaces.
    pub fn snapshot_at(&mut self, frame: u64, state: Vec<u8>) -> Snapshot {
        let end = self.log.get(frame).and_then(|frame| frame.end);
        self.log.cut(frame);
        let state = state.into();
        Snapshot { frame, state, end }
    }

    /// Has the referee, if there is one, run a frame of the log.
    pub fn run_referee(&mut self, number: u64, snapshot: &mut Snapshot) {
        let (Some(referee), Some(frame)) = (&mut self.referee, self.log.get(number)) else {
            return;
        };
        let Outcome { hash, saved } = referee.run(number, frame, self.snapshot_every);
        self.tally.agree(number, hash);
        match saved {
            Some(state) if state.len() > MAX_SNAPSHOT_BYTES => {
                let bytes = state.len();
                error!(bytes, "a match ends, since its state is over 1 MiB");
                self.end(EndCause::RefereeFailed);
            }
            Some(state) => *snapshot = self.snapshot_at(number, state),
            None => {}
        }
    }

    /// Brings a referee from the snapshot to the newest frame.
    pub fn restore_referee(&mut self, load: LoadReferee, snapshot: &mut Snapshot) {
        match load(&snapshot.state) {
            Ok(referee) => self.referee = Some(referee),
            Err(why) => {
                error!(%why, "a match ends, since the referee cannot load it");
                self.end(EndCause::RefereeFailed);
            }
        }
        for number in snapshot.frame + 1..=self.log.newest() {
            self.run_referee(number, snapshot);
        }
    }
}
