//! Which of a tick's deliveries, such as clients' calls, were handled.
//!
//! One is taken back only if a system missed it and none handled it. So one that is read where the
//! host cannot see, as by an exclusive system, counts as handled.

use std::{
    any::TypeId,
    collections::{BTreeMap, BTreeSet},
};

use bevy_ecs::{change_detection::Tick, component::ComponentId, prelude::*};

use super::{
    Usage,
    reader::{Progress, take_progress},
};
use crate::{Character, StoredInput, on_demand::make_if_on_demand, table_resource};

/// A message that somebody outside the world is owed an outcome for.
pub trait Delivery: Message + Sized {
    /// Whether it comes again once it is taken back.
    const IS_RETRIED: bool;

    /// The entity that it is from or for.
    fn subject(&self) -> Entity;

    /// Which stored input it is, to be set aside if it makes a system panic.
    fn stored(&self) -> Option<StoredInput> {
        None
    }

    /// The plugins that it is meant for, if it shares its type with those of others. Only their
    /// systems can handle or miss it.
    fn plugins(&self, _world: &World) -> Option<Vec<String>> {
        None
    }

    /// Takes back those of the queue with these ids, since no system handled them.
    fn withdraw(world: &mut World, queue: &Messages<Self>, ids: &[usize]);
}

/// A message's type, and its id in its queue.
pub type DeliveryId = (TypeId, usize);

/// What has been delivered in this tick.
#[derive(Default)]
pub struct Deliveries {
    /// By the resource that holds the messages.
    queues: BTreeMap<ComponentId, Queue>,
    /// Resources that only send messages, so that writing to them handles nothing.
    harmless: Vec<ComponentId>,
}

table_resource!(Deliveries);

struct Queue {
    kind: TypeId,
    is_retried: bool,
    withdraw: fn(&mut World, &[usize]),
    /// By id.
    items: BTreeMap<usize, Item>,
}

struct Item {
    subject: Entity,
    stored: Option<StoredInput>,
    plugins: Option<Vec<String>>,
    is_handled: bool,
    is_missed: bool,
}

impl Deliveries {
    pub fn count_as_harmless<R: Resource>(world: &mut World) {
        let id = world.register_component::<R>();
        world.get_resource_or_init::<Self>().harmless.push(id);
    }

    /// The stored input that a system had in hand, straight after it has panicked on this thread.
    pub(crate) fn in_hand(&self) -> Option<StoredInput> {
        take_progress().iter().rev().find_map(|progress| {
            let queue = self.queues.values().find(|it| it.kind == progress.kind)?;
            queue.items.get(&progress.in_hand()?)?.stored
        })
    }

    /// For a handler that is no system.
    pub fn note(&mut self, (kind, id): DeliveryId, is_handled: bool) {
        let queue = self.queues.values_mut().find(|queue| queue.kind == kind);
        if let Some(item) = queue.and_then(|queue| queue.items.get_mut(&id)) {
            item.is_handled |= is_handled;
            item.is_missed |= !is_handled;
        }
    }
}

/// Writes a message, and follows what becomes of it.
pub fn deliver<M: Delivery>(world: &mut World, message: M) {
    let item = Item {
        subject: message.subject(),
        stored: message.stored(),
        plugins: message.plugins(world),
        is_handled: false,
        is_missed: false,
    };
    make_if_on_demand::<M>(world);
    let Some(id) = world.write_message(message) else {
        return;
    };
    let resource = world.register_component::<Messages<M>>();
    let mut deliveries = world.get_resource_or_init::<Deliveries>();
    let queue = deliveries.queues.entry(resource).or_insert_with(|| Queue {
        kind: TypeId::of::<M>(),
        is_retried: M::IS_RETRIED,
        withdraw: withdraw::<M>,
        items: BTreeMap::new(),
    });
    queue.items.insert(id.id, item);
}

