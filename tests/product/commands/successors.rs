//! `dev --successors` and `client --successor`: a game that outlives its hosts.

use std::{fs, net::UdpSocket, path::Path, process::Command};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::start_dev;
use crate::support::{
    ADMIN_TOKEN, PASSWORD, Server, Terminal, client, ctl, dev, json_command, run, wait_for,
};

fn guest(url: &str, name: &str) -> Command {
    json_command(&format!("client {url} --guest --character {name}"))
}

fn successor(url: &str, name: &str) -> Command {
    let mut command = guest(url, name);
    (command.arg("--successor")).env("EVERSHARD_ADMIN_TOKEN", ADMIN_TOKEN);
    command
}

fn start_host(data: &Path, flags: &[&str]) -> Server {
    Server::start(dev(data).arg("--successors").args(flags))
}

#[track_caller]
fn url_of(event: Value) -> String {
    event["url"].as_str().unwrap().to_owned()
}

/// Waits for a durable `Gave` of this much.
#[track_caller]
fn await_payment(giver: &mut Terminal, credits: u64) {
    let is_it = |line: &Value| line["name"] == "Gave" && line["value"]["credits"] == credits;
    giver.process.json_line("the payment", is_it);
}

#[track_caller]
fn pay(giver: &mut Terminal, to: &str, credits: u64) {
    giver.say(&format!(r#"call Give {{"to":"{to}","credits":{credits}}}"#));
    await_payment(giver, credits);
}

/// Returns after the first of many payments of one credit.
fn start_paying(giver: &mut Terminal, to: &str) {
    for _ in 0..15 {
        giver.say(&format!(r#"call Give {{"to":"{to}","credits":1}}"#));
        giver.say("wait 0.07");
    }
    await_payment(giver, 1);
}

#[test]
fn trades_survive_the_kill_of_the_host_and_of_its_replacement() {
    // Holding the port at one loopback address keeps it free at another.
    let reserved = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = format!("127.0.7.3:{}", reserved.local_addr().unwrap().port());
    let discover = format!("discover --listen {address} --seconds 0.6");
    let found = || {
        wait_for("the host", || {
            run(&mut json_command(&discover)).json().get(0).cloned()
        })
    };
    let data = TempDir::new().unwrap();
    let mut host = start_host(
        data.path(),
        &["--announce", "den", "--announce-to", &address],
    );
    let mut ada = Terminal::start(&mut successor(&host.url, "ada"));
    let mut bob = Terminal::start(&mut successor(&host.url, "bob"));
    let mut cyd = Terminal::start(&mut guest(&host.url, "cyd"));
    let mut announced = found();
    let dungeon = [&mut bob, &mut cyd].map(|player| {
        player.say("enter wreck crew");
        player.event("entered")
    });
    cyd.say(r#"call CreateGuild {"name":"crew"}"#);
    cyd.process
        .json_line("the guild", |it| it["name"] == "InGuild");
    cyd.say(r#"call Deposit {"credits":7}"#);
    cyd.process
        .json_line("the deposit", |it| it["name"] == "Deposited");

    start_paying(&mut bob, "cyd");
    start_paying(&mut cyd, "bob");
    host.process.kill();
    let second = url_of(ada.event("hosting"));
    ada.event("resumed");
    for player in [&mut bob, &mut cyd] {
        player.event("resumed");
        assert_eq!(url_of(player.event("host_changed")), second);
        assert_eq!(player.event("entered"), dungeon[0]);
    }
    start_paying(&mut bob, "cyd");
    start_paying(&mut cyd, "bob");
    ada.process.kill();
    let third = url_of(bob.event("hosting"));
    assert_eq!(url_of(cyd.event("host_changed")), third);
    pay(&mut bob, "cyd", 2);
    pay(&mut cyd, "bob", 2);

    // The guild's actor has come along too.
    cyd.say(r#"call Withdraw {"credits":7}"#);
    let withdrew = cyd
        .process
        .json_line("the bank", |it| it["name"] == "Withdrew");
    assert_eq!(withdrew["value"]["credits"], 7);
    let saved =
        ["ada", "bob", "cyd"].map(|it| run(&mut ctl(&third, &format!("character {it}"))).json());
    let credits = |of: &Value, component: &str| of["components"][component]["credits"].as_u64();
    let wallets = saved.iter().filter_map(|it| credits(it, "Wallet"));
    assert_eq!(wallets.sum::<u64>(), 300, "{saved:#?}");

    let now = found();
    (announced["url"], announced["players"]) = (json!(third), now["players"].clone());
    assert!(now == announced && now["id"].is_string(), "{now}");
    run(&mut dev(data.path())).assert_failed_with(&format!("has gone on at {third}"));

    for (player, saved) in [(cyd, &saved[2]), (bob, &saved[1])] {
        let finished = player.quit();
        assert!(!finished.stderr.contains("cannot follow"), "{finished:#?}");
        let lines = finished.json_lines().into_iter();
        let payments = lines.filter(|line| line["name"] == "Gave");
        let told: u64 = (payments.filter_map(|it| it["value"]["credits"].as_u64())).sum();
        assert!(credits(saved, "Spent") >= Some(told), "{told}: {saved:#?}");
    }
    run(&mut dev(data.path())).assert_failed_with("--fork");
    Server::start(dev(data.path()).arg("--fork"));
}

#[test]
fn a_frozen_successor_holds_nobody_up_and_a_frozen_host_stops_when_it_wakes() {
    let data = TempDir::new().unwrap();
    let mut host = start_host(data.path(), &[]);
    let mut ada = Terminal::start(&mut successor(&host.url, "ada"));
    let mut bob = Terminal::start(&mut successor(&host.url, "bob"));

    ada.process.signal(Signal::STOP);
    pay(&mut bob, "ada", 1);
    host.process.log_line("loses its rank");
    host.process.signal(Signal::STOP);
    let url = url_of(bob.event("hosting"));
    bob.event("host_changed");
    ada.process.signal(Signal::CONT);
    assert_eq!(url_of(ada.event("host_changed")), url);
    host.process.signal(Signal::CONT);

    (host.process.finish()).assert_failed_with(&format!("has gone on at {url}"));
    pay(&mut ada, "bob", 2);
    let lines = ada.quit().json_lines();
    assert!(lines.iter().all(|line| line["event"] != "hosting"));
}

#[test]
fn no_secret_reaches_a_successor_and_its_folder_goes_on_with_the_game() {
    let (data, server) = start_dev();
    Terminal::join(&server.url, "ada").quit();
    server.ctl("operator add early-operator").json();
    drop(server);
    let host = start_host(data.path(), &[]);
    let refused = run(&mut client(&host.url, "ada", PASSWORD));
    refused.assert_failed_with("guests only");
    let heir = TempDir::new().unwrap();
    let mut bob = Terminal::start(successor(&host.url, "bob").arg("--data").arg(heir.path()));
    bob.say("register bob secret");
    assert!(bob.event("error").to_string().contains("guests only"));
    host.ctl("operator add late-operator").json();

    host.process.signal(Signal::TERM);
    assert!(host.process.finish().status.success());
    bob.event("hosting");
    bob.quit();

    let read_all = |folder: &Path| {
        let files = fs::read_dir(folder).unwrap();
        let bytes = files.flat_map(|file| fs::read(file.unwrap().path()).unwrap());
        String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
    };
    let (original, copy) = (read_all(data.path()), read_all(heir.path()));
    let cluster_secret = fs::read_to_string(data.path().join("cluster-secret")).unwrap();
    for secret in [
        "$argon2",
        "early-operator",
        "late-operator",
        &cluster_secret,
    ] {
        assert!(
            original.contains(secret) && !copy.contains(secret),
            "{secret}"
        );
    }
    let next_day = Server::start(&mut dev(heir.path()));
    assert_eq!(next_day.ctl("character ada").json()["name"], "ada");
    run(&mut successor(&next_day.url, "cyd")).assert_failed_with("dev --successors");
}

#[cfg(feature = "scripting")]
#[test]
fn other_assets_are_refused_by_name_and_a_loaded_script_outlives_its_host() {
    let paying = |credits: u64| {
        let set = format!("world.set(it, 'Wallet', {{ credits = {credits} }})");
        format!("on.tick(function()\nfor _, it in world.all('Wallet') do {set} end\nend)\n")
    };
    let assets = |capacity: u32, script: String| {
        let folder = TempDir::new().unwrap();
        let worlds = format!("name,kind,capacity\nplane,public,{capacity}\n");
        fs::write(folder.path().join("worlds.csv"), worlds).unwrap();
        fs::create_dir(folder.path().join("scripts")).unwrap();
        fs::write(folder.path().join("scripts/pay.luau"), script).unwrap();
        folder
    };
    let [own, other] = [assets(9, paying(1)), assets(8, paying(2))];
    let (data, from_windows) = (TempDir::new().unwrap(), paying(1).replace('\n', "\r\n"));
    let mut host = start_host(data.path(), &["--assets", own.path().to_str().unwrap()]);
    let join = |folder: &TempDir| {
        let mut command = successor(&host.url, "ada");
        command.arg("--assets").arg(folder.path());
        command
    };
    let refused = run(&mut join(&other));
    refused.assert_failed_with("the map plane is ");
    refused.assert_failed_with("scripts/pay.luau is ");

    let same = assets(9, from_windows);
    let mut ada = Terminal::start(&mut join(&same));
    run(ctl(&host.url, "plugin load").arg(other.path().join("scripts/pay.luau"))).json();
    host.process.kill();

    let url = url_of(ada.event("hosting"));
    ada.event("entered");
    let plugins = run(&mut ctl(&url, "plugin list")).json();
    let script = (plugins.as_array().unwrap().iter()).find(|row| row["name"] == "pay");
    assert_eq!(script.unwrap()["version"], "1");
    ada.state_when("the script's pay", |it| {
        crate::support::credits(it, "ada") == Some(2)
    });
}
