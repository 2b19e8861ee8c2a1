//! Entering a dungeon that is full, or that is about to close.

use std::sync::{Arc, Mutex};

use evershard::{
    client::{EnterError, Event, JoinMatch, View, WorldEvent},
    matches::{CreateMatch, MatchesPlugin},
    prelude::{App, MessageReader, TeleportEnded, TeleportError, Update},
};
use evershard_cluster::calls::Caller;
use evershard_protocol::proto::{
    node::Route,
    placement::{FindWorld, StopWorld},
};
use evershard_space::TickPool;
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

#[tokio::test(start_paused = true)]
async fn gameplay_and_the_client_hear_that_a_dungeon_was_full() {
    let ends = Arc::new(Mutex::new(Vec::new()));
    let heard = ends.clone();
    let game = crate::game::ships().plugin("ends", move |app: &mut App| {
        let heard = heard.clone();
        app.add_systems(Update, move |mut ends: MessageReader<TeleportEnded>| {
            (heard.lock().unwrap()).extend(ends.read().map(|it| it.result.clone()));
        });
    });
    let game = game_spec(game);
    let cluster = Cluster::start_with(game.clone()).await;
    let _space = cluster.space_of(game, TickPool::inline()).await;
    let mut crew = Vec::new();
    for name in ["ada", "bob", "cat", "dan", "eve"] {
        let client = cluster.join(name).await;
        client.enter("wreck", "crew").await.unwrap();
        crew.push(client);
    }
    let fay = cluster.join("fay").await;

    let entered = fay.enter("wreck", "crew").await;

    assert_eq!(entered, Err(EnterError::Elsewhere("harbor".into())));
    event(&fay, |event| {
        matches!(event, Event::World(WorldEvent::Problem(it)) if it.message.contains("was full"))
    })
    .await;
    let mut expected = vec![Ok(()); 5];
    expected.push(Err(TeleportError::Diverted));
    assert_eq!(*ends.lock().unwrap(), expected);
}

#[tokio::test(start_paused = true)]
async fn joining_a_match_succeeds_only_in_that_match_whenever_the_lobby_dies() {
    let mut outcomes = std::collections::BTreeSet::new();
    for millis in (0..200).step_by(25) {
        let game = crate::game::ships().plugin("duels", MatchesPlugin::on_maps(["wreck"]));
        let game = game_spec(game);
        let cluster = Cluster::start_with(game.clone()).await;
        let first = cluster.space_of(game.clone(), TickPool::inline()).await;
        let (ada, bob) = (cluster.join("ada").await, cluster.join("bob").await);
        let open = CreateMatch::on("wreck").listed();
        ada.create_match(&open).await.unwrap();
        let world = ada.view(View::world);
        let _second = cluster.space_of(game, TickPool::inline()).await;

        let join = JoinMatch::by_id(world.0);
        let (joined, ()) = tokio::join!(bob.join_match(&join), async {
            sleep(SECOND * millis / 1000).await;
            first.node.kill();
        });

        assert_eq!(
            joined.is_ok(),
            bob.view(View::world) == world,
            "{millis} ms: {joined:?}"
        );
        outcomes.insert(joined.is_ok());
    }
    assert_eq!(outcomes, [false, true].into());
}
