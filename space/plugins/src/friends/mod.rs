//! Friends, blocks and whispers. Each character keeps its own side, and tells the other by letter.

mod friendship;
mod requests;

use std::sync::Arc;

use evershard_protocol::proto::{
    social::{self, FriendRequest},
    social_state::{FriendNotice, friendship::State},
};

use crate::{
    base::{mail::MailAppExt, social::*},
    prelude::*,
};

const FEATURE: &str = "friends";

/// The plugin `social.friends`.
#[derive(Clone, Default)]
#[must_use]
pub struct Friends {
    policy: Policy<FriendRequest>,
}

impl Friends {
    /// Decides which of a client's requests to grant, given its character. The error is shown to the player.
    pub fn allow(
        mut self,
        policy: impl Fn(EntityRef<'_>, &FriendRequest) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.policy = Some(Arc::new(policy));
        self
    }
}

impl Feature for Friends {
    fn plugins(self) -> Vec<PluginSpec> {
        vec![PluginSpec::new(
            "social.friends",
            FriendsPlugin(self.policy),
        )]
    }
}

struct FriendsPlugin(Policy<FriendRequest>);

impl Plugin for FriendsPlugin {
    fn build(&self, app: &mut App) {
        accept_requests(app, &self.0, requests::handle);
        app.replicate::<FriendsStatus>(Audience::Owner)
            .accept_letters::<FriendNotice>()
            .add_systems(
                PreUpdate,
                (requests::read_notices, update).chain().after(ReadNotices),
            )
            .add_plugins(SocialPlugin);
    }
}

descriptors::wrap_message! {
    /// A character's friends and blocks, as its client sees them. It has none until there is something to tell.
    #[derive(Component)]
    pub struct FriendsStatus(social::FriendsStatus);
}

fn update(
    mut changed: Query<
        (Entity, &Character, &mut Relations, Option<&FriendsStatus>),
        Changed<Relations>,
    >,
    mut contacts: ResMut<Contacts>,
    (mut chat, mut commands): (Chat, Commands),
) {
    for (entity, character, mut relations, old) in &mut changed {
        chat.listen(entity, FEATURE, Some(character.id()));
        let Relations(relations) = &mut *relations;
        relations
            .friendships
            .retain(|&id, _| !contacts.is_deleted(id));
        relations.blocked.retain(|&id| !contacts.is_deleted(id));
        let everyone = relations.friendships.keys().chain(&relations.blocked);
        if !contacts.follow(entity, FEATURE, everyone.copied()) {
            continue;
        }
        let those = |state| {
            let all = relations.friendships.iter();
            all.filter(move |(_, it)| it.state() == state)
                .map(|(&id, _)| id)
        };
        let status = social::FriendsStatus {
            friends: those(State::Friends)
                .filter_map(|id| contacts.get(id))
                .map(contact_of)
                .collect(),
            incoming: those(State::Incoming)
                .filter_map(|id| contacts.stranger(id))
                .collect(),
            outgoing: those(State::Outgoing)
                .filter_map(|id| contacts.stranger(id))
                .collect(),
            blocked: relations
                .blocked
                .iter()
                .filter_map(|&id| contacts.stranger(id))
                .collect(),
        };
        show(&mut commands, entity, old, FriendsStatus(status));
    }
}
