//! A map in regions, with bots that pace along its borders and circle a corner.

use evershard::{
    Point,
    client::{View, bots::Behaviour},
};
use tokio::time::Instant;

use super::*;

/// The sample's bots, which go back to the expanse whenever they are anywhere else.
fn in_the_expanse() -> TestCluster {
    let own = crate::game::bots::behaviour();
    let behaviour = Behaviour::new(move |bot| {
        let own = own.clone();
        async move {
            if bot.client().view(|view| view.map() != "expanse") {
                bot.client().enter("expanse", "").await?;
            }
            own.take_turn(&bot).await
        }
    });
    TestCluster::new(&ships()).behaviour(behaviour)
}

/// A seed takes a minute. Ordinary seeds send bots to the expanse too, but only now and then.
#[test]
#[ignore = "set SEEDS to how many"]
fn many_seeds_pass_with_every_bot_at_a_border() {
    let seeds: u64 = std::env::var("SEEDS").unwrap().parse().unwrap();
    let cluster = in_the_expanse().bots(4).duration(45 * SECOND);
    (1..=seeds).for_each(|seed| cluster.run(seed).assert_passed());
}

#[test]
fn regions_load_ahead_of_a_player_close_behind_and_take_a_login_back() {
    script(async |cluster| {
        let ada = join(cluster, "ada").await;
        ada.enter("expanse", "").await.unwrap();
        let open = || cluster.saved().regions_of("expanse").count();
        eventually(async || open(), 4).await;
        let first = ada.world();

        while ada.try_event().is_some() {}
        // In simulated time, so this counts the ticks and messages that a crossing waits for.
        for (x, z) in [
            (116.5, 132.5),
            (116.5, 116.5),
            (139.5, 116.5),
            (139.5, 139.5),
        ] {
            let (from, mut ticked) = (ada.world(), Instant::now());
            ada.move_to(Point::new(x, z)).unwrap();
            loop {
                let tick = ada.view(View::tick);
                ada.wait_until(|view| view.tick() != tick).await.unwrap();
                if ada.world() != from {
                    break;
                }
                ticked = Instant::now();
            }
            let gap = ticked.elapsed();
            assert!(gap.as_millis() <= 150, "{gap:?}");
        }
        let there = Point::new(116.5, 245.5);
        ada.move_to(there).unwrap();
        let is_there =
            || ada.view(|view| view.me()?.pose().map(|it| it.point().distance(there) < 1.0));
        sleep(15 * SECOND).await;
        eventually(async || is_there(), Some(true)).await;
        let events = Vec::from_iter(std::iter::from_fn(|| ada.try_event()));
        assert!(!format!("{events:?}").contains("Entered") && ada.world() != first);
        let has_closed = || cluster.saved().regions_of("expanse").all(|it| it.row > 0);
        eventually(async || has_closed(), true).await;

        let last = ada.world();
        ada.log_out().await.unwrap();
        let ada = join(cluster, "ada").await;
        assert_eq!(ada.world(), last);
        ada.log_out().await.unwrap();
    });
}
