//! Nodes together: failures, and the clusters that they form.

use evershard_protocol::{
    ids::{StoreId, WorldId},
    proto::{
        node::{Cluster, Done, Identify, Lease, Route},
        store::ListWorlds,
    },
};
use tokio::time::sleep;

use super::*;
use crate::calls::{CallError, Caller, Router};

const MINUTE: Duration = Duration::from_secs(60);

async fn serve(node: &Node) -> String {
    let router = Router::default().on(async |_: Identify| Ok(Done {}));
    let address = router.listen(node).await.unwrap();
    let lease = Lease {
        address: address.clone(),
        ..Lease::default()
    };
    node.keep_lease(move || lease.clone()).await;
    address
}

async fn dbmgr(environment: &Environment, store: u64) -> Result<Node, ClusterConflict> {
    let node = Node::new(Role::Dbmgr, environment);
    node.join_cluster(StoreId(store)).await?;
    serve(&node).await;
    Ok(node)
}

async fn space(environment: &Environment) -> Node {
    let node = Node::new(Role::Space, environment);
    serve(&node).await;
    node
}

fn conflict(ours: u64, theirs: u64) -> Option<ClusterConflict> {
    let (ours, theirs) = (StoreId(ours), StoreId(theirs));
    Some(ClusterConflict(OtherStore { ours, theirs }))
}

#[tokio::test(start_paused = true)]
async fn a_panic_fails_the_node_unless_its_task_is_isolated() {
    let node = Node::new(Role::Dbmgr, &Environment::simulated(1));
    node.spawn_isolated(async { panic!("one call") });
    sleep(MINUTE).await;
    assert!(node.failure().is_none());
    node.spawn(async { panic!("the commit queue") });
    let failure = node.failed().await.to_string();
    assert_eq!(
        failure,
        "the dbmgr cannot go on: a task panicked: the commit queue"
    );
}

#[tokio::test(start_paused = true)]
async fn a_dbmgr_of_another_store_is_refused_while_any_node_of_the_cluster_lives() {
    let environment = Environment::simulated(1);
    let (first, old) = (dbmgr(&environment, 1).await, space(&environment).await);
    old.membership().known().await;
    assert_eq!(dbmgr(&environment, 2).await.err(), conflict(2, 1));
    first.unwrap().kill();
    sleep(MINUTE).await;
    assert_eq!(dbmgr(&environment, 2).await.err(), conflict(2, 1));

    // Leases that are left behind neither refuse a dbmgr nor bind a new node.
    let last = dbmgr(&environment, 1).await.unwrap();
    [last, old].iter().for_each(Node::kill);
    let new = space(&environment).await;
    dbmgr(&environment, 2).await.unwrap();
    new.membership().known().await;
    assert_eq!(new.membership().store(), Some(StoreId(2)));
}

#[tokio::test(start_paused = true)]
async fn dbmgrs_that_start_together_never_serve_two_stores() {
    let environment = Environment::simulated(1);
    let (one, two) = tokio::join!(biased; dbmgr(&environment, 1), dbmgr(&environment, 2));
    assert!(one.is_err() || two.is_err());

    let environment = Environment::simulated(2);
    let (one, two) = tokio::join!(biased; dbmgr(&environment, 1), dbmgr(&environment, 1));
    assert!(one.is_ok() && two.is_ok());
}

#[tokio::test(start_paused = true)]
async fn clusters_that_meet_share_nothing_and_the_younger_fails() {
    let environment = Environment::simulated(1);
    let older = dbmgr(&environment, 1).await.unwrap();
    sleep(MINUTE).await;
    let younger = Node::new(Role::Dbmgr, &environment);
    let founded = Cluster::founded(StoreId(2), younger.clock.unix_time());
    younger.membership().meet(Some(founded)).unwrap();
    let address = serve(&younger).await;
    let route = Route {
        world: 1,
        ..Route::default()
    };
    (younger.directory.put_route(route.clone(), MINUTE).await).unwrap();

    assert_eq!(
        younger.directory.route(WorldId(1)).await.unwrap(),
        Some(route)
    );
    assert_eq!(older.directory.route(WorldId(1)).await.unwrap(), None);
    assert_eq!(older.directory.leases(Role::Dbmgr).await.unwrap().len(), 1);
    let answer = Caller::new(&older).call_at(&address, &Identify {}).await;
    assert!(
        matches!(&answer, Err(CallError::Unreachable(why)) if why.0.contains("store 2, and this node to store 1")),
        "{answer:?}"
    );
    let failure = younger.failed().await.to_string();
    assert!(failure.contains("is 2") && failure.contains("has store 1"));
    sleep(MINUTE).await;
    assert!(older.failure().is_none());
}

#[tokio::test(start_paused = true)]
async fn nodes_agree_on_the_time_whatever_their_clocks_say_and_report_the_difference() {
    let environment = Environment::simulated(1);
    let skewed = || Environment {
        clock: Clock::starting_at(environment.clock.unix_time() + 60 * MINUTE),
        metrics: Metrics::default(),
        ..environment.clone()
    };
    let first = dbmgr(&environment, 1).await.unwrap();
    let space = space(&skewed()).await;
    sleep(MINUTE).await;
    let skew = "evershard_clock_skew_seconds 3600";
    assert!(space.metrics.render().contains(skew));

    first.kill();
    let second = dbmgr(&skewed(), 1).await.unwrap();
    sleep(MINUTE).await;
    for node in [space, second] {
        let error = node.cluster_time().abs_diff(environment.clock.unix_time());
        assert!(error < LEASE_LIFETIME, "{error:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_keeps_the_addresses_that_an_emptied_directory_has_lost() {
    let environment = Environment::simulated(1);
    let [dbmgr, space] = [Role::Dbmgr, Role::Space].map(|role| Node::new(role, &environment));
    let router = Router::default().on(async |_: Identify| Ok(Done {}));
    let lease = Lease {
        role: Role::Dbmgr.into(),
        address: router.listen(&dbmgr).await.unwrap(),
        ..Lease::default()
    };
    (dbmgr.directory.put_lease(lease, LEASE_LIFETIME).await).unwrap();
    let caller = Caller::new(&space);
    // A failure, so that it does not go straight to this node the next time.
    caller.call(&ListWorlds::default()).await.unwrap_err();
    sleep(MINUTE).await;

    caller.call(&Identify {}).await.unwrap();

    dbmgr.kill();
    sleep(MINUTE).await;
    let answer = caller.call(&Identify {}).await;
    assert!(matches!(answer, Err(CallError::NoNode(Role::Dbmgr))));
}
