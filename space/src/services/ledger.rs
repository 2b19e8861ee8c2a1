//! What the next commit does outside its world. It goes with the sections of the same tick.
//!
//! Each service gathers its part in a resource of its own, so that one system can use them all.

use bevy_ecs::prelude::*;
use evershard_protocol::proto::store::Ledger;

use super::{
    leaderboards::NewScores,
    mail::{
        receiving::{HeldUp, Taken},
        sending::Postbag,
    },
    matches::Match,
    storage::NewEntries,
};

/// Whether `persistence` runs. Without it, the other half of a change would not be saved.
#[derive(Resource, Default)]
pub(crate) struct Saving(pub bool);

pub(crate) fn add(world: &mut World) {
    world.init_resource::<Saving>();
    world.init_resource::<Postbag>();
    world.init_resource::<Taken>();
    world.init_resource::<HeldUp>();
    world.init_resource::<NewScores>();
    world.init_resource::<NewEntries>();
}

/// Mail and a match's terms do not wait for the second to be up.
pub(crate) fn is_urgent(world: &World) -> bool {
    !world.resource::<Postbag>().postings.is_empty()
        || !world.resource::<Taken>().0.is_empty()
        || world.get_resource::<Match>().is_some_and(Match::is_unsaved)
}

pub(crate) fn take(world: &mut World) -> Option<Ledger> {
    let terms = world.get_resource_mut::<Match>();
    let ledger = Ledger {
        terms: terms.and_then(|mut it| it.bypass_change_detection().take_change()),
        postings: std::mem::take(&mut *world.resource_mut::<Postbag>()).postings,
        taken: std::mem::take(&mut world.resource_mut::<Taken>().0),
        scores: world.resource_mut::<NewScores>().take(),
        entry_writes: world.resource_mut::<NewEntries>().take(),
    };
    (ledger != Ledger::default()).then_some(ledger)
}
