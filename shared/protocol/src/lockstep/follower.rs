//! The client's side of the protocol.
//!
//! A fresh view may come from a server that has lost the newest frames. So the follower then runs
//! nothing until the server has compared their histories, and has either confirmed the frames
//! that it has or sent a snapshot.

use std::collections::VecDeque;

use bytes::Bytes;
use prost::Name;

use super::{
    Inbox, MAX_INPUT_BYTES, MAX_WAITING_INPUTS, SNAPSHOT_PART_BYTES, Simulation, Step,
    inbox::Incoming,
    outbox::Outbox,
    playback::Playback,
    proto::{Input, LockstepFollow, LockstepFrames, LockstepSnapshotPart, LockstepSync},
};
use crate::ids::CharacterId;

/// An application that takes no steps loses the oldest notices past this many.
const MAX_NOTICES: usize = 64;
/// How many inputs are sent at once between two ticks. The rest go with the next answer.
const PROMPT_INPUTS: u8 = 2;

/// Why an input was not taken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InputRefused {
    /// The character has no seat in a running match.
    #[error("this character has no seat in a running match")]
    NoSeat,
    /// It has this many bytes.
    #[error("an input has {0} bytes; the limit is {MAX_INPUT_BYTES}")]
    TooLarge(usize),
    /// The server is out of reach, or is sent more than it passes on.
    #[error("{MAX_WAITING_INPUTS} inputs are still waiting for their frames")]
    TooMany,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Feed {
    Wanted,
    Asked(u64),
    Live(u64),
}

/// One client's simulation of its world's match, across resumes, takeovers and teleports.
pub struct Follower<S> {
    feed: Feed,
    match_id: u64,
    /// The server's name for all frames so far, or 0 if it is to send a snapshot.
    history: u64,
    input_delay: u32,
    seat: Option<u32>,
    playback: Playback<S>,
    outbox: Outbox,
    notices: VecDeque<Step>,
    calls: VecDeque<(String, Bytes)>,
    owes_report: bool,
    prompt_inputs: u8,
}

impl<S> Default for Follower<S> {
    fn default() -> Self {
        Self {
            feed: Feed::Wanted,
            match_id: 0,
            history: 0,
            input_delay: 0,
            seat: None,
            playback: Playback::default(),
            outbox: Outbox::default(),
            notices: VecDeque::new(),
            calls: VecDeque::new(),
            owes_report: false,
            prompt_inputs: 0,
        }
    }
}

impl<S: Simulation> Follower<S> {
    /// The state, from the first [`Step::Resynced`] on.
    pub fn state(&self) -> Option<&S> {
        self.playback.state.as_ref()
    }

    /// The frame that the state comes after.
    pub fn frame(&self) -> u64 {
        self.playback.frame
    }

    /// How many frames have arrived and are not run yet.
    pub fn frames_ready(&self) -> usize {
        self.playback.ready()
    }

    /// The character's seat, unless it only watches or the match has ended.
    pub fn seat(&self) -> Option<u32> {
        self.seat
    }

    /// Sends an input, and returns the frame that it is for. If it gets there late, it is in a
    /// later frame. Inputs are run in order and at most once.
    pub fn submit(&mut self, input: &[u8]) -> Result<u64, InputRefused> {
        if input.len() > MAX_INPUT_BYTES {
            return Err(InputRefused::TooLarge(input.len()));
        }
        self.seat.ok_or(InputRefused::NoSeat)?;
        if self.outbox.is_full() {
            return Err(InputRefused::TooMany);
        }
        let frame = (self.playback.received).saturating_add(self.input_delay.into());
        let data = Bytes::copy_from_slice(input);
        self.outbox.add_input(Input { frame, data });
        self.owes_report |= self.prompt_inputs > 0;
        self.prompt_inputs = self.prompt_inputs.saturating_sub(1);
        Ok(frame)
    }

    /// Takes what has arrived. It runs none of the game's code.
    #[doc(hidden)]
    pub fn read(&mut self, inbox: &mut Inbox) {
        inbox.take().into_iter().for_each(|it| self.handle(it));
        if self.playback.is_overfull() && self.history != 0 {
            (self.feed, self.history) = (Feed::Wanted, 0);
        }
        if self.feed == Feed::Wanted {
            let feed = inbox.new_feed();
            self.feed = Feed::Asked(feed);
            self.calls.push_back(call(&LockstepFollow {
                feed,
                match_id: self.match_id,
                frame: self.playback.received,
                history: self.history,
            }));
        }
    }

    /// Runs a frame or loads a snapshot, if it can.
    #[doc(hidden)]
    pub fn step(&mut self) -> Option<Step> {
        let step = match (self.notices.pop_front(), self.feed) {
            (Some(notice), _) => notice,
            (None, Feed::Live(_)) => self.playback.step()?,
            (None, _) => return None,
        };
        match step {
            Step::Ran { frame, hash } => self.outbox.add_hash(frame, hash),
            Step::Failed { .. } => {
                self.forget_match();
                // It stays on the server's list, to hear of the next match.
                self.feed = Feed::Asked(0);
            }
            _ => {}
        }
        Some(step)
    }

