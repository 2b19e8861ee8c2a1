//! `client` and `bots`.

use serde_json::json;

use super::start_dev;
use crate::support::{
    PASSWORD, Process, Terminal, client, component, evershard, names, position, run,
};

#[test]
fn two_clients_see_each_other_move_and_leave() {
    let (_data, dev) = start_dev();
    let [mut ada, mut bob] = ["ada", "bob"].map(|name| Terminal::join(&dev.url, name));

    ada.say("move 12.5 9.5");
    bob.say("path 11.5 10.5 11.5 12.5");

    let arrived = [Some((12.5, 9.5)), Some((11.5, 12.5))];
    for player in [&mut ada, &mut bob] {
        player.state_when("both to arrive", |state| {
            ["ada", "bob"].map(|name| position(state, name)) == arrived
        });
    }
    ada.quit();
    bob.state_when("ada to leave", |state| names(state) == ["bob"]);
}

#[test]
fn the_client_prints_the_documented_json() {
    let (_data, dev) = start_dev();
    let [mut ada, mut bob] = ["ada", "bob"].map(|name| Terminal::join(&dev.url, name));
    let world = ada.entered["world"].as_str().unwrap().to_owned();
    assert_eq!(
        ada.entered,
        json!({ "event": "entered", "world": world, "map": "harbor" })
    );

    let state = ada.state_when("bob", |state| names(state) == ["ada", "bob"]);
    assert_eq!(
        (&state["world"], &state["map"]),
        (&json!(world), &json!("harbor"))
    );
    assert!(state["tick"].is_u64() && state["me"].is_string(), "{state}");
    let mut entities = state["entities"].as_array().unwrap().iter();
    let me = &entities.find(|entity| entity["id"] == state["me"]).unwrap()["components"];
    assert_eq!(me["Name"], json!({ "name": "ada" }));
    assert_eq!(me["Wallet"], json!({ "credits": 100 }));
    assert_eq!(
        ["x", "y", "z"].map(|axis| me["Position"][axis].as_f64()),
        [10.5, 0.0, 10.5].map(Some)
    );
    assert!(component(&state, "bob", "Wallet").is_null());

    for (line, cause) in [
        ("dance", "dance"),
        ("call Nope {}", "Nope"),
        ("enter moon", "moon"),
    ] {
        ada.say(line);
        let error = ada.event("error");
        assert!(error["message"].as_str().unwrap().contains(cause));
    }

    ada.say(r#"call Give {"to":"bob","credits":100}"#);
    let gave = json!({ "event": "rpc", "name": "Gave", "value": { "to": "bob", "credits": 100 } });
    assert_eq!(ada.event("rpc"), gave);
    ada.state_when("a default value to be printed", |state| {
        *component(state, "ada", "Wallet") == json!({ "credits": 0 })
    });

    // The end of the input logs out, after the durable replies that are still owed.
    bob.say(r#"call Give {"to":"ada","credits":1}"#);
    let events = bob.process.finish().json_lines();
    let [.., gave, closed] = &events[..] else {
        panic!("{events:?}");
    };
    assert_eq!(gave["name"], "Gave");
    assert_eq!(
        [&closed["event"], &closed["reason"]],
        ["closed", "logged_out"]
    );

    ada.say("enter wreck crew");
    assert_eq!(ada.event("entered")["map"], "wreck");
}

#[test]
fn a_client_that_cannot_play_fails_and_says_why() {
    let (_data, dev) = start_dev();
    let mut first = Terminal::join(&dev.url, "ada");
    let client = |password| client(&dev.url, "ada", password);

    run(&mut client("not her password")).assert_failed_with("password");

    let _second = Process::spawn(client(PASSWORD).args(["--character", "Eve"]));
    assert_eq!(first.event("closed")["reason"], "displaced");
    first.process.finish().assert_failed_with("somewhere else");
}

#[test]
fn bots_enter_a_map_play_and_sum_up() {
    let (_data, dev) = start_dev();
    let mut bots = evershard(&["--json", "bots", &dev.url, "--count", "4", "--seconds", "2"]);

    let summary = run(bots.args(["--map", "belt"])).json();

    assert_eq!(
        ["entered", "disconnects", "errors"].map(|key| &summary[key]),
        [4, 0, 0],
        "{summary}"
    );
    assert!(
        summary["updates_per_second"].as_f64() > Some(0.0),
        "{summary}"
    );
    assert_eq!(summary["login_ms"]["teleport"]["samples"], 4);
}

#[test]
fn the_client_and_bots_walk_a_3d_map() {
    let (_data, dev) = start_dev();
    let mut bots = evershard(&[
        "--json",
        "bots",
        &dev.url,
        "--count",
        "2",
        "--seconds",
        "60",
    ]);
    let _bots = Process::spawn(bots.args(["--map", "station", "--behaviour", "walk"]));
    let mut ada = Terminal::join(&dev.url, "ada");
    ada.enter("station");

    // Both are over the lower deck. Without a height, the character stays on its own.
    for (line, x, z) in [("move 4 4 9", 4.0, 9.0), ("move 0 8", 0.0, 8.0)] {
        ada.say(line);
        let state = ada.state_when(line, |state| position(state, "ada") == Some((x, z)));
        let height = component(&state, "ada", "Position")["y"].as_f64().unwrap();
        assert!((height - 4.0).abs() < 0.1, "{height}");
    }
    ada.say("move 90 0 0");
    let error = ada.event("error")["message"].to_string();
    assert!(error.contains("outside the map"), "{error}");

    ada.state_when("both bots to have left the spawn", |state| {
        let has_left = |name: &&str| {
            position(state, name).is_some_and(|(x, z)| (x + 8.0).hypot(z - 6.0) > 2.0)
        };
        names(state).into_iter().filter(has_left).count() == 3
    });
}
