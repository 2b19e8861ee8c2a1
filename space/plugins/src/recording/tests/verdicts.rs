//! What a replay says of a whole recording.

use std::sync::atomic::{AtomicU32, Ordering};

use evershard_protocol::proto::{
    placement::KickPlayer,
    store::{PluginRule, PluginRules},
};
use serde_json::json;

use super::*;

fn diverged<const N: usize>(tick: u64, names: [&str; N]) -> Verdict {
    Verdict::Diverged(tick, names.map(String::from).into())
}

fn ada(world: &mut World) -> EntityWorldMut<'_> {
    let mut characters = world.query_filtered::<Entity, With<Character>>();
    let ada = characters.single(world).unwrap();
    world.entity_mut(ada)
}

#[test]
fn the_same_build_does_the_same_and_shows_the_state_of_any_tick() {
    let mut live = Live::start(&plain_game(), NO_LIMIT);
    let x = ada(live.run(25).world.world_mut())
        .get::<Position>()
        .unwrap()
        .x;
    let bytes = live.run(25).stop();

    assert_eq!(
        replay(&plain_game(), &bytes).unwrap(),
        Verdict::Ended(50, "stopped".into())
    );
    let mut replay = Replay::open(&plain_game(), &bytes[..]).unwrap();
    assert_eq!(replay.differences(), [""; 0]);
    (0..25).for_each(|_| _ = replay.step().unwrap());
    let state = replay.state();
    let components = &state["entities"][0]["components"];
    assert_eq!(
        (&state["tick"], &state["entities"][0]["id"]),
        (&json!(25), &json!("1"))
    );
    assert_eq!(components["Name"], json!({ "name": "ada" }));
    assert_eq!(components["Online"], json!({}));
    assert_eq!(components["Position"]["x"].as_f64().unwrap() as f32, x);
}

#[test]
fn a_change_is_named_by_its_tick_and_its_component() {
    let bytes = record(&plain_game(), 30);
    // No commit falls on this tick, or `commit` would differ too.
    let changes: [(fn(&mut World), Verdict); 4] = [
        (
            |world| _ = ada(world).insert(Speed(1.0)),
            diverged(11, ["Speed"]),
        ),
        (
            |world| _ = world.resource_mut::<WorldRandom>().bits(),
            diverged(11, ["WorldRandom"]),
        ),
        (
            |world| _ = world.spawn(Timers::once("fuse", Duration::from_secs(9))),
            diverged(11, ["Timers"]),
        ),
        (
            |world| _ = ada(world).insert(Name { name: "eve".into() }),
            diverged(11, ["Name", "packets"]),
        ),
    ];
    for (change, expected) in changes {
        assert_eq!(replay(&game_that_at(11, change), &bytes).unwrap(), expected);
    }
}

#[test]
fn a_plugin_that_reads_outside_its_world_is_caught() {
    static RUNS: AtomicU32 = AtomicU32::new(1);
    let game = game_that_at(9, |world| {
        ada(world).insert(Speed(RUNS.fetch_add(1, Ordering::Relaxed) as f32));
    });
    assert_eq!(
        replay(&game, &record(&game, 20)).unwrap(),
        diverged(9, ["Speed"])
    );
}

#[test]
fn a_build_with_more_resources_and_plain_entities_still_matches() {
    #[derive(Resource)]
    struct Counter;
    let instrumented = game(|app| _ = app.insert_resource(Counter).world_mut().spawn_empty());
    let verdict = replay(&instrumented, &record(&plain_game(), 30)).unwrap();
    assert_eq!(verdict, Verdict::Ended(30, "stopped".into()));
}

#[test]
fn a_panic_ends_the_recording_and_happens_again_until_it_is_fixed() {
    let faulty = game_that_at(5, |_| panic!("the bomb went off"));
    let bytes = record(&faulty, 20);

    let verdict = replay(&faulty, &bytes).unwrap();
    assert!(
        matches!(&verdict, Verdict::Ended(5, why) if why.contains("`other` panicked")),
        "{verdict:?}"
    );
    assert_eq!(
        replay(&plain_game(), &bytes).unwrap(),
        diverged(5, ["halt"])
    );
    assert_eq!(
        replay(&faulty, &record(&plain_game(), 20)).unwrap(),
        diverged(5, ["halt"])
    );
}

