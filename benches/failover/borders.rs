//! The gap in a player's updates at a crossing. Players circle the corner of four regions, which run
//! on two spaces.

use std::time::{Duration, Instant};

use evershard_client::{Account, Client, Connector, Point, View};
use futures_util::future::join_all;
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::{
    crowd::Spread,
    harness::{Cluster, await_ready, soon},
};

const MAP: &str = "expanse";
const CORNER: f32 = 128.0;
/// Far enough from a border to have crossed it.
const RADIUS: f32 = 11.0;
const LEG: Duration = Duration::from_secs(4);
/// Someone always turns, so every tick has news for every player, as long as there are 50 or more.
const TURN_INTERVAL: Duration = Duration::from_millis(500);

/// The time from one tick's update to the next.
struct Gap {
    time: Duration,
    is_crossing: bool,
}

pub async fn run(players: usize, time: Duration) {
    let cluster = Cluster::start();
    let others = ["space", "game", "login"].map(|role| cluster.add(role, &[]));
    await_ready(&others[0]);
    let connector = Connector::new(&cluster.appmgr.url).unwrap();
    let mut clients = Vec::new();
    for _ in 0..players {
        let client = connector.play(Account::guest(), None).await.unwrap();
        client.enter(MAP, "").await.unwrap();
        soon(client.wait_until(|view| view.map() == MAP))
            .await
            .unwrap();
        clients.push(client);
    }
    let circling = clients.into_iter().enumerate().map(|(number, client)| {
        let delay = 4 * LEG * number as u32 / players as u32;
        tokio::spawn(circle(client, delay, time))
    });
    let gaps = Vec::from_iter(
        join_all(circling)
            .await
            .into_iter()
            .flat_map(Result::unwrap),
    );
    let of = |is_crossing| gaps.iter().filter(move |it| it.is_crossing == is_crossing);
    let spread = |is_crossing| Spread::of(of(is_crossing).map(|it| it.time));
    let query = format!("SELECT count(DISTINCT space) FROM worlds WHERE map = '{MAP}'");
    let spaces = cluster.backing.sql(&query);
    println!("{players} players, in regions on {spaces} spaces");
    println!("{} crossings: a gap of {}", of(true).count(), spread(true));
    println!("other ticks: a gap of {}", spread(false));
}

async fn circle(client: Client, ahead: Duration, time: Duration) -> Vec<Gap> {
    sleep(TURN_INTERVAL.mul_f32(fastrand::f32())).await;
    let (began, mut gaps) = (Instant::now(), Vec::new());
    let mut turns = interval(TURN_INTERVAL);
    turns.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let now = |view: &View| (view.world(), view.tick());
    let (mut seen, mut ticked) = (client.view(now), began);
    while began.elapsed() < time {
        tokio::select! {
            biased;
            changed = client.wait_until(move |view| now(view) != seen) => {
                changed.expect("a player was disconnected");
                let last_world = std::mem::replace(&mut seen, client.view(now)).0;
                gaps.push(Gap { time: ticked.elapsed(), is_crossing: seen.0 != last_world });
                ticked = Instant::now();
            }
            Some(_) = client.next_event() => {}
            _ = turns.tick() => {
                let leg = (began.elapsed() + ahead).as_secs() / LEG.as_secs() % 4;
                let signs = [(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)][leg as usize];
                let at = |sign: f32| CORNER + sign * (RADIUS - fastrand::f32());
                drop(client.move_to(Point::new(at(signs.0), at(signs.1))));
            }
        }
    }
    gaps
}
