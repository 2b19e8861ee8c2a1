//! The `replication` plugin: what each client sees of a world, and the calls both ways.
//!
//! Each tick, `collect` and `tracking` encode whatever changed, once, into `records`. Then each
//! client's `slots` are brought up to date (`scan`, by the rules of `interest`), and its frames and
//! packets are put together by copying those bytes (`sender`). A large value is sent as its
//! `deltas`. `incoming` and `outgoing` carry the calls. In a region, some records are `ghosts`.

mod bases;
mod collect;
mod context;
mod deltas;
mod ghosts;
mod hot;
mod incoming;
mod intended;
mod interest;
mod outgoing;
mod records;
mod registry;
mod scan;
mod sender;
mod sending;
mod slots;
#[cfg(test)]
mod takeover_tests;
#[cfg(all(test, feature = "testing"))]
mod tests;
mod tracking;
mod view;

pub use intended::{Seen, audience_of, intended_view};

use self::{records::Records, registry::Registry, view::ClientViews};
use crate::prelude::*;

pub(crate) fn register(catalog: &mut Catalog) {
    let built_in = BuiltIn {
        without_it: Some("shows its players nothing"),
        essential: None,
        fills_views: true,
        in_actors: false,
    };
    catalog.insert_built_in(PluginSpec::new("replication", build), built_in);
}

fn build(app: &mut App) {
    declare(
        app,
        "the viewers".into(),
        "",
        FindViewers(intended::viewers),
    );
    let receiving = (
        registry::follow_plugins,
        view::follow_connections,
        incoming::receive,
    );
    let sending = (
        collect::components,
        collect::relations,
        tracking::track,
        sending::send,
    );
    app.insert_resource(Registry::default())
        .insert_resource(Records::default())
        .insert_resource(ClientViews::default())
        .add_systems(Phase::Receive, receiving.chain())
        .add_systems(Phase::Replicate, sending.chain().in_set(SendCalls));
    if app
        .world()
        .get_resource::<WorldInfo>()
        .is_some_and(|it| it.region().is_some())
    {
        ghosts::add(app);
    }
}
