//! Runs a recording again, a tick at a time.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    time::Duration,
};

use evershard_protocol::{
    ids::{NetId, WorldId},
    proto::{recording::frame, store::WorldRow},
};
use serde_json::{Map, Value, json};

use super::{
    FormatError,
    format::FrameReader,
    hashes::{Hasher, differing, stable_id},
    inputs, provenance,
    version_1::RequestIds,
};
use crate::prelude::*;

/// Why a replay cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// The bytes are at fault.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// There is no whole start.
    #[error("the recording is cut short before its first tick")]
    NoStart,
    /// The assets lack this map.
    #[error(
        "the recording is of map {0:?}, which these assets do not have; give the recorded world's with --assets"
    )]
    NoSuchMap(String),
    /// This build cannot make the world.
    #[error("the recorded world does not load: {0}")]
    Load(#[from] LoadError),
}

/// What [`Replay::step`] found.
#[derive(Debug)]
pub enum Step {
    /// A tick ran.
    Ticked {
        /// The state and outputs that did not do as recorded, by name.
        differing: BTreeSet<String>,
        /// Why the world cannot go on, if it cannot.
        halt: Option<Halt>,
    },
    /// The recording ended for this reason.
    Ended(String),
    /// The bytes end, and the recording does not.
    Truncated,
}

/// A world that takes its inboxes from a recording. It runs no job, and sends nothing.
pub struct Replay<R> {
    frames: FrameReader<R>,
    world: HostedWorld,
    row: WorldRow,
    hasher: Hasher,
    old_ids: Option<RequestIds>,
    differences: Vec<String>,
    tick: u64,
    has_halted: bool,
}

impl<R: Read> Replay<R> {
    /// Loads the recorded world, with the plugins and maps of `game`.
    pub fn open(game: &GameSpec, source: R) -> Result<Self, ReplayError> {
        let mut frames = FrameReader::new(source)?;
        let (mut entities, mut characters) = (Vec::new(), Vec::new());
        let start = loop {
            match frames.next()?.ok_or(ReplayError::NoStart)? {
                frame::Kind::Page(page) => {
                    entities.extend(page.entities);
                    characters.extend(page.characters);
                }
                frame::Kind::Start(start) => break start,
                _ => return Err(frames.damaged("the first frame is not a start").into()),
            }
        };
        if !(1..=GameSpec::MAX_TICK_HZ).contains(&start.tick_hz) {
            let why = format!("the tick rate is {}", start.tick_hz);
            return Err(frames.damaged(why).into());
        }
        let mut loaded = start.loaded.unwrap_or_default();
        loaded.entities.extend(entities);
        loaded.characters.extend(characters);
        let row = loaded.world.clone();
        let row = row.ok_or_else(|| frames.damaged("the start has no world"))?;
        if game.maps.get(&row.map).is_none() && row.actor().is_none() {
            return Err(ReplayError::NoSuchMap(row.map));
        }
        let here = provenance::describe(game, &row.map);
        let recorded = start.build.unwrap_or_default();
        let mut differences = provenance::compare(&recorded, &here, &row.map);
        if start.tick_hz != game.tick_hz {
            differences.push(format!(
                "the tick rate was {}, which the replay keeps, and is {} here",
                start.tick_hz, game.tick_hz
            ));
        }
        // A new plugin's RPCs would change the numbers by which the recorded clients call others.
        let mut catalog = game.catalog.clone();
        catalog.narrow_default_set(|name| recorded.plugins.iter().any(|it| it.name == name));
        let game = GameSpec {
            catalog,
            tick_hz: start.tick_hz,
            grace: Duration::from_nanos(start.grace_nanos),
            ..game.clone()
        };
        Ok(Self {
            world: HostedWorld::load(&game, loaded, start.seed)?,
            old_ids: (frames.version == 1).then(RequestIds::default),
            frames,
            row,
            hasher: Hasher::default(),
            differences,
            tick: 0,
            has_halted: false,
        })
    }

    /// The recorded world's id, epoch and map.
    pub fn row(&self) -> &WorldRow {
        &self.row
    }

    /// Where this build and its assets are known not to be the recorded ones, a sentence each.
    pub fn differences(&self) -> &[String] {
        &self.differences
    }

    /// The last tick that ran. The first is 1.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// Runs the next tick. After a halt that the recording does not have, there is none to run.
    pub fn step(&mut self) -> Result<Step, ReplayError> {
        let mut recorded = match self.frames.next()? {
            None => return Ok(Step::Truncated),
            Some(frame::Kind::End(why)) => return Ok(Step::Ended(why)),
            Some(frame::Kind::Tick(recorded)) if !self.has_halted => recorded,
            Some(frame::Kind::Tick(_)) => {
                return Err(self
                    .frames
                    .damaged("a tick follows the world's halt")
                    .into());
            }
            Some(frame::Kind::Start(_) | frame::Kind::Page(_)) => {
                return Err(self.frames.damaged("there is a second start").into());
            }
        };
        if let Some(ids) = &mut self.old_ids {
            recorded.inbox.iter_mut().for_each(|it| ids.upgrade(it));
        }
        let inbox: Option<Vec<_>> = recorded.inbox.into_iter().map(inputs::decode).collect();
        let inbox = inbox.ok_or_else(|| self.frames.damaged("an input is of no known kind"))?;
        let outcome = self.world.tick(inbox, &|| Duration::ZERO);
        (self.tick, self.has_halted) = (self.tick + 1, outcome.is_err());
        if let (Some(ids), Ok(outbox)) = (&mut self.old_ids, &outcome) {
            (outbox.requests.iter()).for_each(|it| ids.note(self.world.world_mut(), it));
        }
        let replayed = self.hasher.changes(&self.world, &outcome);
        let mut differing: BTreeSet<_> = differing(&recorded.hashes, &replayed).cloned().collect();
        // A tick that halts has no state to compare.
        if differing.contains("halt") {
            differing.retain(|name| name == "halt");
        }
        Ok(Step::Ticked {
            differing,
            halt: outcome.err(),
        })
    }

    /// All that is hashed of the world's state, after the last tick.
    pub fn state(&self) -> Value {
        let world = self.world.world();
        let (mut entities, mut resources) = (BTreeMap::<_, Map<_, _>>::new(), Map::new());
        for state_type in registry::all(world) {
            (state_type.visit)(world, &mut |entity, value| {
                let values = match entity {
                    Some(entity) => entities
                        .entry((stable_id(world, entity), entity))
                        .or_default(),
                    None => &mut resources,
                };
                values.insert(state_type.name.clone(), value.to_json());
            });
        }
        let entities = (entities.into_iter())
            .map(|((id, _), components)| json!({ "id": id.map(NetId), "components": components }));
        json!({
            "world": WorldId(self.row.id),
            "map": self.row.map,
            "tick": self.tick,
            "entities": entities.collect::<Value>(),
            "resources": resources,
        })
    }
}
