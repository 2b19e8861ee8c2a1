//! The `authority` plugin: a client holds an entity's primary replica, for chosen components.
//!
//! A game says so with a [`Delegation`], which also keeps who the primary is, so there cannot be
//! two. `systems` goes through them twice a tick, `transfer` has the rules of a handover, and
//! `writes` those of a write. Clients speak `authority.proto`, through the usual calls.

mod change;
mod controller;
mod crossing;
mod delegable;
mod delegation;
mod holding;
mod moves;
mod systems;
mod transfer;
mod writes;

pub use change::{AuthorityChanged, Cause, Change};
pub use controller::Controller;
pub use delegable::{Delegable, Proposal};
pub use delegation::{Delegation, Handover, Primary};
use evershard_protocol::proto::authority::{
    AcceptAuthority, AuthorityTerm, ReleaseAuthority, RequestAuthority, WriteDelegated,
};

use crate::prelude::*;

/// Acts on each [`Delegation`]. Without it, the server is the primary of everything.
#[derive(Clone, Copy, Debug, Default)]
pub struct AuthorityPlugin;

/// Declared for as long as the plugin runs.
const RUNNING: &str = "delegated authority";

impl Plugin for AuthorityPlugin {
    fn build(&self, app: &mut App) {
        declare(app, RUNNING.into(), "", ());
        let writes = RpcRules::<WriteDelegated>::new().unreliable();
        app.add_message::<AuthorityChanged>()
            .replicate::<holding::Authorities>(Audience::Owner)
            .send_with(RpcRules::<AuthorityTerm>::new())
            .accept_with(writes.rate(200.0, 400))
            .accept_with(RpcRules::<AcceptAuthority>::new().world_bound())
            .accept_with(RpcRules::<RequestAuthority>::new().world_bound())
            .accept_with(RpcRules::<ReleaseAuthority>::new().world_bound())
            // After `replication`, which is earlier in every catalog.
            .add_systems(Phase::Receive, systems::receive)
            .add_systems(Phase::Save, (systems::review, systems::publish).chain());
        moves::add(app);
    }
}

struct AuthorityHooks;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&AuthorityHooks);
}

impl Hooks for AuthorityHooks {
    /// Gives everything back to the server if the plugin has gone, since its components stay.
    fn plugins_changed(&self, world: &mut World) {
        let running = world.resource::<Declarations>().get::<()>(RUNNING);
        if running.is_none() && world.contains_resource::<Messages<AuthorityChanged>>() {
            systems::reclaim_everything(world);
        }
    }
}