/// After gameplay, and before the tick is saved or answered.
pub(crate) fn withdraw_unhandled(world: &mut World) {
    let queues = std::mem::take(&mut world.resource_mut::<Deliveries>().queues);
    for queue in queues.into_values() {
        let unhandled = (queue.items.iter()).filter(|(_, it)| it.is_missed && !it.is_handled);
        let ids: Vec<usize> = unhandled.map(|(&id, _)| id).collect();
        if !ids.is_empty() {
            (queue.withdraw)(world, &ids);
        }
    }
}

fn withdraw<M: Delivery>(world: &mut World, ids: &[usize]) {
    world.try_resource_scope(|world, mut queue: Mut<Messages<M>>| {
        M::withdraw(world, &queue, ids);
        // A system that has not read them must not find them in the next tick.
        queue.clear();
    });
}

/// How one run of a system ended.
pub(super) enum Ending<'a> {
    Finished,
    Skipped,
    Failed(&'a [Progress]),
}

/// Follows one system through its runs of one tick.
pub(super) struct Watch<'a> {
    usage: &'a Usage,
    /// The queues with deliveries that it reads.
    queues: Vec<ComponentId>,
    /// What changes after this is the current run's doing.
    since: Tick,
    /// For each message that a run has come to, whether the system handled it.
    verdicts: BTreeMap<(ComponentId, usize), bool>,
}

impl<'a> Watch<'a> {
    pub fn new(world: &World, usage: &'a Usage) -> Self {
        let deliveries = world.get_resource::<Deliveries>();
        let queues = deliveries.into_iter().flat_map(|it| it.queues.keys());
        Self {
            usage,
            queues: (queues.copied().filter(|id| usage.reads.contains(id))).collect(),
            since: Tick::new(0),
            verdicts: BTreeMap::new(),
        }
    }

    pub fn begin_run(&mut self, world: &mut World) {
        if !self.queues.is_empty() {
            self.since = world.increment_change_tick();
        }
    }

    pub fn end_run(&mut self, world: &World, ending: Ending<'_>) {
        for resource in self.queues.clone() {
            let Some(queue) = world.resource::<Deliveries>().queues.get(&resource) else {
                continue;
            };
            let rest_is_handled = match ending {
                Ending::Finished => {
                    let passed_over = self.untouched(world, queue).into_iter();
                    let passed_over = passed_over.filter(|(_, it)| self.cannot_write(world, *it));
                    for (id, _) in passed_over.collect::<Vec<_>>() {
                        self.verdicts.entry((resource, id)).or_insert(false);
                    }
                    true
                }
                // A call cannot wait, and a game that skips its handler means to ignore it.
                Ending::Skipped if !queue.is_retried => continue,
                Ending::Skipped => false,
                Ending::Failed(all) => {
                    let progress = all.iter().find(|it| it.kind == queue.kind);
                    if let Some(progress) = progress {
                        self.judge_read(world, resource, queue, progress);
                    }
                    if all.iter().any(|it| it.in_hand().is_some()) {
                        continue;
                    }
                    // It may have read them with Bevy's own reader, if it has changed anything.
                    progress.is_none() && self.has_changed(world, None)
                }
            };
            for &id in queue.items.keys() {
                self.verdicts
                    .entry((resource, id))
                    .or_insert(rest_is_handled);
            }
        }
    }

    fn judge_read(&mut self, world: &World, resource: ComponentId, queue: &Queue, run: &Progress) {
        let read = queue
            .items
            .range(run.read.start..run.read.end.max(run.read.start));
        // It has collected them first, so the one that it failed on is not known.
        let is_unknown = run.in_hand().is_none();
        let untouched = match is_unknown {
            true => self.untouched(world, queue),
            false => Default::default(),
        };
        for (&id, item) in read.clone() {
            // Trying again what has had its effect would double that effect.
            let had_effect = || {
                let mut earlier = read.clone().take_while(|(other, _)| **other != id);
                if id == run.read.start {
                    self.has_changed(world, Some(item.subject))
                } else {
                    earlier.all(|(_, other)| other.subject != item.subject)
                        && self.has_changed_entity(world, item.subject)
                }
            };
            let is_handled = run.in_hand() != Some(id) || queue.is_retried && had_effect();
            let is_handled = is_handled && !untouched.contains_key(&id);
            self.verdicts.insert((resource, id), is_handled);
        }
    }

