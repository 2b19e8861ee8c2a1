//! Typed requests and replies between nodes. A [`Caller`] makes them, and a [`Router`] answers them.

mod caller;
mod router;

pub use caller::{CallError, Caller};
pub use router::{Failure, Router};

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use evershard_protocol::{
        calls::Call,
        proto::{
            node::{Lease, Role},
            store as s,
        },
    };

    use super::*;
    use crate::node::{Environment, Node};

    /// A dbmgr that echoes the account as the login, and hangs on account 0.
    async fn dbmgr(environment: &Environment) -> Node {
        let node = Node::new(Role::Dbmgr, environment);
        let router = Router::default().on(|request: s::IssueLogin| async move {
            match request.account {
                0 => std::future::pending().await,
                13 => Err(Failure("unlucky".into())),
                login => Ok(s::LoginIssued {
                    login,
                    ..Default::default()
                }),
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
