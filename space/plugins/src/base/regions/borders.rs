//! A region's neighbours. The `regions` feature keeps the links to them, and `replication` sends
//! its ghosts over those.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use evershard_kernel::prelude::*;
use evershard_protocol::regions::{Region, RegionGrid};

use crate::base::ReplicationSettings;

pub(crate) struct Borders {
    pub own: Region,
    pub grid: RegionGrid,
    /// At most eight, so a byte has a bit for each.
    pub neighbours: Vec<Neighbour>,
    pub afar: Afar,
    /// The entities that have been despawned because they are crossing. They stay as ghosts.
    pub departed: Vec<StableId>,
    /// The characters that have come across in the last second.
    pub newcomers: Vec<Newcomer>,
    /// The characters whose reliable calls this tick has run.
    pub callers: Vec<Entity>,
    /// Those whose entities are not here.
    pub envelopes: Vec<Envelope>,
}

table_resource!(Borders);

#[derive(Default)]
pub(crate) struct Neighbour {
    pub region: Region,
    /// Whether it is known where it runs, so that it can be sent something.
    pub is_linked: bool,
    /// The tick at which it was last heard from, and its own tick then.
    pub heard: Option<(u64, u64)>,
    /// What to add to one of its ticks, for the tick at which that is shown here.
    pub tick_offset: i64,
    /// What its `replication` has sent for this tick, with its ticks, and what this one's sends.
    pub received: Vec<(u64, Bytes)>,
    pub to_send: Bytes,
}

/// The map's other regions, with which only the calls to everyone and to teams are exchanged.
#[derive(Default)]
pub(crate) struct Afar {
    /// For those that have sent any lately, as [`Neighbour::heard`].
    pub heard: BTreeMap<Region, (u64, u64)>,
    pub received: Vec<(HeardUpTo, Bytes)>,
    pub to_send: Bytes,
}

/// On an entity that its region keeps a record of, and so never crosses by itself.
#[derive(Component, Default)]
pub(crate) struct Anchored;

/// So that a character misses no call while it crosses, and hears none twice.
pub(crate) struct Newcomer {
    pub character: CharacterId,
    pub arrived: u64,
    /// How many ticks it spent between the two regions.
    pub missed: u64,
    pub heard: Vec<HeardUpTo>,
}

/// The last tick of a region whose calls a client was sent.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub(crate) struct HeardUpTo {
    #[prost(message, required, tag = "1")]
    pub region: Region,
    #[prost(uint64, tag = "2")]
    pub tick: u64,
}

/// A message to an entity.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Envelope {
    #[prost(uint64, tag = "1")]
    pub to: u64,
    #[prost(string, tag = "2")]
    pub kind: String,
    #[prost(bytes = "bytes", tag = "3")]
    pub payload: Bytes,
    /// For how many ticks it has been looking for its entity.
    #[prost(uint64, tag = "4")]
    pub age: u64,
}

impl Envelope {
    pub(super) fn new<T: Described>(to: StableId, message: &T) -> Self {
        Self {
            to: to.id,
            kind: T::full_name(),
            payload: message.encode_to_vec().into(),
            age: 0,
        }
    }
}

impl Borders {
    /// An entity crosses once it is this far past the border, so that pacing along one costs nothing.
    pub const CROSSING_DEPTH: f32 = 3.0;
    /// Up to this far, it waits for the save that its region makes every second anyway.
    pub const URGENT_DEPTH: f32 = 10.0;
    /// How often a neighbour is sent a report that has no news.
    pub const HEARTBEAT: Duration = Duration::from_millis(200);
    /// A neighbour that is silent for this long is away.
    const SILENCE: Duration = Duration::from_millis(500);

    /// How far from a region's square an entity can be seen by one of its characters.
    pub fn reach(settings: &ReplicationSettings) -> f32 {
        settings.view_radius + settings.view_margin.max(0.0) + Self::URGENT_DEPTH
    }

    pub fn is_heartbeat(info: &WorldInfo) -> bool {
        info.tick().is_multiple_of(info.ticks_in(Self::HEARTBEAT))
    }

    /// How far this region's clients have been sent the calls of others.
    pub fn heard(&self) -> Vec<HeardUpTo> {
        let near = (self.neighbours.iter()).filter_map(|it| Some((it.region, it.heard?)));
        let all = near.chain(self.afar.heard.iter().map(|(&region, &at)| (region, at)));
        (all.map(|(region, (_, tick))| HeardUpTo { region, tick })).collect()
    }

    pub fn index_of(&self, region: Region) -> Option<usize> {
        self.neighbours.iter().position(|it| it.region == region)
    }
}

impl Neighbour {
    pub fn is_away(&self, info: &WorldInfo) -> bool {
        (self.heard).is_none_or(|(at, _)| info.tick() - at > info.ticks_in(Borders::SILENCE))
    }
}
