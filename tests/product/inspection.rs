//! Looking into a world through the admin API.

use std::time::Duration;

use base64::prelude::*;
use evershard::client::Client;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{
    game::protos::LayMine,
    scenario::{protos::*, *},
};

/// The route of the entity with this name.
async fn route_of(cluster: &Cluster, client: &Client, name: &str) -> String {
    let all = format!("GET /worlds/{}/entities", client.world());
    let rows = cluster.admin(&all).await;
    let row = rows.iter().find(|row| row["name"] == name).unwrap();
    format!("{all}/{}", row["id"].as_str().unwrap())
}

#[test]
fn a_worlds_map_has_its_walls_and_portals_and_an_open_plane_has_neither() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let route = || format!("GET /worlds/{}/map", ada.world());
        let town = &cluster.admin(&route()).await[0];
        let maps = plugins::game_spec().maps;
        let (grid, drawn) = (&maps.get("town").unwrap().grid, &town["grid"]);
        let (width, height) = grid.size().unwrap();
        assert_eq!(drawn["width"], width);
        assert_eq!(drawn["height"], height);
        let blocked = BASE64_STANDARD.decode(drawn["blocked"].as_str().unwrap());
        assert_eq!(blocked.unwrap(), grid.to_bits());
        let portals = town["portals"].as_array().unwrap();
        assert!(portals.iter().any(|portal| portal["dest_map"] == "field"));

        ada.enter("cave", "").await.unwrap();
        let cave = json!({ "map": "cave", "grid": null, "floors": [], "portals": [] });
        assert_eq!(cluster.admin(&route()).await, [cave]);
    });
}

#[test]
fn an_entity_shows_its_private_and_saved_components_but_none_that_is_too_large() {
    scenario(async |cluster| {
        let (ada, _bob) = cluster.ada_and_bob().await;
        ada.give("bob", 30).await;
        ada.call(&Gather { bytes: 20_000 }).unwrap();
        eventually(async || ada.own::<Hoard>().is_some(), true).await;

        let route = route_of(cluster, &ada, "ada").await;
        let entity = &cluster.admin(&route).await[0];
        let components = &entity["components"];
        assert_eq!(
            components["Position"],
            json!({ "x": 2.5, "y": 0.0, "z": 2.5 })
        );
        assert_eq!(components["Wallet"], json!({ "credits": 70 }));
        assert_eq!(components["Spent"], json!({ "credits": 30 }));
        assert_eq!(&components["Hoard"], &Value::Null);
        assert_eq!(&entity["omitted"], &json!(["Hoard"]));

        cluster.admin("DELETE /plugins/wallet").await;
        assert!(cluster.admin(&route).await[0]["components"]["Wallet"].is_null());
    });
}

#[test]
fn entities_come_in_pages_with_characters_first() {
    scenario(async |cluster| {
        let (ada, _bob) = cluster.ada_and_bob().await;
        ada.call(&LayMine {}).unwrap();
        let route = format!("GET /worlds/{}/entities", ada.world());
        let has_mine = |row: &Value| {
            row["components"]
                .as_array()
                .unwrap()
                .contains(&json!("Mine"))
        };
        let is_listed = async || cluster.admin(&route).await.iter().any(has_mine);
        eventually(is_listed, true).await;

        let ids = |rows: &[Value]| rows.iter().map(|row| row["id"].clone()).collect::<Vec<_>>();
        let all = cluster.admin(&route).await;
        let first = cluster.admin(&format!("{route}?limit=2")).await;
        assert_eq!(
            first.iter().map(|row| &row["name"]).collect::<Vec<_>>(),
            ["ada", "bob"]
        );
        assert_eq!(&first[0]["character"], &json!(true));
        assert_eq!(&first[0]["x"], &json!(2.5));
        let after = first[1]["id"].as_str().unwrap();
        let rest = cluster.admin(&format!("{route}?after={after}")).await;
        assert!(rest.iter().all(|row| row["character"] == false));
        assert_eq!([ids(&first), ids(&rest)].concat(), ids(&all));
    });
}

#[test]
fn a_flood_of_inspections_is_refused_and_the_rest_take_a_tick_each() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let route = format!("GET /worlds/{}/entities", ada.world());
        let start = tokio::time::Instant::now();
        let answers = join_all((0..100).map(|_| cluster.try_admin(&route))).await;
        let served = answers.iter().filter(|(status, _)| *status == 200).count();
        let refused = answers.iter().filter(|(status, _)| *status == 503).count();
        assert!(
            (16..50).contains(&served) && served + refused == 100,
            "{served}"
        );
        assert!(start.elapsed() >= Duration::from_millis(50) * (served as u32 - 1));
        cluster.admin(&route).await;
    });
}

#[test]
fn what_is_not_there_is_named_and_an_idle_world_is_not_loaded_by_looking() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let world = ada.world();
        for (route, expected, cause) in [
            ("999/map".to_owned(), 404, "world 999"),
            ("x/entities".to_owned(), 400, "a world id"),
            (format!("{world}/entities/999"), 404, "entity 999"),
            (format!("{world}/entities/-1"), 400, "an entity id"),
            (format!("{world}/entities?limit=0"), 400, "2000"),
            (format!("{world}/entities?limit=2001"), 400, "2000"),
            (format!("{world}/entities?aftre=1"), 400, "aftre"),
        ] {
            let request = format!("GET /worlds/{route}");
            cluster.assert_refused(&request, expected, cause).await;
        }

        ada.log_out().await.unwrap();
        cluster.restart().await;
        let (status, _) = (cluster.try_admin(&format!("GET /worlds/{world}/entities"))).await;
        assert_eq!(status, 503);
        assert!(cluster.admin("GET /worlds").await.is_empty());
    });
}
