//! Entering a dungeon that is full, or that is about to close.

use evershard_shared::{
    calls::Caller,
    proto::{
        node::Route,
        placement::{FindWorld, StopWorld},
    },
};
use tokio::time::sleep;

use crate::cluster::*;

/// What a space asks before it lets a character go.
async fn find_wreck(caller: &Caller) -> Route {
    let find = FindWorld {
        map: "wreck".into(),
        party: "party:crew".into(),
        ..FindWorld::default()
    };
    caller.call(&find).await.unwrap().route.unwrap()
}

/// What appmgr asks before it closes a world that has stood empty.
async fn stop_if_empty(caller: &Caller, route: &Route) -> bool {
    let stop = StopWorld {
        world: route.world,
        epoch: route.epoch,
        if_empty: true,
    };
    caller.call_at(&route.address, &stop).await.unwrap().stopped
}

#[tokio::test(start_paused = true)]
async fn nobody_is_sent_to_a_dungeon_that_then_closes_for_being_empty() {
    let cluster = Cluster::start().await;
    let _space = cluster.space().await;
    let caller = Caller::new(cluster.roles.appmgr.node());
    let route = find_wreck(&caller).await;
    sleep(10 * SECOND).await;

    assert_eq!(find_wreck(&caller).await, route);
    assert!(!stop_if_empty(&caller, &route).await);

    sleep(10 * SECOND).await;
    let (stopped, next) = tokio::join!(stop_if_empty(&caller, &route), find_wreck(&caller));
    assert!(stopped);
    assert!(next.epoch > route.epoch, "{next:?}");
}
