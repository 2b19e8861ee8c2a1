//! Changing running worlds, and what a faulty plugin can and cannot do to them.

use evershard::client::{CallId, CallOutcome, CallRefused, Client, Point};
use serde_json::Value;

use crate::scenario::{protos::*, *};

fn has_beacon(client: &Client) -> bool {
    client.own::<Beacon>().is_some()
}

async fn is_refused(client: &Client, call: Result<CallId, CallRefused>) -> bool {
    let outcome = client.outcome(call.unwrap()).await.unwrap();
    matches!(outcome, CallOutcome::Refused(_))
}

/// The plugin's row in the listing of the client's world.
async fn listed(cluster: &Cluster, client: &Client, plugin: &str) -> Option<Value> {
    let request = format!("GET /plugins?world={}", client.world());
    let rows = cluster.admin(&request).await;
    rows.into_iter().find(|row| row["name"] == plugin)
}

#[test]
fn a_change_reaches_one_world_one_map_or_all_and_nobody_is_disconnected() {
    scenario(async |cluster| {
        let players = [
            cluster.join_at("ada", "cave", "").await,
            cluster.join_at("bob", "cave", "").await,
            cluster.join("cat").await,
        ];
        players.iter().for_each(|player| _ = player.take_views());
        let one_world = format!("/plugins/beacon?world={}", players[0].world());
        for (request, expected) in [
            (&*format!("PUT {one_world}"), [true, false, false]),
            ("PUT /plugins/beacon?map=cave", [true, true, false]),
            ("PUT /plugins/beacon", [true, true, true]),
            (&*format!("DELETE {one_world}"), [false, true, true]),
            ("DELETE /plugins/beacon?map=cave", [false, false, true]),
            ("DELETE /plugins/beacon", [false, false, false]),
        ] {
            cluster.admin(request).await;

            for (player, runs) in players.iter().zip(expected) {
                let row = listed(cluster, player, "beacon").await;
                let version = row.map(|row| row["version"].clone());
                assert_eq!(version, runs.then(|| "2.1".into()), "{request}");
            }
            eventually(async || players.each_ref().map(has_beacon), expected).await;
        }
        assert_eq!(players.each_ref().map(ClientExt::take_views), [0; 3]);
    });
}

#[test]
fn a_plugin_that_needs_a_fresh_world_gets_one_and_nobody_is_disconnected() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.take_views();
        let request = format!("PUT /plugins/marked?world={}", ada.world());
        cluster.admin(&request).await;
        eventually(async || has_beacon(&ada), true).await;
        assert_eq!(ada.take_views(), 1);
    });
}

#[test]
fn a_change_is_stored_for_new_and_restarted_worlds() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let request = format!("PUT /plugins/beacon?world={}", ada.world());
        cluster.admin(&request).await;
        cluster.admin("PUT /plugins/beacon?map=cave").await;
        cluster.admin("DELETE /plugins/chat").await;

        cluster.restart().await;

        let ada = cluster.join("ada").await;
        assert!(has_beacon(&ada));
        for (map, beacon) in [("field", false), ("cave", true)] {
            ada.enter(map, "").await.unwrap();
            assert_eq!(has_beacon(&ada), beacon, "{map}");
            assert_eq!(listed(cluster, &ada, "chat").await, None);
        }
    });
}

#[test]
fn ships_move_only_while_movement_runs() {
    scenario(async |cluster| {
        let ada = cluster.join_at("ada", "gallery", "").await;
        assert!(is_refused(&ada, ada.move_to(Point::new(2.5, 0.5))).await);

        cluster.admin("PUT /plugins/movement?map=gallery").await;
        let cannot_steer = async || is_refused(&ada, ada.steer(Point::new(1.0, 0.0))).await;
        eventually(cannot_steer, false).await;
        eventually(async || ada.position().unwrap().x > 2.0, true).await;

        cluster.admin("DELETE /plugins/movement?map=gallery").await;
        ada.play_for(SECOND).await;
        let stood = ada.position();
        ada.play_for(SECOND).await;
        assert_eq!(ada.position(), stood);
    });
}

