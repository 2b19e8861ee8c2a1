use std::time::Duration;

use evershard_protocol::proto::{
    game::{CloseReason, Waiting, from_game},
    node::Done,
    relay::{Close, Full, dismissed::Next},
    store::Whereabouts,
};
use futures_util::future::join_all;

use super::{
    cluster::{Cluster, START},
    until,
};

const REROUTE: Next = Next::Reroute(Done {});

fn full(map: &str, dungeon: bool) -> Next {
    let map = map.into();
    Next::Full(Full { map, dungeon })
}

fn waiting(message: &str) -> from_game::Kind {
    let message = message.into();
    from_game::Kind::Waiting(Waiting { message })
}

#[tokio::test(start_paused = true)]
async fn the_lobby_takes_holder_destination_dungeon_last_map_and_start_in_order() {
    let (cluster, game, mut space) = Cluster::running().await;
    for (world, map) in [(5, "a"), (4, "b"), (3, "wreck"), (2, "belt")] {
        cluster.host(&space, world, map);
    }
    cluster.coordinator.lock().whereabouts = Whereabouts {
        exists: true,
        holder: 5,
        destination: 4,
        last_dungeon: 3,
        last_public_map: "belt".into(),
    };
    for world in [5, 4, 3, 2, START] {
        let (player, applicant) = cluster.enter(&game, &mut space, 1).await;
        assert_eq!(applicant.world, world);
        drop(player);
        space.expect_detach(applicant).await;
        cluster.coordinator.lock().worlds.remove(&world);
    }
}

