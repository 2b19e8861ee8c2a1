//! Which world a login leads to.

use evershard::client::Point;

use crate::scenario::{ClientExt, eventually, scenario};

#[test]
fn a_new_character_starts_at_the_start_maps_spawn_point() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        assert_eq!(ada.map(), "town");
        assert_eq!(ada.position(), Some(Point::new(2.5, 2.5)));
    });
}

#[test]
fn a_login_goes_to_the_world_that_holds_the_character_though_another_copy_has_room() {
    scenario(async |cluster| {
        let ada = cluster.join_at("ada", "booth", "").await;
        let _bob = cluster.join_at("bob", "booth", "").await;
        let cat = cluster.join_at("cat", "booth", "").await;
        let holder = cat.world();
        assert_ne!(holder, ada.world());
        ada.log_out().await.unwrap();

        drop(cat);

        assert_eq!(cluster.join("cat").await.world(), holder);
    });
}

#[test]
fn a_login_returns_to_the_dungeon_while_it_runs_and_then_to_the_last_public_map() {
    scenario(async |cluster| {
        let bob = cluster.join_at("bob", "cave", "crew").await;
        let ada = cluster.join_at("ada", "field", "").await;
        ada.walk_to(3.5, 1.5).await;
        ada.enter("cave", "crew").await.unwrap();
        ada.walk_to(0.5, 2.5).await;
        ada.log_out().await.unwrap();

        let ada = cluster.join("ada").await;
        assert_eq!(ada.world(), bob.world());
        assert_eq!(ada.position(), Some(Point::new(0.5, 2.5)));

        ada.log_out().await.unwrap();
        bob.log_out().await.unwrap();
        eventually(async || cluster.world(bob.world()).await, None).await;
        let ada = cluster.join("ada").await;
        assert_eq!(ada.map(), "field");
        assert_eq!(ada.position(), Some(Point::new(3.5, 1.5)));
    });
}

#[test]
fn a_dungeon_that_was_left_on_foot_is_not_returned_to() {
    scenario(async |cluster| {
        let _bob = cluster.join_at("bob", "cave", "crew").await;
        let ada = cluster.join_at("ada", "cave", "crew").await;
        ada.enter("field", "").await.unwrap();
        ada.log_out().await.unwrap();

        assert_eq!(cluster.join("ada").await.map(), "field");
    });
}

#[test]
fn logins_that_arrive_together_share_one_creation_of_their_world() {
    scenario(async |cluster| {
        let joining = ["ada", "bob", "cat", "dan"].map(|name| cluster.join(name));
        let players = futures_util::future::join_all(joining).await;

        let worlds = cluster.worlds().await;
        assert_eq!((worlds.len(), worlds[0].held), (1, 4));
        eventually(async || players[0].names(), ["ada", "bob", "cat", "dan"]).await;
    });
}
