//! A session and its world, joined by the test, on a virtual clock.

use std::{mem, time::Duration};

use evershard_protocol::proto::{
    game::{Waiting, from_game},
    world::Entered,
};
use evershard_transport::Inbound;

use super::world::{GRACE, TICK, World, hello};
use crate::{
    CloseReason::{self, *},
    Closed, Event, Random,
    session::{ConnectionAction, GameSession, Output, SessionSettings},
};

struct Pair {
    session: GameSession,
    world: World,
    now: Duration,
    bytes_received: u64,
    events: Vec<Event>,
    /// What each `Hello` with a ticket said.
    attempts: Vec<u32>,
    /// When the dial that is under way ends, and whether dials reach a gateway.
    dial_ends: Option<Duration>,
    is_reachable: bool,
    /// How the gateway answers a ticket, if it does not welcome it.
    refusal: Option<CloseReason>,
}

impl Pair {
    fn entered(resume: bool) -> Self {
        let (mut settings, random) = (SessionSettings::default(), Random::from_seed(1));
        settings.resume = resume;
        let mut session = GameSession::new(settings, Default::default(), "token".into(), random);
        let first = session.poll_output(Duration::ZERO);
        assert!(matches!(first, Some(Output::Frame(0, it)) if hello(it.clone()).attempt == 0));
        let mut pair = Self {
            session,
            world: World::new("ticket".into()),
            now: Duration::ZERO,
            bytes_received: 0,
            events: Vec::new(),
            attempts: Vec::new(),
            dial_ends: None,
            is_reachable: true,
            refusal: None,
        };
        pair.run(TICK);
        pair
    }

    /// Returns the events of that time that are not the world's.
    fn run(&mut self, time: Duration) -> Vec<Event> {
        let end = self.now + time;
        while self.now < end && self.session.closed.is_none() {
            self.now += TICK;
            self.world.tick();
            for inbound in mem::take(&mut self.world.outbox) {
                self.session.handle_inbound(self.now, Ok(inbound));
            }
            if self.dial_ends.take_if(|at| *at <= self.now).is_some() {
                let reached = self.is_reachable.then(Default::default);
                self.session.handle_dialled(self.now, reached);
            }
            self.bytes_received += u64::from(self.is_reachable);
            self.session.handle_tick(self.now, self.bytes_received);
            self.perform();
        }
        mem::take(&mut self.events)
    }

    fn end_connection(&mut self, reason: CloseReason) {
        self.world.stalled = true;
        let closed = Closed::new(reason, "");
        self.session.handle_inbound(self.now, Err(closed));
        self.perform();
    }

    fn perform(&mut self) {
        while let Some(action) = self.session.poll_action() {
            match action {
                ConnectionAction::Dial(dial) => self.dial_ends = Some(self.now + dial.delay),
                ConnectionAction::StopDialling => self.dial_ends = None,
                ConnectionAction::Greet(frame) => self.answer_ticket(hello(frame).attempt),
                ConnectionAction::Switch
                | ConnectionAction::Disconnect
                | ConnectionAction::FollowHost(_) => {}
            }
        }
        while let Some(output) = self.session.poll_output(self.now) {
            match output {
                Output::Frame(_, frame) => self.world.handle(Inbound::Frame(frame)),
                Output::Datagram(datagram) => self.world.handle(Inbound::Datagram(datagram)),
                Output::Event(Event::World(_)) | Output::MoveShown(_) => {}
                Output::Event(event) => self.events.push(event),
            }
        }
    }

    fn answer_ticket(&mut self, attempt: u32) {
        self.attempts.push(attempt);
        let answer = match self.refusal {
            Some(reason) => Err(Closed::new(reason, "")),
            None => {
                self.end_connection(Displaced);
                self.world = World::new("ticket".into());
                Ok(self.world.outbox.remove(0))
            }
        };
        self.session.handle_next_inbound(self.now, answer);
    }
}

fn closed(reason: CloseReason) -> Event {
    Event::Closed(Closed::new(reason, ""))
}

#[test]
fn acknowledgements_are_twice_as_frequent_while_packets_are_lost() {
    let mut pair = Pair::entered(true);
    for (lossy, expected) in [(false, 49..=52), (true, 85..=110), (false, 49..=60)] {
        (pair.world.lossy, pair.world.acknowledgements) = (lossy, 0);
        pair.run(Duration::from_secs(10));
        let count = pair.world.acknowledgements;
        assert!(expected.contains(&count), "{count} with loss {lossy}");
    }
}

#[test]
fn being_displaced_by_its_own_new_connection_does_not_end_a_client() {
    let mut pair = Pair::entered(true);
    pair.world.stalled = true;
    assert_eq!(pair.run(GRACE * 2), [Event::Resuming, Event::Resumed]);
    pair.session.viewer.log_out();
    pair.run(TICK * 2);
    assert!(pair.world.logged_out && pair.attempts == [1]);
}

#[test]
fn silence_that_was_announced_is_no_reason_to_resume() {
    let mut pair = Pair::entered(true);
    pair.world.stalled = true;
    (pair.world).tell(from_game::Kind::Waiting(Waiting::default()));
    let message = String::new();
    assert_eq!(pair.run(GRACE * 2), [Event::Waiting { message }]);
}

#[test]
fn a_wait_at_a_border_ends_when_the_next_region_goes_on_with_the_view() {
    let mut pair = Pair::entered(true);
    pair.world.stalled = true;
    (pair.world).send(|it| (it.left, it.moving, it.crossing) = (true, true, true));
    (pair.world).tell(from_game::Kind::Waiting(Waiting::default()));
    let entered = Entered {
        former_tick: Some(1),
        ..Entered::default()
    };
    (pair.world).send(|it| (it.view, it.entered) = (it.view + 1, Some(entered)));
    let message = String::new();
    assert_eq!(pair.run(TICK), [Event::Waiting { message }, Event::Resumed]);
}

#[test]
fn a_client_gives_up_when_the_grace_period_is_over() {
    let mut pair = Pair::entered(true);
    pair.is_reachable = false;
    pair.end_connection(Lost);
    assert_eq!(pair.run(GRACE - TICK), [Event::Resuming]);
    assert_eq!(pair.run(TICK), [closed(Lost)]);
}

#[test]
fn a_client_that_was_sent_away_or_has_resuming_off_stays_away() {
    let sent_away = [
        Displaced,
        Kicked,
        LoggedOut,
        LoginEnded,
        BadTicket,
        CharacterRefused,
    ];
    for reason in sent_away.into_iter().chain([Lost]) {
        let mut pair = Pair::entered(reason != Lost);
        pair.end_connection(reason);
        assert_eq!((pair.events, pair.dial_ends), (vec![closed(reason)], None));
    }
}

#[test]
fn a_ticket_is_shown_again_to_a_busy_gateway_and_its_refusal_is_final() {
    let mut pair = Pair::entered(true);
    pair.refusal = Some(TryAgain);
    pair.end_connection(Lost);
    assert_eq!(pair.run(GRACE / 4), [Event::Resuming]);
    assert!(pair.attempts.starts_with(&[1, 2, 3]));
    pair.refusal = Some(BadTicket);
    assert_eq!(pair.run(GRACE), [closed(BadTicket)]);
}
