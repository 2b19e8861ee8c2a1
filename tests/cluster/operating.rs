//! What an operator sees and does: metrics, logs, `ctl follow`, and a deploy tried out in `dev`.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::Value;

use crate::{
    harness::{Cluster, metric, soon},
    support::{Process, Server, ctl, dev, wait_for},
    trading::Pair,
};

const MANUAL: &str = include_str!("../../docs/guides/operations.md");

#[tokio::test(flavor = "multi_thread")]
async fn the_manual_lists_the_metrics_that_the_roles_serve() {
    let mut cluster = Cluster::start();
    let (game, login) = (cluster.add("game", &[]), cluster.add("login", &[]));
    let mut pair = Pair::join(&cluster.appmgr.url, "pilot").await;
    let space = cluster.add("space", &[]);
    cluster.space.process.kill();
    pair.audit("a takeover").await;

    for (server, series) in [
        (&space, "space_players"),
        (
            &space,
            r#"space_plugin_tick_seconds_total{plugin="wallet"}"#,
        ),
        (&space, "space_sent_bytes_total"),
        (&space, "space_commit_seconds_count"),
        (&game, "game_players"),
        (&login, r#"gateway_sent_bytes_total{role="login"}"#),
        (&cluster.appmgr, r#"appmgr_takeovers_total{cause="dead"}"#),
        (&cluster.dbmgr, r#"dbmgr_commits_total{result="applied"}"#),
    ] {
        let counted = || metric(server, series).filter(|&value| value > 0.0);
        wait_for(series, counted);
    }
    let pages =
        [&space, &game, &login, &cluster.appmgr, &cluster.dbmgr].map(|it| it.get("/metrics").1);
    let lines = pages.iter().flat_map(|page| page.lines());
    let served = lines.filter_map(|line| line.strip_prefix("# TYPE evershard_")?.split(' ').next());
    let unlisted = |name: &&str| !MANUAL.contains(&format!("`{name}`"));
    assert_eq!(
        served.filter(unlisted).collect::<BTreeSet<_>>(),
        BTreeSet::new()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn json_logs_name_the_node_the_world_and_the_account() {
    let mut cluster = Cluster::start();
    cluster.space.process.kill();
    let space = cluster.add("space", &["--log-format", "json"]);
    let _gateways = (cluster.add("game", &[]), cluster.add("login", &[]));
    let ada = cluster.join("ada").await;
    soon(ada.log_out()).await.unwrap();
    space.process.signal(Signal::TERM);

    let log = space.process.finish().stderr;
    let parse = |line| serde_json::from_str(line).expect(line);
    let lines: Vec<Value> = log.lines().map(parse).collect();
    let entry = lines
        .iter()
        .find(|line| line["message"] == "a character enters");
    let entry = entry.expect(&log);
    assert_eq!(entry["spans"][0]["node"], space.node, "{entry}");
    assert_eq!(entry["spans"][1]["world"], "1", "{entry}");
    let account = cluster.backing.sql("SELECT id FROM accounts");
    assert_eq!(entry["account"], account, "{entry}");
}

#[tokio::test(flavor = "multi_thread")]
async fn dev_with_two_spaces_migrates_and_drains_while_a_player_is_followed() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(dev(data.path()).args(["--spaces", "2"]));
    let mut pair = Pair::join(&server.url, "pilot").await;
    let mut follow = Process::spawn(&mut ctl(&server.url, "follow pilota"));
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let start = follow.json_line("the first place", |line| line["online"] == true);
    let (world, first) = (text(&start["world"]), text(&start["space"]));
    let nodes = server.ctl("nodes").json();
    let is_other = |node: &&Value| node["role"] == "space" && node["id"] != first;
    let second = text(&nodes.as_array().unwrap().iter().find(is_other).unwrap()["id"]);

    for (action, then) in [
        (format!("migrate {world} {second}"), &second),
        (format!("drain {second}"), &first),
    ] {
        pair.start_paying();
        server.ctl(&action).json();
        assert_eq!(server.ctl("worlds").json()[0]["space"], *then);
        follow.json_line(&action, |line| line["space"] == *then);
        pair.audit(&action).await;
    }
    pair.bring(0, "wreck").await;
    follow.json_line("the dungeon", |line| line["map"] == "wreck");
    soon(pair.clients[0].log_out()).await.unwrap();
    follow.json_line("the logout", |line| line["world"].is_null());
}

#[test]
fn an_appmgr_serves_the_pages() {
    let cluster = Cluster::start();

    let page = include_str!("../../demo/page/index.html");
    assert_eq!(cluster.appmgr.get("/"), (200, page.to_owned()));
    for path in ["/client/index.js", "/viewer/"] {
        assert_eq!(cluster.appmgr.get(path).0, 200, "{path}");
    }
    assert_eq!(cluster.appmgr.get("/console/").0, 307);
}
