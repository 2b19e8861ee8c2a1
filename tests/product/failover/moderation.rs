//! Listing, following, kicking and banning players, and announcements.

use evershard::client::CloseReason;

use super::*;

#[test]
fn players_are_listed_and_traced_through_the_nodes() {
    with_party(async |cluster, space, ada, bob| {
        bob.log_out().await.unwrap();
        let world = cluster.world_of(&ada).await.id.to_string();
        let mut nodes = cluster.admin("GET /nodes").await.into_iter();
        let game = &nodes.find(|node| node["role"] == "game").unwrap()["id"];

        let account = cluster.stored_account("ada").await.unwrap().id.to_string();
        let row = json!({ "name": "ada", "account": account, "world": world, "game": game, "online": true });
        assert_eq!(cluster.admin("GET /players").await, [row]);
        let trace = json!({
            "name": "ada", "account": account, "character": "1", "login": 1, "online": true, "game": game,
            "world": world, "map": "wreck", "space": space.node.id(), "epoch": 1,
            "destination": null, "ban": null, "playing": "ada",
        });
        assert_eq!(cluster.admin("GET /player?name=ADA").await, [trace]);
        let gone = cluster.admin("GET /player?name=bob").await;
        assert_eq!(gone[0]["world"], Value::Null);
    });
}

#[test]
fn a_kicked_player_is_saved_and_told_why_and_may_return() {
    with_party(async |cluster, _, ada, bob| {
        ada.give("bob", 5).await;

        let kick = r#"POST /kick {"name": "Ada", "reason": "cool off"}"#;
        let kicked = cluster.admin(kick).await;

        assert_eq!(kicked[0]["world"], Value::Null);
        assert_eq!(kicked[0]["online"], false);
        let closed = ada.closed().await;
        assert_eq!(closed.reason, CloseReason::Kicked);
        assert_eq!(closed.message, "cool off");
        assert!(!bob.is_closed());
        assert_eq!(cluster.join("ada").await.credits(), Some(95));
        let refusals = cluster.metric(r#"space_refusals_total{reason="kicked"}"#);
        assert_eq!(refusals, Some(1.0));
    });
}

#[test]
fn a_ban_kicks_and_refuses_logins_and_what_was_issued_before_stays_dead() {
    with_a_space(async |cluster, _| {
        let ada = cluster.join("ada").await;
        let spare = cluster.pass("ada").await;

        let ban = r#"POST /ban {"name": "ada", "reason": "spam"}"#;
        cluster.admin(ban).await;

        assert_eq!(ada.closed().await.message, "banned: spam");
        let refusal = cluster.try_join("ada").await.err().unwrap().to_string();
        assert!(refusal.contains("banned"), "{refusal}");
        assert!(refusal.contains("spam"), "{refusal}");
        cluster.admin(r#"POST /unban {"name": "ada"}"#).await;
        assert!(cluster.connector().enter(spare).await.is_err());
        assert_eq!(cluster.join("ada").await.map(), "harbor");
    });
}

#[test]
fn an_announcement_reaches_players_in_every_world() {
    with_a_space(async |cluster, _| {
        let ((ada, _bob), cy) = (party(cluster).await, cluster.join("cy").await);
        let text = "back in 5 minutes".to_owned();

        let request = format!("POST /announce {}", json!({ "text": text }));
        cluster.admin(&request).await;

        let announcement = Event::Announcement { text };
        for client in [&ada, &cy] {
            event(client, |event| *event == announcement).await;
        }
    });
}

#[test]
fn unknown_names_and_unfit_texts_are_refused() {
    without_spaces(ships(), async |cluster| {
        let ban = json!({ "name": "a", "reason": "x".repeat(257) });
        let announcement = json!({ "text": "x".repeat(20_000) });
        for (request, status) in [
            (r#"POST /kick {"name": "nobody"}"#, 404),
            (r#"POST /unban {"name": "a\u0000b"}"#, 404),
            (&format!("POST /ban {ban}"), 400),
            (r#"POST /announce {"text": " "}"#, 400),
            (&format!("POST /announce {announcement}"), 413),
            ("GET /player", 400),
        ] {
            assert_eq!(cluster.try_admin(request).await.0, status, "{request}");
        }
    });
}
