//! Which requests nodes make of each other, who answers them, and with what.

use prost::Message;

use crate::proto::{
    accounts as a, actors, fleet, inspection as i, layout,
    node::{self as n, Role},
    operators as o, placement as p, recording as r, social_state, store as s,
};

/// What a caller needs to know of a [`Call`] whose message is already encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    /// Its name on the link.
    pub name: &'static str,
    /// Who answers it.
    pub role: Role,
    /// Whether it does no harm to make it twice, even if the first arrives last. If its node
    /// fails, another is asked.
    pub repeatable: bool,
}

/// A request that one role answers.
pub trait Call: Message + Default + 'static {
    /// How it is made.
    const METHOD: Method;
    /// The answer.
    type Reply: Message + Default + 'static;
}

/// Declares calls. A service does so beside its other messages.
macro_rules! calls {
    ($($role:ident { $($package:ident::$request:ident -> $reply:ty $([$flag:ident])?,)* })*) => {$($(
        impl $crate::calls::Call for $package::$request {
            const METHOD: $crate::calls::Method = $crate::calls::Method {
                name: stringify!($request),
                role: $crate::proto::node::Role::$role,
                repeatable: !stringify!($($flag)?).is_empty(),
            };
            type Reply = $reply;
        }
    )*)*};
}
pub(crate) use calls;

calls! {
    Dbmgr {
        n::Identify -> n::Done [REPEATABLE],
        s::FindDbmgr -> s::DbmgrFound [REPEATABLE],
        s::CreateAccount -> s::AccountFound,
        s::FindAccount -> s::AccountFound [REPEATABLE],
        s::LinkAccount -> s::AccountFound [REPEATABLE],
        a::ReadAccount -> s::AccountFound [REPEATABLE],
        a::SetPassword -> a::PasswordSet,
        a::PutResetCode -> s::AccountFound,
        a::ConvertGuest -> s::AccountFound,
        a::SetRole -> s::CharacterChanged,
        a::RenameCharacter -> s::CharacterChanged,
        a::MoveToSpawn -> s::CharacterChanged,
        a::ReadStoredAccount -> a::StoredAccount [REPEATABLE],
        a::DeleteAccount -> s::CharacterChanged [REPEATABLE],
        a::FindErasure -> a::ErasureFound [REPEATABLE],
        o::AddOperator -> o::Operators,
        o::RemoveOperator -> o::Operators,
        o::ListOperators -> o::Operators [REPEATABLE],
        o::WriteAudit -> n::Done [REPEATABLE],
        o::ReadAudit -> o::AuditEntries [REPEATABLE],
        s::ListCharacters -> s::CharacterList [REPEATABLE],
        s::CreateCharacter -> s::CharacterChanged [REPEATABLE],
        s::DeleteCharacter -> s::CharacterChanged,
        s::IssueLogin -> s::LoginIssued [REPEATABLE],
        s::FindCharacter -> s::Whereabouts [REPEATABLE],
        s::FindPlace -> s::PlaceFound [REPEATABLE],
        s::FindCharacterNamed -> s::CharacterNamed [REPEATABLE],
        social_state::ReadProfiles -> social_state::Profiles [REPEATABLE],
        s::FindPlayer -> s::Players [REPEATABLE],
        s::ListPlayers -> s::Players [REPEATABLE],
        s::ListBans -> s::Bans [REPEATABLE],
        s::EndLogins -> s::LoginIssued,
        s::SetBan -> n::Done,
        s::ListWorlds -> s::WorldList [REPEATABLE],
        s::OpenWorld -> s::WorldFound [REPEATABLE],
        s::PlaceWorld -> s::WorldFound [REPEATABLE],
        s::LoadWorld -> s::WorldLoaded,
        s::ReadEntities -> s::WorldPage [REPEATABLE],
        s::ReadCharacters -> s::WorldPage [REPEATABLE],
        s::CloseWorld -> s::WorldFound,
        layout::ReadLayout -> layout::Layout [REPEATABLE],
        layout::BeginLayoutChange -> layout::Layout,
        layout::ContinueLayoutChange -> layout::Layout [REPEATABLE],
        s::Commit -> s::CommitAnswer,
        s::StageCommitPart -> n::Done [REPEATABLE],
        s::GrantLetter -> s::LetterGranted [REPEATABLE],
        actors::ListActors -> s::WorldList [REPEATABLE],
        actors::ListActorSpaces -> actors::ActorSpaces [REPEATABLE],
        actors::ListDueActors -> actors::DueActors [REPEATABLE],
        actors::BlameLetters -> n::Done,
        actors::ListDeadLetters -> actors::DeadLetters [REPEATABLE],
        actors::ResolveDeadLetter -> actors::DeadLetters,
        s::ReserveGroupSeats -> s::SeatReserved [REPEATABLE],
        s::ReserveSeat -> s::SeatReserved [REPEATABLE],
        s::ReadPluginRules -> s::PluginRules [REPEATABLE],
        s::WritePluginRule -> s::PluginRules,
        s::ListPluginRules -> s::ScopedRules [REPEATABLE],
        s::RollBackSource -> n::Done,
        s::ListSources -> s::Sources [REPEATABLE],
        s::ListSourceVersions -> s::SourceVersions [REPEATABLE],
        s::ReadSource -> s::Source [REPEATABLE],
    }
    Appmgr {
        p::FindWorld -> p::Placed [REPEATABLE],
        p::FindSeat -> p::Placed [REPEATABLE],
        actors::FindActor -> p::Placed [REPEATABLE],
        p::LocateWorld -> p::Placed [REPEATABLE],
        a::Disconnect -> n::Done [REPEATABLE],
        a::ExportAccount -> a::AccountExported [REPEATABLE],
        a::EraseAccount -> n::Done [REPEATABLE],
        p::MigrateWorld -> p::Placed,
        fleet::SizeFleet -> fleet::FleetSize,
        fleet::ListMoves -> fleet::Moves,
        p::ChangePlugin -> p::PluginsChanged,
    }
    Space {
        p::HostWorld -> p::Hosted,
        p::StopWorld -> p::Stopped,
        p::ReportWorlds -> p::WorldReports,
        p::CheckPluginChange -> p::PluginsChanged,
        p::SyncPlugins -> p::WorldReport,
        p::HandOver -> p::HandedOver,
        fleet::ReportCosts -> fleet::Costs,
        fleet::Retire -> n::Done,
        p::KickPlayer -> n::Done,
        p::EncodeLetter -> p::LetterEncoded,
        p::Broadcasts -> n::Done,
        actors::Nudge -> actors::Nudged,
        actors::AnnounceRules -> n::Done,
        actors::Question -> actors::Answer,
        actors::ReadPublications -> actors::Publications,
        r::StartRecording -> r::RecordingStarted,
        r::ListRecordings -> r::Recordings,
        r::StopRecording -> r::Recordings,
        r::ReadRecording -> r::RecordingPage,
        i::DescribeCatalog -> i::Catalog,
        a::DecodeStored -> a::StoredDecoded,
        a::DescribeLetters -> a::LetterSchemas,
        i::DescribeMap -> i::Layout,
        i::ListTableFiles -> i::TableFiles,
        i::ListEntities -> i::Entities,
        i::InspectEntity -> i::EntityComponents,
        // Game gateways answer it too.
        n::Drain -> n::Done,
    }
    Game {
        n::Announce -> n::Done,
    }
}