#[tokio::test(start_paused = true)]
async fn players_who_want_one_map_share_one_lookup_and_one_proxy() {
    let (cluster, game, mut space) = Cluster::running().await;
    cluster.coordinator.lock().delay = Duration::from_millis(400);
    let mut players = join_all((1..=20).map(|account| cluster.join(&game, account))).await;
    players.remove(0);
    for _ in &players {
        space.admit().await;
    }
    assert_eq!(cluster.coordinator.lock().map_lookups.len(), 1);
    assert_eq!(game.world_proxies(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_teleport_moves_the_connection_and_older_views_are_ignored() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (mut player, first) = cluster.enter(&game, &mut space, 1).await;
    cluster.publish(&space, 2).await;
    cluster.coordinator.lock().whereabouts.destination = 2;
    space.dismiss(first, REROUTE);
    let second = space.expect_attach().await;
    assert_eq!((second.world, second.attach.view), (2, 2));
    assert_eq!(game.world_proxies(), 1);
    assert!(cluster.coordinator.lock().world_lookups.is_empty());

    space.dismiss(second, REROUTE);
    let third = space.expect_attach().await;
    space.confirm(second);
    space.deliver(second, 0, "of an older view");
    space.dismiss(second, Next::Close(Close::default()));
    space.confirm(third);
    player.hears(&space, third).await;
}

#[tokio::test(start_paused = true)]
async fn a_full_public_world_leads_to_another_copy_of_its_map() {
    let (cluster, game, mut space) = Cluster::running().await;
    (2..=4).for_each(|world| cluster.host(&space, world, "belt"));
    cluster.coordinator.lock().whereabouts.destination = 2;
    let _player = cluster.join(&game, 1).await;
    for world in 2..=4 {
        let applicant = space.expect_attach().await;
        assert_eq!(applicant.world, world);
        space.dismiss(applicant, full("belt", false));
    }
    assert_eq!(cluster.coordinator.lock().map_lookups[1].full, [2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_full_dungeon_leads_to_the_last_public_map() {
    let (cluster, game, mut space) = Cluster::running().await;
    cluster.host(&space, 2, "wreck");
    cluster.host(&space, 3, "wreck");
    cluster.host(&space, 4, "belt");
    cluster.coordinator.lock().whereabouts.last_dungeon = 2;
    cluster.coordinator.lock().whereabouts.last_public_map = "belt".into();
    let _player = cluster.join(&game, 1).await;
    let applicant = space.expect_attach().await;
    space.dismiss(applicant, full("wreck", true));
    assert_eq!((applicant.world, space.expect_attach().await.world), (2, 4));
}

#[tokio::test(start_paused = true)]
async fn a_player_waits_for_a_world_and_in_the_end_is_told_to_try_again() {
    let (cluster, game, mut space) = Cluster::running().await;
    cluster.coordinator.lock().unavailable = Some("no space is running".into());
    let mut player = cluster.join(&game, 1).await;
    assert_eq!(player.next().await, Ok(waiting("no space is running")));
    let closed = player.heard().await.unwrap_err();
    assert_eq!(closed.reason, CloseReason::TryAgain);
    assert!(closed.message.contains("no space is running"));
    assert!(cluster.coordinator.lock().map_lookups.len() < 250);
    cluster.expect_empty(&game, 1).await;

    let mut player = cluster.join(&game, 1).await;
    player.say("to no world");
    assert_eq!(player.next().await, Ok(waiting("no space is running")));
    cluster.coordinator.lock().unavailable = None;
    let applicant = space.admit().await;
    drop(player);
    space.expect_detach(applicant).await;
}

#[tokio::test(start_paused = true)]
async fn a_deleted_character_is_refused() {
    let (cluster, game, _space) = Cluster::running().await;
    cluster.coordinator.lock().whereabouts.exists = false;
    let mut player = cluster.join(&game, 1).await;
    assert_eq!(player.closed().await, CloseReason::CharacterRefused);
    cluster.expect_empty(&game, 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_drop_at_any_stage_leaves_nothing_behind() {
    let (cluster, game, mut space) = Cluster::running().await;
    cluster.coordinator.lock().delay = Duration::from_millis(300);

    drop(cluster.connect(&game).await);
    drop(cluster.join(&game, 1).await);
    cluster.expect_empty(&game, 1).await;

    let being_placed = cluster.join(&game, 2).await;
    until(async || !cluster.coordinator.lock().map_lookups.is_empty()).await;
    drop(being_placed);
    cluster.expect_empty(&game, 2).await;

    let attaching = cluster.join(&game, 3).await;
    let applicant = space.expect_attach().await;
    assert_eq!(applicant.attach.grant.unwrap().account, 3);
    drop(attaching);
    space.expect_detach(applicant).await;
    cluster.expect_empty(&game, 3).await;

    let (between_worlds, applicant) = cluster.enter(&game, &mut space, 4).await;
    space.dismiss(applicant, REROUTE);
    until(async || game.world_proxies() == 0).await;
    drop(between_worlds);
    cluster.expect_empty(&game, 4).await;

    let (_cut_off, applicant) = cluster.enter(&game, &mut space, 5).await;
    assert_eq!(applicant.attach.grant.unwrap().account, 5);
    let address = game.gateway().address.parse().unwrap();
    cluster.sockets.set_cut(address, true);
    space.expect_detach(applicant).await;
    cluster.expect_empty(&game, 5).await;
}

#[tokio::test(start_paused = true)]
async fn a_world_that_is_gone_is_found_again_despite_its_stale_route() {
    let (cluster, game, mut old) = Cluster::running().await;
    let (mut player, applicant) = cluster.enter(&game, &mut old, 1).await;
    let mut new = cluster.space(2).await;
    cluster.coordinator.lock().whereabouts.holder = START;
    cluster.publish(&old, START).await;
    cluster.host(&new, START, "");
    old.send(applicant, |batch| batch.gone = true);
    let applicant = new.admit().await;
    assert_eq!(applicant.attach.view, 2);
    player.hears(&new, applicant).await;
}

#[tokio::test(start_paused = true)]
async fn a_broken_link_is_dialled_again_even_while_the_store_is_down() {
    let (cluster, game, mut space) = Cluster::running().await;
    let (mut player, _) = cluster.enter(&game, &mut space, 1).await;
    cluster.coordinator.lock().store_down = true;
    space.break_link();
    let applicant = space.admit().await;
    player.hears(&space, applicant).await;
    assert_eq!(cluster.coordinator.lock().world_lookups, [START]);
}

#[tokio::test(start_paused = true)]
async fn a_takeover_is_followed_though_the_old_space_is_frozen() {
    let (cluster, game, mut frozen) = Cluster::running().await;
    let (mut player, before) = cluster.enter(&game, &mut frozen, 1).await;
    let mut new = cluster.space(2).await;
    cluster.coordinator.lock().whereabouts.holder = START;
    cluster.publish(&new, START).await;
    let after = new.admit().await;
    frozen.expect_detach(before).await;
    player.hears(&new, after).await;
}
