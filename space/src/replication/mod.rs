//! The `replication` plugin: what each client sees of a world, and the calls both ways.
//!
//! Each tick, [`collect`] and [`tracking`] encode whatever changed, once, into [`records`]. Then
//! each client's [`slots`] are brought up to date ([`survey`], by the rules of [`interest`]), and
//! its frames and packets are put together by copying those bytes ([`sender`]). [`incoming`] and
//! [`outgoing`] carry the calls.

mod audience;
mod collect;
mod component_rules;
mod incoming;
mod intended;
mod interest;
mod outgoing;
mod pulses;
mod records;
mod registry;
mod rewind;
#[cfg(feature = "scripting")]
mod rpc_access;
mod rpc_rules;
mod sender;
mod sending;
mod sight;
mod slots;
mod survey;
#[cfg(test)]
mod tests;
mod tracking;
mod viewers;

pub use audience::{Audience, AudienceOf, InTeam, Priority};
use bevy_app::{App, Plugin};
use bevy_ecs::prelude::*;
pub use component_rules::ComponentRules;
use evershard_protocol::proto::Described;
pub use incoming::Call;
pub(crate) use incoming::Origin;
pub(crate) use intended::sight_of;
pub(crate) use outgoing::Outgoing;
pub use outgoing::{Rpcs, To};
pub use rewind::Rewind;
#[cfg(feature = "scripting")]
pub(crate) use rpc_access::{RawCall, RpcAccess};
pub use rpc_rules::RpcRules;
pub(crate) use viewers::{sees, viewers_of};

use self::{records::Records, registry::Registry, sight::Sights};
use crate::{handlers::Deliveries, plugin_host::Phase, scripting};

/// How a world replicates. Change it while the world runs, or in a plugin's `Startup`.
#[derive(Resource, Clone, Debug)]
pub struct ReplicationSettings {
    /// An entity comes into range within this many tiles. The default is 40.
    pub view_radius: f32,
    /// It leaves only this much further out, so that the edge does not flicker. The default is 4.
    pub view_margin: f32,
    /// The most state that one client is sent, in bytes a second, unless its character has a
    /// [`ByteBudget`]. A congested connection gets less. The default is 64 KiB.
    pub bytes_per_second: u32,
    /// Whether a walker's course is sent, for clients to follow, instead of its position each
    /// tick. It saves most of the bytes, and shows the next few waypoints to all who see the
    /// walker. On by default.
    pub share_paths: bool,
}

impl Default for ReplicationSettings {
    fn default() -> Self {
        Self {
            view_radius: 40.0,
            view_margin: 4.0,
            bytes_per_second: 64 << 10,
            share_paths: true,
        }
    }
}

/// On a character: its client's own [`ReplicationSettings::bytes_per_second`].
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteBudget(pub u32);

/// Adds replicated components and RPCs to an [`App`].
pub trait ReplicationAppExt {
    /// Sends `C` to its audience. A client sees an entity, and its `Position`, while it may see
    /// at least one of its components.
    fn replicate<C: Component + Described>(&mut self, audience: Audience) -> &mut Self;

    /// As [`replicate`](Self::replicate), with marshalers or throttles.
    fn replicate_with<C: Component + Described>(&mut self, rules: ComponentRules<C>) -> &mut Self;

    /// Lets clients call `T`, for their own character. Read it as a [`Call<T>`] message.
    fn accept<T: Described>(&mut self) -> &mut Self;

    /// As [`accept`](Self::accept), with a channel, a rate limit or a reply.
    fn accept_with<T: Described>(&mut self, rules: RpcRules<T>) -> &mut Self;

    /// Says how [`Rpcs`] sends a `T` that clients may not call. Without this it is reliable, on
    /// the default channel.
    fn send_with<T: Described>(&mut self, rules: RpcRules<T>) -> &mut Self;
}

impl ReplicationAppExt for App {
    fn replicate<C: Component + Described>(&mut self, audience: Audience) -> &mut Self {
        self.replicate_with(ComponentRules::<C>::new(audience))
    }

    fn replicate_with<C: Component + Described>(&mut self, rules: ComponentRules<C>) -> &mut Self {
        scripting::expose_component::<C>(self);
        crate::recording::probe_component::<C>(self);
        // At once, so that it counts as in use if the plugin that persists it has been removed.
        self.world_mut().register_component::<C>();
        rules.declare(self);
        self
    }

    fn accept<T: Described>(&mut self) -> &mut Self {
        self.accept_with(RpcRules::<T>::new())
    }

    fn accept_with<T: Described>(&mut self, rules: RpcRules<T>) -> &mut Self {
        rules.declare(self, true);
        self.add_message::<Call<T>>()
    }

    fn send_with<T: Described>(&mut self, rules: RpcRules<T>) -> &mut Self {
        rules.declare(self, false);
        self
    }
}

/// What gameplay may use even while this plugin is not running.
pub(crate) fn add_always(app: &mut App) {
    Deliveries::count_as_harmless::<Outgoing>(app.world_mut());
    app.init_resource::<ReplicationSettings>()
        .init_resource::<Outgoing>()
        .add_systems(Phase::Receive, |mut outgoing: ResMut<Outgoing>| {
            outgoing.clear()
        })
        .add_systems(Phase::Replicate, rewind::remember);
}

pub(crate) struct ReplicationPlugin;

impl Plugin for ReplicationPlugin {
    fn build(&self, app: &mut App) {
        app.insert_resource(Registry::default())
            .insert_resource(Records::default())
            .insert_resource(Sights::default())
            .add_systems(
                Phase::Receive,
                (
                    registry::follow_plugins,
                    sight::follow_links,
                    incoming::receive,
                )
                    .chain(),
            )
            .add_systems(
                Phase::Replicate,
                (
                    collect::components,
                    collect::relations,
                    tracking::track,
                    sending::send,
                )
                    .chain(),
            );
    }
}
