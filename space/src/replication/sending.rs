//! Gives each client its turn, on several threads if there are thousands.

use bevy_ecs::{component::Mutable, prelude::*};
use bytes::Bytes;
use evershard_protocol::{ids::CharacterId, proto::relay::Close, wire::packet::Body};

use super::{
    ByteBudget, ReplicationSettings,
    interest::{BrokenRule, Viewpoint},
    outgoing::{Outgoing, Post},
    records::Records,
    registry::Registry,
    sender::{Limits, Sender},
    sight::{Sight, Sights},
    survey::Survey,
};
use crate::{
    basics::WorldInfo,
    game_spec::BASICS,
    world::{
        Blame,
        links::{Batches, Durable, Link, Links},
    },
};

/// With fewer clients than this, a thread costs about as much to start as it saves.
const CLIENTS_PER_THREAD: usize = 1000;

/// Thousands of sights do not fit the cache, and memory answers many reads as soon as one.
const FETCHED_TOGETHER: usize = 16;
const SIGHTS_IN_CACHE: usize = 1500;

/// What every client's turn reads.
pub(super) struct Round<'a> {
    pub world: &'a World,
    pub records: &'a Records,
    pub settings: &'a ReplicationSettings,
    pub settings_changed: bool,
    /// If not, a client need look only at those that stirred in the last tick.
    pub any_woke: bool,
    pub info: &'a WorldInfo,
    pub limits: Limits,
    /// With its version.
    pub schema: (&'a Bytes, u64),
    post: Post,
    has_own_budgets: bool,
}

/// One thread's buffers, and what its clients' turns have to tell the host.
#[derive(Default)]
pub(super) struct Desk {
    pub survey: Survey,
    pub packet: Body,
    pub frame: Body,
    pub slots: Vec<u32>,
    pub batches: Batches,
    pub durable: Vec<Durable>,
    pub evictions: Vec<(CharacterId, Close)>,
    broken_rule: Option<BrokenRule>,
}

pub(super) fn send(
    world: &mut World,
    own_budgets: &mut QueryState<(), With<ByteBudget>>,
    mut desks: Local<Vec<Desk>>,
    mut last_range: Local<(f32, f32)>,
) {
    fn take<R: Resource<Mutability = Mutable> + Default>(world: &mut World) -> R {
        std::mem::take(&mut *world.resource_mut::<R>())
    }
    // Out of the world, which games' rules read meanwhile.
    let (mut links, mut sights): (Links, Sights) = (take(world), take(world));
    let (mut registry, mut outgoing): (Registry, Outgoing) = (take(world), take(world));
    let (records, info) = (world.resource::<Records>(), world.resource::<WorldInfo>());
    let settings = world.resource::<ReplicationSettings>();
    let (range, tick) = ((settings.view_radius, settings.view_margin), info.tick());
    let round = Round {
        world,
        records,
        settings,
        settings_changed: std::mem::replace(&mut *last_range, range) != range,
        any_woke: records.pulses.any_woke(),
        info,
        limits: Limits::new(info),
        post: outgoing.sort(world, &mut registry, records, &mut sights),
        schema: registry.schema(),
        has_own_budgets: own_budgets.iter(world).next().is_some(),
    };
    let threads = (links.len() / CLIENTS_PER_THREAD).clamp(1, info.threads);
    desks.resize_with(threads, Desk::default);
    let broken_rule = round.share_out(&mut desks, &mut links, &mut sights.all);

    if let Some((component, message)) = broken_rule {
        let plugin = component.and_then(|component| registry.plugin_of(component));
        let message = format!("{message} (in an audience's rule)");
        world
            .resource_mut::<Blame>()
            .on(plugin.unwrap_or(BASICS), message);
    }
    world.resource_mut::<Records>().finish_tick(tick);
    *world.resource_mut() = links;
    *world.resource_mut() = sights;
    *world.resource_mut() = registry;
}

impl Round<'_> {
    /// Each desk takes a run of clients, and their output is joined in order. So the result is
    /// the same with any number of desks.
    fn share_out(
        &self,
        desks: &mut [Desk],
        links: &mut Links,
        sights: &mut [Option<Sight>],
    ) -> Option<BrokenRule> {
        let share = sights.len().div_ceil(desks.len()).max(1);
        for desk in &mut desks[1..] {
            desk.batches.tick = self.info.tick();
        }
        std::mem::swap(&mut desks[0].batches, &mut links.batches);
        let runs = links.all.chunks_mut(share).zip(sights.chunks_mut(share));
        let mut work = (desks.iter_mut().zip(runs))
            .map(|(desk, (links, sights))| move || self.serve(desk, links, sights));
        let own = work.next();
        std::thread::scope(|scope| {
            work.for_each(|work| drop(scope.spawn(work)));
            own.into_iter().for_each(|mut work| work());
        });
        std::mem::swap(&mut desks[0].batches, &mut links.batches);
        let mut broken_rule = None;
        for desk in desks {
            links.batches.append(&mut desk.batches);
            links.durable.append(&mut desk.durable);
            links.evictions.append(&mut desk.evictions);
            broken_rule = broken_rule.or(desk.broken_rule.take());
        }
        broken_rule
    }

    fn serve(&self, desk: &mut Desk, links: &mut [Option<Link>], sights: &mut [Option<Sight>]) {
        if sights.len() <= SIGHTS_IN_CACHE {
            return self.serve_fetched(desk, links, sights);
        }
        for (links, sights) in
            (links.chunks_mut(FETCHED_TOGETHER)).zip(sights.chunks_mut(FETCHED_TOGETHER))
        {
            let fetched = sights.iter().flatten().map(Sight::fetch);
            std::hint::black_box(fetched.fold(0, |all, each| all ^ each));
            self.serve_fetched(desk, links, sights);
        }
    }

    fn serve_fetched(
        &self,
        desk: &mut Desk,
        links: &mut [Option<Link>],
        sights: &mut [Option<Sight>],
    ) {
        for (link, sight) in links.iter_mut().zip(sights) {
            let (Some(link), Some(sight)) = (link, sight) else {
                continue;
            };
            if sight.own.is_none() {
                sight.own = self.records.find(sight.entity);
            }
            let from = Viewpoint::new(self, sight);
            let calls = self.post.for_client(sight, &from);
            let budget = (self.has_own_budgets)
                .then(|| self.world.get::<ByteBudget>(sight.entity))
                .flatten()
                .map_or(self.settings.bytes_per_second, |budget| budget.0);
            Sender::new(self, desk, sight, link).run(&from, &calls, budget);
            if let Some(broken) = from.broken_rule.into_inner() {
                desk.broken_rule.get_or_insert(broken);
            }
        }
    }
}
