//! Parties, guilds, friends and the matchmaker. Add each with [`Game::feature`](crate::Game::feature).
//!
//! ```
//! use evershard::{prelude::*, social::*};
//!
//! let mut world = TestWorld::new().with_feature(Friends::default());
//! let (ada, bob) = (world.join("ada"), world.join("bob"));
//! for (player, other) in [(ada, "bob"), (bob, "ada")] {
//!     let action = Some(friend_request::Action::Add(other.into()));
//!     world.call(player, FriendRequest { id: 1, action });
//! }
//! world.run_until(|world| world.get::<FriendsStatus>(ada).is_some_and(|it| it.friends.len() == 1));
//! ```

pub use evershard_plugins::{
    base::social::{JoinedGroup, Rank, RequestQueue},
    friends::{Friends, FriendsStatus},
    guilds::{GuildStatus, Guilds, ThisGuild},
    matchmaker::{Matchmaker, Queue, QueueStatus},
    parties::{Parties, PartyStatus},
};
pub use evershard_protocol::proto::social::{
    ChatLine, Contact, EnterQueue, FoundGuild, FriendRequest, GuildInvitation, GuildMember,
    GuildRequest, GuildRoster, PartyRequest, QueueRequest, SetRank, SocialAnswer, WhisperTo,
    chat_line, friend_request, guild_request, party_request, queue_request, queue_status,
};
