//! What a world reads from a client: acknowledgements, and the calls of movement, lockstep and
//! delegated authority.

use bytes::Bytes;
use evershard_kernel::Input;
use evershard_plugins::base::Position;
use evershard_protocol::{
    proto::{builtin::MoveTo, relay::session_event::Kind},
    wire::{CallOutcome, Event, Viewer},
};
use prost::{Message, Name};

use crate::{
    Target, damage,
    harness::{GAMES, Harness},
    playthrough::{self, Playthrough},
    steps::{self, step},
};

/// The first step picks the game. The others are what one client does, while another looks on.
pub const WORLD: Target = Target {
    check,
    seeds,
    damage: damage::script,
};

const TICK: u8 = 0;
const FRAME: u8 = 1;
const DATAGRAM: u8 = 2;
const RECONNECT: u8 = 3;
/// From here on, the kind picks an RPC, and only the payload is the input's.
const CALL: u8 = 4;
/// More would only slow the fuzzer.
const MAX_STEPS: usize = 100;

fn check(input: &[u8]) -> bool {
    let mut steps = steps::read(input).take(MAX_STEPS);
    let game = steps.next().map_or(0, |(kind, _)| usize::from(kind));
    let mut harness = Harness::new(&GAMES[game % GAMES.len()]);
    let rpcs = callable(&harness.clients[0].viewer);
    for (kind, bytes) in steps {
        let bytes = Bytes::copy_from_slice(bytes);
        match kind {
            TICK => harness.tick(),
            FRAME => harness.send(0, Kind::Frame(bytes)),
            DATAGRAM => harness.send(0, Kind::Datagram(bytes)),
            RECONNECT => harness.connect(0),
            CALL.. => {
                let rpc = &rpcs[usize::from(kind - CALL) % rpcs.len()];
                let _too_large = harness.clients[0].viewer.call(rpc, bytes, 0);
            }
        }
    }

    let goal = MoveTo { x: 3.5, z: 0.5 }.encode_to_vec().into();
    harness.clients[1]
        .viewer
        .call(MoveTo::NAME, goal, 0)
        .unwrap();
    harness.tick();
    harness.tick();
    let [noisy, other] = &harness.clients;
    let is_applied = |event: &Event| matches!(event, Event::Outcome { outcome, .. } if *outcome == CallOutcome::Applied);
    assert!(!other.is_dismissed && other.events.iter().any(is_applied));
    let world = harness.world.world_mut();
    for position in world.query::<&Position>().iter(world) {
        assert!(position.point().is_finite() && position.y.is_finite());
    }
    !noisy.is_dismissed
}

fn callable(viewer: &Viewer) -> Vec<String> {
    let schema = viewer.view().unwrap().schema();
    schema.callable_names().map(String::from).collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let plays = playthrough::all();
    let both = plays
        .iter()
        .flat_map(|play| [as_calls(play), as_messages(play)]);
    both.map(|steps| steps::join(&steps)).collect()
}

fn as_calls(play: &Playthrough) -> Vec<Vec<u8>> {
    let (rpcs, mut steps) = (callable(&play.client().viewer), vec![vec![play.game]]);
    for calls in &play.calls {
        for (name, payload) in calls {
            let index = rpcs.iter().position(|rpc| rpc == name).unwrap();
            steps.push(step(CALL + index as u8, payload));
        }
        steps.push(vec![TICK]);
    }
    steps
}

fn as_messages(play: &Playthrough) -> Vec<Vec<u8>> {
    let (inboxes, mut steps) = (&play.harness.inboxes, vec![vec![play.game]]);
    for inbox in &inboxes[inboxes.len() - play.calls.len()..] {
        steps.extend(inbox.iter().filter_map(|input| match input {
            Input::Session(_, event) if event.session == play.client().session => match &event.kind
            {
                Some(Kind::Frame(bytes)) => Some(step(FRAME, bytes)),
                Some(Kind::Datagram(bytes)) => Some(step(DATAGRAM, bytes)),
                _ => None,
            },
            _ => None,
        }));
        steps.push(vec![TICK]);
    }
    steps.push(vec![RECONNECT]);
    steps
}
