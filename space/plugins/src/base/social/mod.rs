//! What parties, guilds, friends and the matchmaker have in common.
//!
//! A character's side of them all is one section, `Relations`, which names others by id alone.
//! Their names and presence are read from the store, so renames and erasures need no message.

mod chat;
mod contacts;
mod group;
mod interest;
mod membership;
mod relations;
mod requests;
mod roster;

pub(crate) use chat::Chat;
pub(crate) use contacts::{Contacts, contact_of};
use evershard_kernel::prelude::*;
use evershard_protocol::proto::{
    placement::Broadcast,
    social::{ChatLine, SocialAnswer},
    social_state::{GroupNotice, GroupRequest},
    store::{Commit, CommitAnswer},
};
pub(crate) use group::GroupPlugin;
pub use membership::JoinedGroup;
pub use relations::RELATIONS_SECTION;
pub(crate) use relations::{Progress, Relations, Social, show};
pub use requests::RequestQueue;
pub(crate) use requests::{Policy, ReadyRequest, SocialRequest, accept_requests};
pub use roster::Rank;
pub(crate) use roster::{GroupRules, Roster};

use crate::base::{PersistenceAppExt, ReplicationAppExt, RpcRules, mail::MailAppExt};

/// The kinds of actor that are groups.
pub(crate) const PARTY: &str = "party";
pub(crate) const GUILD: &str = "guild";

/// In `PreUpdate`. A character has its [`Relations`] from here on, with its groups' latest news.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ReadNotices;

/// Each feature's plugin for maps adds this, last.
pub(crate) struct SocialPlugin;

impl Plugin for SocialPlugin {
    fn build(&self, app: &mut App) {
        let read = (
            relations::add_missing,
            membership::read_notices,
            membership::read_returned,
        );
        app.persist::<Relations>(RELATIONS_SECTION)
            .init_resource::<Contacts>()
            .init_resource::<chat::Listeners>()
            .send_with(RpcRules::<SocialAnswer>::new())
            .send_with(RpcRules::<ChatLine>::new().channel(2))
            .accept_letters::<GroupNotice>()
            .accept_letters::<GroupRequest>()
            .add_message::<JoinedGroup>()
            .add_systems(PreUpdate, read.chain().in_set(ReadNotices))
            .add_systems(Last, (membership::expire_invitations, contacts::read));
    }
}

pub(in crate::base) struct SocialHooks;

impl Hooks for SocialHooks {
    fn leave(&self, world: &mut World, entity: Entity) {
        contacts::forget(world, entity);
        chat::forget(world, entity);
    }

    fn add_to_commit(&self, world: &mut World, _: &mut Commit) {
        contacts::note_commit(world);
    }

    fn committed(&self, world: &mut World, _: &CommitAnswer) {
        contacts::announce_releases(world);
    }

    fn broadcast(&self, world: &mut World, broadcast: &Broadcast) {
        contacts::hear(world, broadcast);
        chat::hear(world, broadcast);
    }
}
