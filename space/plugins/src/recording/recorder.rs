//! Writes one epoch of a world to a buffer.

use std::{mem::take, sync::Arc};

use evershard_protocol::{
    pages::{self, PAGE_BYTES, UNSPLIT_PAGES, Weight},
    proto::{
        recording::{self, Start, Tick, frame},
        store::WorldLoaded,
    },
};
use parking_lot::Mutex;

use super::{buffer::Buffer, hashes::Hasher, inputs, provenance};
use crate::prelude::*;

/// Dropping it ends the recording.
pub(super) struct Recorder {
    buffer: Arc<Buffer>,
    hasher: Mutex<Hasher>,
    inbox: Mutex<Vec<recording::Input>>,
}

impl Recorder {
    pub fn new(buffer: Arc<Buffer>) -> Arc<Self> {
        let (hasher, inbox) = Default::default();
        Arc::new(Self {
            buffer,
            hasher,
            inbox,
        })
    }

    /// Writes ahead the entities and characters of a world that is too large for one frame, and
    /// returns what is left for the start.
    fn write_pages(&self, mut loaded: WorldLoaded) -> WorldLoaded {
        if loaded.weight() > UNSPLIT_PAGES * u64::from(PAGE_BYTES) {
            let mut page = WorldLoaded::default();
            for entities in pages::split(take(&mut loaded.entities), PAGE_BYTES) {
                page.entities = entities;
                self.buffer.write(frame::Kind::Page(take(&mut page)));
            }
            for characters in pages::split(take(&mut loaded.characters), PAGE_BYTES) {
                page.characters = characters;
                self.buffer.write(frame::Kind::Page(take(&mut page)));
            }
        }
        loaded
    }
}

impl Monitor for Recorder {
    fn before_load(&self, game: &GameSpec, loaded: &WorldLoaded, seed: u64) {
        let row = loaded.world.clone().unwrap_or_default();
        self.buffer.begin(&row);
        self.buffer.write(frame::Kind::Start(Start {
            loaded: Some(self.write_pages(loaded.clone())),
            seed,
            tick_hz: game.tick_hz,
            grace_nanos: u64::try_from(game.grace.as_nanos()).unwrap_or(u64::MAX),
            build: Some(provenance::describe(game, &row.map)),
        }));
    }

    fn before_tick(&self, inbox: &[Input]) {
        *self.inbox.lock() = inbox.iter().map(inputs::encode).collect();
    }

    fn after_tick(&self, world: &HostedWorld, outcome: &Result<Outbox, Halt>) -> bool {
        self.buffer.write(frame::Kind::Tick(Tick {
            inbox: take(&mut self.inbox.lock()),
            hashes: self.hasher.lock().changes(world, outcome),
        }));
        match outcome {
            Err(halt) => self.end(&halt.to_string()),
            Ok(outbox) if !outbox.stopped => {}
            Ok(_) if world.is_frozen() => self.end("the world was handed over"),
            Ok(_) => self.end("the world stopped"),
        }
        !self.buffer.has_ended()
    }

    fn end(&self, why: &str) {
        self.buffer.end(why);
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.end("the world was stopping, reloading or moving");
    }
}
