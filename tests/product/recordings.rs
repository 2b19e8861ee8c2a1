//! Recording a world through the admin API, and what each of its fates does to the recording.

use bytes::Bytes;
use evershard::{client::Client, sim::__internal::admin_request};
use evershard_plugins::recording::{Replay, Step};
use serde_json::{Value, json};

use crate::{
    scenario::{protos::*, *},
    support::PASSWORD,
};

/// Records the client's world, and returns the recording's id once the client is back in it.
async fn start(cluster: &Cluster, client: &Client) -> String {
    client.take_views();
    let request = format!("POST /worlds/{}/record", client.world());
    let rows = cluster.admin(&request).await;
    eventually(async || client.take_views(), 1).await;
    rows[0]["id"].as_str().unwrap().to_owned()
}

async fn fetch(cluster: &Cluster, id: &str) -> Bytes {
    let request = format!("GET /recordings/{id}/file");
    let (status, file) = admin_request(&cluster.appmgr, &request, String::new()).await;
    assert_eq!(status, 200);
    file
}

/// Replays with no divergence, and returns why the recording ended and the last state.
#[track_caller]
fn replay(bytes: &[u8]) -> (Option<String>, Value) {
    let mut replay = Replay::open(&plugins::game_spec(), bytes).unwrap();
    assert_eq!(replay.differences(), [""; 0]);
    loop {
        match replay.step().unwrap() {
            Step::Ticked { differing, .. } => assert!(
                differing.is_empty(),
                "tick {}: {differing:?}",
                replay.tick()
            ),
            Step::Ended(why) => return (Some(why), replay.state()),
            Step::Truncated => return (None, replay.state()),
        }
    }
}

/// Waits for the only recording to end by itself, and replays it.
async fn ending(cluster: &Cluster, id: &str) -> String {
    let has_ended = async || cluster.admin("GET /recordings").await[0]["ended"].is_string();
    eventually(has_ended, true).await;
    replay(&fetch(cluster, id).await).0.unwrap()
}

#[test]
fn a_busy_world_is_recorded_with_nobody_disconnected_and_replays() {
    scenario(async |cluster| {
        let (ada, bob) = cluster.ada_and_bob().await;
        ada.note(1).await;
        let id = start(cluster, &ada).await;

        ada.note(2).await;
        ada.give("bob", 30).await;
        ada.call(&Square { number: 2 }).unwrap();
        assert_eq!(ada.next_rpc::<Squared>().await.unwrap().number, 4);
        let name = "beacon".into();
        ada.call(&AskForPlugin { name }).unwrap();
        assert_eq!(ada.next_rpc::<PluginAnswer>().await.unwrap().refusal, None);
        bob.enter("cave", "").await.unwrap();
        let cat = cluster.join("cat").await;
        cat.log_out().await.unwrap();
        // Nobody looks during the replay, so it would diverge if looking changed anything.
        let entities = format!("GET /worlds/{}/entities", ada.world());
        let first = &cluster.admin(&entities).await[0]["id"];
        (cluster.admin(&format!("{entities}/{}", first.as_str().unwrap()))).await;
        ada.play_for(SECOND).await;

        assert_eq!(replay(&fetch(cluster, &id).await).0, None);
        let stop = format!("POST /recordings/{}/stop", ada.world());
        let stopped = cluster.admin(&stop).await;
        let bytes = fetch(cluster, &id).await;
        let (ended, state) = replay(&bytes);
        assert_eq!(ended.unwrap(), "it was stopped");
        assert_eq!(
            [&stopped[0]["ticks"], &stopped[0]["bytes"]],
            [&state["tick"], &json!(bytes.len())]
        );
        let own = |name| crate::support::component(&state, "ada", name);
        assert_eq!(*own("Journal"), json!({ "entries": [1, 2] }));
        assert_eq!(
            [own("Wallet"), own("Beacon")],
            [&json!({ "credits": 70 }), &json!({})]
        );
        assert_eq!(crate::support::names(&state), ["ada"]);
        assert!(!ada.is_closed() && !bob.is_closed());
    });
}

