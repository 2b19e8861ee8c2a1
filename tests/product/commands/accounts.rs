//! Names, bans and accounts, as players and operators meet them.

use axum::{Json, Router, routing::post};
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime};

use super::{column, restart, start_dev};
use crate::support::{Finished, PASSWORD, Server, Terminal, client, evershard, run};

/// Enters, and logs out at the end of the input.
fn play(server: &Server, account: &str, password: &str, flags: &[&str]) -> Finished {
    run(client(&server.url, account, password).args(flags))
}

fn account_of(server: &Server, character: &str) -> Value {
    let follow = format!("follow {character} --kind character --once");
    server.ctl(&follow).json()["account"].take()
}

#[test]
fn a_name_that_looks_like_another_is_taken() {
    let (_data, server) = start_dev();
    Terminal::join(&server.url, "Admin").quit();
    let alike = "\u{410}dmin";
    let refused = play(&server, alike, PASSWORD, &["--register"]);
    assert!(!refused.status.success());
    let flags = ["--register", "--character", alike];
    play(&server, "eve", PASSWORD, &flags).assert_failed_with("looks like one that is");
    Terminal::join(&server.url, "علی\u{200c}رضا").quit();
}

#[test]
fn a_ban_by_an_ambiguous_name_makes_the_operator_choose() {
    let (_data, server) = start_dev();
    for (account, character) in [("ada", "Pilot"), ("bob", "Ada"), ("bob", "Spare")] {
        let flags = ["--register", "--character", character];
        play(&server, account, PASSWORD, &flags).json_lines();
    }
    for action in ["ban", "kick", "unban"] {
        let refused = server.ctl(&format!("{action} ada"));
        refused.assert_failed_with("--kind character or --kind account");
    }
    assert_eq!(server.ctl("bans").json(), json!([]));

    server.ctl("ban ada --kind account --reason rude").json();

    let expected =
        json!([{ "account": account_of(&server, "Pilot"), "name": "ada", "reason": "rude" }]);
    assert_eq!(server.ctl("bans").json(), expected);
    let _bob = Terminal::join(&server.url, "bob");
    let spare = server.ctl("follow Spare --once").json();
    assert_eq!([&spare["name"], &spare["playing"]], ["Spare", "Ada"]);
    server.ctl("kick Spare").json();
    assert_eq!(column(&server.ctl("players").json(), "name"), [""; 0]);
}

/// A studio's service that takes any password, and knows that `robert` was `bob`.
fn start_service() -> String {
    let verdict = async |Json(asked): Json<Value>| {
        let formerly = (asked["account"] == "robert").then_some("Bob");
        Json(json!({ "id": asked["account"], "formerly": formerly }))
    };
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let routes = Router::new().route("/", post(verdict));
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, routes).await }));
    url
}

#[test]
fn players_keep_their_characters_when_a_service_takes_over_their_accounts() {
    let (data, server) = start_dev();
    for name in ["ada", "bob", "cyd"] {
        Terminal::join(&server.url, name).quit();
    }
    let server = restart(server, &data, &["--accounts-url", &start_service()]);

    // Whoever does not own a character is told that its name is taken.
    play(&server, "ada", PASSWORD, &["--character", "ada"]).json_lines();
    play(&server, "ada", "changed since", &["--character", "ada"]).json_lines();
    play(&server, "robert", "changed before", &["--character", "bob"]).json_lines();
    let namesake = play(&server, "cyd", "someone else's", &["--character", "cyd"]);
    namesake.assert_failed_with("is taken");
    let bots = |server: &Server| run(&mut evershard(&["bots", &server.url, "--count", "1"]));
    bots(&server).assert_failed_with("no guests");

    let server = restart(server, &data, &["--guests", "false"]);
    play(&server, "ada", PASSWORD, &["--character", "ada"]).json_lines();
    bots(&server).assert_failed_with("no guests");
}
