//! Answers the calls that only look. A world is looked at between two ticks, once at most, so
//! however many operators watch it, they cost it one bounded look a tick.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use bevy_ecs::world::World;
use evershard_cluster::calls::Failure;
use evershard_protocol::{
    ids::WorldId,
    proto::inspection::{
        Catalog, CatalogPlugin, DescribeCatalog, DescribeMap, Entities, EntityComponents,
        InspectEntity, Layout, ListEntities,
    },
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Shared;
use crate::{game_spec::BASICS, inspection};

const MAX_WAITING: usize = 16;

type Look = Box<dyn FnOnce(&World) + Send>;

/// The looks that wait for one world.
#[derive(Default)]
pub(super) struct Inspections(Mutex<VecDeque<Look>>);

impl Inspections {
    pub fn take_next(&self) -> Option<Look> {
        self.0.lock().pop_front()
    }

    fn push(&self, look: Look) -> Result<(), &'static str> {
        let mut waiting = self.0.lock();
        if waiting.len() == MAX_WAITING {
            return Err("has too many inspections waiting");
        }
        waiting.push_back(look);
        Ok(())
    }
}

pub(super) async fn catalog(shared: Arc<Shared>, _: DescribeCatalog) -> Result<Catalog, Failure> {
    let specs = shared.game_spec.catalog.iter();
    let plugins = (specs.filter(|spec| spec.name() != BASICS)).map(|spec| CatalogPlugin {
        name: spec.name().to_owned(),
        version: spec.get_version().to_owned(),
        needs: spec.get_needs().to_vec(),
    });
    Ok(Catalog {
        plugins: plugins.collect(),
    })
}

pub(super) async fn layout(shared: Arc<Shared>, call: DescribeMap) -> Result<Layout, Failure> {
    let missing = || Failure(format!("the space has no map named {:?}", call.map));
    let map = shared.game_spec.maps.get(&call.map);
    let map = map.ok_or_else(missing)?.clone();
    let describe = move || Layout {
        grid: map.grid_message(),
        portals: map.portal_messages(),
    };
    Ok(shared.node.blocking.run(describe).await)
}

pub(super) async fn entities(shared: Arc<Shared>, call: ListEntities) -> Result<Entities, Failure> {
    let list = move |world: &World| inspection::list(world, call.after, call.limit as usize);
    look_at(&shared, WorldId(call.world), list).await
}

pub(super) async fn entity(
    shared: Arc<Shared>,
    call: InspectEntity,
) -> Result<EntityComponents, Failure> {
    let read = move |world: &World| inspection::components(world, call.entity);
    look_at(&shared, WorldId(call.world), read).await
}

async fn look_at<T: Send + 'static>(
    shared: &Shared,
    id: WorldId,
    look: impl FnOnce(&World) -> T + Send + 'static,
) -> Result<T, Failure> {
    let failure = |why: &str| Failure(format!("world {id} {why}"));
    let stopped = || failure("is not running just now");
    let (answer, seen) = oneshot::channel();
    // A game's own `Message` code runs here, and must not take its world down.
    let guarded = move |world: &World| {
        let _ = answer.send(catch_unwind(AssertUnwindSafe(|| look(world))).ok());
    };
    let handle = shared.world(id).ok_or_else(stopped)?;
    (handle.inspections.push(Box::new(guarded))).map_err(failure)?;
    // Or the look would wait on, in the queue of a world that has stopped.
    drop(handle);
    let seen = seen.await.map_err(|_| stopped())?;
    seen.ok_or_else(|| failure("has a component that cannot be read"))
}
