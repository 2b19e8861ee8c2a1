//! Players cross a border and pay each other, while the space on either side of it is killed.

use std::time::Duration;

use evershard_client::{Client, Point, View};
use evershard_test_servers::{Postgres, Redis};
use tokio::time::sleep;

use crate::{
    fleet::Fleet,
    harness::{Backing, soon},
    trading::Pair,
};

/// Either side of the border at x = 128, and far enough from it to cross at once.
const SIDES: [Point; 2] = [Point::new(116.5, 140.5), Point::new(139.5, 140.5)];

/// Has the two change sides, and trade on the way until both have crossed.
async fn cross(pair: &mut Pair, first_to: usize, mut meanwhile: impl FnMut(&Pair)) {
    let x = |client: &Client| client.view(|view| Some(view.me()?.pose()?.x));
    soon(async {
        loop {
            let goals = [SIDES[first_to], SIDES[1 - first_to]];
            let ways = pair.clients.iter().zip(goals);
            let left = ways.filter(|(client, to)| x(client).is_none_or(|x| (x - to.x).abs() > 0.5));
            let calls = Vec::from_iter(left.map(|(client, to)| client.move_to(to).unwrap()));
            if calls.is_empty() {
                return;
            }
            if x(&pair.clients[0]).is_some_and(|x| (x - 128.0).abs() < 4.0) {
                meanwhile(pair);
            }
            pair.trade().await;
            sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_credit_is_lost_or_doubled_when_either_side_of_a_border_dies() {
    let (redis, postgres) = (Redis::start(), Postgres::shared());
    let mut fleet = Fleet::start(Backing::new(redis.url(), &postgres));
    fleet.add("space", 1);
    let mut pair = Pair::join(&fleet.url(), "patrol").await;
    tokio::join!(pair.bring(0, "expanse"), pair.bring(1, "expanse"));
    cross(&mut pair, 0, |_| {}).await;

    // The two are on opposite sides, so the first kill is of the region that one leaves, and the
    // second of the one that it enters.
    for (first_to, victim) in [(1, 0), (0, 1)] {
        let world = pair.worlds()[victim].to_string();
        let space = fleet
            .backing
            .sql(&format!("SELECT space FROM worlds WHERE id = {world}"));
        let second = fleet.get("space", 1).node.to_string();
        let place = usize::from(second == space);
        let mut fleet = Some(&mut fleet);
        cross(&mut pair, first_to, |_| {
            if let Some(fleet) = fleet.take() {
                fleet.kill("space", place);
                fleet.add("space", place);
            }
        })
        .await;
        assert!(fleet.is_none(), "nobody was seen at the border");
        pair.audit("a kill at the border").await;
        for client in &pair.clients {
            let sees_both =
                |view: &View| view.entities().filter(|it| it.id().0 < 1 << 48).count() == 2;
            soon(client.wait_until(sees_both)).await.unwrap();
        }
    }
}
