//! A map in regions: the `links` between them, `announcements` to all of them, and how
//! entities go from one to the next.
//!
//! `crossing` decides who goes, and `walls` and `answers` hold those who cannot yet. A character goes
//! by a release and a claim, and any other saved entity by one of the store's `transfers`. What is not saved goes
//! over the link. Each takes along a section with what is `carried` besides its saved state, which
//! `arrivals` puts back. Ghosts are the `replication` plugin's.

mod announcements;
mod answers;
mod arrivals;
mod carried;
mod check;
mod crossing;
mod departures;
mod links;
mod messages;
#[cfg(feature = "testing")]
mod testing;
mod transfers;
mod walls;

use evershard_protocol::proto::{
    placement::Broadcast,
    store::{Commit, CommitAnswer, HeldCharacter},
    world::Entered,
};

pub use self::check::check;
use crate::prelude::*;

struct RegionHooks;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&RegionHooks);
}

fn is_region(world: &World) -> bool {
    world.contains_resource::<Borders>()
}

impl Hooks for RegionHooks {
    fn build(&self, app: &mut App) {
        let info = app.world().resource::<WorldInfo>();
        let Some(own) = info.region() else {
            return;
        };
        let grid = info.map().regions_of_size(own.size);
        let neighbours = grid.neighbours(own).map(|region| Neighbour {
            region,
            ..Neighbour::default()
        });
        let borders = Borders {
            own,
            grid,
            neighbours: neighbours.collect(),
            afar: Default::default(),
            departed: Vec::new(),
            newcomers: Vec::new(),
            callers: Vec::new(),
            envelopes: Vec::new(),
        };
        let receiving = (
            departures::note_leaving,
            arrivals::settle,
            messages::deliver,
            walls::resume,
            arrivals::note_startup,
        );
        let sending = (
            messages::forward,
            transfers::poll,
            links::search,
            links::send,
            announcements::send,
        );
        announcements::subscribe(app.world_mut());
        app.insert_resource(links::Links::new(&borders))
            .insert_resource(borders)
            .init_resource::<answers::OpenRequests>()
            .init_resource::<arrivals::Arrivals>()
            .init_resource::<departures::Departing>()
            .init_resource::<transfers::Transfers>()
            .init_resource::<walls::Outside>()
            .add_systems(Phase::Receive, receiving.chain())
            .add_systems(PreUpdate, arrivals::discard_strays)
            .add_systems(
                Last,
                (
                    arrivals::discard_scripts_strays,
                    walls::hold,
                    answers::note,
                    crossing::begin,
                )
                    .chain(),
            )
            .add_systems(
                Phase::Replicate,
                (departures::recall, sending).chain().after(SendCalls),
            );
    }

    fn enter(&self, entity: &mut EntityWorldMut, _: &HeldCharacter, _: bool) {
        arrivals::receive_character(entity);
    }

    fn attach(&self, entity: &mut EntityWorldMut, entered: &mut Entered) {
        let arrivals = entity.world().get_resource::<arrivals::Arrivals>();
        entered.former_tick = arrivals.and_then(|it| it.former_tick(entity.id()));
    }

    fn leave(&self, world: &mut World, entity: Entity) {
        if is_region(world) {
            departures::pack_character(world, entity);
        }
    }

    fn keeps_open(&self, world: &World) -> bool {
        (world.get_resource::<links::Links>()).is_some_and(|it| it.is_wanted(world.resource()))
    }

    fn add_to_commit(&self, world: &mut World, commit: &mut Commit) {
        if is_region(world) {
            transfers::add_to_commit(world, commit);
        }
    }

    fn add_to_bare_commit(&self, world: &mut World, commit: &mut Commit) {
        if is_region(world) {
            transfers::collect(world, commit);
        }
    }

    fn committed(&self, world: &mut World, answer: &CommitAnswer) {
        if is_region(world) {
            transfers::committed(world, answer);
        }
    }

    fn broadcast(&self, world: &mut World, broadcast: &Broadcast) {
        if is_region(world) {
            announcements::receive(world, broadcast);
            for entities in links::receive(world, broadcast) {
                arrivals::receive_group(world, entities.entities);
            }
        }
    }
}
