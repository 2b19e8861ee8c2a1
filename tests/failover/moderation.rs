//! Listing, following, kicking and banning players, and announcements.

use evershard::client::Event;
use evershard_protocol::proto::game::CloseReason;
use serde_json::{Value, json};

use crate::cluster::*;

#[tokio::test(start_paused = true)]
async fn players_are_listed_and_traced_through_the_nodes() {
    let cluster = Cluster::start().await;
    let shard = cluster.space().await;
    let (ada, bob) = cluster.party().await;
    bob.log_out().await.unwrap();
    let world = cluster.row_of(&ada).await.id.to_string();
    let mut nodes = cluster.admin("GET /nodes", Value::Null).await.into_iter();
    let game = &nodes.find(|node| node["role"] == "game").unwrap()["id"];

    let account = cluster.account("ada").await.to_string();
    let row =
        json!({ "name": "ada", "account": account, "world": world, "game": game, "online": true });
    assert_eq!(cluster.admin("GET /players", Value::Null).await, [row]);
    let trace = json!({
        "name": "ada", "account": account, "character": "1", "login": 1, "online": true, "game": game,
        "world": world, "map": "wreck", "space": shard.node.id(), "epoch": 1,
        "destination": null, "ban": null, "playing": "ada",
    });
    assert_eq!(
        cluster.admin("GET /player?name=ADA", Value::Null).await,
        [trace]
    );
    let gone = cluster.admin("GET /player?name=bob", Value::Null).await;
    assert_eq!(gone[0]["world"], Value::Null);
}

#[tokio::test(start_paused = true)]
async fn a_kicked_player_is_saved_and_told_why_and_may_return() {
    let cluster = Cluster::start().await;
    let _space = cluster.space().await;
    let (ada, bob) = cluster.party().await;
    give(&ada, "bob", 5).await;

    let kicked = cluster
        .admin("POST /kick", json!({ "name": "Ada", "reason": "cool off" }))
        .await;

    assert_eq!(
        (&kicked[0]["world"], &kicked[0]["online"]),
        (&Value::Null, &json!(false))
    );
    let closed = ada.closed().await;
    assert_eq!(
        (closed.reason, &*closed.message),
        (CloseReason::Kicked, "cool off")
    );
    assert!(!bob.is_closed());
    assert_eq!(credits(&cluster.join("ada").await), Some(95));
    assert_eq!(
        cluster.metric(r#"space_refusals_total{reason="kicked"}"#),
        Some(1.0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_ban_kicks_and_refuses_logins_and_what_was_issued_before_stays_dead() {
    let cluster = Cluster::start().await;
    let _space = cluster.space().await;
    let ada = cluster.join("ada").await;
    let mut login = cluster.connector().log_in().await.unwrap();
    login.sign_in("ada", "a password").await.unwrap();
    let character = login.characters().await.unwrap()[0].id;
    let spare = login.select(character).await.unwrap();

    cluster
        .admin("POST /ban", json!({ "name": "ada", "reason": "spam" }))
        .await;

    assert_eq!(ada.closed().await.message, "banned: spam");
    let refusal = cluster.try_join("ada").await.err().unwrap().to_string();
    assert!(
        refusal.contains("banned") && refusal.contains("spam"),
        "{refusal}"
    );
    cluster.admin("POST /unban", json!({ "name": "ada" })).await;
    assert!(cluster.connector().enter(spare).await.is_err());
    assert_eq!(map(&cluster.join("ada").await), "harbor");
}

#[tokio::test(start_paused = true)]
async fn an_announcement_reaches_players_in_every_world() {
    let cluster = Cluster::start().await;
    let _space = cluster.space().await;
    let ((ada, _bob), cy) = (cluster.party().await, cluster.join("cy").await);
    let text = "back in 5 minutes".to_owned();

    cluster
        .admin("POST /announce", json!({ "text": text }))
        .await;

    let announcement = Event::Announcement { text };
    for client in [&ada, &cy] {
        event(client, |event| *event == announcement).await;
    }
}

#[tokio::test(start_paused = true)]
async fn unknown_names_and_unfit_texts_are_refused() {
    let cluster = Cluster::start().await;
    for (request, body, status) in [
        ("POST /kick", json!({ "name": "nobody" }), 404),
        ("POST /unban", json!({ "name": "a\0b" }), 404),
        (
            "POST /ban",
            json!({ "name": "a", "reason": "x".repeat(257) }),
            400,
        ),
        ("POST /announce", json!({ "text": " " }), 400),
        ("POST /announce", json!({ "text": "x".repeat(20_000) }), 413),
        ("GET /player", Value::Null, 400),
    ] {
        assert_eq!(
            cluster.try_admin(request, body).await.0,
            status,
            "{request}"
        );
    }
}
