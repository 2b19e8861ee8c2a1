//! Names, bans and accounts, as players and operators meet them.

use axum::{
    Json, Router,
    routing::{get, post},
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use evershard::client::{Connector, Refusal};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpListener, runtime::Runtime};

use super::{column, restart, start_dev};
use crate::support::{
    Finished, PASSWORD, Server, Terminal, client, ctl, dev, evershard, json_command, run,
};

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
    serve(Router::new().route("/", post(verdict)))
}

/// Serves these routes on loopback, and returns their URL.
fn serve(routes: Router) -> String {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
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

#[test]
fn a_guest_at_the_terminal_gets_an_account_and_the_desk_looks_after_it() {
    let (_data, server) = start_dev();
    let guest = format!("client {} --guest --character Pilot", server.url);
    let mut pilot = Terminal::start(&mut json_command(&guest));
    pilot.say("password mine");
    assert!(pilot.event("error").to_string().contains("register NAME"));
    pilot.say("register ada first one");
    pilot.event("registered");
    pilot.say("password second one");
    assert_eq!(
        pilot.event("password_changed"),
        json!({ "event": "password_changed" })
    );
    pilot.say("export");
    assert_eq!(
        pilot.event("exported")["data"]["character_names"],
        json!(["Pilot"])
    );
    pilot.quit();
    play(&server, "ada", "first one", &[]).assert_failed_with("wrong");

    (server.ctl(r#"grant pilot Payment {"credits":5} --key order-1"#)).json();
    let added = server.ctl("operator add desk --read-only").json();
    let token = ["--admin-token", added[0]["token"].as_str().unwrap()];
    let as_reader = |arguments: &str| run(ctl(&server.url, arguments).args(token));
    let stored = as_reader("character pilot").json();
    assert_eq!(stored["account"], account_of(&server, "Pilot"));
    assert_eq!(stored["components"]["Wallet"], json!({ "credits": 100 }));
    assert_eq!(stored["letters"][0]["value"]["credits"], 5);
    as_reader("account erase ada --yes").assert_failed_with("read-only");

    let reset = server.ctl("account reset ada").json();
    let code = ["--reset-code", reset[0]["code"].as_str().unwrap()];
    play(&server, "ada", "third", &code).json_lines();
    server.ctl("account erase ada").assert_failed_with("--yes");
    for repeated in [false, true] {
        assert_eq!(
            server.ctl("account erase ada --yes").json()[0]["repeated"],
            repeated
        );
    }
    server
        .ctl("character pilot")
        .assert_failed_with("no character");
    let actions = column(&as_reader("audit --limit 3").json(), "action");
    assert_eq!(
        actions,
        [
            "POST /account/erase",
            "POST /account/erase",
            "POST /account/reset"
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_of_the_identity_provider_signs_in_and_takes_a_guest_over() {
    let key = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    let jwk = json!({ "kty": "OKP", "crv": "Ed25519", "x": BASE64.encode(key.public_key()) });
    let keys = Router::new().route("/", get(Json(json!({ "keys": [jwk] }))));
    let url = std::thread::spawn(|| serve(keys)).join().unwrap();
    let token = |subject: &str, audience: &str| {
        let claims = json!({ "iss": "studio", "aud": audience, "sub": subject, "exp": u32::MAX });
        let parts = [json!({ "alg": "EdDSA" }), claims].map(|it| BASE64.encode(it.to_string()));
        let message = parts.join(".");
        format!("{message}.{}", BASE64.encode(key.sign(message.as_bytes())))
    };
    let flags = [
        "--jwt-keys-url",
        &url,
        "--jwt-issuer",
        "studio",
        "--jwt-audience",
        "ships",
        "--registration",
        "false",
    ];
    let data = TempDir::new().unwrap();
    let server = Server::start(dev(data.path()).args(flags));
    let play_with = |jwt: String| {
        run(&mut json_command(&format!(
            "client {} --jwt {jwt}",
            server.url
        )))
    };
    play_with(token("Ada", "site")).assert_failed_with("another audience");
    play_with(token("Ada", "ships")).json_lines();
    assert!(
        !play(&server, "eve", PASSWORD, &["--register"])
            .status
            .success()
    );

    let mut login = Connector::new(&server.url).unwrap().log_in().await.unwrap();
    login.guest().await.unwrap();
    login.create_character("Pilot", &[]).await.unwrap();
    let taken = login.upgrade_with_token(&token("Ada", "ships")).await;
    assert_eq!(taken.unwrap_err().refusal(), Some(Refusal::AccountTaken));
    login
        .upgrade_with_token(&token("ada", "ships"))
        .await
        .unwrap();
    play_with(token("ada", "ships")).json_lines();
    let shown = server.ctl("account show studio#ada --kind external").json();
    assert_eq!(shown[0]["character_names"], json!(["Pilot"]));
}
