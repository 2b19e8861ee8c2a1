//! Nodes with different maps, by design or by mistake.

use super::*;

/// With another version of every map.
fn edited() -> GameSpec {
    ships_with(|maps| maps.iter_mut().for_each(|map| map.row.capacity += 1))
}

/// Adds a space, and waits until the appmgr has compared its maps with those of the others.
async fn add_and_compare(cluster: &Cluster, game_spec: GameSpec) -> SpaceNode {
    let space = cluster.add_space(game_spec).await;
    sleep(2 * SECOND).await;
    space
}

#[test]
fn an_appmgr_that_lacks_a_map_opens_its_worlds_and_saves_them_from_a_dead_space() {
    without_spaces(ships_without("wreck"), async |cluster| {
        let first = cluster.add_space(ships()).await;
        let (ada, _bob) = party(cluster).await;
        lay_mine(&ada).await;
        let world = cluster.world_of(&ada).await.id;
        add_and_compare(cluster, ships_without("wreck")).await;

        // For a while, no node has the map.
        first.node.kill();
        sleep(20 * SECOND).await;
        let second = cluster.add_space(ships()).await;

        ada.fresh_view().await;
        let row = cluster.world_of(&ada).await;
        assert_eq!((row.id, row.space), (world, second.id()));
        eventually(async || ada.mines(), 1).await;
        cluster.admin("DELETE /plugins/chat?map=wreck").await;
        assert_eq!(cluster.admin("GET /maps").await[4]["name"], "wreck");
    });
}

#[test]
fn a_map_that_no_space_has_any_more_frees_its_players_whatever_the_appmgr_has() {
    for appmgr in [ships(), ships_without("belt")] {
        without_spaces(appmgr, async |cluster| {
            let old = cluster.add_space(ships()).await;
            let ada = cluster.join("ada").await;
            ada.enter("belt", "").await.unwrap();
            add_and_compare(cluster, ships_without("belt")).await;

            old.node.kill();
            let killed = Instant::now();

            eventually(async || ada.map(), "harbor").await;
            assert!(killed.elapsed() < 35 * SECOND, "{:?}", killed.elapsed());
        });
    }
}

#[test]
fn a_space_with_a_stray_map_is_shown_and_given_none_of_the_others_worlds() {
    with_a_space(async |cluster, first| {
        let stray = add_and_compare(cluster, edited()).await;
        let (ada, _bob) = party(cluster).await;
        assert_eq!(hosts(cluster).await, [first.id(); 2]);

        let mut nodes = cluster.admin("GET /nodes").await;
        nodes.retain(|node| node["other_maps"] != json!([]));
        assert_eq!((nodes.len(), &nodes[0]["id"]), (1, &json!(stray.node.id())));
        assert_eq!(
            nodes[0]["other_maps"],
            json!(["belt", "expanse", "harbor", "station", "wreck"])
        );
        assert_eq!(cluster.metric("appmgr_nodes_with_other_maps"), Some(1.0));

        first.node.kill();
        sleep(6 * SECOND).await;
        let second = cluster.add_space(ships()).await;
        ada.fresh_view().await;
        assert_eq!(cluster.space_of(&ada).await, second.id());

        let third = add_and_compare(cluster, ships()).await;
        second.space.drain().await;
        assert!(!hosts(cluster).await.contains(&stray.id()));
        assert_eq!(cluster.space_of(&ada).await, third.id());
        assert_eq!(cluster.metric("appmgr_map_changes_total"), Some(0.0));

        stray.node.kill();
        let strays = async || cluster.metric("appmgr_nodes_with_other_maps");
        eventually(strays, Some(0.0)).await;
    });
}

#[test]
fn a_world_takes_another_version_rather_than_stay_down_and_then_keeps_that() {
    with_party(async |cluster, first, ada, _bob| {
        let other = add_and_compare(cluster, edited()).await;

        first.node.kill();
        let killed = Instant::now();
        ada.fresh_view().await;

        assert!((9..12).contains(&killed.elapsed().as_secs()));
        assert_eq!(ada.map(), "wreck");
        assert_eq!(cluster.space_of(&ada).await, other.id());
        let _old = (
            cluster.add_space(ships()).await,
            cluster.add_space(ships()).await,
        );
        let same = add_and_compare(cluster, edited()).await;
        other.node.kill();
        ada.fresh_view().await;
        assert_eq!(cluster.space_of(&ada).await, same.id());
        assert_eq!(cluster.metric("appmgr_map_changes_total"), Some(1.0));
    });
}

#[test]
fn a_dead_space_s_replacement_takes_its_worlds_at_once_with_an_edited_map() {
    with_party(async |cluster, first, ada, _bob| {
        first.node.kill();
        let killed = Instant::now();
        cluster.add_space(edited()).await;

        ada.fresh_view().await;
        assert!(killed.elapsed() < 3 * SECOND);
        assert_eq!(ada.map(), "wreck");
    });
}

#[test]
fn a_rolling_update_changes_each_world_s_map_once_in_either_order() {
    for appmgr in [ships(), edited()] {
        without_spaces(appmgr, async |cluster| {
            let mut old = Vec::new();
            for _ in 0..4 {
                old.push(cluster.add_space(ships()).await);
            }
            let mut players = Vec::new();
            for name in ["ada", "bob", "cyd", "dan"] {
                players.push(cluster.join_at(name, "wreck", "").await);
            }
            let (before, mut new) = (cluster.worlds().await, Vec::new());

            while let Some(space) = old.pop() {
                new.push(add_and_compare(cluster, edited()).await);
                space.space.drain().await;
                space.node.kill();
                if let [last] = &old[..] {
                    assert!(hosts(cluster).await.iter().any(|&it| it != last.id()));
                }
            }

            let after = cluster.worlds().await;
            assert_eq!((before.len(), after.len()), (5, 5));
            for (before, after) in before.iter().zip(&after) {
                assert_eq!((before.id, before.held), (after.id, after.held));
                assert_ne!(before.map_hash, after.map_hash);
            }
            assert_eq!(cluster.metric("appmgr_map_changes_total"), Some(5.0));
        });
    }
}