#[test]
fn a_removed_plugins_last_changes_are_there_when_it_returns() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.note(1).await;
        cluster.admin("DELETE /plugins/journal").await;
        ada.enter("field", "").await.unwrap();
        assert_eq!(ada.journal(), [0; 0]);

        cluster.admin("PUT /plugins/journal").await;

        eventually(async || ada.journal(), [1]).await;
    });
}

#[test]
fn removing_persistence_from_under_characters_needs_force_and_then_nothing_is_saved() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.note(1).await;

        let remove = "DELETE /plugins/persistence";
        cluster.assert_refused(remove, 409, "force").await;
        assert!(listed(cluster, &ada, "persistence").await.is_some());

        cluster.admin(&format!("{remove}?force=true")).await;
        ada.note(2).await;
        ada.log_out().await.unwrap();
        cluster.admin("PUT /plugins/persistence").await;
        assert_eq!(cluster.join("ada").await.journal(), [1]);
    });
}

#[test]
fn a_plugin_that_is_unknown_or_fails_to_build_is_refused_and_the_world_ticks_on() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.take_views();
        for (plugin, cause) in [
            ("broken", "does not build"),
            ("nonsense", "no plugin named"),
        ] {
            let request = format!("PUT /plugins/{plugin}");
            cluster.assert_refused(&request, 409, cause).await;
            assert_eq!(listed(cluster, &ada, plugin).await, None);
        }
        ada.note(1).await;
        assert_eq!(ada.take_views(), 0);
    });
}

#[test]
fn a_world_can_ask_for_a_plugin_and_hears_how_that_went() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        let bob = cluster.join_at("bob", "field", "").await;
        let ask = async |name: &str| {
            ada.call(&AskForPlugin { name: name.into() }).unwrap();
            let answer: PluginAnswer = ada.next_rpc().await.unwrap();
            assert_eq!(answer.name, name);
            answer.refusal
        };

        assert!(ask("broken").await.unwrap().contains("does not build"));
        assert_eq!(ask("beacon").await, None);

        assert_eq!([&ada, &bob].map(has_beacon), [true, false]);
        cluster.crash().await;
        assert!(has_beacon(&cluster.join("ada").await));
    });
}

#[test]
fn a_panic_reloads_one_world_with_its_players_and_the_third_switches_the_plugin_off() {
    scenario(async |cluster| {
        let (ada, bob) = cluster.ada_and_bob().await;
        // Two more worlds, so that one shares a space with the first.
        let elsewhere = [
            cluster.join_at("cat", "field", "").await,
            cluster.join_at("dan", "cave", "").await,
        ];
        ada.note(1).await;
        ada.give("bob", 5).await;
        for player in elsewhere.iter().chain([&ada, &bob]) {
            player.take_views();
        }

        let bomb = async |player| listed(cluster, player, "bomb").await.unwrap();
        for _ in 0..3 {
            assert_eq!(bomb(&ada).await["running"], true);
            ada.call(&Explode {}).unwrap();
            eventually(async || ada.take_views(), 1).await;
            eventually(async || bob.take_views(), 1).await;
            let state = async || (ada.journal(), bob.credits());
            eventually(state, (vec![1], Some(105))).await;
        }

        let row = bomb(&ada).await;
        assert_eq!(row["running"], false);
        assert!(
            row["problem"].to_string().contains("the bomb went off"),
            "{row}"
        );
        assert!(is_refused(&ada, ada.call(&Explode {})).await);
        ada.give("bob", 1).await;
        assert_eq!([&ada, &bob].map(|player| player.stats().resumes), [0; 2]);
        for player in &elsewhere {
            assert_eq!(player.take_views(), 0);
            assert_eq!(bomb(player).await["running"], true);
        }
    });
}

#[test]
fn jobs_run_side_by_side_off_the_tick_and_each_ends_in_a_result_or_an_error() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        for number in [60, 3, 2, 13] {
            ada.call(&Square { number }).unwrap();
        }
        let next = async || ada.next_rpc::<Squared>().await.unwrap();

        assert_eq!(next().await.error, "the job panicked");
        ada.call(&Square { number: 0 }).unwrap();
        assert_eq!(next().await.error, "too small");
        assert_eq!([next().await.number, next().await.number], [4, 9]);
        assert_eq!(next().await.error, "the job took over 30 seconds");
    });
}
