//! What an actor shows its watchers.

use std::any::type_name;

use evershard_kernel::{actor::ActorState, prelude::*};

use crate::base::registry;

/// Each change of it goes to every space.
pub(crate) const MAX_PUBLISHED_BYTES: usize = 64 << 10;

#[derive(Clone)]
struct PublishedType {
    kind: String,
    plugin: String,
    encode: fn(&World) -> Option<Vec<u8>>,
}

pub(super) fn add<R: Resource + Described>(app: &mut App) {
    let published = PublishedType {
        kind: R::full_name(),
        plugin: building_plugin(app),
        encode: |world| world.get_resource().map(R::encode_to_vec),
    };
    let key = format!("the publication `{}`", published.kind);
    declare(app, key, type_name::<R>(), published);
    registry::add_resource::<R>(app);
}

pub(super) fn publish_all(world: &mut World) {
    let types = world.resource::<Declarations>().iter::<PublishedType>();
    for PublishedType {
        kind,
        plugin,
        encode,
    } in Vec::from_iter(types.cloned())
    {
        let Some(value) = encode(world) else {
            continue;
        };
        let bytes = value.len();
        if bytes > MAX_PUBLISHED_BYTES {
            let why =
                format!("it publishes {bytes} bytes of {kind}; the limit is {MAX_PUBLISHED_BYTES}");
            return world.resource_mut::<Blame>().on(&plugin, why);
        }
        (world.resource_mut::<ActorState>().published).insert(kind, value.into());
    }
}
