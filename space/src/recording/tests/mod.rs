//! Recording and replaying, with no role around the world.

mod files;
mod verdicts;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use bytes::Bytes;
use evershard_assets::{
    MapKind, MapRow,
    maps::{Map, Maps},
};
use evershard_protocol::proto::{
    node::Grant,
    relay::{Attach, SessionEvent, session_event},
    store::{CommitAnswer, EntitySections, HeldCharacter, WorldLoaded, WorldRow, commit_answer},
};

use super::*;
use crate::{
    Character, GameSpec, PluginSpec, Position, WorldInfo, WorldRandom,
    world::{GatewayId, HostedWorld, Input},
};

const NO_LIMIT: u64 = u64::MAX;

fn on_map(name: &str, drawing: &str, plugins: impl IntoIterator<Item = PluginSpec>) -> GameSpec {
    let mut catalog = GameSpec::built_in_plugins();
    for spec in plugins {
        catalog.insert(spec).unwrap();
    }
    let map = Map::from_ascii(MapRow::new(name, MapKind::Public), drawing);
    GameSpec::new(catalog, Maps::new(vec![map]).unwrap())
}

/// A game whose characters shuffle about at random, with one more plugin.
fn game(other: impl Fn(&mut App) + Send + Sync + 'static) -> GameSpec {
    fn shuffle(mut all: Query<&mut Position, With<Character>>, mut random: ResMut<WorldRandom>) {
        (all.iter_mut()).for_each(|mut position| position.x = random.between(0.5..2.5));
    }
    let shuffling = |app: &mut App| _ = app.add_systems(Update, shuffle);
    let plugins = [
        PluginSpec::new("shuffle", shuffling),
        PluginSpec::new("other", other),
    ];
    on_map("yard", "...", plugins)
}

fn plain_game() -> GameSpec {
    game(|_| {})
}

/// The same game, whose other plugin does something in one tick.
fn game_that_at(tick: u64, act: fn(&mut World)) -> GameSpec {
    game(move |app| {
        app.add_systems(Update, move |world: &mut World| {
            if world.resource::<WorldInfo>().tick() == tick {
                act(world);
            }
        });
    })
}

/// A world that is being recorded, with one connected character and a store that accepts all.
struct Live {
    world: HostedWorld,
    tape: Arc<Tape>,
    inbox: Vec<Input>,
}

impl Live {
    fn start(game_spec: &GameSpec, max_bytes: u64) -> Self {
        Self::start_with(game_spec, max_bytes, Vec::new())
    }

    fn start_with(game_spec: &GameSpec, max_bytes: u64, entities: Vec<EntitySections>) -> Self {
        let tape = Arc::new(Tape::new(7, max_bytes));
        let row = WorldRow {
            id: 7,
            map: "yard".into(),
            epoch: 2,
            ..WorldRow::default()
        };
        let ada = HeldCharacter {
            id: 1,
            account: 1,
            name: "ada".into(),
            login: 1,
            ..HeldCharacter::default()
        };
        let loaded = WorldLoaded {
            world: Some(row),
            characters: vec![ada],
            entities,
            ..WorldLoaded::default()
        };
        let grant = Some(Grant {
            account: 1,
            character: 1,
            login: 1,
        });
        let attach = Attach {
            grant,
            view: 1,
            ..Attach::default()
        };
        let event = SessionEvent {
            world: 7,
            session: 1,
            kind: Some(session_event::Kind::Attach(attach)),
        };
        Self {
            world: Recorder::new(tape.clone())
                .load(game_spec, loaded, 99)
                .unwrap(),
            tape,
            inbox: vec![Input::Session(GatewayId(1), event)],
        }
    }

    fn run(&mut self, ticks: u64) -> &mut Self {
        for _ in 0..ticks {
            let Ok(outbox) = self
                .world
                .tick(std::mem::take(&mut self.inbox), &|| Duration::ZERO)
            else {
                break;
            };
            let answer = CommitAnswer {
                result: commit_answer::Result::Applied.into(),
                verdicts: Vec::new(),
                ..CommitAnswer::default()
            };
            self.inbox
                .extend(outbox.commit.map(|_| Input::Committed(answer)));
        }
        self
    }

    fn stop(&self) -> Vec<u8> {
        self.tape.end("stopped");
        let mut bytes = Vec::new();
        while bytes.len() < self.tape.status().bytes as usize {
            bytes.extend(self.tape.read(bytes.len() as u64));
        }
        bytes
    }
}

fn record(game_spec: &GameSpec, ticks: u64) -> Vec<u8> {
    Live::start(game_spec, NO_LIMIT).run(ticks).stop()
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Ended(u64, String),
    Truncated(u64),
    Diverged(u64, BTreeSet<String>),
}

fn replay(game_spec: &GameSpec, bytes: &[u8]) -> Result<Verdict, ReplayError> {
    let mut replay = Replay::open(game_spec, bytes)?;
    loop {
        match replay.step()? {
            Step::Ticked { differing, .. } if differing.is_empty() => {}
            Step::Ticked { differing, .. } => {
                return Ok(Verdict::Diverged(replay.tick(), differing));
            }
            Step::Ended(why) => return Ok(Verdict::Ended(replay.tick(), why)),
            Step::Truncated => return Ok(Verdict::Truncated(replay.tick())),
        }
    }
}
