//! Names, bans and accounts, as players and operators meet them.

use std::{path::Path, sync::mpsc};

use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

use super::{column, start_dev};
use crate::support::{Finished, PASSWORD, Server, Terminal, dev, evershard, run};

/// Enters, and logs out at the end of the input.
fn play(server: &Server, account: &str, password: &str, flags: &[&str]) -> Finished {
    let mut command = evershard(&["--json", "client", &server.url, "--account", account]);
    run(command.args(["--password", password]).args(flags))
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
    assert!(
        !play(&server, alike, PASSWORD, &["--register"])
            .status
            .success()
    );
    let flags = ["--register", "--character", alike];
    play(&server, "eve", PASSWORD, &flags).assert_failed_with("looks like one that is");
    Terminal::join(&server.url, "علی\u{200c}رضا").quit();
}

#[test]
fn a_ban_by_an_ambiguous_name_makes_the_operator_choose() {
    let (_data, server) = start_dev();
    for (account, character) in [("ada", "Pilot"), ("bob", "Ada"), ("bob", "Spare")] {
        play(
            &server,
            account,
            PASSWORD,
            &["--register", "--character", character],
        )
        .json_lines();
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
    let (sender, address) = mpsc::channel();
    std::thread::spawn(move || {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            sender.send(listener.local_addr().unwrap()).unwrap();
            let routes = Router::new().route("/", post(verdict));
            axum::serve(listener, routes).await.unwrap();
        });
    });
    format!("http://{}/", address.recv().unwrap())
}

fn restart(mut server: Server, data: &Path, flags: &[&str]) -> Server {
    server.process.kill();
    Server::start(dev(data).args(flags))
}

#[test]
fn players_keep_their_characters_when_a_service_takes_over_their_accounts() {
    let (data, server) = start_dev();
    for name in ["ada", "bob", "cyd"] {
        Terminal::join(&server.url, name).quit();
    }
    let server = restart(server, data.path(), &["--accounts-url", &start_service()]);

    // Whoever does not own a character is told that its name is taken.
    play(&server, "ada", PASSWORD, &["--character", "ada"]).json_lines();
    play(&server, "ada", "changed since", &["--character", "ada"]).json_lines();
    play(&server, "robert", "changed before", &["--character", "bob"]).json_lines();
    let namesake = play(&server, "cyd", "someone else's", &["--character", "cyd"]);
    namesake.assert_failed_with("is taken");
    let bots = |server: &Server| run(&mut evershard(&["bots", &server.url, "--count", "1"]));
    bots(&server).assert_failed_with("no guests");

    let server = restart(server, data.path(), &["--guests", "false"]);
    play(&server, "ada", PASSWORD, &["--character", "ada"]).json_lines();
    bots(&server).assert_failed_with("no guests");
}
