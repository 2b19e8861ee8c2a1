//! How two characters come to agree, however their letters cross. Each request has a serial, and
//! a letter about another serial changes nothing.

use evershard_protocol::proto::social_state::{
    FriendNotice, Friendship, friend_notice::Kind, friendship::State,
};

/// One side's next state, and what it tells the other.
pub(super) type Step = (Option<Friendship>, Option<(Kind, u64)>);

fn with(state: State, serial: u64) -> Option<Friendship> {
    let state = state.into();
    Some(Friendship { state, serial })
}

/// `serial` is one that neither has used with the other.
pub(super) fn add(own: Option<Friendship>, serial: u64) -> Step {
    match own {
        None => (with(State::Outgoing, serial), Some((Kind::Ask, serial))),
        Some(it) if it.state() == State::Incoming => accept(it.serial),
        Some(_) => (own, None),
    }
}

pub(super) fn remove(own: Option<Friendship>) -> Step {
    (None, own.map(|it| (Kind::Remove, it.serial)))
}

fn accept(serial: u64) -> Step {
    (with(State::Friends, serial), Some((Kind::Accept, serial)))
}

/// `me` is the reader's id.
pub(super) fn receive(own: Option<Friendship>, me: u64, notice: &FriendNotice) -> Step {
    let (state, serial) = (own.map(|it| it.state()), notice.serial);
    let is_about_own = own.is_some_and(|it| it.serial == serial);
    match (notice.kind(), state) {
        // Both have asked. The request of the lower id counts.
        (Kind::Ask, Some(State::Outgoing)) if me < notice.from => (own, None),
        (Kind::Ask, Some(State::Outgoing | State::Friends)) => accept(serial),
        (Kind::Ask, _) => (with(State::Incoming, serial), None),
        (Kind::Accept, Some(State::Outgoing | State::Friends)) if is_about_own => {
            (with(State::Friends, serial), None)
        }
        // The other has given its own request up for one that was withdrawn meanwhile.
        (Kind::Accept, Some(State::Incoming)) => (None, Some((Kind::Remove, serial))),
        (Kind::Accept, _) => (own, Some((Kind::Remove, serial))),
        (Kind::Remove, _) => (own.filter(|_| !is_about_own), None),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[derive(Clone, Default)]
    struct Pair {
        sides: [Option<Friendship>; 2],
        mailboxes: [VecDeque<FriendNotice>; 2],
    }

    impl Pair {
        fn apply(&mut self, side: usize, (own, told): Step) {
            self.sides[side] = own;
            let notice = |(kind, serial): (Kind, _)| FriendNotice {
                kind: kind.into(),
                from: side as u64,
                serial,
            };
            self.mailboxes[1 - side].extend(told.map(notice));
        }

        fn read(&mut self, side: usize) -> bool {
            let step = |it| receive(self.sides[side], side as u64, &it);
            let step = self.mailboxes[side].pop_front().map(step);
            step.map(|step| self.apply(side, step)).is_some()
        }
    }

    fn explore(pair: &Pair, depth: u64) {
        let mut settled = pair.clone();
        while settled.read(0) | settled.read(1) {}
        let [one, other] = settled.sides.map(|it| it.map(|it| (it.state(), it.serial)));
        let mirrored = other.map(|(state, serial)| match state {
            State::Incoming => (State::Outgoing, serial),
            State::Outgoing => (State::Incoming, serial),
            State::Friends => (state, serial),
        });
        assert_eq!(
            one, mirrored,
            "from {:?} with {:?}",
            pair.sides, pair.mailboxes
        );
        for choice in 0..6 * u64::from(depth > 0) {
            let (mut next, side) = (pair.clone(), choice as usize % 2);
            match choice / 2 {
                0 => next.apply(side, add(next.sides[side], depth)),
                1 => next.apply(side, remove(next.sides[side])),
                _ => _ = next.read(side),
            }
            if next.sides != pair.sides || next.mailboxes != pair.mailboxes {
                explore(&next, depth - 1);
            }
        }
    }

    #[test]
    fn both_sides_agree_once_the_letters_are_read_however_they_crossed() {
        explore(&Pair::default(), 9);
    }
}
