//! The terminal client and the bots.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};
use tokio::time::sleep;

use super::{server::Server, soon, world::TICK};
use crate::{
    Account, CloseReason, Closed,
    bots::{self, Behaviour},
    terminal,
};

async fn type_in(server: &Server, json: bool, script: &str) -> (bool, String) {
    let options = terminal::Options::new(Account::guest()).json(json);
    let mut output = Vec::new();
    let running = terminal::run(&server.connector, options, script.as_bytes(), &mut output);
    let succeeded = soon(spawnable(running)).await.is_ok();
    (succeeded, String::from_utf8(output).unwrap())
}

fn spawnable<F: Future + Send>(future: F) -> F {
    future
}

fn values(output: &str) -> Vec<Value> {
    let lines = output.lines();
    lines.map(|line| line.parse().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn the_terminal_prints_a_json_line_for_each_event() {
    let script = "state\nmove 1\ncall Name {\"name\":\"a\"}\nenter vault\nenter belt\nquit\nstate";
    let (succeeded, output) = type_in(&Server::start(), true, script).await;
    let components = json!({"Position": {"x": 4.5, "y": 0.0, "z": 4.5}, "Facing": {"yaw": 0.0}});
    let expected = [
        json!({"event": "entered", "world": "7", "map": "harbor"}),
        json!({"event": "state", "world": "7", "map": "harbor", "tick": 1001, "me": "3",
            "entities": [{"id": "3", "components": components}]}),
        json!({"event": "error", "message": "usage: move X Z, or on a 3D map: move X Y Z"}),
        json!({"event": "rpc", "name": "Name", "value": {"name": "a"}}),
        json!({"event": "error", "message": "cannot enter vault: it is locked"}),
        json!({"event": "entered", "world": "7", "map": "belt"}),
        json!({"event": "rpc", "name": "Name", "value": {"name": "saved"}, "entity": "3"}),
        json!({"event": "closed", "reason": "logged_out", "message": ""}),
    ];
    assert_eq!(values(&output), expected);
    assert!(succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_kick_ends_a_wait_with_an_error_and_no_control_character_is_printed() {
    let server = Server::start();
    let kick = async {
        sleep(Duration::from_secs(5)).await;
        server.last_world().lock().call("\u{9b}2J");
        sleep(TICK * 2).await;
        let kicked = Closed::new(CloseReason::Kicked, "\x1b[2Jbye");
        server.last_connection().finish(kicked).await;
    };
    let ((succeeded, output), ()) = tokio::join!(type_in(&server, false, "wait 1e9\nstate"), kick);
    let expected = [
        "entered harbor (world 7)",
        r#"Name from 3: {"name":"\u009b2J"}"#,
        r"closed (kicked): \u001b[2Jbye",
    ];
    assert_eq!(output.lines().collect::<Vec<_>>(), expected);
    assert!(!succeeded);
}

fn forty_bots() -> bots::Options {
    bots::Options::new(40, Duration::from_secs(5))
}

#[tokio::test(start_paused = true)]
async fn bots_enter_walk_and_are_measured() {
    let server = Server::start();
    let options = forty_bots().map(Some("belt".into()));
    let running = bots::run(&server.connector, options, Behaviour::default(), |_| {});
    let summary = soon(spawnable(running)).await;
    let counts = (summary.entered, summary.disconnects, summary.errors);
    assert_eq!(counts, (40, 0, 0), "{summary}");
    assert_eq!((summary.seconds, summary.refusals), (5.0, 0));
    assert!((19.5..20.5).contains(&summary.updates_per_second));
    let latency = summary.input_to_update_ms;
    assert!(latency.samples > 80 && latency.max < 55.0, "{summary}");
    assert_eq!(summary.login_ms.teleport.samples, 40);
    let records = server.records.lock();
    assert_eq!(records.created.iter().collect::<BTreeSet<_>>().len(), 40);
    assert!((records.connections.iter()).all(|it| it.world.lock().logged_out));
}

#[tokio::test(start_paused = true)]
async fn the_failures_of_bots_are_counted_and_named() {
    let server = Server::start();
    let options = forty_bots().map(Some("vault".into()));
    let running = bots::run(&server.connector, options, Behaviour::default(), |_| {});
    let summary = soon(running).await;
    assert_eq!((summary.entered, summary.errors), (0, 40));
    assert_eq!(summary.error_messages, ["cannot enter vault: it is locked"]);

    let failing = Behaviour::new(|_| async { Err("out of fuel".into()) });
    let kick = async {
        sleep(Duration::from_secs(2)).await;
        let kicked = Closed::new(CloseReason::Kicked, "bye");
        server.last_connection().close(kicked);
    };
    let running = bots::run(&server.connector, forty_bots(), failing, |_| {});
    let (summary, ()) = tokio::join!(soon(running), kick);
    assert_eq!((summary.entered, summary.disconnects), (40, 1));
    assert_eq!(summary.error_messages, ["out of fuel", "disconnected: bye"]);
}
