//! Built-in messages whose queue is made only once a world needs it. A queue takes 8 KB, and most
//! worlds never use most of them.
//!
//! It is needed when a message is written, when a [`MessageReader`](crate::handlers::MessageReader)
//! is prepared, and when a game's plugin may reach it in another way.

use std::any::TypeId;

use bevy_app::App;
use bevy_ecs::{message::MessageRegistry, prelude::*, system::SystemParam};

use crate::table_resource;

#[derive(Default)]
struct OnDemand(Vec<Queue>);

table_resource!(OnDemand);

#[derive(Clone, Copy)]
struct Queue {
    resource: TypeId,
    make: fn(&mut World),
}

/// As `add_message`, for a message that is written by [`write_on_demand`].
pub fn add_on_demand<M: Message>(app: &mut App) {
    let (resource, make) = (TypeId::of::<Messages<M>>(), make_queue::<M>);
    let mut all = app.world_mut().get_resource_or_init::<OnDemand>();
    all.0.retain(|queue| queue.resource != resource);
    all.0.push(Queue { resource, make });
}

/// As `write_message`, but makes the queue if the world lacks it.
pub fn write_on_demand<M: Message>(world: &mut World, message: M) {
    make_queue::<M>(world);
    world.write_message(message);
}

/// Lets a built-in plugin read a message without having its queue made.
#[derive(SystemParam)]
pub struct OnDemandReader<'w, 's, M: Message>(Option<MessageReader<'w, 's, M>>);

impl<M: Message> OnDemandReader<'_, '_, M> {
    pub fn read(&mut self) -> impl Iterator<Item = &M> {
        self.0.iter_mut().flat_map(|reader| reader.read())
    }
}

/// Makes the queues that are needed, which is asked by the type of their resource.
pub(crate) fn make_queues(world: &mut World, is_needed: impl Fn(&World, TypeId) -> bool) {
    let all = world.get_resource::<OnDemand>().into_iter();
    let needed = (all.flat_map(|all| &all.0)).filter(|queue| is_needed(world, queue.resource));
    for queue in needed.copied().collect::<Vec<_>>() {
        (queue.make)(world);
    }
}

/// Makes the queue of `M`, if [`add_on_demand`] has added it.
pub(crate) fn make_if_on_demand<M: Message>(world: &mut World) {
    if !world.contains_resource::<Messages<M>>() {
        make_queues(world, |_, queue| queue == TypeId::of::<Messages<M>>());
    }
}

fn make_queue<M: Message>(world: &mut World) {
    if !world.contains_resource::<Messages<M>>() {
        MessageRegistry::register_message::<M>(world);
    }
}