#[test]
fn a_plugin_change_replays() {
    let mut live = Live::start(&plain_game(), NO_LIMIT);
    let off = PluginRule {
        name: "shuffle".into(),
        ..PluginRule::default()
    };
    live.run(5).inbox.push(Input::Rules(PluginRules {
        revision: 1,
        rules: vec![off],
    }));
    let bytes = live.run(25).stop();

    assert!(!live.world.running_plugins().any(|name| name == "shuffle"));
    assert_eq!(
        replay(&plain_game(), &bytes).unwrap(),
        Verdict::Ended(30, "stopped".into())
    );
}

#[test]
fn a_full_recording_ends_within_its_limit_and_the_world_goes_on() {
    let mut live = Live::start(&plain_game(), 4096);
    let bytes = live.run(200).stop();

    let ticks = live.buffer.status().ticks;
    assert!(
        (3000..=4096).contains(&bytes.len()) && ticks < 200,
        "{} bytes",
        bytes.len()
    );
    assert_eq!(live.world.report().tick, 200);
    let why = "it reached its limit of 4096 bytes".into();
    assert_eq!(
        replay(&plain_game(), &bytes).unwrap(),
        Verdict::Ended(ticks, why)
    );
}

#[test]
fn a_frame_may_span_pages() {
    let mut live = Live::start(&plain_game(), NO_LIMIT);
    let answer: Bytes = (0..700_000).map(|index| (index % 251) as u8).collect();
    live.run(2).inbox.push(Input::Reply(1, Ok(answer)));
    let verdict = replay(&plain_game(), &live.run(2).stop()).unwrap();
    assert_eq!(verdict, Verdict::Ended(4, "stopped".into()));
}

#[test]
fn another_build_or_other_assets_are_described() {
    let bytes = record(&plain_game(), 1);
    let plugins = [
        PluginSpec::new("other", |_: &mut App| {}).version("2"),
        PluginSpec::new("extra", |_: &mut App| {}),
    ];
    let other = GameSpec {
        game: "ships 2".into(),
        tick_hz: 30,
        ..on_map("yard", "..#", plugins)
    };
    assert_eq!(
        Replay::open(&other, &bytes[..]).unwrap().differences(),
        [
            "the game was ``, and is `ships 2` here",
            "map `yard` has other walls, portals or objects here",
            "plugin `shuffle` is missing here",
            "plugin `other` was version 1, and is 2 here",
            "plugin `extra` is new here",
            "the tick rate was 20, which the replay keeps, and is 30 here",
        ]
    );
    let error = replay(&on_map("moon", "...", []), &bytes).unwrap_err();
    assert!(matches!(error, ReplayError::NoSuchMap(map) if map == "yard"));
}

#[test]
fn every_kind_of_input_comes_back_as_it_was() {
    let gateway = GatewayId(3);
    for input in [
        Input::Session(
            gateway,
            SessionEvent {
                session: 4,
                ..SessionEvent::default()
            },
        ),
        Input::GatewayLost(gateway),
        Input::Committed(CommitAnswer {
            result: 2,
            verdicts: Vec::new(),
            ..CommitAnswer::default()
        }),
        Input::Reply(8, Ok("answer".into())),
        Input::Reply(8, Err("late".into())),
        Input::Rules(PluginRules {
            revision: 9,
            rules: Vec::new(),
        }),
        Input::StopIfEmpty,
        Input::ShutDown,
        Input::HandOver,
        Input::Kick(KickPlayer {
            account: 2,
            ..KickPlayer::default()
        }),
    ] {
        let back = inputs::decode(inputs::encode(&input)).unwrap();
        assert_eq!(format!("{back:?}"), format!("{input:?}"));
    }
}
