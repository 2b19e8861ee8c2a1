//! What a takeover costs the relay.

use std::{collections::BTreeSet, time::Duration};

use evershard_assets::{
    MapKind, MapRow,
    maps::{Map, Maps},
};
use evershard_protocol::{
    proto::{
        node::Grant,
        relay::{Attach, SessionEvent, session_event::Kind},
        store::{HeldCharacter, WorldLoaded, WorldRow},
        world::FromWorld,
    },
    terrain::Grid,
};
use prost::Message;

use crate::prelude::*;

const CLIENTS: u64 = 2000;
const SIDE: u32 = 2048;

/// A full world on the largest map, with nobody in another's view.
fn taken_over(grid: Grid) -> HostedWorld {
    let map = Map::with_grid(MapRow::new("vast", MapKind::Public), grid);
    let game_spec = GameSpec::new(crate::catalog(), Maps::new(vec![map]).unwrap());
    let held = |id| HeldCharacter {
        id,
        account: id,
        ..HeldCharacter::default()
    };
    let loaded = WorldLoaded {
        world: Some(WorldRow {
            map: "vast".into(),
            ..WorldRow::default()
        }),
        characters: (1..=CLIENTS).map(held).collect(),
        ..WorldLoaded::default()
    };
    let mut hosted = HostedWorld::load(&game_spec, loaded, 0).unwrap();
    hosted.use_threads(2);
    let world = hosted.world_mut();
    for (character, mut position) in world.query::<(&Character, &mut Position)>().iter_mut(world) {
        let id = character.id().0;
        *position = Position::new((id % 45 * 45) as f32, (id / 45 * 45) as f32);
    }
    hosted
}

fn attach(id: u64) -> Input {
    let attach = Attach {
        grant: Some(Grant {
            account: id,
            character: id,
            login: 0,
        }),
        view: 1,
        ..Attach::default()
    };
    let event = SessionEvent {
        session: id,
        kind: Some(Kind::Attach(attach)),
        ..SessionEvent::default()
    };
    Input::Session(GatewayId(1), event)
}

/// Attaches everyone at once. Returns the bytes that cross the relay, and the ticks that it takes.
fn reattach_all(grid: Grid) -> (usize, usize) {
    let bits = grid.size().map(|_| grid.to_bits());
    let mut hosted = taken_over(grid);
    let mut inbox: Vec<_> = (1..=CLIENTS).map(attach).collect();
    let (mut greeted, mut relayed, mut ticks) = (BTreeSet::new(), 0, 0);
    while greeted.len() < CLIENTS as usize {
        ticks += 1;
        assert!(ticks <= 40, "only {} were greeted", greeted.len());
        let outbox = hosted.tick(std::mem::take(&mut inbox), &|| Duration::ZERO);
        for (_, batch) in outbox.unwrap().batches {
            relayed += batch.encoded_len();
            let firsts = batch.deliveries().filter(|it| greeted.insert(it.0));
            for (session, _, bytes) in firsts {
                let frame = FromWorld::decode(bytes.clone()).unwrap();
                assert!(
                    frame.encode_to_vec() == bytes,
                    "the splices are in field order"
                );
                let entered = frame.entered.unwrap();
                assert_eq!((entered.me, entered.speed), (session, 6.0));
                assert!(entered.grid.as_ref().map(|it| &it.blocked[..]) == bits.as_deref());
                let components = frame.schema.unwrap().components;
                let names = Vec::from_iter(components.iter().map(|it| &it.name));
                assert_eq!(
                    names,
                    ["evershard.builtin.Blocks", "evershard.builtin.Name"]
                );
            }
        }
    }
    (relayed, ticks)
}

#[test]
fn a_takeover_relays_the_largest_map_once_a_tick() {
    let (relayed, ticks) = reattach_all(Grid::from_fn(SIDE, SIDE, |i, j| (i, j) == (7, 9)));
    let grid_bytes = (SIDE * SIDE / 8) as usize;
    assert_eq!(ticks, 32);
    assert!(relayed < (ticks + 1) * grid_bytes, "{relayed}");
}

#[test]
fn a_takeover_relays_the_schema_once_whichever_thread_serves_a_client() {
    let (relayed, ticks) = reattach_all(Grid::open_plane());
    assert_eq!(ticks, 1);
    assert!(relayed < CLIENTS as usize * 150, "{relayed}");
}
