//! What is there after `dev` has been stopped or killed.

use std::path::Path;

use super::{restart, start_dev, state_at_login};
use crate::support::{Server, Terminal, component, credits, dev, position};

#[test]
fn after_a_kill_amid_payments_the_credits_add_up_and_every_acknowledged_one_is_there() {
    let (data, server) = start_dev();
    let [mut ada, mut bob] = ["ada", "bob"].map(|name| Terminal::join(&server.url, name));
    ada.walk("ada", (12.5, 9.5));
    bob.walk("bob", (9.5, 11.5));

    for _ in 0..100 {
        ada.say(r#"call Give {"to":"bob","credits":1}"#);
        ada.say("wait 0.02");
    }
    for _ in 0..20 {
        assert_eq!(ada.event("rpc")["name"], "Gave");
    }

    let server = restart(server, &data, &[]);
    let [ada_after, bob_after] = ["ada", "bob"].map(|name| state_at_login(&server, name));
    // By now the client has printed all that it heard.
    ada.process.kill();
    let printed = ada.process.finish().stdout;
    let receipts = printed.iter().filter(|line| line.contains("\"Gave\""));
    let acknowledged = receipts.count() as u64;
    let credits = |state, name| credits(state, name).unwrap();
    assert_eq!(credits(&ada_after, "ada") + credits(&bob_after, "bob"), 200);
    assert!(credits(&bob_after, "bob") >= 100 + acknowledged);
    assert_eq!(position(&ada_after, "ada"), Some((12.5, 9.5)));
    assert_eq!(position(&bob_after, "bob"), Some((9.5, 11.5)));
}

#[cfg(unix)]
#[test]
fn ctrl_c_and_sigterm_save_everything() {
    use rustix::process::Signal;

    let (data, mut server) = start_dev();
    for (signal, team, spot) in [
        (Signal::INT, "red", (11.5, 10.5)),
        (Signal::TERM, "blue", (11.5, 11.5)),
    ] {
        let mut ada = Terminal::join(&server.url, "ada");
        ada.walk("ada", spot);
        ada.say(&format!(r#"call JoinTeam {{"name":"{team}"}}"#));
        ada.state_when("the team", |state| {
            component(state, "ada", "Team")["name"] == team
        });

        server.process.signal(signal);

        let stopped = server.process.finish();
        assert!(stopped.status.success(), "{stopped:#?}");
        server = Server::start(&mut dev(data.path()));
        let state = state_at_login(&server, "ada");
        assert_eq!(component(&state, "ada", "Team")["name"], team);
        assert_eq!(position(&state, "ada"), Some(spot));
    }
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn in_the_mana_world_a_player_walks_through_a_warp_and_is_still_there_after_a_kill() {
    let public = std::env::var_os("EVERSHARD_PUBLIC_DATA").expect("EVERSHARD_PUBLIC_DATA is set");
    let assets = Path::new(&public).join("themanaworld");
    let assets = assets.canonicalize().unwrap();
    let data = tempfile::tempdir().unwrap();
    let start = || Server::start(dev(data.path()).arg("--assets").arg(&assets));
    let mut server = start();
    let [mut ada, mut bob] = ["ada", "bob"].map(|name| Terminal::join(&server.url, name));
    assert_eq!(ada.entered["map"], "001-1");

    for player in [&mut ada, &mut bob] {
        player.say("move 55.5 71.5");
        assert_eq!(player.event("entered")["map"], "001-2");
    }
    ada.state_when("the warp's tile", |state| {
        position(state, "ada") == Some((31.5, 27.5))
    });
    ada.walk("ada", (31.5, 26.5));
    ada.pay("bob");
    server.process.kill();

    let state = state_at_login(&start(), "ada");
    assert_eq!(state["map"], "001-2");
    assert_eq!(position(&state, "ada"), Some((31.5, 26.5)));
    assert_eq!(position(&state, "bob"), Some((31.5, 27.5)));
}