    /// The next RPC to call: its full name and its bytes.
    #[doc(hidden)]
    pub fn poll_call(&mut self) -> Option<(String, Bytes)> {
        self.calls.pop_front().or_else(|| match self.feed {
            Feed::Live(feed) if std::mem::take(&mut self.owes_report) => {
                Some(call(&self.outbox.report(feed, self.playback.received)))
            }
            _ => None,
        })
    }

    fn handle(&mut self, message: Incoming) {
        match message {
            Incoming::Interrupted => self.feed = Feed::Wanted,
            Incoming::Refused(reason) if matches!(self.feed, Feed::Asked(_)) => {
                self.forget_match();
                self.notify(Step::NoMatch { reason });
            }
            Incoming::Sync(sync) if self.feed == Feed::Asked(sync.feed) => self.handle_sync(sync),
            Incoming::Frames(frames) if self.feed == Feed::Live(frames.feed) => {
                self.handle_frames(frames);
            }
            Incoming::SnapshotWanted(wanted) if self.feed == Feed::Live(wanted.feed) => {
                self.upload(wanted.feed, wanted.frame);
            }
            Incoming::Desync(desync) => self.notify(Step::Desync {
                frame: desync.frame,
                odd: desync.odd.into_iter().map(CharacterId).collect(),
                outvoted: desync.outvoted,
            }),
            _ => {}
        }
    }

    fn handle_sync(&mut self, sync: LockstepSync) {
        if sync.match_id == 0 {
            self.forget_match();
            let reason = "no match has started in this world".into();
            return self.notify(Step::NoMatch { reason });
        }
        if sync.match_id != self.match_id {
            self.outbox = Outbox::default();
        }
        let cause = sync.cause();
        if let Some(snapshot) = sync.snapshot {
            self.playback.restart(snapshot, cause, sync.snapshot_every);
            self.outbox.drop_hashes();
        }
        self.feed = Feed::Live(sync.feed);
        (self.match_id, self.input_delay) = (sync.match_id, sync.input_delay);
        self.handle_frames(sync.frames.unwrap_or_default());
    }

    fn handle_frames(&mut self, message: LockstepFrames) {
        (self.owes_report, self.prompt_inputs) = (true, PROMPT_INPUTS);
        self.outbox.acknowledge(&message);
        let count = message.frames.len() as u64;
        let known = (self.playback.received.checked_add(1))
            .and_then(|next| next.checked_sub(message.first))
            .filter(|_| message.first.checked_add(count).is_some());
        // One that leaves a gap comes again, and one that ends early is out of date.
        let Some(known) = known.filter(|&known| known <= count) else {
            return;
        };
        for frame in message.frames.into_iter().skip(known as usize) {
            self.playback.push(frame);
        }
        (self.history, self.seat) = (message.history, message.seat);
        if self.seat.is_none() {
            self.outbox.drop_inputs();
        }
    }

    fn upload(&mut self, feed: u64, frame: u64) {
        let mut rest = self.playback.checkpoint(frame).unwrap_or_default();
        loop {
            let data = rest.split_to(rest.len().min(SNAPSHOT_PART_BYTES));
            let part = LockstepSnapshotPart { feed, frame, data };
            self.calls.push_back(call(&part));
            if part.data.len() < SNAPSHOT_PART_BYTES {
                return;
            }
        }
    }

    fn forget_match(&mut self) {
        (self.match_id, self.history, self.seat) = (0, 0, None);
        self.playback = Playback::default();
    }

    fn notify(&mut self, notice: Step) {
        if self.notices.len() == MAX_NOTICES {
            self.notices.pop_front();
        }
        self.notices.push_back(notice);
    }
}

fn call<M: Name>(message: &M) -> (String, Bytes) {
    (M::full_name(), message.encode_to_vec().into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lockstep::{Operation, proto::Snapshot};

    struct Still;

    impl Simulation for Still {
        fn load(_: &[u8]) -> Result<Self, String> {
            Ok(Self)
        }

        fn save(&self) -> Vec<u8> {
            Vec::new()
        }

        fn step(&mut self, _: u64, _: &[Operation<'_>]) {}
    }

    #[test]
    fn frames_whose_numbers_would_overflow_are_ignored() {
        for (first, ready) in [(u64::MAX - 2, 2), (u64::MAX, 0)] {
            let mut follower = Follower::<Still>::default();
            follower.handle_sync(LockstepSync {
                match_id: 1,
                snapshot: Some(Snapshot {
                    frame: first - 1,
                    ..Snapshot::default()
                }),
                frames: Some(LockstepFrames {
                    first,
                    frames: vec![Default::default(); 2],
                    ..LockstepFrames::default()
                }),
                ..LockstepSync::default()
            });
            assert_eq!(follower.frames_ready(), ready);
        }
    }
}
