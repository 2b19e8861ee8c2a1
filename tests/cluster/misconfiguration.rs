//! Nodes that are set up wrongly, and callers without the token.

use std::net::UdpSocket;

use evershard_client::{Account, CallOutcome, Connector};

use crate::{
    harness::{Cluster, ROLES, await_status, join, metric, ping, soon},
    support::{ADMIN_TOKEN, Server, ctl, run, wait_until},
};

const OTHER_SECRET: &str = "8462d5a9b30f1e7c648d02a5e7b1c9f3";

#[tokio::test(flavor = "multi_thread")]
async fn nodes_with_another_secret_are_given_nothing_and_can_do_nothing() {
    let mut cluster = Cluster::with_gateways();
    let outsiders = ["appmgr", "space", "game", "login"].map(|role| {
        let mut command = cluster.backing.command(role);
        let mut outsider = Server::start(command.env("EVERSHARD_SECRET", OTHER_SECRET));
        assert!(await_status(&outsider, "/readyz", 503).contains("no dbmgr"));
        outsider.process.log_line("different cluster secret");
        outsider
    });
    cluster.appmgr.process.log_line("different cluster secret");

    // The outsiders are the idlest, so they would be chosen.
    let mut players = Vec::new();
    for name in ["ada", "bob", "cyd"] {
        let player = cluster.join(name).await;
        soon(player.enter("wreck", "")).await.unwrap();
        players.push(player);
    }
    let nodes = cluster.appmgr.ctl("nodes").json();
    assert_eq!(nodes.as_array().unwrap().len(), ROLES.len(), "{nodes}");
    assert_eq!(metric(&outsiders[1], "space_worlds"), Some(0.0));

    outsiders[0].ctl("kick ada").assert_failed_with("no dbmgr");
    let through_them = Connector::new(&outsiders[0].url).unwrap();
    let refused = soon(through_them.play(Account::guest(), None)).await;
    assert!(refused.is_err());
    assert_eq!(ping(&players[0]).await, CallOutcome::Applied);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_admin_call_without_the_token_changes_nothing() {
    let cluster = Cluster::with_gateways();
    let ada = cluster.join("ada").await;
    assert_eq!(cluster.appmgr.get("/admin/players").0, 401);
    let drain = format!("drain {}", cluster.space.node);
    for action in ["kick ada", "ban ada", &drain] {
        let mut command = ctl(&cluster.appmgr.url, action);
        run(command.env("EVERSHARD_ADMIN_TOKEN", &ADMIN_TOKEN[1..])).assert_failed_with("wrong");
    }
    assert_eq!(ping(&ada).await, CallOutcome::Applied);
    assert_eq!(cluster.space.get("/readyz").0, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_space_that_has_a_lease_and_cannot_be_dialled_keeps_no_world() {
    let mut cluster = Cluster::with_gateways();
    let deaf = UdpSocket::bind("127.0.0.1:0").unwrap();
    let advertised = deaf.local_addr().unwrap().to_string();
    let unreachable = cluster.add("space", &["--advertise", &advertised]);
    cluster.space.process.kill();
    cluster.appmgr.process.log_line("a space is dead");
    let url = cluster.appmgr.url.clone();
    let joining = tokio::spawn(async move { join(&url, "ada").await });
    let host = || cluster.backing.sql("SELECT space FROM worlds");
    wait_until("the world's row", || host() == unreachable.node);

    let sound = cluster.add("space", &[]);

    assert_eq!(ping(&joining.await.unwrap()).await, CallOutcome::Applied);
    assert_eq!(host(), sound.node);
}
