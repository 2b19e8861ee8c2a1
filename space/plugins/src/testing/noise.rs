//! Whatever one client sends, its world goes on for the others.

use evershard_protocol::proto::{
    builtin::MoveTo,
    relay::session_event::Kind,
    world::{Ack, Call, ToWorld},
};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use prost::Message;

use super::{PlayerStatus, TestWorld};
use crate::prelude::*;

/// Near what a correct client sends, or at the edge of the type.
fn number() -> impl Strategy<Value = u64> {
    prop_oneof![4 => 0..6_u64, 1 => u64::MAX - 1.., 1 => any::<u64>()]
}

fn call() -> impl Strategy<Value = Call> {
    let point = || {
        let any_float = || prop_oneof![proptest::num::f32::ANY, -9.0..9.0_f32];
        (any_float(), any_float()).prop_map(|(x, z)| MoveTo { x, z }.encode_to_vec())
    };
    let waypoint = point().prop_map(|point| [vec![0x0A, point.len() as u8], point].concat());
    let path = vec(waypoint, 0..3).prop_map(|waypoints| waypoints.concat());
    let payload = prop_oneof![point(), path, vec(any::<u8>(), 0..12)];
    (0..6_u32, payload, number()).prop_map(|(rpc, payload, seen_tick)| Call {
        rpc,
        payload: payload.into(),
        number: 0,
        seen_tick,
    })
}

fn message() -> impl Strategy<Value = ToWorld> {
    let ack = [number(), number(), number(), number()];
    (ack, vec(call(), 0..2)).prop_map(|([packet, earlier, frames, bulk_frames], calls)| ToWorld {
        ack: Some(Ack {
            packet,
            earlier,
            frames,
            bulk_frames,
        }),
        calls,
        ..ToWorld::default()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_message_stops_a_world_or_troubles_another_player(
        messages in vec((message(), prop::option::weighted(0.1, any::<(Index, u8)>())), 1..24),
        is_open_plane: bool,
    ) {
        let mut world = TestWorld::new();
        if !is_open_plane {
            world = world.on_drawing("....\n.#..\n....");
        }
        let (noisy, ada) = (world.join("noisy"), world.join("ada"));
        let mut sent = 0;
        for (mut message, damage) in messages {
            if *world.status(noisy) != PlayerStatus::Connected {
                world.join("noisy");
                sent = 0;
            }
            let client = &world.clients[noisy.0];
            message.view = client.view;
            for call in &mut message.calls {
                sent += 1;
                call.number = sent;
            }
            let mut bytes = message.encode_to_vec();
            if let Some((at, byte)) = damage {
                *at.get_mut(&mut bytes) = byte;
            }
            world.inbox.push(client.event(Kind::Frame(bytes.into())));
            world.run_ticks(1);
        }

        world.call(ada, MoveTo { x: 3.5, z: 0.5 });
        world.run_until(|world| world.get::<Position>(ada) == Some(&Position::new(3.5, 0.5)));
        prop_assert_eq!(world.status(ada), &PlayerStatus::Connected);
        let positions = world.all::<Position>();
        prop_assert!(positions.iter().all(|(_, position)| position.point().is_finite()));
    }
}
