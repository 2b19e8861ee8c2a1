//! Characters, and the notices of their coming and going.

use bevy_app::App;
use bevy_ecs::prelude::*;
use evershard_protocol::ids::{AccountId, CharacterId};

use crate::{building_plugin, declare_another, stable_id::StableId};

/// A player's character. Evershard spawns and despawns it; a plugin that despawns one panics.
#[derive(Component, Debug)]
#[component(immutable)]
pub struct Character {
    id: CharacterId,
    account: AccountId,
}

impl Character {
    #[doc(hidden)]
    pub fn new(id: CharacterId, account: AccountId) -> Self {
        Self { id, account }
    }

    /// The character's id, the same in every world.
    pub fn id(&self) -> CharacterId {
        self.id
    }

    /// The same id, as a reference to the character's entity.
    pub fn stable_id(&self) -> StableId {
        StableId { id: self.id.0 }
    }

    /// The account that it belongs to.
    pub fn account(&self) -> AccountId {
        self.account
    }
}

/// On a character while its client is connected.
#[derive(Component, Debug)]
#[component(storage = "SparseSet")]
pub struct Online;

/// What the client sent when it created the character. It is there during the first stay only,
/// so turn it into saved components on [`JoinCause::FirstEntry`].
#[derive(Component, Debug)]
pub struct Creation(pub Vec<u8>);

/// A character has come into the world. Its saved components are there from `PreUpdate` on.
#[derive(Message, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Joined {
    /// The character.
    pub entity: Entity,
    /// How it came.
    pub cause: JoinCause,
}

/// How a character came into a world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinCause {
    /// Nothing has been saved of it yet. It has a [`Creation`].
    FirstEntry,
    /// By a login or a teleport.
    Entered,
    /// It was here before the world was loaded again. [`Resumed`] follows when its client is back.
    Reloaded,
    /// It has come over the border from another region of this map.
    Crossed,
}

/// A character leaves at the end of this tick. What is done to it until then is saved.
#[derive(Message, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaving {
    /// The character.
    pub entity: Entity,
    /// Why it leaves.
    pub cause: LeaveCause,
}

/// Why a character leaves a world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LeaveCause {
    /// Its player asked to.
    LoggedOut,
    /// It goes to another world.
    Teleported,
    /// It had no connection for the grace period.
    TimedOut,
    /// Its account logged in with another character.
    Displaced,
    /// A plugin sent it away, or cannot read its saved data.
    Kicked,
    /// The server is stopping.
    ShutDown,
    /// It goes over the border into another region of this map.
    Crossed,
}

/// A character's connection has ended. It stays for the grace period.
#[derive(Message, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Disconnected {
    /// The character.
    pub entity: Entity,
}

/// A character that was already here has a new connection, or a fresh view on the same one.
#[derive(Message, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resumed {
    /// The character.
    pub entity: Entity,
}

/// Decides whether a new character may exist.
pub(crate) struct CreationCheck {
    pub plugin: String,
    pub check: Box<dyn Fn(&[u8]) -> Result<(), String> + Send + Sync>,
}

/// Adds character rules to an [`App`].
pub trait CharacterAppExt {
    /// Checks a new character's [`Creation`] bytes before its first entry. An error is shown to
    /// its player, and the character is deleted, so that its name and its slot are free again.
    fn check_creation(
        &mut self,
        check: impl Fn(&[u8]) -> Result<(), String> + Send + Sync + 'static,
    ) -> &mut Self;
}

impl CharacterAppExt for App {
    fn check_creation(
        &mut self,
        check: impl Fn(&[u8]) -> Result<(), String> + Send + Sync + 'static,
    ) -> &mut Self {
        let (plugin, check) = (building_plugin(self), Box::new(check));
        declare_another(self, "a creation check", CreationCheck { plugin, check });
        self
    }
}
