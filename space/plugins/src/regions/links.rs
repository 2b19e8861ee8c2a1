//! The links to a region's neighbours.
//!
//! Any two that run tell each other of every tick that has news, and otherwise five times a second.
//! The one that is loaded later finds the other. A region has a closed neighbour opened when one of
//! its characters comes near.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use evershard_protocol::{
    proto::{
        node::Route,
        placement::{Broadcast, FindWorld, placed},
        store::Transfer,
    },
    regions::Region,
};
use prost::Message;
use tracing::debug;

use crate::prelude::*;

/// A game's channels begin otherwise.
const CHANNEL: &str = "~region";
/// How much further than a character can see a neighbour is loaded for it.
const LOADING_DISTANCE: f32 = 40.0;
/// The least time between two searches for one region, and the same after one has failed.
const SEARCH_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// A commit that has waited for this long closes the borders.
const STORE_TIMEOUT: Duration = Duration::from_secs(1);
/// A neighbour's ticks may be this many late, before it counts as having fallen behind.
const JITTER_TICKS: i64 = 2;

/// What a region tells a neighbour of one tick.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Report {
    #[prost(message, required, tag = "1")]
    region: Region,
    #[prost(uint64, tag = "2")]
    tick: u64,
    /// One of its characters is near, so the neighbour is to stay open.
    #[prost(bool, tag = "3")]
    is_near: bool,
    /// Its commits are answered.
    #[prost(bool, tag = "4")]
    is_saving: bool,
    #[prost(bool, tag = "5")]
    is_full: bool,
    /// It has just left transfers for the neighbour in the store.
    #[prost(bool, tag = "6")]
    pub has_transfers: bool,
    #[prost(bytes = "bytes", tag = "7")]
    replication: Bytes,
    /// Entities that cross and are not saved.
    #[prost(message, repeated, tag = "8")]
    pub unsaved: Vec<Transfer>,
    #[prost(message, repeated, tag = "9")]
    pub envelopes: Vec<Envelope>,
}

pub(super) struct Links {
    /// The neighbours, and any further region that a character has been put in.
    all: BTreeMap<Region, NeighbourState>,
    /// The tick at which a neighbour last had a character near.
    wanted_at: Option<u64>,
    /// For how many ticks the commit in flight has waited.
    pub commit_age: u64,
    /// Whether a neighbour has left transfers in the store since this was last taken.
    pub has_transfers: bool,
}

table_resource!(Links);

#[derive(Default)]
struct NeighbourState {
    route: Option<Route>,
    /// Whether a character here is near it, or in it.
    is_near: bool,
    /// Whether the last search found it closed.
    is_closed: bool,
    /// No search begins before this tick.
    next_search: u64,
    is_saving: bool,
    is_full: bool,
    next: Report,
}

impl Links {
    pub fn new(borders: &Borders) -> Self {
        Self {
            all: (borders
                .neighbours
                .iter()
                .map(|it| (it.region, NeighbourState::default())))
            .collect(),
            wanted_at: None,
            commit_age: 0,
            has_transfers: false,
        }
    }

    pub fn is_wanted(&self, info: &WorldInfo) -> bool {
        self.wanted_at
            .is_some_and(|at| info.tick() - at <= info.ticks_in(RETRY_INTERVAL))
    }

    pub fn is_saving(&self, info: &WorldInfo) -> bool {
        self.commit_age < info.ticks_in(STORE_TIMEOUT)
    }

    /// Whether a neighbour can take an entity now.
    pub fn is_open(&self, borders: &Borders, info: &WorldInfo, region: Region) -> bool {
        let is_there = |index: usize| !borders.neighbours[index].is_away(info);
        self.is_saving(info)
            && borders.index_of(region).is_some_and(is_there)
            && self.all[&region].is_saving
    }

    pub fn is_full(&self, region: Region) -> bool {
        self.all.get(&region).is_some_and(|it| it.is_full)
    }

    /// Where a character can go to be in a region. One that is no neighbour is looked for first.
    pub fn route_to(
        &mut self,
        borders: &Borders,
        info: &WorldInfo,
        region: Region,
    ) -> Option<&Route> {
        let is_usable = borders.index_of(region).is_none() || self.is_open(borders, info, region);
        let link = self.all.entry(region).or_default();
        link.is_near = true;
        link.route.as_ref().filter(|_| is_usable)
    }

    /// Whether this load of a world is the one that a neighbour is known by.
    pub fn is_current(&self, region: Region, load: (u64, u64)) -> bool {
        let route = self.all.get(&region).and_then(|it| it.route.as_ref());
        route.is_some_and(|it| (it.world, it.epoch) == load)
    }

    /// This tick's, if the region is a neighbour.
    pub fn report_to(&mut self, region: Region) -> Option<&mut Report> {
        Some(&mut self.all.get_mut(&region)?.next)
    }
}

impl NeighbourState {
    /// Returns whether it is of the latest load that is known.
    fn learn(&mut self, route: Route) -> bool {
        let load = |it: &Route| (it.world, it.epoch);
        let is_latest = self
            .route
            .as_ref()
            .is_none_or(|known| load(known) <= load(&route));
        if is_latest {
            (self.route, self.is_closed) = (Some(route), false);
        }
        is_latest
    }
}

