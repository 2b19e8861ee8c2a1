//! `ctl record` and `replay`.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    ADMIN_TOKEN, Finished, PASSWORD, Server, Terminal, component, dev, evershard, run,
};

/// Runs the binary in a folder. The arguments are separated by spaces.
fn run_in(folder: &Path, arguments: &str) -> Finished {
    let mut command = evershard(&arguments.split(' ').collect::<Vec<_>>());
    run(command
        .current_dir(folder)
        .env("EVERSHARD_ADMIN_TOKEN", ADMIN_TOKEN))
}

fn has_arrived(state: &Value) -> bool {
    let position = component(state, "ada", "Position");
    position["x"] == 12.5 && position["z"] == 10.5
}

fn credits(state: &Value, name: &str) -> Option<u64> {
    component(state, name, "Wallet")["credits"].as_u64()
}

#[test]
fn a_live_world_is_recorded_and_replays_whole_or_cut_short() {
    let folder = TempDir::new().unwrap();
    let (here, data) = (folder.path(), folder.path().join("data"));
    let server = Server::start(&mut dev(&data));
    let ctl = |arguments: &str| run_in(here, &format!("--json ctl {} {arguments}", server.url));
    let mut ada = Terminal::join(&server.url, "ada");
    let world = ada.entered["world"].as_str().unwrap().to_owned();

    let started = ctl(&format!("record start {world} --max-mib 8")).json()[0].take();
    assert_eq!(
        [&started["ended"], &started["max_bytes"]],
        [&Value::Null, &json!(8 << 20)]
    );
    let mut bob = Terminal::join(&server.url, "bob");
    bob.say(r#"call Give {"to":"ada","credits":30}"#);
    ada.say("move 12.5 10.5");
    ada.state_when("the walk and the payment", |state| {
        has_arrived(state) && credits(state, "ada") == Some(130)
    });
    ctl("plugin remove chat").json();
    let script = "on.start(function() saved.set('dice', { math.random(6) }) end)";
    fs::write(here.join("dice.luau"), script).unwrap();
    ctl("plugin load dice.luau").json();
    bob.quit();
    let ticks = ctl(&format!("record stop {world}")).json()[0]["ticks"]
        .as_u64()
        .unwrap();
    ctl(&format!("record fetch {world} whole.rec")).json();
    ctl(&format!("record fetch {world} whole.rec")).assert_failed_with("cannot write whole.rec");
    ctl(&format!(
        "record discard {}",
        started["id"].as_str().unwrap()
    ))
    .json();
    assert_eq!(ctl("record list").json(), json!([]));
    let heard = ada.quit().stdout;
    assert!(
        !heard.iter().any(|line| line.contains(r#""resumed""#)),
        "{heard:#?}"
    );
    drop(server);

    let lines = run_in(
        here,
        &format!("replay whole.rec --json --state-at 1,{ticks}"),
    )
    .json_lines();
    let [first, last, report] = &lines[..] else {
        panic!("{lines:#?}");
    };
    assert_eq!(
        [first, last].map(|state| credits(state, "ada")),
        [Some(100), Some(130)]
    );
    assert!(has_arrived(last), "{last}");
    assert!(
        last["resources"]["script.dice"]["saved"]["dice"]["1"].is_number(),
        "{last}"
    );
    let expected = json!({
        "event": "replayed", "world": world, "epoch": 2, "map": "harbor", "ticks": ticks,
        "ended": "it was stopped", "truncated": false, "differences": [], "divergence": null,
    });
    assert_eq!(*report, expected);
    let text = run_in(here, "replay whole.rec --state-at 1")
        .stdout
        .join("\n");
    assert!(text.contains(r#" Wallet {"credits":100}"#), "{text}");
    assert!(
        text.contains(&format!("{ticks} ticks ran as recorded")),
        "{text}"
    );
    run_in(here, "replay whole.rec --state-at 999999").assert_failed_with("no tick 999999");

    let bytes = fs::read(here.join("whole.rec")).unwrap();
    let cluster_secret = fs::read_to_string(data.join("cluster-secret")).unwrap();
    for secret in [ADMIN_TOKEN, PASSWORD, cluster_secret.trim()] {
        assert!(!String::from_utf8_lossy(&bytes).contains(secret));
    }

    fs::write(here.join("cut.rec"), &bytes[..bytes.len() - 100]).unwrap();
    let cut = run_in(here, "replay cut.rec --json").json();
    assert_eq!(
        [&cut["truncated"], &cut["divergence"]],
        [&json!(true), &Value::Null]
    );
    assert!(
        (1..ticks).contains(&cut["ticks"].as_u64().unwrap()),
        "{cut}"
    );
    run_in(here, "replay dice.luau").assert_failed_with("dice.luau: this is not a recording");
}

#[test]
fn a_changed_plugin_is_named_by_tick_and_component() {
    let folder = TempDir::new().unwrap();
    let here = folder.path();
    let write_bonus = |credits: u32| {
        let script = format!(
            "on.tick(function() for _, player in world.players() do
                if world.tick() == 7 then world.set(player, 'Wallet', {{ credits = {credits} }}) end
            end end)"
        );
        fs::write(here.join("assets/scripts/bonus.luau"), script).unwrap();
    };
    fs::create_dir_all(here.join("assets/scripts")).unwrap();
    fs::write(here.join("assets/worlds.csv"), "name,kind\nplane,public\n").unwrap();
    write_bonus(500);
    let server = Server::start(
        dev(&here.join("data"))
            .arg("--assets")
            .arg(here.join("assets")),
    );
    let ada = Terminal::join(&server.url, "ada");
    let world = ada.entered["world"].as_str().unwrap();
    server.ctl(&format!("record start {world}")).json();
    crate::support::wait_for("ten ticks", || {
        (server.ctl("record list").json()[0]["ticks"].as_u64()).filter(|&ticks| ticks >= 10)
    });
    run_in(
        here,
        &format!("--json ctl {} record fetch {world} bonus.rec", server.url),
    )
    .json();
    drop(server);

    let replay = "replay bonus.rec --json --assets assets";
    assert_eq!(run_in(here, replay).json()["divergence"], Value::Null);
    run_in(here, "replay bonus.rec").assert_failed_with("--assets");

    write_bonus(501);
    let diverged = run_in(here, &format!("{replay} --state-at 9"));
    diverged.assert_failed_with("diverges at tick 7, in Wallet");
    let lines = diverged
        .stdout
        .iter()
        .map(|line| serde_json::from_str(line).unwrap());
    let [state, report]: [Value; 2] = Vec::from_iter(lines).try_into().unwrap();
    assert_eq!(credits(&state, "ada"), Some(501));
    assert_eq!(
        report["differences"],
        json!(["plugin `bonus` has another text here"])
    );
    let divergence = &report["divergence"];
    assert_eq!(
        [&divergence["tick"], &divergence["components"][0]],
        [&json!(7), &json!("Wallet")]
    );
    let lenient = run_in(here, &format!("{replay} --ignore Wallet,packets,commit"));
    assert_eq!(lenient.json()["divergence"], Value::Null);
}
