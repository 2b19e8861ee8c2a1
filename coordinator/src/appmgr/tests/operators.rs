//! Named tokens and the audit log, which hold for every route that the API describes.

use serde_json::json;

use super::*;

/// The header with a new operator's token.
async fn add(cluster: &Cluster, name: &str, read_only: bool) -> String {
    let body = json!({ "name": name, "read_only": read_only }).to_string();
    let (_, added) = cluster.http("POST /admin/operators", &body).await;
    format!("Bearer {}", added[0]["token"].as_str().unwrap())
}

#[tokio::test(start_paused = true)]
async fn every_change_is_refused_to_a_reader_and_logged_for_the_others() {
    let cluster = Cluster::new().await;
    let (reader, writer) = (
        add(&cluster, "rea", true).await,
        add(&cluster, "wri", false).await,
    );
    let description = cluster.get("openapi.json").await;
    let mut changes = 2;
    for (path, operations) in description["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let line = &format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            let (status, _) = cluster.http_as(Some(&reader), line, "").await;
            assert_eq!(status == 403, method != "get", "{line}");
            assert_ne!(status, 401, "{line}");
            if method != "get" {
                let (status, _) = cluster.http_as(Some(&writer), line, "").await;
                let entry = cluster.get("audit?limit=1").await[0].take();
                let logged = json!([entry["operator"], entry["action"], entry["status"]]);
                assert_eq!(logged, json!(["wri", line.replace("/admin", ""), status]));
                changes += 1;
            }
        }
    }
    assert!(changes > 15);
    assert_eq!(
        cluster.get("audit").await.as_array().unwrap().len(),
        changes
    );
}

#[tokio::test(start_paused = true)]
async fn a_token_is_stored_as_a_hash_and_is_good_until_its_operator_is_removed() {
    let cluster = Cluster::new().await;
    let token = add(&cluster, "ada", false).await;
    for (name, status) in [
        ("ada", 409),
        ("admin", 409),
        ("Ada", 400),
        ("..", 400),
        ("", 400),
    ] {
        let body = json!({ "name": name, "read_only": false }).to_string();
        assert_eq!(cluster.http("POST /admin/operators", &body).await.0, status);
    }
    let token_hash = Some(token.replace("Bearer ", ""));
    let by_token = evershard_protocol::proto::operators::ListOperators { token_hash };
    assert_eq!(cluster.call(by_token).await.operators, []);

    let cluster = cluster.cold_start().await;
    let own = async |token: &str| {
        cluster
            .http_as(Some(token), "GET /admin/operator", "")
            .await
    };
    assert_eq!(own(&token).await.1[0]["name"], "ada");
    assert_eq!(own(&format!("{token}x")).await.0, 401);
    assert_eq!(cluster.http("DELETE /admin/operators/ada", "").await.0, 200);
    assert_eq!(own(&token).await.0, 401);
}

#[tokio::test(start_paused = true)]
async fn the_log_holds_no_secret_and_no_bulk() {
    let cluster = Cluster::new().await;
    let token = add(&cluster, "ada", false).await;
    let script = json!({ "source": "local key = 'hunter2'" }).to_string();
    let grant = json!({ "key": "order 7", "value": { "resetCode": "hunter2", "resource": "ore", "note": "a\nb" } });
    for (line, body, details) in [
        (
            "PUT /admin/plugins/a?map=belt&token=hunter2",
            script,
            json!({ "map": "belt", "token": "(hidden)", "source": "(hidden)" }),
        ),
        (
            "POST /admin/grant",
            grant.to_string(),
            json!({ "key": "order 7", "value": { "resetCode": "(hidden)", "resource": "ore", "note": "(3 bytes)" } }),
        ),
        (
            "POST /admin/kick",
            "hunter2".into(),
            json!({ "body": "(7 bytes)" }),
        ),
        (
            "POST /admin/kick",
            " ".repeat(20_000),
            json!({ "body": "(over 16384 bytes)" }),
        ),
    ] {
        cluster.http(line, &body).await;
        assert_eq!(cluster.get("audit?limit=1").await[0]["details"], details);
    }
    let log = cluster.get("audit").await.to_string();
    assert!(!log.contains(&token["Bearer ".len()..]) && !log.contains(TOKEN));
}

#[tokio::test(start_paused = true)]
async fn a_change_while_the_store_is_away_is_made_and_is_logged_once_that_is_back() {
    let cluster = Cluster::new().await;
    cluster.dbmgr.kill();
    let announced = cluster.http("POST /admin/announce", r#"{"text": "back soon"}"#);
    assert_eq!(announced.await.0, 200);

    let node = Node::new(Role::Dbmgr, &cluster.environment);
    (dbmgr::start(node, Arc::new(cluster.store.clone())).await).unwrap();
    within(30 * SECOND, async || {
        cluster.get("audit").await[0]["status"] == 200
    })
    .await;
    assert_eq!(
        cluster.get("audit").await[0]["details"]["text"],
        "back soon"
    );
}
