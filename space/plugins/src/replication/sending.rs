//! Gives each client its turn, on several threads if there are thousands.

use bevy_ecs::component::Mutable;
use evershard_kernel::connections::{Connection, Connections};

use super::{
    context::{TickContext, Worker},
    ghosts::RecentCalls,
    interest::{BrokenRule, Viewpoint},
    outgoing::AddressedCalls,
    records::Records,
    registry::Registry,
    sender::{HEARTBEAT, MAX_SILENCE, Sender},
    view::{ClientView, ClientViews},
};
use crate::prelude::*;

/// With fewer clients than this, a thread costs about as much to start as it saves.
const CLIENTS_PER_THREAD: usize = 1000;

/// Views have left the processor's cache by the next tick, and memory answers many reads as soon as one.
const FETCHED_TOGETHER: usize = 16;

pub(super) fn send(
    world: &mut World,
    own_budgets: &mut QueryState<(), With<ByteBudget>>,
    mut workers: Local<Vec<Worker>>,
    mut last_range: Local<(f32, f32)>,
) {
    fn take<R: Resource<Mutability = Mutable> + Default>(world: &mut World) -> R {
        std::mem::take(&mut *world.resource_mut::<R>())
    }
    // Out of the world, which games' rules read meanwhile.
    let (mut connections, mut views): (Connections, ClientViews) = (take(world), take(world));
    let (mut registry, mut outgoing): (Registry, Outgoing) = (take(world), take(world));
    let (records, info) = (world.resource::<Records>(), world.resource::<WorldInfo>());
    if info.map().chunks().is_some() {
        connections.locate_newcomers(|it| world.get(it).copied().map(Position::point));
    }
    let settings = world.resource::<ReplicationSettings>();
    let (range, tick) = ((settings.view_radius, settings.view_margin), info.tick());
    let settings_changed = std::mem::replace(&mut *last_range, range) != range;
    let mut calls = AddressedCalls::default();
    if let Some(recent) = world.get_resource::<RecentCalls>() {
        recent.address(world, &registry, &mut calls);
    }
    calls.add_all(&mut outgoing, world, &mut registry, &mut views);
    let context = TickContext {
        is_uneventful: !settings_changed && calls.is_empty() && records.hot.is_still(),
        world,
        records,
        settings,
        settings_changed,
        any_woke: records.hot.any_woke(),
        info,
        is_heartbeat: tick.is_multiple_of(info.ticks_in(HEARTBEAT)),
        max_silence: info.ticks_in(MAX_SILENCE),
        calls,
        schema: registry.schema(),
        has_own_budgets: own_budgets.iter(world).next().is_some(),
    };
    let threads = (connections.count() / CLIENTS_PER_THREAD).clamp(1, info.threads);
    workers.resize_with(threads, Worker::default);
    let broken_rule = context.serve_in_parallel(&mut workers, &mut connections, &mut views.all);

    if let Some((component, message)) = broken_rule {
        let component = component.and_then(|id| registry.component(id));
        let (plugin, why) = (
            component.map_or(CORE, |it| &it.plugin),
            format!("{message} (in an audience's rule)"),
        );
        world.resource_mut::<Blame>().on(plugin, why);
    }
    world.resource_mut::<Records>().finish_tick(tick);
    *world.resource_mut() = connections;
    *world.resource_mut() = views;
    *world.resource_mut() = registry;
}

impl TickContext<'_> {
    /// Each worker takes a run of clients, and their output is joined in order. So the result is
    /// the same with any number of workers.
    fn serve_in_parallel(
        &self,
        workers: &mut [Worker],
        connections: &mut Connections,
        views: &mut [Option<ClientView>],
    ) -> Option<BrokenRule> {
        let share = views.len().div_ceil(workers.len()).max(1);
        for worker in &mut workers[1..] {
            worker.batches.tick = self.info.tick();
        }
        std::mem::swap(&mut workers[0].batches, &mut connections.batches);
        let runs = connections
            .all
            .chunks_mut(share)
            .zip(views.chunks_mut(share));
        let mut work = (workers.iter_mut().zip(runs))
            .map(|(worker, (connections, views))| move || self.serve(worker, connections, views));
        let own = work.next();
        std::thread::scope(|scope| {
            work.for_each(|work| drop(scope.spawn(work)));
            own.into_iter().for_each(|mut work| work());
        });
        std::mem::swap(&mut workers[0].batches, &mut connections.batches);
        let mut broken_rule = None;
        for worker in workers {
            connections.batches.append(&mut worker.batches);
            connections.durable.append(&mut worker.durable);
            connections.evictions.append(&mut worker.evictions);
            broken_rule = broken_rule.or(worker.broken_rule.take());
        }
        broken_rule
    }

    fn viewpoint(&self, view: &ClientView) -> Viewpoint<'_> {
        let (mut radius, mut margin) = (self.settings.view_radius, self.settings.view_margin);
        // Its client may still have what is in the margin, from the region that it comes from.
        if view.catches_up_by.is_some() && view.slots.blocks.is_empty() {
            radius += std::mem::take(&mut margin).max(0.0);
        }
        Viewpoint {
            world: self.world,
            records: self.records,
            tick: self.info.tick(),
            settings_changed: self.settings_changed,
            any_woke: self.any_woke,
            entity: view.entity,
            id: StableId {
                id: view.character.0,
            },
            own: view.own,
            point: view.own.and_then(|own| self.records.hot.point(own)),
            radius,
            reach: [radius, radius + margin.max(0.0)].map(|reach| reach * reach),
            vertical_reach: [1.0, 1.25].map(|share| share * self.settings.view_height),
            broken_rule: Default::default(),
        }
    }

    fn serve(
        &self,
        worker: &mut Worker,
        connections: &mut [Option<Connection>],
        views: &mut [Option<ClientView>],
    ) {
        for (connections, views) in
            (connections.chunks_mut(FETCHED_TOGETHER)).zip(views.chunks_mut(FETCHED_TOGETHER))
        {
            let needed = views.iter().flatten().filter(|view| !self.can_skip(view));
            let fetched = needed.map(ClientView::fetch);
            std::hint::black_box(fetched.fold(0, |all, each| all ^ each));
            self.serve_fetched(worker, connections, views);
        }
    }

    fn can_skip(&self, view: &ClientView) -> bool {
        self.is_uneventful
            && !self.is_heartbeat
            && view.is_idle
            && view.outcomes.is_empty()
            && view.schema_version == self.schema.1
    }

    fn serve_fetched(
        &self,
        worker: &mut Worker,
        connections: &mut [Option<Connection>],
        views: &mut [Option<ClientView>],
    ) {
        for (connection, view) in connections.iter_mut().zip(views) {
            let view = view.as_mut().filter(|view| !self.can_skip(view));
            let Some((view, connection)) = view.and_then(|view| Some((view, connection.as_mut()?)))
            else {
                continue;
            };
            if view.own.is_none() {
                view.own = self.records.find(view.entity);
            }
            let from = self.viewpoint(view);
            let calls = self.calls.for_client(view, &from);
            let budget = (self.has_own_budgets)
                .then(|| self.world.get::<ByteBudget>(view.entity))
                .flatten()
                .map_or(self.settings.bytes_per_second, |budget| budget.0);
            Sender::new(self, worker, view, connection).run(&from, &calls, budget);
            if let Some(broken) = from.broken_rule.into_inner() {
                worker.broken_rule.get_or_insert(broken);
            }
        }
    }
}
