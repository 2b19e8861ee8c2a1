use super::*;

#[tokio::test(start_paused = true)]
async fn a_world_that_the_rows_do_not_place_there_at_that_epoch_is_stopped() {
    let (cluster, space) = Cluster::with_space().await;
    let mut worlds = Vec::new();
    for party in ["kept", "closed", "moved", "superseded"] {
        worlds.push(cluster.find("wreck", party).await.world);
    }
    let close = CloseWorld {
        world: worlds[1],
        expected_epoch: 1,
        keep_state: false,
    };
    cluster.call(close).await;
    let place = PlaceWorld {
        world: worlds[2],
        expected_space: space.id(),
        expected_epoch: 1,
        space: cluster.space().await.id(),
        map_hash: 0,
    };
    cluster.call(place).await;
    let load = LoadWorld {
        page_bytes: 0,
        world: worlds[3],
        space: space.id(),
    };
    cluster.call(load).await;
    within(2 * SECOND, async || space.state().worlds.len() == 1).await;
    assert!(space.runs(worlds[0]));
}

#[tokio::test(start_paused = true)]
async fn a_world_that_is_created_during_a_round_is_left_alone() {
    let (cluster, space) = Cluster::with_space().await;
    space.state().report_delay = SECOND;
    within(2 * SECOND, async || space.state().report_calls == 1).await;
    // It is in the report that is on its way, and in no row read before that was asked for.
    let world = cluster.find("wreck", "red").await.world;
    within(5 * SECOND, async || space.state().report_calls == 3).await;
    assert_eq!(space.state().stops, []);
    assert_eq!(cluster.open_worlds().await, [world]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_world_is_reloaded_unasked_only_if_it_holds_characters() {
    let (cluster, first) = Cluster::with_space().await;
    let held = cluster.find("wreck", "red").await;
    let empty = cluster.find("wreck", "blue").await.world;
    cluster.seat(&held, 1).await;

    first.state().worlds.clear();
    within(2 * SECOND, async || first.runs(held.world)).await;
    assert!(!first.runs(empty));

    let second = cluster.space().await;
    first.node.kill();
    within(4 * SECOND, async || second.runs(held.world)).await;
    assert_eq!(second.state().worlds[&held.world].players, 1);
    assert!(!second.runs(empty));
}

#[tokio::test(start_paused = true)]
async fn after_a_cold_start_worlds_load_on_demand_and_the_rest_are_closed() {
    let (cluster, old) = Cluster::with_space().await;
    let (wanted, other) = (cluster.find("", "").await, cluster.find("belt", "").await);
    cluster.seat(&wanted, 1).await;
    cluster.seat(&other, 1).await;
    old.node.kill();

    let cluster = cluster.cold_start().await;
    let space = cluster.space().await;
    sleep(LINGER - SECOND).await;
    assert!(space.state().worlds.is_empty());
    assert_eq!(running(cluster.locate(wanted.world).await).epoch, 2);
    assert_eq!(cluster.open_worlds().await.len(), 2);
    within(3 * SECOND, async || {
        cluster.open_worlds().await == [wanted.world]
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn dungeons_and_extra_copies_close_once_they_have_stood_empty() {
    let (cluster, space) = Cluster::with_space().await;
    let first = cluster.find("harbor", "").await.world;
    running(cluster.try_find("harbor", "", &[first]).await);
    cluster.find("wreck", "0").await;
    let expecting = cluster.find("wreck", "on the way").await.world;
    let recent = cluster.find("wreck", "just left").await.world;
    space.state().expecting.insert(expecting);
    for (&world, report) in &mut space.state().worlds {
        report.empty_ms = LINGER.as_millis() as u64 - u64::from(world == recent);
    }
    let kept = [first, expecting, recent];
    within(2 * SECOND, async || cluster.open_worlds().await == kept).await;
    assert!(space.state().worlds.keys().eq(&kept));
    assert!(space.state().stops.iter().all(|stop| stop.if_empty));
}

#[tokio::test(start_paused = true)]
async fn a_world_that_missed_a_rule_is_given_it() {
    let (cluster, space) = Cluster::with_space().await;
    let world = cluster.find("harbor", "").await.world;
    let rule = Some(PluginRule {
        name: "mines".into(),
        enabled: true,
        ..PluginRule::default()
    });
    cluster.call(WritePluginRule { scope: None, rule }).await;
    within(2 * SECOND, async || {
        space.state().worlds[&world].plugins.len() == 1
    })
    .await;
}
