//! Guilds: named groups with ranks. Each is an actor, in which a game can keep state of its own.

mod requests;
mod status;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bevy_ecs::system::SystemParam;
use evershard_protocol::proto::social::GuildRequest;
pub use status::GuildStatus;

use crate::{
    base::{mail::LetterOrigin, social::*},
    prelude::*,
};

const DEFAULT_GUILD_SIZE: usize = 200;
const MAX_GUILD_SIZE: usize = 1000;
const INVITATION_DAYS: u64 = 7;
const MAX_RANKS: usize = 32;
const MAX_RANK_BYTES: usize = 64;

/// The plugins `social.guilds` and `actor.guild.members`.
#[derive(Clone)]
#[must_use]
pub struct Guilds {
    rules: GroupRules,
    policy: Policy<GuildRequest>,
}

impl Default for Guilds {
    fn default() -> Self {
        let rules = GroupRules {
            kind: GUILD,
            max_members: DEFAULT_GUILD_SIZE,
            ranks: vec![
                Rank::officer("leader"),
                Rank::officer("officer"),
                Rank::member("member"),
            ],
            invitation_lifetime: Duration::from_hours(24 * INVITATION_DAYS),
        };
        Self {
            rules,
            policy: None,
        }
    }
}

impl Guilds {
    /// The default is 200.
    ///
    /// # Panics
    ///
    /// Unless it is from 2 to 1,000.
    #[track_caller]
    pub fn max_members(mut self, max_members: usize) -> Self {
        assert!(
            (2..=MAX_GUILD_SIZE).contains(&max_members),
            "a guild can have room for 2 to {MAX_GUILD_SIZE}, not {max_members}"
        );
        self.rules.max_members = max_members;
        self
    }

    /// The ranks, highest first. The first is the leader's alone, and a newcomer gets the last. They
    /// are saved by name. The default is `leader`, `officer` and `member`.
    ///
    /// # Panics
    ///
    /// Unless there are 2 to 32, with different names of 1 to 64 bytes.
    #[track_caller]
    pub fn ranks(mut self, ranks: impl IntoIterator<Item = Rank>) -> Self {
        let mut ranks = Vec::from_iter(ranks);
        let names = ranks.iter().map(|it| &it.name);
        let names =
            BTreeSet::from_iter(names.filter(|it| (1..=MAX_RANK_BYTES).contains(&it.len())));
        assert!(
            (2..=MAX_RANKS).contains(&ranks.len()) && names.len() == ranks.len(),
            "a guild has 2 to {MAX_RANKS} ranks, with different names of 1 to {MAX_RANK_BYTES} bytes"
        );
        ranks[0].is_officer = true;
        self.rules.ranks = ranks;
        self
    }

    /// Decides which of a client's requests to grant, given its character. The error is shown to the player.
    pub fn allow(
        mut self,
        policy: impl Fn(EntityRef<'_>, &GuildRequest) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.policy = Some(Arc::new(policy));
        self
    }
}

impl Feature for Guilds {
    fn plugins(self) -> Vec<PluginSpec> {
        let (rules, is_watched) = (self.rules.clone(), false);
        vec![
            PluginSpec::new("social.guilds", GuildsPlugin(self)),
            PluginSpec::new("actor.guild.members", GroupPlugin { rules, is_watched }),
        ]
    }
}

struct GuildsPlugin(Guilds);

impl Plugin for GuildsPlugin {
    fn build(&self, app: &mut App) {
        accept_requests(app, &self.0.policy, requests::handle);
        app.insert_resource(self.0.rules.clone())
            .replicate::<GuildStatus>(Audience::Owner)
            .add_systems(PreUpdate, status::update.after(ReadNotices))
            .add_plugins(SocialPlugin);
    }
}

/// The guild that a system of a `guild` actor runs in. From `Update` on, it has this tick's changes.
#[derive(SystemParam)]
pub struct ThisGuild<'w> {
    roster: Res<'w, Roster>,
    rules: Res<'w, GroupRules>,
}

impl ThisGuild<'_> {
    /// Its name, or an empty one if none was founded here. A player chose it, so treat it as text.
    pub fn name(&self) -> &str {
        &self.roster.name
    }

    /// Each member and its rank, in the order in which they joined.
    pub fn members(&self) -> impl Iterator<Item = (CharacterId, &str)> {
        let members = self.roster.members.iter();
        members.map(|it| {
            (
                CharacterId(it.character),
                self.rules.rank_name(&self.roster, it),
            )
        })
    }

    /// The rank of a letter's sender, if that is a member.
    pub fn rank_of(&self, sender: &LetterOrigin) -> Option<&str> {
        let LetterOrigin::Character { id, .. } = sender else {
            return None;
        };
        let member = self.roster.members.iter().find(|it| it.character == id.0)?;
        Some(self.rules.rank_name(&self.roster, member))
    }

    /// The last to leave, once all have. Until the game deletes the actor, its state stays, and
    /// only that character can found a guild of this name.
    pub fn last_member(&self) -> Option<CharacterId> {
        CharacterId::from_field(self.roster.last_member)
    }
}
