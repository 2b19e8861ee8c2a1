//! Parties: a few characters who travel together. Each is an actor, which its members' worlds watch.

mod requests;
mod status;

use std::{sync::Arc, time::Duration};

use evershard_protocol::proto::{social::PartyRequest, social_state};
pub use status::PartyStatus;

use crate::{
    base::{actors::ActorAppExt, social::*},
    prelude::*,
};

const DEFAULT_PARTY_SIZE: usize = 5;
const MAX_PARTY_SIZE: usize = 100;
const INVITATION_LIFETIME: Duration = Duration::from_secs(120);

/// The plugins `social.parties` and `actor.party.members`.
#[derive(Clone)]
#[must_use]
pub struct Parties {
    max_members: usize,
    policy: Policy<PartyRequest>,
}

impl Default for Parties {
    fn default() -> Self {
        Self {
            max_members: DEFAULT_PARTY_SIZE,
            policy: None,
        }
    }
}

impl Parties {
    /// The default is 5.
    ///
    /// # Panics
    ///
    /// Unless it is from 2 to 100.
    #[track_caller]
    pub fn max_members(self, max_members: usize) -> Self {
        assert!(
            (2..=MAX_PARTY_SIZE).contains(&max_members),
            "a party can have room for 2 to {MAX_PARTY_SIZE}, not {max_members}"
        );
        Self {
            max_members,
            ..self
        }
    }

    /// Decides which of a client's requests to grant, given its character. The error is shown to the player.
    pub fn allow(
        mut self,
        policy: impl Fn(EntityRef<'_>, &PartyRequest) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.policy = Some(Arc::new(policy));
        self
    }
}

impl Feature for Parties {
    fn plugins(self) -> Vec<PluginSpec> {
        let rules = GroupRules {
            kind: PARTY,
            max_members: self.max_members,
            ranks: vec![Rank::officer(requests::LEADER), Rank::member("member")],
            invitation_lifetime: INVITATION_LIFETIME,
        };
        vec![
            PluginSpec::new("social.parties", PartiesPlugin(self.policy)),
            PluginSpec::new(
                "actor.party.members",
                GroupPlugin {
                    rules,
                    is_watched: true,
                },
            ),
        ]
    }
}

struct PartiesPlugin(Policy<PartyRequest>);

impl Plugin for PartiesPlugin {
    fn build(&self, app: &mut App) {
        accept_requests(app, &self.0, requests::handle);
        let follow = (status::follow, status::update, status::rejoin);
        app.replicate::<PartyStatus>(Audience::Owner)
            .watch::<social_state::Roster>()
            .add_systems(PreUpdate, follow.chain().after(ReadNotices))
            .add_plugins(SocialPlugin);
    }
}
