//! Names, owners and summaries.

use bevy_ecs::{lifecycle::HookContext, world::DeferredWorld};
use evershard_kernel::prelude::*;
use evershard_protocol::{names, proto::builtin};

use super::{Audience, ComponentRules, SectionType, descriptors::described_as};

/// An account's list of characters is one frame.
const MAX_SUMMARY_BYTES: usize = 16 << 10;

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

described_as!(Name, builtin::Name);

/// The character that an entity belongs to, which need not be in the world. A character owns
/// itself. It is saved with a saved entity.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner(pub StableId);

/// What the login's character list shows of a character, such as its level. The plugin that makes
/// one of over 16 KiB panics.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
#[component(on_insert = refuse_oversize_summary)]
pub struct Summary(pub Vec<u8>);

impl Summary {
    pub(crate) fn check_size(&self) -> Result<(), Rejection> {
        match self.0.len() {
            ..=MAX_SUMMARY_BYTES => Ok(()),
            bytes => {
                Err(format!("a Summary has {bytes} bytes; the limit is {MAX_SUMMARY_BYTES}").into())
            }
        }
    }
}

fn refuse_oversize_summary(world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(Err(message)) = world.get(entity).map(Summary::check_size) {
        panic!("{message}");
    }
}

pub(super) fn add(app: &mut App) {
    ComponentRules::<Name>::new(Audience::InRange).declare(app);
    SectionType::companion("evershard.owner", |owner: &Owner| owner.0, Owner).declare(app);
    SectionType::companion("evershard.name", Name::clone, |name| name).declare(app);
}
