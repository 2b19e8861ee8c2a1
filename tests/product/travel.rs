//! Portals, dungeons and capacity.

use evershard::client::{Account, Point};
use futures_util::future::join_all;
use tokio::time::Instant;

use crate::scenario::*;

#[test]
fn a_portal_leads_to_its_tile_on_the_same_connection_and_fires_only_on_walking_in() {
    scenario(async |cluster| {
        let on_the_way_back = Some(Point::new(8.5, 8.5));
        let ada = cluster.join("ada").await;
        ada.move_to(Point::new(5.5, 2.5)).unwrap();
        eventually(async || ada.map(), "field").await;
        ada.play_for(SECOND).await;
        assert_eq!((&*ada.map(), ada.position()), ("field", on_the_way_back));
        assert_eq!(ada.stats().resumes, 0);

        ada.log_out().await.unwrap();
        let ada = cluster.join("ada").await;
        ada.play_for(SECOND).await;
        assert_eq!((&*ada.map(), ada.position()), ("field", on_the_way_back));

        ada.walk_to(9.5, 8.5).await;
        ada.move_to(Point::new(8.5, 8.5)).unwrap();
        eventually(async || ada.map(), "town").await;
        eventually(async || ada.position(), Some(Point::new(5.5, 2.5))).await;
    });
}

#[test]
fn a_portal_to_its_own_map_moves_the_character_within_the_world() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.take_views();
        ada.move_to(Point::new(0.5, 2.5)).unwrap();
        eventually(async || ada.position(), Some(Point::new(12.5, 12.5))).await;
        assert_eq!(ada.take_views(), 0);
    });
}

#[test]
fn asking_for_an_unknown_map_is_refused_by_name() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let error = ada.enter("moon", "").await.unwrap_err();
        assert!(error.to_string().contains("moon"), "{error}");
        ada.note(1).await;
    });
}

#[test]
fn a_full_public_map_gets_another_copy_which_closes_once_empty() {
    scenario(async |cluster| {
        let ada = cluster.join_at("ada", "booth", "").await;
        let bob = cluster.join_at("bob", "booth", "").await;
        let cat = cluster.join_at("cat", "booth", "").await;
        assert_eq!(ada.world(), bob.world());
        assert_ne!(ada.world(), cat.world());
        assert_eq!(cat.map(), "booth");
        assert_eq!(cat.names(), ["cat"]);

        for player in [&ada, &bob, &cat] {
            player.log_out().await.unwrap();
        }
        eventually(async || cluster.world(cat.world()).await, None).await;
        assert!(cluster.world(ada.world()).await.is_some());
    });
}

#[test]
fn each_party_has_its_own_dungeon_and_so_has_each_loner() {
    scenario(async |cluster| {
        let parties = [
            ("ada", "red"),
            ("bob", "red"),
            ("cat", "blue"),
            ("dan", ""),
            ("eve", ""),
        ];
        let joining = parties.map(|(name, party)| cluster.join_at(name, "cave", party));
        let players = join_all(joining).await;

        let mut worlds: Vec<_> = players.iter().map(ClientExt::world).collect();
        assert_eq!(worlds[0], worlds[1]);
        worlds.sort();
        worlds.dedup();
        assert_eq!(worlds.len(), 4);
    });
}

#[test]
fn a_player_opens_only_so_many_dungeons_by_naming_parties() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        for party in 0..10 {
            ada.enter("cave", &party.to_string()).await.unwrap();
        }
        let refused = ada.enter("cave", "10").await.unwrap_err().to_string();
        assert!(refused.contains("too many parties"), "{refused}");
        ada.enter("cave", "").await.unwrap();
        ada.play_for(15 * SECOND).await;
        ada.enter("cave", "10").await.unwrap();
    });
}

#[test]
fn a_dungeon_closes_after_standing_empty_and_its_party_then_gets_a_new_one() {
    scenario(async |cluster| {
        let ada = cluster.join_at("ada", "cave", "crew").await;
        let first = ada.world();
        ada.play_for(LINGER * 2).await;
        ada.enter("town", "").await.unwrap();
        ada.enter("cave", "crew").await.unwrap();
        assert_eq!(ada.world(), first);

        let left = Instant::now();
        ada.enter("town", "").await.unwrap();
        eventually(async || cluster.world(first).await, None).await;
        assert!(left.elapsed() >= LINGER);

        ada.enter("cave", "crew").await.unwrap();
        assert!(ada.world() > first);
    });
}

#[test]
fn fifty_joins_racing_for_five_seats_seat_five_and_lose_nobody() {
    scenario(async |cluster| {
        let connectors = Vec::from_iter((0..50).map(|_| cluster.connector()));
        let guests = connectors
            .iter()
            .map(async |it| it.play(Account::guest(), None).await.unwrap());
        let guests = join_all(guests).await;

        let entered = join_all(guests.iter().map(|guest| guest.enter("cave", "crowd"))).await;

        assert_eq!(entered.iter().filter(|result| result.is_ok()).count(), 5);
        for (guest, result) in guests.iter().zip(entered) {
            let map = if result.is_ok() { "cave" } else { "town" };
            eventually(async || guest.map(), map).await;
        }
        join_all(guests.iter().map(|guest| guest.note(1))).await;
        let worlds = cluster.worlds().await;
        let held: Vec<_> = worlds.iter().map(|row| (&*row.map, row.held)).collect();
        assert_eq!(held, [("town", 45), ("cave", 5)]);
    });
}
