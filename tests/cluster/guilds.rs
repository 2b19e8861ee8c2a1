//! Members of a guild, in different worlds, race to empty its bank while spaces are killed.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use evershard_client::Client;
use evershard_test_servers::{Postgres, Redis};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{
    fleet::Fleet,
    harness::{Backing, keep_joining, soon},
};

const MAPS: [&str; 3] = ["harbor", "belt", "wreck"];
const FIRST_CREDITS: u64 = 100;
const TOTAL: u64 = 3 * FIRST_CREDITS;
/// It does not divide the total, so that some is left which nobody can have.
const WITHDRAWAL: u64 = 7;
/// A space is killed when this many withdrawals have been paid.
const KILLS_AT: [u64; 2] = [5, 20];
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, prost::Message)]
struct Withdrew {
    #[prost(uint64, tag = "1")]
    credits: u64,
}

impl prost::Name for Withdrew {
    const NAME: &str = "Withdrew";
    const PACKAGE: &str = "ships";
}

fn credits(client: &Client, component: &str) -> Option<u64> {
    client.view(|view| {
        let name = format!("ships.{component}");
        let (_, bytes) = view.me()?.components().find(|it| it.0 == name)?;
        view.schema().to_json(&name, bytes).ok()?["credits"].as_u64()
    })
}

async fn until(mut condition: impl FnMut() -> bool) {
    soon(async {
        while !condition() {
            sleep(PAUSE).await;
        }
    })
    .await;
}

/// Withdraws until the bank has too little, and returns what it was told that it got. It holds back
/// while a kill is overdue, so that each falls within the race.
async fn drain(client: &Client, paid: &AtomicU64, allowed: &AtomicU64) -> u64 {
    let mut told = 0;
    loop {
        until(|| paid.load(Ordering::Relaxed) < allowed.load(Ordering::Relaxed)).await;
        client
            .call_json("Withdraw", &json!({ "credits": WITHDRAWAL }))
            .unwrap();
        match timeout(ANSWER_TIMEOUT, client.next_rpc::<Withdrew>())
            .await
            .map(Result::unwrap)
        {
            Ok(Withdrew { credits: 0 }) => return told,
            Ok(Withdrew { credits }) => {
                told += credits;
                paid.fetch_add(1, Ordering::Relaxed);
            }
            Err(_) => {}
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bank_pays_out_what_it_has_and_no_more() {
    let (redis, postgres) = (Redis::start(), Postgres::shared());
    let mut fleet = Fleet::start(Backing::new(redis.url(), &postgres));
    fleet.add("space", 1);
    let url = fleet.url();
    let members = join_all(MAPS.map(|map| keep_joining(&url, map))).await;
    members[0].guild().create("Miners", true).await.unwrap();
    for (member, map) in members.iter().zip(MAPS).skip(1) {
        member.enter(map, "").await.unwrap();
        member.guild().join("Miners").await.unwrap();
    }
    for member in &members {
        member
            .call_json("Deposit", &json!({ "credits": FIRST_CREDITS }))
            .unwrap();
    }
    until(|| {
        members
            .iter()
            .all(|it| credits(it, "GuildBank") == Some(TOTAL))
    })
    .await;

    let (paid, allowed) = (AtomicU64::new(0), AtomicU64::new(0));
    let kill = async {
        for (turn, due) in KILLS_AT.into_iter().enumerate() {
            allowed.store(due + 3, Ordering::Relaxed);
            let is_empty = || credits(&members[0], "GuildBank").is_some_and(|it| it < WITHDRAWAL);
            until(|| paid.load(Ordering::Relaxed) >= due || is_empty()).await;
            // By turns, so the second kill takes all that the first has moved: every world, and the bank.
            fleet.kill("space", turn % 2);
            fleet.add("space", turn % 2);
        }
        allowed.store(u64::MAX, Ordering::Relaxed);
    };
    let race = join_all(members.iter().map(|it| drain(it, &paid, &allowed)));
    let (told, ()) = tokio::join!(soon(race), kill);

    let left = TOTAL % WITHDRAWAL;
    let wallets = || Vec::from_iter(members.iter().filter_map(|it| credits(it, "Wallet")));
    until(|| wallets().iter().sum::<u64>() >= TOTAL - left).await;
    let mut sum = 0;
    for ((member, name), told) in members.iter().zip(MAPS).zip(told) {
        soon(member.log_out()).await.unwrap();
        let member = keep_joining(&url, name).await;
        until(|| credits(&member, "GuildBank") == Some(left)).await;
        let wallet = credits(&member, "Wallet").unwrap();
        assert!(
            wallet >= told,
            "{name} was told of {told}, and has {wallet}"
        );
        sum += wallet;
    }
    assert_eq!(sum, TOTAL - left);
}
