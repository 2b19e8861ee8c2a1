//! The `authority` plugin: a client holds an entity's primary replica, for chosen components.
//!
//! A game says so with a [`Delegation`], which also keeps who the primary is, so there cannot be
//! two. `round` goes through them twice a tick, `tenure` has the rules of a handover, and
//! `writes` those of a write. Clients speak `authority.proto`, through the usual calls.

mod change;
mod delegable;
mod delegation;
mod moves;
mod round;
mod tenure;
mod writes;

use std::sync::Arc;

use bevy_app::{App, Plugin};
use bevy_ecs::prelude::*;
pub use change::{AuthorityChanged, Cause, Change};
pub use delegable::{Delegable, Proposal};
pub use delegation::{Delegation, Handover, Primary};
use evershard_protocol::proto::{
    Described, authority as wire,
    authority::{
        AcceptAuthority, AuthorityTerm, ReleaseAuthority, RequestAuthority, WriteDelegated,
    },
};

use crate::{
    plugin_host::{Declarations, Phase, declare},
    replication::{Audience, ReplicationAppExt, RpcRules},
};

/// Acts on each [`Delegation`]. Without it, the server is the primary of everything.
#[derive(Clone, Copy, Debug, Default)]
pub struct AuthorityPlugin;

/// Declared for as long as the plugin runs.
struct Running;

impl Plugin for AuthorityPlugin {
    fn build(&self, app: &mut App) {
        let key = "delegated authority".into();
        declare(app, key, String::new(), Arc::new(Running));
        let writes = RpcRules::<WriteDelegated>::new().unreliable();
        app.add_message::<AuthorityChanged>()
            .replicate::<Authorities>(Audience::Owner)
            .send_with(RpcRules::<AuthorityTerm>::new())
            .accept_with(writes.rate(200.0, 400))
            .accept_with(RpcRules::<AcceptAuthority>::new().world_bound())
            .accept_with(RpcRules::<RequestAuthority>::new().world_bound())
            .accept_with(RpcRules::<ReleaseAuthority>::new().world_bound())
            // After `replication`, which is earlier in every catalog.
            .add_systems(Phase::Receive, round::receive)
            .add_systems(Phase::Save, (round::review, round::publish).chain());
        moves::add(app);
    }
}

/// Gives everything back to the server if the plugin has gone, since its components stay.
pub(crate) fn follow_plugins(world: &mut World) {
    let mut running = world.resource::<Declarations>().iter::<Running>();
    let is_running = running.next().is_some();
    drop(running);
    if !is_running && world.contains_resource::<Messages<AuthorityChanged>>() {
        round::reclaim_everything(world);
    }
}

/// What a character's client holds and is offered.
#[derive(Component, Clone, PartialEq, prost::Message)]
struct Authorities {
    #[prost(message, repeated, tag = "1")]
    grants: Vec<wire::Grant>,
}

impl prost::Name for Authorities {
    const NAME: &'static str = wire::Authorities::NAME;
    const PACKAGE: &'static str = wire::Authorities::PACKAGE;
}

impl Described for Authorities {
    const DESCRIPTORS: &'static [u8] = wire::Authorities::DESCRIPTORS;
}
