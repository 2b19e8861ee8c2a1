use evershard_protocol::proto::fleet::SizeFleet;

use super::*;

/// Two spaces with this load each. One space should have at most 0.6.
async fn fleet(tick_load: f64) -> (Cluster, [FakeSpace; 2]) {
    let cluster = Cluster::configured(|settings| {
        (settings.min_spaces, settings.max_spaces) = (1, 4);
        settings.shrink_after = 20 * SECOND;
    });
    let cluster = cluster.await;
    let spaces = [cluster.space().await, cluster.space().await];
    (spaces.iter()).for_each(|it| it.state().tick_load = tick_load);
    sleep(30 * SECOND).await;
    (cluster, spaces)
}

async fn size(cluster: &Cluster) -> u32 {
    cluster.call(SizeFleet { ready: 1 }).await.spaces.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_fleet_grows_within_seconds_and_shrinks_only_when_the_load_has_stayed_lower() {
    let (cluster, [space, _other]) = fleet(0.5).await;
    assert_eq!(size(&cluster).await, 2);
    for (tick_load, seconds, wanted) in [(0.9, 3, 3), (9.0, 3, 4), (0.0, 19, 4), (0.0, 5, 1)] {
        space.state().tick_load = tick_load;
        sleep(seconds * SECOND).await;
        assert_eq!(size(&cluster).await, wanted, "at {tick_load}");
    }
}

#[tokio::test(start_paused = true)]
async fn worlds_that_two_leases_count_as_they_move_do_not_grow_the_fleet() {
    let (cluster, [source, target]) = fleet(0.25).await;
    assert_eq!(size(&cluster).await, 1);
    target.state().tick_load = 0.5;
    sleep(SECOND).await;
    source.state().tick_load = 0.0;
    sleep(5 * SECOND).await;
    assert_eq!(size(&cluster).await, 1);
}
