//! Messages to an entity, wherever its primary is.

use std::{any::type_name, ops::Deref, sync::Arc};

use bytes::Bytes;
use evershard_kernel::prelude::*;

use super::{Borders, Envelope};
use crate::base::registry;

/// Adds what gameplay needs at a border to an [`App`].
pub trait RegionAppExt {
    /// Lets [`Ghosts::send`](super::Ghosts::send) send a `T` to this world's entities. Read it as an
    /// [`EntityMessage<T>`].
    fn accept_entity_messages<T: Described>(&mut self) -> &mut Self;

    /// Has `C` cross borders with its entity, though it is neither saved nor replicated.
    fn carry<C: Component + Described>(&mut self) -> &mut Self;
}

impl RegionAppExt for App {
    fn accept_entity_messages<T: Described>(&mut self) -> &mut Self {
        accept_envelopes(
            self,
            &T::full_name(),
            type_name::<T>(),
            |world, entity, payload| {
                if let Ok(message) = T::decode(payload) {
                    write_on_demand(world, EntityMessage { entity, message });
                }
            },
        );
        add_on_demand::<EntityMessage<T>>(self);
        self
    }

    fn carry<C: Component + Described>(&mut self) -> &mut Self {
        registry::add_component::<C>(self);
        self
    }
}

/// What [`Ghosts::send`](super::Ghosts::send) has sent to an entity of this world. It dereferences to that.
#[derive(Message, Clone, Debug)]
pub struct EntityMessage<T: Send + Sync + 'static> {
    /// Whom it is for.
    pub entity: Entity,
    message: T,
}

impl<T: Send + Sync> Deref for EntityMessage<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.message
    }
}

#[derive(Clone)]
struct Deliver(Arc<dyn Fn(&mut World, Entity, Bytes) + Send + Sync>);

/// `kind` is a message's full name. Two plugins may accept one only with the same `identity`.
pub(crate) fn accept_envelopes(
    app: &mut App,
    kind: &str,
    identity: &str,
    deliver: impl Fn(&mut World, Entity, Bytes) + Send + Sync + 'static,
) {
    declare(app, key(kind), identity, Deliver(Arc::new(deliver)));
}

pub(crate) fn post_envelope(world: &mut World, envelope: Envelope) {
    if let Some(envelope) = deliver_envelope(world, envelope)
        && let Some(mut borders) = world.get_resource_mut::<Borders>()
    {
        borders.envelopes.push(envelope);
    }
}

/// Returns it if its entity is not here.
pub(crate) fn deliver_envelope(world: &mut World, envelope: Envelope) -> Option<Envelope> {
    let Some(entity) = find_entity(world, envelope.to) else {
        return Some(envelope);
    };
    match world
        .resource::<Declarations>()
        .get(&key(&envelope.kind))
        .cloned()
    {
        Some(Deliver(deliver)) => deliver(world, entity, envelope.payload),
        None => tracing::warn!(
            envelope.kind,
            "a message to an entity is dropped: no plugin accepts its type"
        ),
    }
    None
}

fn key(full_name: &str) -> String {
    format!("the entity message `{full_name}`")
}
