//! The sample game's shop, and its table.

use evershard::prelude::*;

use super::*;

fn buy_ore(client: &Client) {
    let good = "ore".into();
    client.call(&Buy { good, count: 1 }).unwrap();
}

#[test]
fn a_loaded_table_follows_a_world_to_another_space() {
    script(async |cluster| {
        let ada = join(cluster, "ada").await;
        assert!(cluster.load_table("goods", "name,price\nore,40").await);
        assert!(!cluster.load_table("goods", "name,price\nore,").await);
        let space = cluster.space_of(ada.world()).unwrap();
        cluster.suffer(Fault::Crash(space), 10 * SECOND).await;
        buy_ore(&ada);
        ada.next_rpc::<Bought>().await.unwrap();
        assert_eq!(ada.credits(), Some(60));
        let goods = ada.view(|view| view.tables().get::<Good>("goods"));
        assert_eq!(goods.unwrap()[0].price, 40);
    });
}

#[test]
fn a_loaded_table_reaches_every_region() {
    script(async |cluster| {
        let ada = join(cluster, "ada").await;
        ada.enter("expanse", "").await.unwrap();
        eventually(async || cluster.saved().regions_of("expanse").count(), 4).await;
        assert!(cluster.load_table("goods", "name,price\nore,20").await);
        for (bought, (x, z)) in (1..).zip([(116.5, 132.5), (116.5, 116.5), (139.5, 116.5)]) {
            let from = ada.world();
            ada.move_to(Point::new(x, z)).unwrap();
            ada.wait_until(|view| view.world() != from).await.unwrap();
            buy_ore(&ada);
            ada.next_rpc::<Bought>().await.unwrap();
            assert_eq!(ada.credits(), Some(100 - 20 * bought));
            let goods = ada.view(|view| view.tables().get::<Good>("goods"));
            assert_eq!(goods.unwrap()[0].price, 20);
        }
    });
}

#[test]
fn goods_from_nowhere_are_caught() {
    fn double(mut calls: MessageReader<Call<Buy>>, mut holds: Query<&mut Cargo>) {
        for call in calls.read() {
            let mut cargo = holds.get_mut(call.caller).unwrap();
            cargo.goods.values_mut().for_each(|count| *count *= 2);
        }
    }
    let game = ships().plugin("bug", |app: &mut App| {
        _ = app.add_systems(PostUpdate, double)
    });
    let report = TestCluster::new(&game)
        .bots(0)
        .replicas(1)
        .script(1, async |cluster| {
            let ada = join(cluster, "ada").await;
            buy_ore(&ada);
            sleep(SECOND).await;
        });
    let expected = r#"there are {"ore": 2}, of {"ore": 1} sold"#;
    assert!(report.to_string().contains(expected), "{report}");
}
