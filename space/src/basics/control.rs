//! What a system can ask of the host.

use bevy_app::App;
use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::CharacterId,
    proto::{placement::ChangePlugin, store::Scope},
};

use super::{
    Character, Destination, WorldInfo,
    travel::{self, Arrival, Trip},
};
use crate::{
    handlers,
    plugin_host::Phase,
    replication::{Origin, Outgoing},
    world::{Quest, commits::SaveSchedule},
};

/// Teleports and kicks characters, saves early, and changes plugins.
#[derive(Resource, Default)]
pub struct WorldControl {
    wishes: Vec<Wish>,
    orders: Vec<Order>,
}

/// Which worlds a change of plugins is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PluginScope {
    /// The world that asks.
    ThisWorld,
    /// Every world of a map, now and later.
    Map(String),
    /// Every world, now and later.
    Everywhere,
}

/// How a change that this world asked for has ended.
#[derive(Message, Clone, Debug, PartialEq, Eq)]
pub struct PluginChanged {
    /// The plugin.
    pub name: String,
    /// The error says why it was refused.
    pub result: Result<(), String>,
}

enum Wish {
    /// With the call that asked for it, which gameplay may yet refuse.
    Travel(Entity, Trip, Option<Origin>),
    Kick(Entity, String),
    Save,
    Plugin {
        name: String,
        scope: PluginScope,
        enabled: bool,
    },
}

/// A wish, in the host's terms.
pub(crate) enum Order {
    Leave {
        character: CharacterId,
        quest: Quest,
        arrival: Arrival,
    },
    Kick {
        character: CharacterId,
        reason: String,
    },
    ChangePlugin(ChangePlugin),
}

impl WorldControl {
    /// Sends a character to a map, on the same connection. It plays on here until the destination
    /// is ready. A point on this map just moves it there. A [`TeleportEnded`](super::TeleportEnded)
    /// follows.
    pub fn teleport(&mut self, character: Entity, destination: Destination) {
        self.travel(character, Trip::Map(destination), None);
    }

    /// Saves a character and ends its login. Its player sees the reason.
    pub fn kick(&mut self, character: Entity, reason: impl Into<String>) {
        self.wishes.push(Wish::Kick(character, reason.into()));
    }

    /// Commits this tick, or the first one after the commit in flight, instead of within a second.
    pub fn save_now(&mut self) {
        self.wishes.push(Wish::Save);
    }

    /// Does what `ctl plugin add` does. A [`PluginChanged`] follows.
    pub fn add_plugin(&mut self, name: impl Into<String>, scope: PluginScope) {
        self.wishes.push(Wish::Plugin {
            name: name.into(),
            scope,
            enabled: true,
        });
    }

    /// Does what `ctl plugin remove` does, without `--force`. A [`PluginChanged`] follows.
    pub fn remove_plugin(&mut self, name: impl Into<String>, scope: PluginScope) {
        self.wishes.push(Wish::Plugin {
            name: name.into(),
            scope,
            enabled: false,
        });
    }

    pub(super) fn travel(&mut self, character: Entity, trip: Trip, call: Option<Origin>) {
        self.wishes.push(Wish::Travel(character, trip, call));
    }

    /// Whether a trip was asked for in this tick.
    pub(super) fn has_trip_for(&self, character: Entity) -> bool {
        (self.wishes.iter()).any(|wish| matches!(wish, Wish::Travel(it, ..) if *it == character))
    }

    pub(crate) fn take_orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.orders)
    }
}

fn grant_wishes(world: &mut World) {
    for wish in std::mem::take(&mut world.resource_mut::<WorldControl>().wishes) {
        let order = match wish {
            Wish::Travel(.., Some(call)) if world.resource::<Outgoing>().has_refused(&call) => None,
            Wish::Travel(entity, trip, _) => travel::begin(world, entity, trip),
            Wish::Kick(entity, reason) => {
                world.get::<Character>(entity).map(|character| Order::Kick {
                    character: character.id(),
                    reason,
                })
            }
            Wish::Save => {
                world.resource_mut::<SaveSchedule>().wanted = true;
                None
            }
            Wish::Plugin {
                name,
                scope,
                enabled,
            } => {
                let scope = Some(match scope {
                    PluginScope::ThisWorld => Scope {
                        world: world.resource::<WorldInfo>().id().0,
                        ..Scope::default()
                    },
                    PluginScope::Map(map) => Scope {
                        map,
                        ..Scope::default()
                    },
                    PluginScope::Everywhere => Scope::default(),
                });
                Some(Order::ChangePlugin(ChangePlugin {
                    scope,
                    name,
                    enabled,
                    ..ChangePlugin::default()
                }))
            }
        };
        world.resource_mut::<WorldControl>().orders.extend(order);
    }
}

pub(super) fn add(app: &mut App) {
    // First in `Phase::Save`, since this plugin is first in the catalog.
    app.add_message::<PluginChanged>().add_systems(
        Phase::Save,
        (handlers::withdraw_unhandled, grant_wishes).chain(),
    );
}
