//! Recording and replaying, with no role around the world.

mod files;
mod verdicts;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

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

use super::{buffer::Buffer, format::*, recorder::Recorder, *};
use crate::prelude::*;

const NO_LIMIT: u64 = u64::MAX;

fn on_map(name: &str, drawing: &str, plugins: impl IntoIterator<Item = PluginSpec>) -> GameSpec {
    let mut catalog = crate::catalog();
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
    buffer: Arc<Buffer>,
    inbox: Vec<Input>,
}

impl Live {
    fn start(game: &GameSpec, max_bytes: u64) -> Self {
        Self::start_with(game, max_bytes, Vec::new())
    }

    fn start_with(game: &GameSpec, max_bytes: u64, entities: Vec<EntitySections>) -> Self {
        let buffer = Arc::new(Buffer::new(7, max_bytes));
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
            world: HostedWorld::load_monitored(game, loaded, 99, Recorder::new(buffer.clone()))
                .unwrap(),
            buffer,
            inbox: vec![Input::Session(GatewayId(1), event)],
        }
    }

    fn run(&mut self, ticks: u64) -> &mut Self {
        for _ in 0..ticks {
            let inbox = std::mem::take(&mut self.inbox);
            let Ok(outbox) = self.world.tick(inbox, &|| Duration::ZERO) else {
                break;
            };
            let answer = CommitAnswer {
                result: commit_answer::Result::Applied.into(),
                ..CommitAnswer::default()
            };
            self.inbox
                .extend(outbox.commit.map(|_| Input::Committed(answer)));
        }
        self
    }

    fn stop(&self) -> Vec<u8> {
        self.buffer.end("stopped");
        let mut bytes = Vec::new();
        while bytes.len() < self.buffer.status().bytes as usize {
            bytes.extend(self.buffer.read(bytes.len() as u64));
        }
        bytes
    }
}

fn record(game: &GameSpec, ticks: u64) -> Vec<u8> {
    Live::start(game, NO_LIMIT).run(ticks).stop()
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Ended(u64, String),
    Truncated(u64),
    Diverged(u64, BTreeSet<String>),
}

fn replay(game: &GameSpec, bytes: &[u8]) -> Result<Verdict, ReplayError> {
    let mut replay = Replay::open(game, bytes)?;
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