/// Takes a neighbour's report, and returns the entities that it brings.
pub(super) fn receive(world: &mut World, broadcast: &Broadcast) -> Vec<Transfer> {
    let report = (broadcast.channel == CHANNEL).then(|| Report::decode(broadcast.payload.clone()));
    let Some((Ok(report), route)) = report.zip(broadcast.sender.clone()) else {
        return Vec::new();
    };
    let Some(index) = world.resource::<Borders>().index_of(report.region) else {
        return Vec::new();
    };
    let tick = world.resource::<WorldInfo>().tick();
    let links = world.resource_mut::<Links>().into_inner();
    let link = links.all.entry(report.region).or_default();
    if !link.learn(route) {
        return Vec::new();
    }
    (link.is_saving, link.is_full) = (report.is_saving, report.is_full);
    links.wanted_at = report.is_near.then_some(tick).or(links.wanted_at);
    links.has_transfers |= report.has_transfers;
    let borders = world.resource_mut::<Borders>().into_inner();
    let (neighbour, offset) = (
        &mut borders.neighbours[index],
        tick as i64 - report.tick as i64,
    );
    if !(0..=JITTER_TICKS).contains(&(offset - neighbour.tick_offset)) || neighbour.heard.is_none()
    {
        neighbour.tick_offset = offset;
    }
    (neighbour.heard, neighbour.is_linked) = (Some((tick, report.tick)), true);
    if !report.replication.is_empty() {
        neighbour.received.push((report.tick, report.replication));
    }
    borders.envelopes.extend(report.envelopes);
    report.unsaved
}

/// Asks appmgr for the regions that are silent, unless they are closed and nobody is near.
pub(super) fn search(
    (info, settings, requests): (Res<WorldInfo>, Res<ReplicationSettings>, Res<Requests>),
    (mut links, borders): (ResMut<Links>, Res<Borders>),
    characters: Query<&Position, With<Character>>,
) {
    if (info.tick() - 1).is_multiple_of(info.ticks_in(Borders::HEARTBEAT)) {
        let distance = Borders::reach(&settings) + LOADING_DISTANCE;
        let places = characters.iter().map(|it| it.point());
        let near_edges = Vec::from_iter(places.filter(|&it| borders.own.distance(it) > -distance));
        links.all.retain(|&region, link| {
            let is_neighbour = borders.index_of(region).is_some();
            link.is_near = near_edges.iter().any(|&it| match is_neighbour {
                true => region.distance(it) <= distance,
                false => borders.grid.region_at(it) == region,
            });
            is_neighbour || link.is_near
        });
    }
    for (&region, link) in &mut links.all {
        let is_silent =
            (borders.index_of(region)).is_none_or(|it| borders.neighbours[it].is_away(&info));
        if is_silent && info.tick() >= link.next_search && (link.is_near || !link.is_closed) {
            link.next_search = u64::MAX;
            let find = FindWorld {
                map: info.row.map.clone(),
                region: Some(region),
                if_open: !link.is_near,
                ..FindWorld::default()
            };
            requests.call(&find, CALL_TIMEOUT, move |world, _, reply| {
                let found = reply.and_then(|placed| match placed.result() {
                    placed::Result::Running | placed::Result::Closed => Ok(placed.route),
                    _ => Err(placed.message.into()),
                });
                end_search(world, region, found);
            });
        }
    }
}

fn end_search(world: &mut World, region: Region, found: Result<Option<Route>, Rejection>) {
    let info = world.resource::<WorldInfo>();
    let interval = if found.is_ok() {
        SEARCH_INTERVAL
    } else {
        RETRY_INTERVAL
    };
    let (now, next_search) = (info.tick(), info.tick() + info.ticks_in(interval));
    let links = world.resource_mut::<Links>().into_inner();
    let Some(link) = links.all.get_mut(&region) else {
        return;
    };
    link.next_search = next_search;
    match found {
        Ok(Some(route)) => _ = link.learn(route),
        // One that has opened since says so in its next report.
        Ok(None) => {
            (link.route, link.is_closed, link.is_saving, link.next_search) =
                (None, true, false, now)
        }
        Err(why) => debug!(%region, %why, "a region was not found"),
    }
    let (is_linked, mut borders) = (link.route.is_some(), world.resource_mut::<Borders>());
    if let Some(index) = borders.index_of(region) {
        borders.neighbours[index].is_linked = is_linked;
    }
}

pub(super) fn send(
    (info, characters): (Res<WorldInfo>, Query<(), With<Character>>),
    (mut links, mut borders): (ResMut<Links>, ResMut<Borders>),
    mut broadcasts: ResMut<Broadcasts>,
) {
    let (own, is_saving) = (borders.own, links.is_saving(&info));
    let is_heartbeat = Borders::is_heartbeat(&info);
    for neighbour in &mut borders.neighbours {
        neighbour.received.clear();
        let link = links.all.entry(neighbour.region).or_default();
        let news = Report {
            replication: std::mem::take(&mut neighbour.to_send),
            ..std::mem::take(&mut link.next)
        };
        if let Some(route) = link
            .route
            .as_ref()
            .filter(|_| is_heartbeat || news != Report::default())
        {
            let report = Report {
                region: own,
                tick: info.tick(),
                is_near: link.is_near,
                is_saving,
                is_full: characters.count() >= info.capacity as usize,
                ..news
            };
            let broadcast = Broadcast {
                channel: CHANNEL.into(),
                payload: report.encode_to_vec().into(),
                world: route.world,
                ..Broadcast::default()
            };
            broadcasts
                .addressed
                .push((route.address.clone(), broadcast));
        }
    }
}
