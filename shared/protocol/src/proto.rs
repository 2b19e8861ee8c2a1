//! The messages of `proto/*.proto`, which document them.

#![allow(missing_docs, clippy::large_enum_variant)]

use std::time::Duration;

use crate::ids::StoreId;

/// The version of everything that clients speak. A gateway refuses any other.
pub const PROTOCOL_VERSION: u32 = 2;

macro_rules! packages {
    ($($package:ident),*) => {$(
        pub mod $package {
            include!(concat!(env!("OUT_DIR"), "/evershard.", stringify!($package), ".rs"));
        }
    )*};
}
packages!(
    login,
    accounts,
    operators,
    fleet,
    layout,
    game,
    world,
    node,
    store,
    placement,
    actors,
    deletion,
    relay,
    recording,
    inspection,
    builtin,
    authority,
    services,
    social,
    social_state
);

/// An encoded `FileDescriptorSet` with `recording.proto` and all that it imports.
pub const RECORDING_DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recording.bin"));

/// A protobuf message that can describe itself, so that a client can read it without its
/// generated type. A game's build script implements this for each of its messages.
pub trait Described: prost::Name + Default + Clone + 'static {
    /// An encoded `FileDescriptorSet` with the message's file and all that it imports.
    const DESCRIPTORS: &'static [u8];
}

macro_rules! describe {
    ($package:ident: $($message:ident),*) => {$(
        impl Described for $package::$message {
            const DESCRIPTORS: &'static [u8] =
                include_bytes!(concat!(env!("OUT_DIR"), "/", stringify!($package), ".bin"));
        }
    )*};
}
describe!(builtin: MoveTo, MoveTo3d, WalkPath, Steer, Stop, Enter, Name, Blocks);
describe!(deletion: CharacterDeleted);
describe!(authority: Authorities, AuthorityTerm, WriteDelegated);
describe!(authority: AcceptAuthority, RequestAuthority, ReleaseAuthority);
describe!(services: ShowStandings, Standings, Achievements);
describe!(services: SearchMatches, MatchList, MatchInfo, CreateMatch, JoinMatch);
describe!(social: PartyRequest, GuildRequest, FriendRequest, QueueRequest, SocialAnswer, ChatLine);
describe!(social: PartyStatus, GuildStatus, FriendsStatus, QueueStatus);
describe!(social_state: Relations, Roster, ReadRoster, GroupRequest, GroupNotice, FriendNotice);
describe!(social_state: Ticket, Lineup, TicketRequest, TicketState);

macro_rules! debug_without_fields {
    ($($message:ty),*) => {$(
        impl std::fmt::Debug for $message {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($message)).finish_non_exhaustive()
            }
        }
    )*};
}
debug_without_fields!(
    login::Credentials,
    login::Guest,
    login::IdentityToken,
    login::ResetPassword,
    login::ChangePassword,
    login::Erase,
    accounts::SetPassword,
    accounts::set_password::Proof,
    login::SignedIn,
    login::Selected,
    game::Hello,
    game::hello::Proof,
    game::Welcome,
    store::CreateAccount,
    store::Account
);

impl node::Role {
    /// Every role that a node can have.
    pub const ALL: [Self; 5] = [
        Self::Login,
        Self::Game,
        Self::Space,
        Self::Appmgr,
        Self::Dbmgr,
    ];

    /// The role as users type it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "unknown",
            Self::Login => "login",
            Self::Game => "game",
            Self::Space => "space",
            Self::Appmgr => "appmgr",
            Self::Dbmgr => "dbmgr",
        }
    }
}

impl node::Cluster {
    /// One that starts now.
    pub fn founded(store: StoreId, unix_time: Duration) -> Self {
        Self {
            store: store.0,
            founded_ms: unix_time.as_millis().try_into().unwrap_or(u64::MAX),
            age_ms: 0,
        }
    }

    /// Its time, counted from the Unix epoch.
    pub fn time(&self) -> Duration {
        Duration::from_millis(self.founded_ms.saturating_add(self.age_ms))
    }
}
