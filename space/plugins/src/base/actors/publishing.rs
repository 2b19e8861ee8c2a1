//! What an actor shows its watchers.

use std::{any::type_name, sync::Arc};

use evershard_kernel::{actor::ActorState, prelude::*};

use crate::base::registry;

/// Each change of it goes to every space.
pub(crate) const MAX_PUBLISHED_BYTES: usize = 64 << 10;

#[derive(Clone)]
struct PublishedType {
    kind: String,
    plugin: String,
    encode: Arc<dyn Fn(&mut World) -> Option<Vec<u8>> + Send + Sync>,
}

pub(super) fn add<R: Resource + Described>(app: &mut App) {
    let encode = |world: &mut World| world.get_resource().map(R::encode_to_vec);
    publish_with(app, &R::full_name(), type_name::<R>(), encode);
    registry::add_resource::<R>(app);
}

/// `kind` is the value's full protobuf name.
pub(crate) fn publish_with(
    app: &mut App,
    kind: &str,
    identity: &str,
    encode: impl Fn(&mut World) -> Option<Vec<u8>> + Send + Sync + 'static,
) {
    let published = PublishedType {
        kind: kind.to_owned(),
        plugin: building_plugin(app),
        encode: Arc::new(encode),
    };
    declare(
        app,
        format!("the publication `{kind}`"),
        identity,
        published,
    );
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
