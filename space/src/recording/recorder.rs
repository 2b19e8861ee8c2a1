//! Writes one epoch of a world to a tape.

use std::sync::Arc;

use evershard_protocol::{
    pages::{PAGE_BYTES, UNSPLIT_PAGES, Weight},
    proto::{
        recording,
        recording::{Start, Tick, frame},
        store::WorldLoaded,
    },
};

use super::{Tape, hashes::Hasher, inputs, provenance};
use crate::{
    GameSpec,
    world::{Halt, HostedWorld, Input, Outbox},
};

/// Dropping it ends the recording.
pub(crate) struct Recorder {
    tape: Arc<Tape>,
    hasher: Hasher,
    inbox: Vec<recording::Input>,
}

impl Recorder {
    pub fn new(tape: Arc<Tape>) -> Self {
        Self {
            tape,
            hasher: Hasher::default(),
            inbox: Vec::new(),
        }
    }

    /// As [`HostedWorld::load`], for a world that records from its first tick on.
    pub fn load(
        self,
        game_spec: &GameSpec,
        loaded: WorldLoaded,
        seed: u64,
    ) -> Result<HostedWorld, String> {
        let row = loaded.world.clone().unwrap_or_default();
        self.tape.begin(&row);
        let rest = self.write_pages(loaded.clone());
        self.tape.write(frame::Kind::Start(Start {
            loaded: Some(rest),
            seed,
            tick_hz: game_spec.tick_hz,
            grace_nanos: u64::try_from(game_spec.grace.as_nanos()).unwrap_or(u64::MAX),
            build: Some(provenance::describe(game_spec, &row.map)),
        }));
        let mut world = HostedWorld::load(game_spec, loaded, seed)
            .inspect_err(|why| self.tape.end(&format!("the world did not load: {why}")))?;
        world.record_with(self);
        Ok(world)
    }

    /// Writes ahead the entities and characters of a world that is too large for one frame, and
    /// returns what is left for the start.
    fn write_pages(&self, mut loaded: WorldLoaded) -> WorldLoaded {
        if loaded.weight() <= UNSPLIT_PAGES * u64::from(PAGE_BYTES) {
            return loaded;
        }
        for entities in
            evershard_protocol::pages::split(std::mem::take(&mut loaded.entities), PAGE_BYTES)
        {
            self.tape.write(frame::Kind::Page(WorldLoaded {
                entities,
                ..WorldLoaded::default()
            }));
        }
        for characters in
            evershard_protocol::pages::split(std::mem::take(&mut loaded.characters), PAGE_BYTES)
        {
            self.tape.write(frame::Kind::Page(WorldLoaded {
                characters,
                ..WorldLoaded::default()
            }));
        }
        loaded
    }

    pub fn has_ended(&self) -> bool {
        self.tape.has_ended()
    }

    pub fn before_tick(&mut self, inbox: &[Input]) {
        self.inbox = inbox.iter().map(inputs::encode).collect();
    }

    pub fn after_tick(&mut self, world: &HostedWorld, outcome: &Result<Outbox, Halt>) {
        self.tape.write(frame::Kind::Tick(Tick {
            inbox: std::mem::take(&mut self.inbox),
            hashes: self.hasher.changes(world, outcome),
        }));
        match outcome {
            Err(halt) => self.tape.end(&halt.to_string()),
            Ok(outbox) if !outbox.stopped => {}
            Ok(_) if world.is_frozen() => self.tape.end("the world was handed over"),
            Ok(_) => self.tape.end("the world stopped"),
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.tape.end("the world was stopping, reloading or moving");
    }
}
