//! The sample game's auctions end exactly once, whatever becomes of their actor.

use evershard::{actors::Actor, prelude::*};

use super::*;
use crate::game::protos::market_news::Kind;

async fn hear(client: &Client, kind: Kind) {
    while client.next_rpc::<MarketNews>().await.unwrap().kind() != kind {}
}

/// Ada offers one ore for this long, and Bob leads with 9 credits.
async fn auction(cluster: &Cluster, seconds: u32) -> (Client, Client) {
    let (ada, bob) = (join(cluster, "ada").await, join(cluster, "bob").await);
    let (good, count, least_bid) = (String::from("ore"), 1, 1);
    ada.call(&Buy {
        good: good.clone(),
        count,
    })
    .unwrap();
    ada.call(&SellLot {
        good,
        count,
        least_bid,
        seconds,
    })
    .unwrap();
    hear(&ada, Kind::Listed).await;
    bob.call(&Bid { lot: 1, credits: 9 }).unwrap();
    hear(&bob, Kind::Leading).await;
    (ada, bob)
}

/// The invariants say that it happens no more than once.
async fn assert_ends(ada: &Client, bob: &Client) {
    let ore = || bob.view(|view| view.me()?.get::<Cargo>()?.goods.get("ore").copied());
    eventually(async || (ada.credits(), ore()), (Some(104), Some(1))).await;
    sleep(10 * SECOND).await;
    assert_eq!(
        (ada.credits(), bob.credits(), ore()),
        (Some(104), Some(91), Some(1))
    );
}

fn space_of_market(cluster: &Cluster) -> Option<Machine> {
    cluster.space_of(cluster.saved().world_of(&Actor::at("market", "main"))?)
}

#[test]
fn an_auction_ends_while_its_actor_is_closed() {
    script(async |cluster| {
        let (ada, bob) = auction(cluster, 40).await;
        eventually(async || space_of_market(cluster), None).await;
        assert_eq!(ada.credits(), Some(95));
        assert_ends(&ada, &bob).await;
    });
}

#[test]
fn an_auction_ends_while_its_actor_moves_to_another_space() {
    // The first space goes on, and ends the auction too. Only one may commit that.
    script(async |cluster| {
        let (ada, bob) = auction(cluster, 5).await;
        bob.call(&BrowseMarket { browsing: true }).unwrap();
        sleep(4 * SECOND).await;
        let first = space_of_market(cluster).unwrap();
        cluster.inject(Fault::Isolate(first));
        let has_moved = || space_of_market(cluster).is_some_and(|it| it != first);
        eventually(async || has_moved(), true).await;
        cluster.heal();
        assert_ends(&ada, &bob).await;
        bob.call(&BrowseMarket { browsing: true }).unwrap();
        let lots = || bob.view(|view| Some(view.me()?.get::<MarketBoard>()?.lots.len()));
        eventually(async || lots(), Some(0)).await;
    });
}

#[test]
fn an_auction_that_ends_twice_is_caught() {
    fn echo(mut letters: MessageReader<evershard::mail::Letter<MarketNews>>, mut rpcs: Rpcs) {
        (letters.read()).for_each(|it| rpcs.send_durable(it.reader, MarketNews::clone(it)));
    }
    let game = ships().plugin("bug", |app: &mut App| _ = app.add_systems(PostUpdate, echo));
    let report = TestCluster::new(&game)
        .bots(0)
        .replicas(1)
        .script(1, async |cluster| {
            let _traders = auction(cluster, 5).await;
            sleep(10 * SECOND).await;
        });
    assert!(
        report.to_string().contains("lot 1 has ended twice"),
        "{report}"
    );
}
