//! A region's ghosts. Each tick, `export` sends every neighbour what has changed of the records near
//! it, and `import` keeps the neighbours' as records that have no entity. Clients are served from
//! those as from any other, by the same audiences.
//!
//! An entity keeps its record when it crosses, in both regions and in any that looks on. So no
//! client sees it go and come. `calls` carries the calls that are for more than one client. A game's
//! rules are asked where their entity is, about copies of the `viewers`, and a ghost has the `verdicts`.

mod bodies;
mod calls;
mod export;
mod import;
mod ownership;
mod update;
mod verdicts;
mod viewers;

pub(super) use calls::RecentCalls;

use super::{collect, incoming, sending, tracking};
use crate::prelude::*;

pub(super) fn add(app: &mut App) {
    let of_arrivals = (ownership::follow_crossings.before(collect::components)).in_set(SendCalls);
    let export = (export::export, verdicts::export, export::finish).chain();
    let export = (export.after(tracking::track).before(sending::send)).in_set(SendCalls);
    let import = (
        ownership::follow_crossings,
        import::import,
        bodies::remember,
    )
        .chain();
    let bodies = bodies::note_changes
        .after(collect::components)
        .before(tracking::track)
        .in_set(SendCalls);
    app.insert_resource(GhostTable::default())
        .insert_resource(ownership::Sources::default())
        .insert_resource(RecentCalls::default())
        .insert_resource(export::Streams::default())
        .insert_resource(viewers::Viewers::default())
        .add_systems(Phase::Receive, import.after(incoming::receive))
        .add_systems(Phase::Replicate, (of_arrivals, bodies, export));
}
