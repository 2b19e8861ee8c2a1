//! When a world is closed, and what outlives it.

use evershard::client::CallOutcome;

use super::*;
use crate::game::protos::{JoinTeam, Mine};

async fn assert_mine_is_still_there(ada: &Client) {
    ada.enter("wreck", "crew").await.unwrap();
    eventually(async || ada.mines(), 1).await;
}

#[test]
fn a_dungeon_that_no_space_could_run_is_as_it_was_when_its_party_comes_back() {
    with_party(async |cluster, only, ada, _bob| {
        lay_mine(&ada).await;

        only.node.kill();

        eventually(async || dungeons(cluster).await, 0).await;
        cluster.add_space(ships()).await;
        eventually(async || ada.map(), "harbor").await;
        assert_mine_is_still_there(&ada).await;
    });
}

#[test]
fn a_dungeon_that_a_build_cannot_read_frees_its_party_and_waits_for_one_that_can() {
    with_party(async |cluster, first, ada, _bob| {
        lay_mine(&ada).await;
        let mut faulty = ships();
        faulty.catalog = evershard_plugins::catalog();
        let mines = PluginSpec::new("mines", |app: &mut App| {
            app.persist::<Mine>(Section::new("mine").version(2, |_, _| Err("no upgrade".into())));
        });
        faulty.catalog.insert(mines).unwrap();
        let faulty = cluster.add_space(faulty).await;

        first.node.kill();

        eventually(async || ada.map(), "harbor").await;
        let maps = cluster.admin("GET /maps").await;
        let problem = maps[2]["problem"].as_str().unwrap();
        assert!(problem.contains("`mine`"), "{problem}");
        assert!(problem.contains("no upgrade"), "{problem}");
        assert_eq!(dungeons(cluster).await, 0);
        cluster.add_space(ships()).await;
        faulty.space.drain().await;
        sleep(5 * SECOND).await;
        assert_mine_is_still_there(&ada).await;
    });
}

#[test]
fn a_dungeon_whose_party_was_sent_away_by_a_long_shutdown_is_kept() {
    with_party(async |cluster, only, ada, _bob| {
        lay_mine(&ada).await;

        only.space.drain().await;
        only.node.kill();
        sleep(120 * SECOND).await;

        assert_eq!(dungeons(cluster).await, 0);
        cluster.add_space(ships()).await;
        assert_mine_is_still_there(&cluster.join("ada").await).await;
    });
}

#[test]
fn a_dungeon_that_its_party_has_left_is_deleted_though_its_space_has_died() {
    with_party(async |cluster, first, ada, bob| {
        lay_mine(&ada).await;
        for client in [&ada, &bob] {
            client.enter("harbor", "").await.unwrap();
        }
        cluster.add_space(ships()).await;

        first.node.kill();
        sleep(70 * SECOND).await;

        assert_eq!(dungeons(cluster).await, 0);
        ada.enter("wreck", "crew").await.unwrap();
        eventually(async || ada.credits(), Some(99)).await;
        assert_eq!(ada.mines(), 0);
    });
}

#[test]
fn nodes_with_another_directory_neither_close_nor_take_a_world_that_commits() {
    with_party(async |cluster, _, ada, _bob| {
        let before = places(cluster).await;

        let strangers = cluster.on_the_same_store(ships_without("wreck")).await;
        sleep(70 * SECOND).await;
        strangers.add_space(ships()).await;
        let refusal = strangers.try_join("ada").await.err().unwrap().to_string();

        assert!(refusal.contains("another directory"), "{refusal}");
        assert_eq!(places(cluster).await, before);
        assert_eq!(strangers.metric("appmgr_foreign_worlds"), Some(2.0));
        lay_mine(&ada).await;
    });
}

#[test]
fn an_operator_s_choice_for_a_public_world_outlives_it() {
    with_a_space(async |cluster, space| {
        let ada = cluster.join("ada").await;
        let world = ada.world();
        let remove = format!("DELETE /plugins/movement?world={world}&force=true");
        cluster.admin(&remove).await;
        ada.log_out().await.unwrap();
        space.node.kill();
        cluster.appmgr.node().kill();

        let cluster = cluster.on_the_same_store(ships()).await;
        cluster.add_space(ships()).await;
        sleep(70 * SECOND).await;
        assert_eq!(cluster.worlds().await, []);
        let ada = cluster.join("ada").await;

        assert_ne!(ada.world(), world);
        let worlds = cluster.admin("GET /worlds").await;
        let plugins = worlds[0]["plugins"].as_array().unwrap();
        assert!(plugins.contains(&json!("replication")) && !plugins.contains(&json!("movement")));
    });
}

#[test]
fn a_world_that_inherits_a_plugin_goes_to_a_space_that_has_it() {
    without_spaces(ships(), async |cluster| {
        let first = cluster.add_space(ships_with_beacon()).await;
        let ada = cluster.join("ada").await;
        let add = format!("PUT /plugins/beacon?world={}", ada.world());
        cluster.admin(&add).await;
        ada.log_out().await.unwrap();
        first.node.kill();
        sleep(70 * SECOND).await;

        let _older = (
            cluster.add_space(ships()).await,
            cluster.add_space(ships()).await,
        );
        let second = cluster.add_space(ships_with_beacon()).await;
        let ada = cluster.join("ada").await;

        assert_eq!(cluster.space_of(&ada).await, second.id());
    });
}

#[test]
fn changing_teams_opens_no_more_dungeons_than_naming_parties() {
    with_a_space(async |cluster, _| {
        let ada = cluster.join("ada").await;
        let (began, mut teams) = (Instant::now(), 0);

        while began.elapsed() < 14 * SECOND {
            teams += 1;
            let name = teams.to_string();
            let joined = ada.call(&JoinTeam { name }).unwrap();
            assert_eq!(ada.outcome(joined).await.unwrap(), CallOutcome::Applied);
            if let Err(refusal) = ada.enter("wreck", "").await {
                assert!(refusal.to_string().contains("too many"), "{refusal}");
            }
            sleep(SECOND / 4).await;
        }

        assert!(teams > 20, "{teams}");
        assert_eq!(dungeons(cluster).await, 10);
    });
}