    /// Those of a retried queue that this run has had no effect for, with their subjects. That is
    /// known only if it has changed nothing but other subjects.
    fn untouched(&self, world: &World, queue: &Queue) -> BTreeMap<usize, Entity> {
        if !queue.is_retried || self.usage.deferred || self.usage.unbounded {
            return BTreeMap::new();
        }
        let mut changed: BTreeSet<Entity> = self.changed_entities(world).collect();
        let subjects = queue.items.iter().map(|(&id, item)| (id, item.subject));
        let untouched = subjects.clone().filter(|(_, it)| !changed.contains(it));
        let untouched = untouched.collect();
        subjects.for_each(|(_, subject)| _ = changed.remove(&subject));
        if changed.is_empty() {
            untouched
        } else {
            BTreeMap::new()
        }
    }

    /// Whether the system writes components, and `subject` is a character with none of them.
    fn cannot_write(&self, world: &World, subject: Entity) -> bool {
        let is_component = |id: &ComponentId| world.resource_entities().get(*id).is_none();
        let mut components = self.writes(world).filter(is_component).peekable();
        let has = |id| (world.get_entity(subject)).is_ok_and(|it| it.contains_id(id));
        let is_character = world.get::<Character>(subject).is_some();
        is_character && components.peek().is_some() && !components.any(has)
    }

    pub fn finish(self, world: &mut World) {
        if self.verdicts.is_empty() {
            return;
        }
        // A system that only looks on, such as a log, leaves the work to the others.
        let can_handle =
            self.usage.deferred || self.usage.unbounded || self.writes(world).next().is_some();
        let mut deliveries = world.resource_mut::<Deliveries>();
        for ((resource, id), is_handled) in self.verdicts {
            let queue = deliveries.queues.get_mut(&resource);
            if let Some(item) = queue.and_then(|queue| queue.items.get_mut(&id))
                && (item.plugins.as_ref())
                    .is_none_or(|all| all.iter().any(|it| *it == *self.usage.plugin))
            {
                item.is_handled |= is_handled && can_handle;
                item.is_missed |= !is_handled;
            }
        }
    }

    fn writes(&self, world: &World) -> impl Iterator<Item = ComponentId> {
        let harmless = &world.resource::<Deliveries>().harmless;
        (self.usage.writes.iter().copied()).filter(|id| !harmless.contains(id))
    }

    /// Whether this run changed anything through its parameters, or `subject` in any way. With no
    /// subject, commands count as a change.
    fn has_changed(&self, world: &World, subject: Option<Entity>) -> bool {
        let by_commands = subject.map_or(self.usage.deferred || self.usage.unbounded, |it| {
            self.has_changed_entity(world, it)
        });
        by_commands || self.changed_entities(world).next().is_some()
    }

    /// Those that this run changed through its parameters. Bevy keeps resources on entities too.
    fn changed_entities(&self, world: &World) -> impl Iterator<Item = Entity> {
        self.writes(world).flat_map(move |id| {
            let archetypes = world.archetypes().iter().filter(move |it| it.contains(id));
            let holders = archetypes.flat_map(|it| it.entities()).map(|it| it.id());
            holders.filter(move |&holder| self.is_changed(world, holder, id))
        })
    }

    fn has_changed_entity(&self, world: &World, entity: Entity) -> bool {
        world.get_entity(entity).is_ok_and(|found| {
            let mut components = found.archetype().components().iter();
            components.any(|&id| self.is_changed(world, entity, id))
        })
    }

    fn is_changed(&self, world: &World, entity: Entity, component: ComponentId) -> bool {
        let ticks = world.entity(entity).get_change_ticks_by_id(component);
        ticks.is_some_and(|ticks| ticks.is_changed(self.since, world.read_change_tick()))
    }
}
