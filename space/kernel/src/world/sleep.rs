//! An idle actor drops its Bevy world, which takes hundreds of kilobytes, and keeps its sections.
//! It keeps its epoch too, so it wakes without the store.

use evershard_protocol::proto::store::{EntitySections, WorldLoaded};

use super::hosted::{HostedWorld, Lifecycle, LoadError};
use crate::{
    GameSpec, Requests, WorldInfo,
    actor::{ActorState, StoredState},
    commits::Commits,
    sections::{Sections, WorldSections},
    stable_id::IdRegistry,
};

/// An actor, as of its last commit.
pub struct SleepingActor {
    loaded: WorldLoaded,
    seq: u64,
    tick: u64,
    stored_wake_at: Option<u64>,
}

impl HostedWorld {
    /// Whether it is an actor with everything saved, which waits for nothing but input or an alarm.
    pub fn can_sleep(&self) -> bool {
        let world = &self.world;
        (world.get_resource::<ActorState>()).is_some_and(|it| it.awake_for.is_none())
            && self.lifecycle == Lifecycle::Open
            && self.monitor.is_none()
            && !self.has_work()
            && !world.resource::<Commits>().is_in_flight()
            && world.resource::<Requests>().is_idle()
    }

    /// For an actor that [can sleep](Self::can_sleep). It loses what it has not saved.
    pub fn sleep(self) -> SleepingActor {
        let (world, info) = (&self.world, self.info());
        let actor = world.resource::<ActorState>();
        let entities = world.resource::<IdRegistry>().range(..);
        let entities = entities.filter_map(|(id, it)| Some((id.id, world.get::<Sections>(it)?)));
        let saved = [(0, &world.resource::<WorldSections>().own)]
            .into_iter()
            .chain(entities);
        let saved = saved.filter(|_| matches!(actor.stored, StoredState::Written));
        let saved = saved.map(|(entity, sections)| EntitySections {
            entity,
            sections: sections.all(),
        });
        SleepingActor {
            loaded: WorldLoaded {
                world: Some(info.row.clone()),
                entities: saved.collect(),
                plugins: self.plugins.rules.clone(),
                now: info.clock.peek(),
                ..WorldLoaded::default()
            },
            seq: world.resource::<Commits>().seq,
            tick: info.tick(),
            stored_wake_at: actor.stored_wake_at,
        }
    }
}

impl SleepingActor {
    /// Its plugins start again. `seed` must differ from that of every other load.
    pub fn wake(self, game: &GameSpec, seed: u64) -> Result<HostedWorld, LoadError> {
        let mut hosted = HostedWorld::load(game, self.loaded, seed)?;
        let world = &mut hosted.world;
        world.resource_mut::<Commits>().seq = self.seq;
        world.resource_mut::<WorldInfo>().tick = self.tick;
        let mut actor = world.resource_mut::<ActorState>();
        (actor.is_nudged, actor.stored_wake_at) = (false, self.stored_wake_at);
        Ok(hosted)
    }

    /// What it takes to load, as for a world from the store.
    pub fn loaded(&self) -> &WorldLoaded {
        &self.loaded
    }
}
