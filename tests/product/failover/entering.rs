//! Entering a dungeon that is full, or that is about to close.

use std::sync::{Arc, Mutex};

use evershard::{
    client::{EnterError, JoinMatch, WorldEvent},
    matches::{CreateMatch, MatchesPlugin},
};
use evershard_protocol::proto::{
    node::Route,
    placement::{FindWorld, StopWorld},
};

use super::*;

/// What a space asks before it lets a character go.
async fn find_wreck(cluster: &Cluster) -> Route {
    let find = FindWorld {
        map: "wreck".into(),
        party: "party:crew".into(),
        ..FindWorld::default()
    };
    cluster.call(find).await.route.unwrap()
}

/// What appmgr asks before it closes a world that has stood empty.
async fn stop_if_empty(cluster: &Cluster, route: &Route) -> bool {
    let stop = StopWorld {
        world: route.world,
        epoch: route.epoch,
        if_empty: true,
    };
    cluster.call_at(&route.address, stop).await.stopped
}

#[test]
fn nobody_is_sent_to_a_dungeon_that_then_closes_for_being_empty() {
    with_a_space(async |cluster, _| {
        let route = find_wreck(cluster).await;
        sleep(10 * SECOND).await;

        assert_eq!(find_wreck(cluster).await, route);
        assert!(!stop_if_empty(cluster, &route).await);

        sleep(10 * SECOND).await;
        let (stopped, next) = tokio::join!(stop_if_empty(cluster, &route), find_wreck(cluster));
        assert!(stopped);
        assert!(next.epoch > route.epoch, "{next:?}");
    });
}

#[test]
fn gameplay_and_the_client_hear_that_a_dungeon_was_full() {
    let ends = Arc::new(Mutex::new(Vec::new()));
    let heard = ends.clone();
    let game = crate::game::ships().plugin("ends", move |app: &mut App| {
        let heard = heard.clone();
        app.add_systems(Update, move |mut ends: MessageReader<TeleportEnded>| {
            (heard.lock().unwrap()).extend(ends.read().map(|it| it.result.clone()));
        });
    });
    let game = game_spec(game);
    without_spaces(game.clone(), async |cluster| {
        cluster.add_space(game).await;
        let mut crew = Vec::new();
        for name in ["ada", "bob", "cat", "dan", "eve"] {
            crew.push(cluster.join_at(name, "wreck", "crew").await);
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
    });
}

#[test]
fn joining_a_match_succeeds_only_in_that_match_whenever_the_lobby_dies() {
    let mut outcomes = std::collections::BTreeSet::new();
    for millis in (0..400).step_by(50) {
        let game = crate::game::ships().plugin("duels", MatchesPlugin::on_maps(["wreck"]));
        let game = game_spec(game);
        without_spaces(game.clone(), async |cluster| {
            let first = cluster.add_space(game.clone()).await;
            let (ada, bob) = cluster.ada_and_bob().await;
            let open = CreateMatch::on("wreck").listed();
            ada.create_match(&open).await.unwrap();
            let world = ada.world();
            cluster.add_space(game).await;

            let join = JoinMatch::by_id(world.0);
            let (joined, ()) = tokio::join!(bob.join_match(&join), async {
                sleep(SECOND * millis / 1000).await;
                first.node.kill();
            });

            assert_eq!(
                joined.is_ok(),
                bob.world() == world,
                "{millis} ms: {joined:?}"
            );
            outcomes.insert(joined.is_ok());
        });
    }
    assert_eq!(outcomes, [false, true].into());
}
