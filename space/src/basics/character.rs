//! Characters, and the notices of their coming and going.

use std::sync::Arc;

use bevy_app::App;
use bevy_ecs::{lifecycle::HookContext, prelude::*, world::DeferredWorld};
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    names,
    proto::{Described, builtin},
};

use super::StableId;
use crate::{
    persistence::{SectionType, declare_section},
    plugin_host::{building_plugin, declare},
    replication::{Audience, ReplicationAppExt},
};

/// An account's list of characters is one frame.
const MAX_SUMMARY_BYTES: usize = 16 << 10;

/// A player's character. Evershard spawns and despawns it; a plugin that despawns one panics.
#[derive(Component, Debug)]
#[component(immutable)]
pub struct Character {
    id: CharacterId,
    account: AccountId,
}

impl Character {
    pub(crate) fn new(id: CharacterId, account: AccountId) -> Self {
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

/// What an entity is called, seen by all in range. Every character has one.
#[derive(Component, Clone, PartialEq, Eq, prost::Message)]
pub struct Name {
    /// A player chose it, so treat it as text.
    #[prost(string, tag = "1")]
    pub name: String,
}

impl Name {
    /// Whether a player who typed this means this name, as logins and mail judge it: letter case,
    /// Unicode form and surrounding space do not count.
    pub fn matches(&self, typed: &str) -> bool {
        names::are_same(&self.name, typed)
    }
}

impl prost::Name for Name {
    const NAME: &'static str = builtin::Name::NAME;
    const PACKAGE: &'static str = builtin::Name::PACKAGE;
}

impl Described for Name {
    const DESCRIPTORS: &'static [u8] = builtin::Name::DESCRIPTORS;
}

/// The character that an entity belongs to, which need not be in the world. A character owns
/// itself. It is saved with a saved entity.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner(pub StableId);

/// On a character while its client is connected.
#[derive(Component, Debug)]
pub struct Online;

/// What the client sent when it created the character. It is there during the first stay only,
/// so turn it into saved components on [`JoinCause::FirstEntry`].
#[derive(Component, Debug)]
pub struct Creation(pub Vec<u8>);

/// What the login's character list shows of a character, such as its level. The plugin that makes
/// one of over 16 KiB panics.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
#[component(on_insert = refuse_oversize_summary)]
pub struct Summary(pub Vec<u8>);

impl Summary {
    pub(crate) fn check_size(&self) -> Result<(), String> {
        match self.0.len() {
            ..=MAX_SUMMARY_BYTES => Ok(()),
            bytes => Err(format!(
                "a Summary has {bytes} bytes; the limit is {MAX_SUMMARY_BYTES}"
            )),
        }
    }
}

fn refuse_oversize_summary(world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(Err(message)) = world.get(entity).map(Summary::check_size) {
        panic!("{message}");
    }
}

/// Whether the store still has creation data or an arrival point that the world has acted on.
#[derive(Component)]
pub(crate) struct Unsettled {
    pending: bool,
    /// Sections have taken their place, so the store can forget them.
    pub saved: bool,
}

impl Unsettled {
    pub fn new(pending: bool) -> Self {
        Self {
            pending,
            saved: false,
        }
    }

    /// Returns true once, when it is time to tell the store.
    pub fn settle(&mut self) -> bool {
        self.saved && std::mem::take(&mut self.pending)
    }
}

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
pub(crate) struct CreationCheck(pub Box<dyn Fn(&[u8]) -> Result<(), String> + Send + Sync>);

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
        let plugin = building_plugin(self).unwrap_or_default();
        let key = format!(
            "the creation check {} of `{plugin}`",
            std::any::type_name_of_val(&check)
        );
        let check = CreationCheck(Box::new(check));
        declare(self, key, String::new(), Arc::new(check));
        self
    }
}

pub(super) fn add(app: &mut App) {
    app.add_message::<Joined>()
        .add_message::<Leaving>()
        .add_message::<Disconnected>()
        .add_message::<Resumed>()
        .replicate::<Name>(Audience::InRange);
    declare_section(
        app,
        SectionType::companion("evershard.owner", |owner: &Owner| owner.0, Owner),
    );
    declare_section(
        app,
        SectionType::companion("evershard.name", |name: &Name| name.clone(), |name| name),
    );
}
