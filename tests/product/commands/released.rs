//! What earlier releases wrote still opens, whole. `tests/fixtures/README.md` describes it.

use std::path::Path;

use evershard::{
    HostOptions,
    client::{Account, Connector, GuestKey},
    matches::MatchesPlugin,
    prelude::*,
    services::AccountStorage,
};
use serde_json::json;
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;

use super::column;
use crate::{
    game::{protos::Wallet, ships},
    support::{Terminal, component, ctl, evershard, position, run},
};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1");
const DATABASE: &str = "evershard.db";

#[tokio::test]
async fn a_sqlite_store_of_version_1_opens_whole() {
    let data = TempDir::new().unwrap();
    write_sqlite_store(&data.path().join(DATABASE)).await;
    assert_whole(data.path()).await;
}

pub async fn write_sqlite_store(path: &Path) {
    let file = SqliteConnectOptions::new().filename(path);
    let file = file.create_if_missing(true).foreign_keys(false);
    let mut connection = file.connect().await.unwrap();
    let dump = sqlx::raw_sql(include_str!("../../fixtures/v1/sqlite.sql"));
    dump.execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn a_postgres_store_of_version_1_opens_whole() {
    use evershard_coordinator::dbmgr::{copy_store, open_store};
    use evershard_test_servers::Postgres;

    let (server, data) = (Postgres::start(), TempDir::new().unwrap());
    let url = server.create_database();
    Postgres::query(&url, include_str!("../../fixtures/v1/postgres.sql"));
    open_store(&url).await.unwrap().close().await;
    let file = data.path().join(DATABASE);
    copy_store(&url, file.to_str().unwrap()).await.unwrap();
    assert_whole(data.path()).await;
}

/// Answers a call of `Wallet` with the account's.
fn bank(app: &mut App) {
    fn show(mut calls: MessageReader<Call<Wallet>>, storage: AccountStorage, mut rpcs: Rpcs) {
        for call in calls.read() {
            let saved = storage.get::<Wallet>(call.caller, "bank").unwrap();
            rpcs.send(To::Player(call.caller), saved.unwrap().value);
        }
    }
    app.accept::<Wallet>().add_systems(Update, show);
}

pub async fn assert_whole(data: &Path) {
    let game = (ships().plugin("teller", bank)).plugin("duels", MatchesPlugin::on_maps(["wreck"]));
    let host = game.host(HostOptions::new().data(data)).await.unwrap();
    let token = ["--admin-token", host.admin_token()];
    let ctl = |arguments: &str| run(ctl(host.url(), arguments).args(token)).json();
    let mut lookalike = evershard(&["client", host.url(), "--account", "new", "--register"]);
    let refused = run(lookalike.args(["--password", "secret", "--character", "\u{410}da"]));
    refused.assert_failed_with("looks like one that is");
    let mut ada = Terminal::join(host.url(), "ada");
    let state = ada.state_when("ada's things", |state| {
        !component(state, "ada", "Achievements").is_null()
    });
    let own = |name| component(&state, "ada", name);
    assert_eq!(position(&state, "ada"), Some((12.5, 10.5)));
    assert_eq!(
        (&own("Wallet")["credits"], &own("Team")["name"]),
        (&json!(70), &json!("red"))
    );
    assert_eq!(own("Achievements")["all"]["prospector"]["progress"], 2);
    let entities = column(&state["entities"], "components");
    assert_eq!(
        entities.iter().filter(|it| it["Mine"].is_object()).count(),
        1
    );
    ada.say(r#"call ShowStandings {"board": "asteroid_kills"}"#);
    let row = &ada.event("rpc")["value"]["rows"][0];
    assert_eq!((&row["name"], &row["score"]), (&json!("ada"), &json!(2)));

    ada.say("call Wallet {}");
    assert_eq!(ada.event("rpc")["value"]["credits"], 9);
    ada.say(r#"call SearchMatches {"attributes": {"mode": "duel"}}"#);
    assert_eq!(ada.event("rpc")["value"]["matches"][0]["open_seats"], 2);

    // Two letters were waiting: Ada's 30, and a grant of 500.
    let mut bob = Terminal::join(host.url(), "bob");
    assert_eq!(bob.entered["map"], "belt");
    bob.state_when("bob's mail", |it| {
        component(it, "bob", "Wallet")["credits"] == 630
    });
    let again = ctl(r#"grant bob Payment {"credits":500} --key order-1"#);
    assert_eq!(again[0]["repeated"], true);

    assert_eq!(Terminal::join(host.url(), "cy").entered["map"], "wreck");
    assert_eq!(ctl("follow eve --once")["ban"], "rude");
    let versions = ctl("plugin versions targets");
    assert_eq!(column(&versions, "version"), [1]);
    let in_belt = column(&ctl("plugin list --map belt"), "name");
    assert!(in_belt.contains(&json!("wallet")) && !in_belt.contains(&json!("chat")));

    let key = std::fs::read(format!("{FOLDER}/guest.key")).unwrap();
    let guest = Account::returning_guest(GuestKey(key.into()));
    let guest = Connector::new(host.url()).unwrap().play(guest, None).await;
    let name = guest.unwrap().view(|view| view.me()?.get::<Name>());
    assert_eq!(name.unwrap().name, "wanderer");
}

#[test]
fn a_recording_of_version_1_replays() {
    let file = format!("{FOLDER}/harbor.recording");
    let assets = format!("{FOLDER}/assets");
    // A later build may send and save the same state in other bytes, and the sample game has
    // gained components.
    let ignored = "packets,commit,requests,Gun,MineTeam,Receipts";
    let options = ["--assets", &assets, "--ignore", ignored];
    let report = run(evershard(&["--json", "replay", &file]).args(options)).json();
    assert_eq!(
        (&report["map"], &report["truncated"]),
        (&json!("harbor"), &json!(false))
    );
    assert_eq!(report["ticks"], 73);
}
