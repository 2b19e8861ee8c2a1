//! Calls to the clients on both sides of a border: those to an entity's viewers, to all in range of
//! a point, to a team and to everyone.

use std::{collections::VecDeque, time::Duration};

use evershard_protocol::{proto::world::Rpc, regions::Region};
use prost_reflect::DescriptorPool;

use super::update::{RelayedCall, Update};
use crate::{
    prelude::*,
    replication::{
        outgoing::{AddressedCalls, names_in},
        records::Records,
        registry::Registry,
    },
};

/// How long a call is kept for the characters that were crossing when it was made.
const MEMORY: Duration = Duration::from_secs(1);

/// The calls that neighbours have sent lately, and those that were sent to them.
#[derive(Default)]
pub(crate) struct RecentCalls(VecDeque<Recent>);

table_resource!(RecentCalls);

struct Recent {
    /// The tick at which this region's clients get it.
    tick: u64,
    /// Where it was made, and at which of that region's ticks.
    made: (Region, u64),
    call: RelayedCall,
}

/// `None` for a call that is for this region alone.
pub(super) fn relay(queued: &QueuedCall, records: &Records) -> Option<RelayedCall> {
    let (mut call, mut named) = (RelayedCall::default(), Vec::new());
    match &queued.to {
        To::Viewers(subject) => named.push(records.find(*subject)?),
        To::InRange(point) => call.point = Some((*point).into()),
        To::Team(team) => call.team = Some(team.name().to_owned()),
        To::Everyone => call.everyone = true,
        To::Player(_) | To::Region => return None,
    }
    named.extend(names_in(&queued.descriptor, &queued.payload, records));
    named.extend(queued.subject.and_then(|subject| records.find(subject)));
    for record in named.into_iter().map(|it| &records.records[it as usize]) {
        call.named.push(record.id.id);
        call.guarded
            .extend((!record.is_public()).then_some(record.id.id));
    }
    (call.name, call.payload) = (
        queued.descriptor.full_name().to_owned(),
        queued.payload.clone(),
    );
    Some(call)
}

impl RecentCalls {
    pub(super) fn push(&mut self, info: &WorldInfo, region: Region, made: u64, call: RelayedCall) {
        let (tick, made) = (info.tick(), (region, made));
        self.0.push_back(Recent { tick, made, call });
    }

    /// Keeps the calls of another region's tick.
    pub(super) fn take_in(
        &mut self,
        info: &WorldInfo,
        registry: &mut Registry,
        (region, made): (Region, u64),
        update: Update,
    ) {
        for call in update.calls {
            let files = update.descriptors.get(&call.name);
            learn_rpc(registry, &call.name, files.map_or(&[], |it| it));
            self.push(info, region, made, call);
        }
    }

    pub(super) fn forget_old(&mut self, info: &WorldInfo) {
        let oldest = info.tick().saturating_sub(info.ticks_in(MEMORY));
        while self.0.pop_front_if(|it| it.tick < oldest).is_some() {}
    }

    /// Adds this tick's calls from the neighbours, and those that this tick's newcomers have missed.
    pub fn address(&self, world: &World, registry: &Registry, calls: &mut AddressedCalls) {
        let (borders, records) = (world.resource::<Borders>(), world.resource::<Records>());
        let now = world.resource::<WorldInfo>().tick();
        for Recent { tick, made, call } in &self.0 {
            let was_heard = |newcomer: &Newcomer| {
                let heard = newcomer.heard.iter().find(|it| it.region == made.0);
                // Its last region has had no call from that one lately.
                (heard.map(|it| made.1 <= it.tick)).or(call.is_for_whole_map().then_some(false))
            };
            let newcomers = borders.newcomers.iter();
            if *tick < now {
                for newcomer in
                    newcomers.filter(|it| it.arrived == now && was_heard(it) == Some(false))
                {
                    add(
                        call,
                        records,
                        registry,
                        calls,
                        Some(newcomer.character),
                        Vec::new(),
                    );
                }
            } else if made.0 != borders.own {
                let except = newcomers.filter(|it| was_heard(it) == Some(true));
                add(
                    call,
                    records,
                    registry,
                    calls,
                    None,
                    except.map(|it| it.character).collect(),
                );
            }
        }
    }
}

/// A type that only another region has sent so far.
fn learn_rpc(registry: &mut Registry, name: &str, files: &[u8]) {
    let descriptor = || {
        DescriptorPool::decode(files)
            .ok()?
            .get_message_by_name(name)
    };
    if registry.rpc_id(name).is_none()
        && let Some(descriptor) = descriptors::named(name).or_else(descriptor)
    {
        registry.put_rpc(RpcType::new(descriptor));
    }
}

fn add(
    call: &RelayedCall,
    records: &Records,
    registry: &Registry,
    calls: &mut AddressedCalls,
    only: Option<CharacterId>,
    except: Vec<CharacterId>,
) -> Option<()> {
    let find = |&id: &u64| records.find_id(StableId { id });
    call.guarded.iter().try_for_each(|id| find(id).map(drop))?;
    let (to, subject) = match (&call.team, call.point) {
        _ if call.everyone => (To::Everyone, 0),
        (Some(team), _) => (To::Team(InTeam::new(team)), 0),
        (_, Some(point)) => (To::InRange(point.into()), 0),
        _ => (
            To::Viewers(Entity::PLACEHOLDER),
            *call.named.first().filter(|it| find(it).is_some())?,
        ),
    };
    let rpc = Rpc {
        rpc: registry.rpc_id(&call.name)?,
        payload: call.payload.clone(),
        entity: subject,
    };
    let mut named = Vec::from_iter(call.named.iter().filter_map(find));
    // It may name one of this region's that its own has no ghost of.
    named.extend(names_in(
        &registry.rpc(rpc.rpc)?.descriptor,
        &call.payload,
        records,
    ));
    calls.push(registry, (to, only), rpc, named, false)?.except = except;
    Some(())
}
