//! Which space is given a world.

use evershard::MapKind;

use super::*;

#[test]
fn a_world_goes_only_to_a_space_that_has_its_map() {
    without_spaces(ships(), async |cluster| {
        let lacking = ships_with(|maps| {
            maps.retain(|map| map.row.kind == MapKind::Public);
            maps.iter_mut().for_each(|map| map.portals.clear());
        });
        cluster.add_space(lacking).await;
        let ada = cluster.join("ada").await;

        let refusal = ada.enter("wreck", "").await.unwrap_err().to_string();
        assert!(refusal.contains("wreck"), "{refusal}");

        let complete = cluster.add_space(ships()).await;
        assert_eq!(cluster.migrate(&ada, complete.id()).await.0, 200);
        ada.fresh_view().await;
        // The other space is the idler one now.
        sleep(3 * SECOND).await;
        ada.enter("wreck", "").await.unwrap();
        assert_eq!(cluster.space_of(&ada).await, complete.id());
    });
}

#[test]
fn a_world_waits_for_a_space_that_has_the_plugin_that_was_added_to_it() {
    without_spaces(ships(), async |cluster| {
        let first = cluster.add_space(ships_with_beacon()).await;
        let (ada, _bob) = party(cluster).await;
        cluster.admin("PUT /plugins/beacon").await;
        let older = cluster.add_space(ships()).await;

        let refusal = cluster.migrate(&ada, older.id()).await;
        let why = format!("space {} lacks the plugin `beacon`", older.id());
        assert_eq!(refusal, (409, json!({ "error": why })));

        first.node.kill();
        let names_it = |it: &Event| format!("{it:?}").contains("lacks the plugin `beacon`");
        event(&ada, names_it).await;
        let second = cluster.add_space(ships_with_beacon()).await;
        ada.fresh_view().await;
        assert_eq!(cluster.space_of(&ada).await, second.id());
    });
}
