//! Every process killed, frozen and restarted, while players walk and trade. Nobody's connection
//! may end for good, and after each fault the credits must be as the receipts say.

use evershard_test_servers::{Postgres, Redis, Sentinels};
use futures_util::future::join_all;
use rustix::process::Signal;

use crate::{
    fleet::Fleet,
    harness::{Backing, ROLES, await_ready, await_status, keep_joining, metric, soon},
    support::wait_until,
    trading::Market,
};

/// Those who play go on, and one who does not can log in.
async fn expect_recovery(fleet: &Fleet, market: &Market, after: &str) {
    eprintln!("recovering from {after}");
    let visit = async {
        let visitor = keep_joining(&fleet.url(), "visitor").await;
        soon(visitor.log_out()).await.unwrap();
    };
    tokio::join!(market.audit(after), visit);
}

/// Everyone logs out and in again, so that what is checked has come from the store.
async fn expect_sound_store(fleet: &Fleet, market: Market) {
    let pairs = market.close().await.into_iter().map(async |mut pair| {
        for side in 0..2 {
            soon(pair.clients[side].log_out()).await.unwrap();
            pair.clients[side] = keep_joining(&fleet.url(), &pair.names[side]).await;
        }
        pair.audit("logging in again").await;
    });
    let accounts = 2 * join_all(pairs).await.len() + 1;
    let counts = "SELECT (SELECT count(*) FROM accounts), count(*), count(DISTINCT account)
                  FROM characters";
    let counts = fleet.backing.sql(counts);
    assert_eq!(counts, format!("{accounts}|{accounts}|{accounts}"));
}

fn epochs(fleet: &Fleet) -> String {
    let epochs = "SELECT id, space, epoch FROM worlds ORDER BY id";
    fleet.backing.sql(epochs)
}

#[tokio::test(flavor = "multi_thread")]
async fn each_role_is_killed_and_then_frozen_and_woken() {
    let (redis, postgres) = (Redis::start(), Postgres::shared());
    let mut fleet = Fleet::start(Backing::new(redis.url(), &postgres));
    let market = Market::open(&fleet.url()).await;

    // The spare starts just before each fault, so that the victim is the one in use.
    for role in ROLES {
        fleet.add(role, 1);
        fleet.kill(role, 0);
        expect_recovery(&fleet, &market, &format!("a killed {role}")).await;

        fleet.add(role, 0);
        let frozen = fleet.get(role, 1);
        frozen.process.signal(Signal::STOP);
        expect_recovery(&fleet, &market, &format!("a frozen {role}")).await;

        frozen.process.signal(Signal::CONT);
        await_ready(frozen);
        expect_recovery(&fleet, &market, &format!("a woken {role}")).await;
    }
    expect_sound_store(&fleet, market).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn redis_restarts_empty_then_postgres_restarts_and_then_everything_is_killed() {
    let (mut redis, mut postgres) = (Redis::start(), Postgres::start());
    let mut fleet = Fleet::start(Backing::new(redis.url(), &postgres));
    fleet.fill(1);
    let market = Market::open(&fleet.url()).await;

    let before = epochs(&fleet);
    redis.kill();
    await_status(fleet.get("login", 0), "/readyz", 503);
    market.audit("the loss of Redis").await;
    redis.restart();
    expect_recovery(&fleet, &market, "an empty Redis").await;
    assert_eq!(epochs(&fleet), before, "a world was moved");

    postgres.kill();
    let is_waiting = |place| {
        let space = fleet.get("space", place);
        let series = format!("space_commit_age_seconds{{space=\"{}\"}}", space.node);
        metric(space, &series).unwrap() > 1.0
    };
    wait_until("commits to wait for the store", || {
        is_waiting(0) || is_waiting(1)
    });
    postgres.restart();
    expect_recovery(&fleet, &market, "a restart of PostgreSQL").await;

    fleet.kill_all();
    redis.restart();
    postgres.restart();
    fleet.fill(0);
    expect_recovery(&fleet, &market, "the death of everything").await;
    expect_sound_store(&fleet, market).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_sentinels_fail_over() {
    let (mut sentinels, postgres) = (Sentinels::start(), Postgres::shared());
    let mut fleet = Fleet::start(Backing::new(sentinels.url(), &postgres));
    let market = Market::open(&fleet.url()).await;

    sentinels.fail_over();
    expect_recovery(&fleet, &market, "a Sentinel failover").await;

    // A takeover needs the leases, so this shows that they are on the new master.
    fleet.add("space", 1);
    fleet.kill("space", 0);
    expect_recovery(&fleet, &market, "a killed space").await;
    expect_sound_store(&fleet, market).await;
}