#[test]
fn a_recording_holds_no_credentials() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let id = start(cluster, &ada).await;
        let pass = cluster.pass("mallory").await;
        let token = pass.token.clone();
        let entered = BareClient::enter(cluster, pass).await.unwrap();
        let resumed = BareClient::resume(cluster, &entered.ticket, 1).await;
        let resumed = resumed.unwrap();
        resumed.log_out().await;

        let bytes = fetch(cluster, &id).await;
        let has = |text: &[u8]| bytes.windows(text.len()).any(|window| window == text);
        assert!(has(b"mallory"), "the search finds what is there");
        let account = cluster.stored_account("mallory").await.unwrap();
        for (what, secret) in [
            ("token", &token[..]),
            ("ticket", &entered.ticket),
            ("second ticket", &resumed.ticket),
            ("password", PASSWORD.as_bytes()),
            ("password hash", account.password_hash.as_bytes()),
            ("admin token", ADMIN_TOKEN.as_bytes()),
        ] {
            // A ticket is a grant and a signature, so parts count too.
            assert!(secret.len() >= 12, "{what}");
            assert!(!secret.windows(12).any(has), "it has the {what}");
        }
    });
}

#[test]
fn a_panic_ends_it_with_the_tick_that_panicked() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let id = start(cluster, &ada).await;
        ada.call(&Explode {}).unwrap();
        assert!(ending(cluster, &id).await.contains("the bomb went off"));
    });
}

#[test]
fn a_migration_ends_it_and_it_stays_on_the_old_space() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let id = start(cluster, &ada).await;
        let old = cluster.admin("GET /recordings").await[0]["space"].clone();
        let nodes = cluster.admin("GET /nodes").await;
        let is_other = |node: &&Value| node["role"] == "space" && node["id"] != old;
        let new = nodes.iter().find(is_other).unwrap()["id"].as_str().unwrap();
        assert_eq!(cluster.migrate(&ada, new.parse().unwrap()).await.0, 200);

        assert_eq!(ending(cluster, &id).await, "the world was handed over");
        assert_eq!(cluster.admin("GET /recordings").await[0]["space"], old);
    });
}

#[test]
fn it_outlasts_its_world() {
    scenario(async |cluster| {
        let ada = cluster.join_at("ada", "cave", "").await;
        let (world, id) = (ada.world(), start(cluster, &ada).await);
        ada.enter("town", "").await.unwrap();
        eventually(async || cluster.world(world).await.is_none(), true).await;
        assert_eq!(ending(cluster, &id).await, "the world stopped");
    });
}

#[test]
fn bad_requests_are_refused_and_cost_no_recording() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let record = format!("POST /worlds/{}/record", ada.world());
        ada.call(&Gather { bytes: 600_000 }).unwrap();
        ada.note(1).await;
        let first = start(cluster, &ada).await;
        cluster
            .assert_refused(&record, 409, "being recorded already")
            .await;
        let stop = format!("POST /recordings/{first}/stop");
        cluster.admin(&stop).await;
        let limited = |bytes: u32| format!("{record}?max_bytes={bytes}");
        let by_world = format!("DELETE /recordings/{}", ada.world());
        for (request, status, cause) in [
            (&*limited(1 << 30), 409, "discard one"),
            (&limited(1), 400, "4096 or more"),
            ("POST /worlds/999/record", 404, "999"),
            ("GET /recordings/999/file", 404, "999"),
            ("POST /recordings/1-x/stop", 400, "1-x"),
            (&by_world, 400, "whole id"),
            (&limited(5000), 409, "limit of 5000 bytes"),
        ] {
            cluster.assert_refused(request, status, cause).await;
        }
        eventually(async || ada.take_views(), 1).await;

        let second = start(cluster, &ada).await;
        let ids = async || {
            let rows = cluster.admin("GET /recordings").await;
            Vec::from_iter(rows.iter().map(|row| row["id"].clone()))
        };
        assert_eq!(ids().await, [&*first, &*second]);
        let bytes = fetch(cluster, &first).await;
        assert!(bytes.len() > 600_000 && replay(&bytes).0.is_some());
        cluster.admin(&format!("DELETE /recordings/{first}")).await;
        assert_eq!(ids().await, [&*second]);
    });
}
