use serde_json::json;

use super::*;
use crate::appmgr::plugins::MAX_SCRIPT_BYTES;

fn plugin_row(world: u64, name: &str, version: &str) -> Value {
    json!({
        "world": world.to_string(), "name": name, "version": version,
        "running": true, "micros_per_tick": 1.5, "problem": null, "last_failure": null,
    })
}

#[tokio::test(start_paused = true)]
async fn no_route_answers_without_the_token() {
    let cluster = Cluster::new().await;
    let description = cluster.get("openapi.json").await;
    let paths = description["paths"].as_object().unwrap();
    assert!(paths.len() > 20);
    for (path, operations) in paths {
        for method in operations.as_object().unwrap().keys() {
            let line = &format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            for header in [None, Some(TOKEN), Some("Bearer "), Some("Bearer sesam")] {
                assert_eq!(cluster.http_as(header, line, "").await.0, 401);
            }
        }
    }
    for admin_token in [None, Some(String::new())] {
        let cluster = Cluster::configured(|it| it.admin_token = admin_token).await;
        let answer = cluster.http_as(Some("Bearer "), "GET /admin/nodes", "");
        assert_eq!(answer.await.0, 403);
    }
}

#[tokio::test(start_paused = true)]
async fn listings_show_what_spaces_report() {
    let (cluster, space) = Cluster::with_space().await;
    let harbor = cluster.find("harbor", "").await.world;
    let added = json!([plugin_row(harbor, "mines", "0")]);
    let answer = cluster.http("PUT /admin/plugins/mines", "").await;
    assert_eq!(answer, (200, added.clone()));
    space.state().worlds.get_mut(&harbor).unwrap().tick = 40;

    let (_, nodes) = cluster.http("GET /admin/nodes", "").await;
    let node = json!({
        "id": space.id().to_string(), "role": "space", "load": 0, "utilisation": 0.0,
        "draining": false, "failing": false, "url": null, "other_maps": [],
    });
    assert_eq!((&nodes[0], nodes.as_array().unwrap().len()), (&node, 3));
    let worlds = json!([{
        "id": harbor.to_string(), "map": "harbor", "space": space.id().to_string(),
        "region": null, "region_size": null,
        "epoch": 1, "players": 0, "plugins": ["mines"], "tick": 40, "overruns": 0,
        "tick_hz": 0, "micros_per_tick": 0.0, "commit_age_ms": 0.0, "last_commit_ms": 0.0,
    }]);
    assert_eq!(cluster.get("worlds").await, worlds);
    assert_eq!(cluster.get("plugins?world=&map=").await, added);
    assert_eq!(cluster.get("plugins?map=belt").await, json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_change_is_checked_once_for_each_map_and_rules_and_reaches_only_its_scope() {
    let (cluster, space) = Cluster::with_space().await;
    cluster.find("harbor", "").await;
    let red = cluster.find("wreck", "red").await.world;
    let blue = cluster.find("wreck", "blue").await.world;
    let put = async |path: &str| {
        let line = format!("PUT /admin/plugins/{path}");
        let (_, rows) = cluster.http(&line, "").await;
        let checks = std::mem::take(&mut space.state().checks);
        let maps: Vec<_> = checks.into_iter().map(|check| check.map).collect();
        (rows, maps.join(" "))
    };
    let rows = json!([plugin_row(red, "a", "0"), plugin_row(blue, "a", "0")]);
    assert_eq!(put("a?map=wreck").await, (rows, "wreck".into()));
    let rows = json!([plugin_row(red, "b", "0")]);
    assert_eq!(put(&format!("b?world={red}")).await, (rows, "wreck".into()));
    assert_eq!(put("c").await.1, "belt harbor wreck wreck");

    let later = cluster.find("wreck", "green").await.world;
    let plugins = space.state().worlds[&later].plugins.clone();
    assert!(plugins.iter().map(|plugin| &plugin.name).eq(["a", "c"]));
}

#[tokio::test(start_paused = true)]
async fn a_refused_change_is_not_stored() {
    let (cluster, _) = Cluster::with_space().await;
    cluster.seat(&cluster.find("harbor", "").await, 1).await;
    let refusal = "on the map \"harbor\": it needs force";
    let answer = cluster.http("DELETE /admin/plugins/saving", "").await;
    assert_eq!(answer, (409, json!({ "error": refusal })));
    let from_a_world = ChangePlugin {
        name: "saving".into(),
        ..ChangePlugin::default()
    };
    assert_eq!(cluster.call(from_a_world).await.refusal(), refusal);
    assert_eq!(cluster.call(ReadPluginRules::default()).await.revision, 0);

    let forced = cluster.http("DELETE /admin/plugins/saving?force=true", "");
    let (status, rows) = forced.await;
    assert_eq!((status, &rows[0]["running"]), (200, &json!(false)));
}

#[tokio::test(start_paused = true)]
async fn a_change_names_the_worlds_where_it_did_not_take_effect() {
    let (cluster, space) = Cluster::with_space().await;
    cluster.find("harbor", "").await;
    let belt = cluster.find("belt", "").await.world;
    space.state().cursed.insert(belt);
    let error =
        format!("the change is stored, but did not take effect in world {belt}: it panicked");
    let answer = cluster.http("PUT /admin/plugins/mines", "").await;
    assert_eq!(answer, (502, json!({ "error": error })));
}

#[tokio::test(start_paused = true)]
async fn a_script_rolls_back_and_returns_at_the_version_last_in_use() {
    let (cluster, space) = Cluster::with_space().await;
    cluster.find("harbor", "").await;
    let put = async |body| cluster.http("PUT /admin/plugins/drone", body).await.1;
    assert_eq!(put(r#"{"source":"a"}"#).await[0]["version"], "1");
    assert_eq!(put(r#"{"source":"b"}"#).await[0]["version"], "2");
    let checked = space.state().checks.pop().unwrap().change.unwrap();
    assert_eq!(checked.source.unwrap().version, 0);
    assert_eq!(put(r#"{"version":1}"#).await[0]["version"], "1");
    assert_eq!(cluster.http("DELETE /admin/plugins/drone", "").await.0, 200);
    assert_eq!(put("").await[0]["version"], "1");
    let versions = json!([
        { "version": 1, "in_use": true, "source": "a" },
        { "version": 2, "in_use": false, "source": "b" },
    ]);
    let listed = cluster.http("GET /admin/scripts/drone", "").await;
    assert_eq!(listed, (200, versions));

    for version in 3..=21 {
        let body = json!({ "source": version.to_string() }).to_string();
        cluster.http("PUT /admin/plugins/drone", &body).await;
    }
    let listed = cluster.get("scripts/drone").await;
    let unused = |version, source| json!({ "version": version, "in_use": false, "source": source });
    assert_eq!(listed[0], unused(1, None));
    assert_eq!(listed[1], unused(2, Some("b")));
    let first = cluster.get("scripts/drone?version=1").await;
    assert_eq!(first, json!([unused(1, Some("a"))]));
    assert_eq!(put(r#"{"version":1}"#).await[0]["version"], "1");
}

#[tokio::test(start_paused = true)]
async fn a_rollback_leaves_a_script_off_where_it_was_removed() {
    let (cluster, _) = Cluster::with_space().await;
    for body in [r#"{"source":"a"}"#, r#"{"source":"b"}"#] {
        cluster.http("PUT /admin/plugins/drone", body).await;
    }
    (cluster.http("DELETE /admin/plugins/drone?map=belt", "")).await;
    let choices = json!([
        { "name": "drone", "map": null, "world": null, "enabled": true, "version": 2, "problem": null },
        { "name": "drone", "map": "belt", "world": null, "enabled": false, "version": 2, "problem": null },
    ]);
    assert_eq!(cluster.get("choices").await, choices);
    let in_harbor = cluster.get("choices?map=harbor").await;
    assert_eq!(in_harbor, json!([choices[0]]));

    let harbor = cluster.find("harbor", "").await.world;
    cluster.find("belt", "").await;
    let rolled_back = cluster.http("PUT /admin/plugins/drone", r#"{"version":1}"#);
    assert_eq!(rolled_back.await.0, 200);
    let running = cluster.get("plugins").await;
    assert_eq!(running, json!([plugin_row(harbor, "drone", "1")]));
}

#[tokio::test(start_paused = true)]
async fn worlds_and_their_commit_ages_are_listed_without_a_dbmgr() {
    let (cluster, space) = Cluster::with_space().await;
    let harbor = cluster.find("harbor", "").await.world;
    cluster.find("belt", "").await;
    cluster.http("PUT /admin/plugins/mines", "").await;
    let mut expected = cluster.get("worlds").await;

    cluster.dbmgr.kill();
    (space.state().worlds.get_mut(&harbor).unwrap()).commit_age_ms = 9000.0;
    expected[0]["commit_age_ms"] = json!(9000.0);
    assert_eq!(cluster.http("GET /admin/worlds", "").await, (200, expected));
    let plugins = cluster.http("GET /admin/plugins?map=harbor", "").await;
    assert_eq!(plugins, (200, json!([plugin_row(harbor, "mines", "0")])));
}

#[tokio::test(start_paused = true)]
async fn a_bad_request_gets_an_error_that_names_the_cause() {
    let cluster = Cluster::new().await;
    let script = |bytes| json!({ "source": "x".repeat(bytes) }).to_string();
    let (long, huge) = (script(MAX_SCRIPT_BYTES + 1), script(8 * MAX_SCRIPT_BYTES));
    let both = r#"{"source":"","version":1}"#;
    let cases = [
        ("PUT /admin/plugins/a?world=9", "", 404, "world 9"),
        ("PUT /admin/plugins/a?world=0", "", 404, "world 0"),
        ("PUT /admin/plugins/a?world=x", "", 400, "\"x\""),
        ("PUT /admin/plugins/a?wrold=1", "", 400, "wrold"),
        ("PUT /admin/plugins/a?version=1", "", 400, "version"),
        ("GET /admin/plugins?map=moon", "", 404, "moon"),
        ("PUT /admin/plugins/a%0Ab", "", 400, "name"),
        ("PUT /admin/plugins/%FF", "", 400, "UTF-8"),
        ("PUT /admin/plugins/a", "{", 400, "body"),
        ("PUT /admin/plugins/a", both, 400, "not both"),
        ("PUT /admin/plugins/a", r#"{"version":3}"#, 404, "version 3"),
        ("PUT /admin/plugins/a", &long, 413, "262144"),
        ("PUT /admin/plugins/a", &huge, 413, "262144"),
        ("PUT /admin/plugins/a", "", 503, "no space"),
        ("GET /admin/scripts/a", "", 404, "\"a\""),
        ("GET /admin/nothing", "", 404, "route"),
        ("POST /admin/nodes", "", 405, "method"),
    ];
    for (line, body, expected, cause) in cases {
        let (status, answer) = cluster.http(line, body).await;
        let error = answer["error"].as_str().unwrap();
        assert_eq!(status, expected, "{line}: {error}");
        assert!(error.contains(cause), "{line}: {error}");
    }
}
