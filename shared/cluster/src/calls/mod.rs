//! Typed requests and replies between nodes. A [`Caller`] makes them, a [`Router`] answers
//! them, and the table below says which there are.

mod caller;
mod router;

pub use caller::{CallError, Caller};
use evershard_protocol::proto::{
    inspection as i, node as n, node::Role, placement as p, recording as r, services, store as s,
};
use prost::Message;
pub use router::{Failure, Router};

/// A request that one role answers.
pub trait Call: Message + Default + 'static {
    /// Its name on the link.
    const METHOD: &'static str;
    /// Who answers it.
    const ROLE: Role;
    /// Whether it does no harm to make it twice, even if the first arrives last. If its node
    /// fails, another is asked.
    const REPEATABLE: bool = false;
    /// The answer.
    type Reply: Message + Default + 'static;
}

macro_rules! calls {
    ($($role:ident { $($package:ident::$request:ident -> $reply:ty $([$flag:ident])?,)* })*) => {$($(
        impl Call for $package::$request {
            const METHOD: &'static str = stringify!($request);
            const ROLE: Role = Role::$role;
            $(const $flag: bool = true;)?
            type Reply = $reply;
        }
    )*)*};
}

calls! {
    Dbmgr {
        n::Identify -> n::Done [REPEATABLE],
        s::FindDbmgr -> s::DbmgrFound [REPEATABLE],
        s::CreateAccount -> s::AccountFound,
        s::FindAccount -> s::AccountFound [REPEATABLE],
        s::LinkAccount -> s::AccountFound [REPEATABLE],
        s::ListCharacters -> s::CharacterList [REPEATABLE],
        s::CreateCharacter -> s::CharacterChanged,
        s::DeleteCharacter -> s::CharacterChanged,
        s::IssueLogin -> s::LoginIssued [REPEATABLE],
        s::FindCharacter -> s::Whereabouts [REPEATABLE],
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
        s::Commit -> s::CommitAnswer,
        s::StageCommitPart -> n::Done [REPEATABLE],
        s::GrantLetter -> s::LetterGranted [REPEATABLE],
        s::ReadStandings -> services::Standings [REPEATABLE],
        s::FindMatches -> services::MatchList [REPEATABLE],
        s::ReserveSeat -> s::SeatReserved [REPEATABLE],
        s::ReadPluginRules -> s::PluginRules [REPEATABLE],
        s::WritePluginRule -> s::PluginRules,
        s::ListPluginRules -> s::ScopedRules [REPEATABLE],
        s::RollBackScript -> n::Done,
        s::ListScripts -> s::Scripts [REPEATABLE],
        s::ListScriptVersions -> s::ScriptVersions [REPEATABLE],
    }
    Appmgr {
        p::FindWorld -> p::Placed [REPEATABLE],
        p::FindSeat -> p::Placed [REPEATABLE],
        p::LocateWorld -> p::Placed [REPEATABLE],
        p::MigrateWorld -> p::Placed,
        p::ChangePlugin -> p::PluginsChanged,
    }
    Space {
        p::HostWorld -> p::Hosted,
        p::StopWorld -> p::Stopped,
        p::ReportWorlds -> p::WorldReports,
        p::CheckPluginChange -> p::PluginsChanged,
        p::SyncPlugins -> p::WorldReport,
        p::HandOver -> p::HandedOver,
        p::KickPlayer -> n::Done,
        p::EncodeLetter -> p::LetterEncoded,
        p::Broadcasts -> n::Done,
        r::StartRecording -> r::RecordingStarted,
        r::ListRecordings -> r::Recordings,
        r::StopRecording -> r::Recordings,
        r::ReadRecording -> r::RecordingPage,
        i::DescribeCatalog -> i::Catalog,
        i::DescribeMap -> i::Layout,
        i::ListEntities -> i::Entities,
        i::InspectEntity -> i::EntityComponents,
        // Game gateways answer it too.
        n::Drain -> n::Done,
    }
    Game {
        n::Announce -> n::Done,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use evershard_protocol::proto::node::Lease;

    use super::*;
    use crate::node::{Environment, Node};

    /// A dbmgr that echoes the account as the login, and hangs on account 0.
    async fn dbmgr(environment: &Environment) -> Node {
        let node = Node::new(Role::Dbmgr, environment);
        let router = Router::default().on(|request: s::IssueLogin| async move {
            match request.account {
                0 => std::future::pending().await,
                13 => Err(Failure("unlucky".into())),
                login => Ok(s::LoginIssued { login, ban: None }),
            }
        });
        let address = router.listen(&node).await.unwrap();
        node.keep_lease(move || Lease {
            address: address.clone(),
            ..Lease::default()
        })
        .await;
        node
    }

    fn issue(account: u64) -> s::IssueLogin {
        s::IssueLogin {
            account,
            character: 1,
        }
    }

    #[tokio::test(start_paused = true)]
    async fn each_way_to_fail_is_told_apart() {
        let environment = Environment::simulated(1);
        let caller = Caller::new(&Node::new(Role::Login, &environment));
        assert!(matches!(
            caller.call(&issue(1)).await,
            Err(CallError::NoNode(Role::Dbmgr))
        ));
        dbmgr(&environment).await;
        assert_eq!(caller.call(&issue(7)).await.unwrap().login, 7);
        assert!(
            matches!(caller.call(&issue(13)).await, Err(CallError::Failed(why)) if why == "unlucky")
        );
        assert!(matches!(
            caller.call(&issue(0)).await,
            Err(CallError::NoAnswer(_))
        ));
        assert!(matches!(
            caller.call(&s::ListWorlds::default()).await,
            Err(CallError::Failed(_))
        ));
    }

    /// Makes a call to a dbmgr that never answers and loses its lease, while another starts.
    async fn call_a_frozen_node<C: Call>(request: C) -> Result<C::Reply, CallError> {
        let environment = Environment::simulated(1);
        let node = Node::new(Role::Login, &environment);
        let frozen = Router::default().on(|_: C| std::future::pending());
        let lease = Lease {
            role: Role::Dbmgr.into(),
            address: frozen.listen(&node).await.unwrap(),
            ..Lease::default()
        };
        let leased = node.directory.put_lease(lease, Duration::from_secs(1));
        leased.await.unwrap();
        let caller = Caller::new(&node).with_timeout(Duration::MAX);
        let (first, _) = tokio::join!(biased; caller.call(&request), dbmgr(&environment));
        assert_eq!(caller.call(&issue(1)).await.unwrap().login, 1);
        first
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_is_given_up_once_its_node_has_lost_its_lease_and_another_runs() {
        let answer = call_a_frozen_node(s::CreateAccount::default()).await;
        assert!(matches!(answer, Err(CallError::NoAnswer(_))));
    }

    #[tokio::test(start_paused = true)]
    async fn a_repeatable_call_is_answered_by_the_other_instead() {
        assert_eq!(call_a_frozen_node(issue(7)).await.unwrap().login, 7);
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_moves_on_from_a_dead_node() {
        let environment = Environment::simulated(1);
        let caller = Caller::new(&Node::new(Role::Login, &environment));
        let first = dbmgr(&environment).await;
        caller.call(&issue(1)).await.unwrap();
        dbmgr(&environment).await;
        first.kill();
        tokio::time::sleep(Duration::from_millis(1)).await;
        assert_eq!(caller.call(&issue(2)).await.unwrap().login, 2);
    }
}
