//! `ctl record` and `replay`.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    ADMIN_TOKEN, Finished, PASSWORD, Server, Terminal, credits, ctl, dev, evershard, json_command,
    position, run, wait_for,
};

/// Runs `replay --json` in a folder. The arguments are separated by spaces.
fn replay(folder: &Path, arguments: &str) -> Finished {
    run(json_command(&format!("replay {arguments}")).current_dir(folder))
}

fn has_arrived(state: &Value) -> bool {
    position(state, "ada") == Some((12.5, 10.5))
}

#[test]
fn a_live_world_is_recorded_and_replays_whole_or_cut_short() {
    let folder = TempDir::new().unwrap();
    let (here, data) = (folder.path(), folder.path().join("data"));
    let server = Server::start(&mut dev(&data));
    let ctl = |arguments: &str| run(ctl(&server.url, arguments).current_dir(here));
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
    let stopped = ctl(&format!("record stop {world}")).json();
    let ticks = stopped[0]["ticks"].as_u64().unwrap();
    ctl(&format!("record fetch {world} whole.rec")).json();
    ctl(&format!("record fetch {world} whole.rec")).assert_failed_with("cannot write whole.rec");
    let id = started["id"].as_str().unwrap();
    ctl(&format!("record discard {id}")).json();
    assert_eq!(ctl("record list").json(), json!([]));
    let heard = ada.quit().stdout;
    assert!(
        !heard.iter().any(|line| line.contains(r#""resumed""#)),
        "{heard:#?}"
    );
    drop(server);

    let lines = replay(here, &format!("whole.rec --state-at 1,{ticks}")).json_lines();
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
    let mut as_text = evershard(&["replay", "whole.rec", "--state-at", "1"]);
    let text = run(as_text.current_dir(here)).stdout.join("\n");
    assert!(text.contains(r#" Wallet {"credits":100}"#), "{text}");
    assert!(
        text.contains(&format!("{ticks} ticks ran as recorded")),
        "{text}"
    );
    replay(here, "whole.rec --state-at 999999").assert_failed_with("no tick 999999");

    let bytes = fs::read(here.join("whole.rec")).unwrap();
    let cluster_secret = fs::read_to_string(data.join("cluster-secret")).unwrap();
    for secret in [ADMIN_TOKEN, PASSWORD, cluster_secret.trim()] {
        assert!(!String::from_utf8_lossy(&bytes).contains(secret));
    }

    fs::write(here.join("cut.rec"), &bytes[..bytes.len() - 100]).unwrap();
    let cut = replay(here, "cut.rec").json();
    assert_eq!(
        [&cut["truncated"], &cut["divergence"]],
        [&json!(true), &Value::Null]
    );
    assert!(
        (1..ticks).contains(&cut["ticks"].as_u64().unwrap()),
        "{cut}"
    );
    replay(here, "dice.luau").assert_failed_with("dice.luau: this is not a recording");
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
    let assets = here.join("assets");
    let server = Server::start(dev(&here.join("data")).arg("--assets").arg(assets));
    let ada = Terminal::join(&server.url, "ada");
    let world = ada.entered["world"].as_str().unwrap();
    server.ctl(&format!("record start {world}")).json();
    wait_for("ten ticks", || {
        (server.ctl("record list").json()[0]["ticks"].as_u64()).filter(|&ticks| ticks >= 10)
    });
    let fetch = format!("record fetch {world} bonus.rec");
    run(ctl(&server.url, &fetch).current_dir(here)).json();
    drop(server);

    let bonus = "bonus.rec --assets assets";
    assert_eq!(replay(here, bonus).json()["divergence"], Value::Null);
    replay(here, "bonus.rec").assert_failed_with("--assets");

    write_bonus(501);
    let diverged = replay(here, &format!("{bonus} --state-at 9"));
    diverged.assert_failed_with("diverges at tick 7, in Wallet");
    let lines = (diverged.stdout.iter()).map(|line| line.parse().unwrap());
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
    let lenient = replay(here, &format!("{bonus} --ignore Wallet,packets,commit"));
    assert_eq!(lenient.json()["divergence"], Value::Null);
}
