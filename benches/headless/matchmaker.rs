//! Whole ticks of a full queue: its systems, cutting its commit, and applying that to a store in memory.

use std::time::{Duration, Instant};

use evershard::{
    actors::Actor,
    prelude::*,
    social::{Matchmaker, Queue, queue_status::Stage},
};
use evershard_protocol::proto::social_state::{
    Ticket, TicketId, TicketRequest, TicketState, ticket::Player, ticket_request::Action,
};

pub const TICKETS: u64 = 10_000;
/// Ratings are this far apart, and a window grows by 1 a second. So none match while the queue fills.
const SPACING: u64 = 20;

/// The queue's side only: nobody has these characters, so letters to them are dropped in the store.
fn enter(world: &mut TestWorld, queue: &Actor, number: u64, tickets: u64) {
    let (character, serial) = (1_000_000 + number, 1);
    let id = Some(TicketId {
        leader: character,
        serial,
    });
    let state = Some(TicketState {
        id,
        step: 1,
        stage: Stage::Gathering.into(),
        properties: [(
            "region".into(),
            ["eu", "us", "asia"][number as usize % 3].into(),
        )]
        .into(),
        ..TicketState::default()
    });
    // Not in the order of their ratings.
    let rating = (number * 7919 % tickets * SPACING) as i32;
    let players = vec![Player {
        character,
        rating,
        confirmed: 1,
    }];
    let action = Some(Action::Enter(Ticket {
        state,
        players,
        ..Ticket::default()
    }));
    world.send_to_actor(
        queue,
        TicketRequest {
            id,
            character,
            action,
        },
    );
}

fn slowest_tick(world: &mut TestWorld, ticks: u64) -> Duration {
    let time = |_| {
        let start = Instant::now();
        world.run_ticks(1);
        start.elapsed()
    };
    (0..ticks).map(time).max().unwrap_or_default()
}

pub fn run(tickets: u64) {
    let matchmaker =
        Matchmaker::default().queue("ranked", Queue::new("arena", 2, 5).window(0, 1, u32::MAX));
    let (mut world, queue) = (
        TestWorld::new().with_feature(matchmaker),
        Actor::at("matchmaker", "ranked"),
    );
    (0..tickets).for_each(|number| enter(&mut world, &queue, number, tickets));
    world.run_until(|world| world.actor_mailbox::<TicketRequest>(&queue).is_empty());
    let entities = |world: &mut TestWorld| world.actor(&queue).iter_entities().count();
    let before = entities(&mut world);

    // Each span of 20 ticks has one pass.
    let without_matches = slowest_tick(&mut world, 100);
    enter(&mut world, &queue, tickets, tickets);
    let with_a_new_ticket = slowest_tick(&mut world, 20);
    world.advance_clock(Duration::from_mins(25));
    let with_matches = slowest_tick(&mut world, 1);
    let matches = entities(&mut world) - before - 1;
    assert!(matches > 0, "no match was found");
    println!(
        "the slowest tick of a queue of {tickets} tickets, with its pass and its commit: {without_matches:.1?} when \
         none match, {with_a_new_ticket:.1?} with a new ticket, {with_matches:.1?} when it makes {matches} matches of ten"
    );
}
