//! Real spaces and game gateways under stand-ins for Agones.

mod controller;
mod sidecar;
mod specification;

use evershard_client::{CallOutcome, Client};
use evershard_test_servers::{Postgres, Redis};
use rustix::process::Signal;

use self::{
    controller::{Controller, FLEET},
    sidecar::{Sidecar, Trouble},
};
use crate::{
    harness::{Backing, Cluster, await_ready, discover, metric, ping},
    load,
    support::{Process, Server, wait_until},
};

async fn assert_playing(client: &Client) {
    // A call that is made while its world moves may have an unknown outcome.
    while ping(client).await != CallOutcome::Applied {}
    assert_eq!(client.stats().resumes, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fleet_follows_a_days_rise_and_fall_and_nobody_is_disconnected() {
    let (redis, postgres) = (Redis::start(), Postgres::shared());
    let backing = Backing::new(redis.url(), &postgres);
    let _dbmgr = backing.start("dbmgr", &[]);
    let flags = format!(
        "--fleet {FLEET} --rebalance true --linger 1 \
         --min-spaces 1 --max-spaces 2 --headroom 70 --shrink-after 1"
    );
    let appmgrs = [0, 1].map(|_| backing.start("appmgr", &Vec::from_iter(flags.split(' '))));
    let (gateway, mut command) = (Sidecar::start(), backing.command("game"));
    let port = std::net::UdpSocket::bind("127.0.0.1:0").and_then(|it| it.local_addr());
    let port = port.unwrap().port();
    gateway.server().public_port = port;
    command.args([
        "--listen",
        &format!("127.0.0.1:{port}"),
        "--websocket=false",
    ]);
    let _game = Server::start(gateway.beside(&mut command));
    let login = backing.start("login", &[]);
    let (appmgr, mut fleet) = (
        &appmgrs[0],
        Controller::new(&backing, appmgrs.iter().collect()),
    );
    fleet.run_until("night", |it| it.count("Ready") == 1).await;
    await_ready(&login);
    load::make_parties_costly(appmgr, 30_000);

    // Morning: parties come until the load is twice what one space should have, so that no ripple
    // in it is an evening. What a party costs depends on the machine.
    let mut parties = Vec::new();
    while parties.len() < 3 || load::utilisations(appmgr).iter().sum::<f64>() < 0.6 {
        assert!(parties.len() < 100, "parties cost nothing");
        parties.push(load::party(&appmgr.url, 2).await);
        for _ in 0..4 {
            fleet.sync().await;
        }
    }
    let has_grown = |it: &Controller| it.count("Allocated") == 2;
    fleet.run_until("morning", has_grown).await;
    let counts = [2 * parties.len() as u64, parties.len() as u64 + 1];
    let is_noon = |it: &Controller| ["players", "worlds"].map(|name| it.total(name)) == counts;
    fleet.run_until("noon", is_noon).await;
    assert_eq!(gateway.server().state, "Allocated");

    // Evening: one of each party stays, so both spaces are allocated and Agones can take neither.
    for party in &mut parties {
        assert_playing(&party[1]).await;
        party.remove(1).log_out().await.unwrap();
    }
    fleet.run_until("evening", |it| it.spaces.len() == 1).await;
    let moves = load::list(&appmgrs[1], "moves");
    let has_moved = |cause: &str| moves.iter().any(|it| it["cause"] == cause);
    assert!(has_moved("shrink") && !has_moved("takeover"), "{moves:#?}");
    for mut party in parties {
        assert_playing(&party[0]).await;
        party.remove(0).log_out().await.unwrap();
    }
    let is_night = |it: &Controller| it.count("Ready") == 1 && it.total("players") == 0;
    fleet.run_until("night again", is_night).await;
    assert_eq!(metric(appmgr, "appmgr_wanted_spaces"), Some(1.0));
    assert!(fleet.spaces[0].1.server().pings > 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sidecar_that_is_absent_slow_or_failing_is_named_and_harms_nobody() {
    let mut cluster = Cluster::with_gateways();
    let (mut sidecar, mut command) = (Sidecar::absent(), cluster.backing.command("space"));
    cluster.space = Server::start(sidecar.beside(&mut command));
    await_ready(&cluster.space);
    let ada = crate::harness::keep_joining(&cluster.appmgr.url, "ada").await;
    sidecar.server().trouble = Some(Trouble::Slow);
    let line = cluster.space.process.log_line("nothing listens there");
    assert!(line.contains("Agones sidecar") && line.contains("http://localhost:"));
    assert_playing(&ada).await;
    sidecar.listen();
    cluster.space.process.log_line("does not answer within 2s");
    assert_playing(&ada).await;
    sidecar.server().trouble = Some(Trouble::Failing);
    (cluster.space.process).log_line("502 Bad Gateway: no API server");
    assert_playing(&ada).await;
    sidecar.server().trouble = None;
    cluster.space.process.log_line("sidecar works again");
    wait_until("it has caught up", || {
        let server = sidecar.server();
        server.state == "Allocated" && server.counters["players"] == 1
    });
    assert_playing(&ada).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_game_gateway_waits_for_its_public_address_and_shuts_down_once_drained() {
    let (cluster, mut sidecar) = (Cluster::start(), Sidecar::absent());
    let mut command = cluster.backing.command("game");
    let mut game = Process::spawn(sidecar.beside(&mut command).arg("--json"));
    game.log_line("nothing listens there");
    assert_eq!(cluster.appmgr.get("/game").0, 503);

    sidecar.server().public_port = 7654;
    sidecar.listen();
    let gateway = discover(&cluster.appmgr, "/game");
    assert_eq!(gateway["address"], "localhost:7654");
    assert_eq!(gateway["websocket"], "ws://localhost:7654/");

    game.signal(Signal::TERM);
    game.finish().json_lines();
    assert_eq!(sidecar.server().state, "Shutdown");
}
