//! `ctl`.

use serde_json::{Value, json};

use super::{column, restart, start_dev};
use crate::support::{ADMIN_TOKEN, Server, Terminal, component, evershard, run, wait_for};

/// The ids of the worlds that run a plugin.
fn worlds_running(dev: &Server, plugin: &str) -> Vec<Value> {
    let mut rows = dev.ctl("plugin list").json();
    let runs = |row: &Value| row["name"] == plugin && row["running"] == true;
    rows.as_array_mut().unwrap().retain(runs);
    column(&rows, "world")
}

#[test]
fn listings_are_arrays_with_the_documented_keys() {
    let (_data, dev) = start_dev();
    assert_eq!(dev.ctl("worlds").json(), json!([]));
    let ada = Terminal::join(&dev.url, "ada");

    let nodes = dev.ctl("nodes").json();
    let (ids, roles) = (column(&nodes, "id"), column(&nodes, "role"));
    assert!(
        ids.len() == 5 && ids.iter().all(Value::is_string),
        "{nodes}"
    );
    let [_, _, space, appmgr, _] = ["login", "game", "space", "appmgr", "dbmgr"]
        .map(|role| &ids[roles.iter().position(|listed| listed == role).unwrap()]);
    assert_eq!(*appmgr, dev.node);

    let world = wait_for("ada to be counted", || {
        Some(dev.ctl("worlds").json()[0].take()).filter(|world| world["players"] == 1)
    });
    let expected = [&ada.entered["world"], &json!("harbor"), space];
    assert_eq!(["id", "map", "space"].map(|key| &world[key]), expected);
    assert!(world["epoch"].is_u64(), "{world}");

    let plugins = dev.ctl("plugin list").json();
    assert_eq!(json!(column(&plugins, "name")), world["plugins"]);
    assert!(column(&plugins, "name").contains(&json!("wallet")));
    for row in plugins.as_array().unwrap() {
        assert_eq!(
            (&row["world"], &row["running"]),
            (&world["id"], &json!(true))
        );
        assert!(
            row["version"].is_string() && row["micros_per_tick"].is_number(),
            "{row}"
        );
    }
}

#[test]
fn a_world_can_be_looked_into() {
    let (_data, dev) = start_dev();
    let ada = Terminal::join(&dev.url, "ada");
    let world = ada.entered["world"].as_str().unwrap();

    let entities = dev.ctl(&format!("entities {world}")).json();
    assert_eq!(entities[0]["name"], "ada");
    let id = entities[0]["id"].as_str().unwrap();
    let entity = dev.ctl(&format!("entity {world} {id}")).json();
    assert_eq!(entity[0]["components"]["Wallet"]["credits"], 100);

    let timed = dev.ctl("worlds").json()[0].take();
    assert_eq!(timed["tick_hz"], 20);
    for key in ["micros_per_tick", "last_commit_ms"] {
        assert!(timed[key].as_f64() > Some(0.0), "{timed}");
    }
    let catalog = column(&dev.ctl("plugin catalog").json(), "name");
    assert!(catalog.contains(&json!("movement")) && !catalog.contains(&json!("basics")));
    assert!(column(&dev.ctl("maps").json(), "name").contains(&json!("wreck")));
}

#[test]
fn plugins_are_changed_by_world_by_map_and_everywhere_and_stay_so_after_a_kill() {
    let (data, server) = start_dev();
    let mut ada = Terminal::join(&server.url, "ada");
    let harbor = ada.entered["world"].clone();
    let wreck = ada.enter("wreck")["world"].take();
    let in_harbor = format!("plugin add wallet --world {}", harbor.as_str().unwrap());

    for (command, expected) in [
        ("plugin remove wallet", vec![]),
        (&in_harbor, vec![harbor.clone()]),
        ("plugin add wallet", vec![harbor.clone(), wreck.clone()]),
        ("plugin remove wallet --map wreck", vec![harbor.clone()]),
    ] {
        server.ctl(command).json();
        assert_eq!(worlds_running(&server, "wallet"), expected, "{command}");
    }
    ada.state_when("the wallet to go", |state| {
        component(state, "ada", "Wallet").is_null()
    });

    let server = restart(server, &data, &[]);
    let _players = ["ada", "bob"].map(|name| Terminal::join(&server.url, name));
    assert_eq!(worlds_running(&server, "chat"), [harbor.clone(), wreck]);
    assert_eq!(worlds_running(&server, "wallet"), [harbor]);
}

#[test]
fn a_refused_change_fails_with_its_cause() {
    let (_data, dev) = start_dev();
    let _ada = Terminal::join(&dev.url, "ada");

    for (command, cause) in [
        ("plugin add nonsense", "nonsense"),
        ("plugin add chat --map moon", "moon"),
        ("plugin add chat --world 999", "999"),
        ("plugin remove persistence", "--force"),
    ] {
        dev.ctl(command).assert_failed_with(cause);
    }
    let wrong = ["ctl", &dev.url, "plugin", "remove", "chat"];
    run(&mut evershard(&wrong)).assert_failed_with("EVERSHARD_ADMIN_TOKEN");
    run(evershard(&wrong).env("EVERSHARD_ADMIN_TOKEN", "a guess")).assert_failed_with("wrong");
    assert_eq!(worlds_running(&dev, "chat").len(), 1);

    dev.ctl("plugin remove persistence --force").json();
    assert_eq!(worlds_running(&dev, "persistence").len(), 0);
}

#[test]
fn without_json_a_listing_is_a_table() {
    let (_data, dev) = start_dev();
    let mut maps = evershard(&["ctl", &dev.url, "maps", "--admin-token", ADMIN_TOKEN]);
    let table = run(&mut maps).stdout;
    assert_eq!(table[0], "NAME     KIND     CAPACITY  PROBLEM");
    assert!(
        table
            .iter()
            .any(|row| row.starts_with("belt     public   ")),
        "{table:#?}"
    );
}
