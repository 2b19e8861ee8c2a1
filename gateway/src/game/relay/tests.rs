//! The relay between one client and one space, both played by the test, on a virtual clock.

use evershard_protocol::proto::{
    game::{CloseReason, Waiting, from_game},
    node::{Done, Grant},
    relay::{Attached, ToSpace, session_event::Kind},
};
use prost::Message;

use super::*;

const CLIENT: SessionId = SessionId(1);
const DETACH: Kind = Kind::Detach(Done {});

fn space() -> SpaceAddress {
    "space".into()
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A batch of world 1 that confirms the first attach, and has a datagram for the client.
fn batch(epoch: u64) -> Batch {
    let (session, view) = (CLIENT.0, 1);
    Batch {
        world: 1,
        epoch,
        attached: vec![Attached { session, view }],
        sessions: vec![session],
        lanes: vec![Batch::DATAGRAM],
        lengths: vec![0],
        ..Batch::default()
    }
}

impl Relay {
    /// At time 0, with the client attaching to world 1 at epoch 2.
    fn attaching() -> Self {
        let mut relay = Self::new(Settings::default(), Random::from_seed(1));
        let (grant, attempt) = (Grant::default(), 0);
        relay.handle_admission(seconds(0), CLIENT, Admission { grant, attempt });
        relay.find_world(seconds(0));
        relay
    }

    /// Answers the search that must be under way, which must lead to an attach.
    fn find_world(&mut self, now: Duration) {
        assert!(matches!(self.outputs()[..], [Output::Find(..)]));
        let route = Route {
            world: 1,
            epoch: 2,
            space: 1,
            address: space().to_string(),
        };
        let is_holder = false;
        self.handle_found(now, CLIENT, Ok(Found { route, is_holder }));
        assert!(matches!(self.sent()[..], [Kind::Attach(_)]));
    }

    /// Those that are not about keeping the link going.
    fn outputs(&mut self) -> Vec<Output> {
        let is_routine = |it: &Output| matches!(it, Output::Dial(_) | Output::Flush(_));
        let outputs = std::iter::from_fn(|| self.poll_output());
        outputs.filter(|it| !is_routine(it)).collect()
    }

    fn sent(&mut self) -> Vec<Kind> {
        let frames = std::iter::from_fn(|| self.poll_frame(&space()));
        let events = frames.flat_map(|frame| ToSpace::decode(frame).unwrap().events);
        events.map(|event| event.kind.unwrap()).collect()
    }

    fn run_next_timer(&mut self) -> Duration {
        let now = self.poll_timeout().unwrap();
        self.handle_timeout(now);
        now
    }
}

#[test]
fn a_world_that_does_not_answer_is_left_and_asked_again_until_the_time_is_up() {
    let mut relay = Relay::attaching();
    assert_eq!(relay.run_next_timer(), seconds(1));
    let message = "the world has not answered".into();
    let waiting = from_game::Kind::Waiting(Waiting { message });
    assert_eq!(relay.outputs(), [Output::Frame(CLIENT, 0, waiting)]);
    while relay.run_next_timer() < seconds(60) {
        assert_eq!(relay.sent(), [DETACH]);
        let now = relay.run_next_timer();
        relay.find_world(now);
    }
    let [Output::Close(CLIENT, closed)] = &relay.outputs()[..] else {
        panic!("it was not closed");
    };
    assert_eq!(closed.reason, CloseReason::TryAgain);
    assert_eq!((relay.sent(), relay.poll_timeout()), (vec![DETACH], None));
}

#[test]
fn only_the_worlds_own_space_and_epoch_are_heard_and_a_reload_gives_a_fresh_view() {
    let (mut relay, now) = (Relay::attaching(), seconds(0));
    for (from, epoch) in [("elsewhere".into(), 2), (space(), 1)] {
        let mut stale = batch(epoch);
        stale.gone = true;
        relay.handle_batch(now, &from, stale);
    }
    relay.handle_batch(now, &space(), batch(2));
    assert_eq!(relay.outputs(), [Output::Datagram(CLIENT, Bytes::new())]);
    assert_eq!(relay.poll_timeout(), None);

    relay.handle_batch(now, &space(), batch(3));
    assert_eq!(relay.sent(), [DETACH]);
    relay.find_world(now);
    let mut second_view = batch(3);
    second_view.attached[0].view = 2;
    relay.handle_batch(now, &space(), second_view);
    assert_eq!(relay.outputs(), [Output::Datagram(CLIENT, Bytes::new())]);
}

#[test]
fn datagrams_past_the_limit_are_dropped() {
    let mut relay = Relay::attaching();
    for (now, passing) in [(0, 1000), (1, 200)] {
        let mut send = || relay.handle_inbound(seconds(now), CLIENT, Inbound::Datagram("x".into()));
        let dropped = (0..2000).filter(|_| send() == Some(Throttled::Dropped));
        assert_eq!(dropped.count(), 2000 - passing);
        assert_eq!(relay.sent().len(), passing);
    }
}

#[test]
fn a_backlog_sheds_datagrams_and_in_the_end_breaks_the_link() {
    let (mut relay, payload) = (Relay::attaching(), Bytes::from(vec![0; 1 << 20]));
    for (kind, mebibytes) in [
        (Kind::Datagram(payload.clone()), 4),
        (Kind::Frame(payload), 32),
    ] {
        (0..100).for_each(|_| relay.routing.send(WorldId(1), CLIENT, kind.clone()));
        assert_eq!(relay.queued_bytes() >> 20, mebibytes);
    }
    assert_eq!(relay.outputs(), [Output::Overflow(space())]);
    assert_eq!(relay.sent(), []);
}
