//! Migrating and draining with players on.

use std::time::Duration;

use evershard::{
    client::{CallOutcome, Client, Event, View, WorldEvent},
    prelude::*,
};
use evershard_protocol::proto::game::CloseReason;
use evershard_space::TickPool;
use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    cluster::*,
    cord::State,
    game::protos::{Gave, LayMine, Mine, Wallet},
};

async fn migrate(cluster: &Cluster, client: &Client, to: &Shard) -> (u16, Value) {
    let request = format!("POST /worlds/{}/migrate", client.view(View::world));
    cluster
        .try_admin(&request, json!({ "space": to.node.id() }))
        .await
}

fn position(client: &Client) -> Option<Point> {
    client.view(|view| Some(view.me()?.pose()?.point()))
}

/// Pays each new character 1000 credits, two seconds after it first enters.
fn stipend(app: &mut App) {
    fn promise(mut joins: MessageReader<Joined>, mut commands: Commands) {
        for joined in joins.read().filter(|it| it.cause == JoinCause::FirstEntry) {
            let timers = Timers::once("stipend", 2 * SECOND);
            commands.entity(joined.entity).insert(timers);
        }
    }
    fn pay(mut timers: MessageReader<TimerFired>, mut wallets: Query<&mut Wallet>) {
        for entity in timers.read().filter_map(|timer| timer.entity) {
            wallets.get_mut(entity).unwrap().credits += 1000;
        }
    }
    app.add_systems(Update, (promise, pay));
}

#[tokio::test(start_paused = true)]
async fn paths_steering_timers_and_entities_go_on_after_a_short_pause() {
    let cluster = Cluster::start().await;
    let game = || game_spec(crate::game::ships().plugin("stipend", stipend));
    let _first = cluster.space_of(game(), TickPool::inline()).await;
    let (ada, bob) = (cluster.join("ada").await, cluster.join("bob").await);
    let second = cluster.space_of(game(), TickPool::inline()).await;
    let goal = Point::new(14.5, 12.5);
    ada.call(&LayMine {}).unwrap();
    ada.move_to(goal).unwrap();
    let steered = bob.steer(Point::new(1.0, 0.0)).unwrap();
    bob.outcome(steered).await.unwrap();
    while ada.try_event().is_some() || bob.try_event().is_some() {}

    let asked = Instant::now();
    let (status, rows) = migrate(&cluster, &ada, &second).await;
    fresh_view(&ada).await;

    assert!(
        asked.elapsed() < Duration::from_millis(250),
        "{:?}",
        asked.elapsed()
    );
    assert_eq!((status, &rows[0]["players"]), (200, &json!(2)));
    assert_eq!(rows[0]["space"], json!(second.node.id()));
    assert_eq!(credits(&ada), Some(100));
    assert_ne!(position(&ada), Some(goal));
    fresh_view(&bob).await;
    let further = position(&bob).unwrap().x + 0.5;
    eventually(async || position(&bob).unwrap().x > further, true).await;
    eventually(
        async || (position(&ada), credits(&ada)),
        (Some(goal), Some(1100)),
    )
    .await;
    assert_eq!(ada.view(|view| view.count::<Mine>()), 1);
    assert_eq!((ada.stats().resumes, bob.stats().resumes), (0, 0));
    assert_eq!(
        cluster.metric(r#"appmgr_migrations_total{result="moved"}"#),
        Some(1.0)
    );
}

#[tokio::test(start_paused = true)]
async fn calls_made_throughout_migrations_are_each_applied_once_and_answered() {
    const CALLS: usize = 90;
    let cluster = Cluster::start().await;
    let first = cluster.space().await;
    let (ada, bob) = cluster.party().await;
    let second = cluster.space().await;

    let calling = async {
        for _ in 0..CALLS {
            start_giving(&ada, "bob", 1);
            ada.stop().unwrap();
            sleep(Duration::from_millis(20)).await;
        }
    };
    let migrating = async {
        for to in [&second, &first, &second, &first] {
            sleep(Duration::from_millis(310)).await;
            assert_eq!(migrate(&cluster, &ada, to).await.0, 200);
        }
    };
    tokio::join!(biased; calling, migrating);

    let (mut saved, mut applied) = (0, 0);
    let tally = async || {
        while let Some(event) = ada.try_event() {
            saved += usize::from(event.rpc::<Gave>().is_some());
            if let Event::World(WorldEvent::Outcome { outcome, .. }) = event {
                assert_eq!(outcome, CallOutcome::Applied);
                applied += 1;
            }
        }
        (saved, applied)
    };
    eventually(tally, (CALLS, 2 * CALLS)).await;
    eventually(
        async || (credits(&ada), credits(&bob)),
        (Some(10), Some(190)),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_teleport_that_races_a_migration_arrives() {
    for head_start in 0..6 {
        let cluster = Cluster::start().await;
        let _first = cluster.space().await;
        let ada = cluster.join("ada").await;
        let second = cluster.space().await;
        let request = format!("POST /worlds/{}/migrate", ada.view(View::world));
        let migration = cluster.admin(&request, json!({ "space": second.node.id() }));

        let (entered, _) = tokio::join!(biased; ada.enter("belt", ""), async {
            sleep(Duration::from_millis(25) * head_start).await;
            migration.await
        });

        assert_eq!(entered, Ok(()), "{head_start}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_migration_whose_target_freezes_leaves_the_world_where_it_was() {
    for step in ["HostWorld", "LoadWorld"] {
        let cluster = Cluster::start().await;
        let first = cluster.space().await;
        let (ada, bob) = cluster.party().await;
        let second = cluster.space().await;
        second.cord.set(State::CutAt(step));

        assert_eq!(migrate(&cluster, &ada, &second).await.0, 502);

        second.cord.set(State::Whole);
        give(&ada, "bob", 1).await;
        eventually(async || credits(&bob), Some(101)).await;
        assert_eq!(cluster.row_of(&ada).await.space, first.id());
    }
}

#[tokio::test(start_paused = true)]
async fn a_migration_whose_source_freezes_is_finished_by_a_takeover() {
    for step in ["HandOver", "PlaceWorld"] {
        let cluster = Cluster::start().await;
        let first = cluster.space().await;
        let (ada, _bob) = cluster.party().await;
        let second = cluster.space().await;
        give(&ada, "bob", 1).await;
        first.cord.set(State::CutAt(step));

        assert_eq!(migrate(&cluster, &ada, &second).await.0, 200);

        fresh_view(&ada).await;
        first.cord.set(State::Whole);
        give(&ada, "bob", 1).await;
        eventually(async || credits(&ada), Some(98)).await;
        assert_eq!(cluster.row_of(&ada).await.space, second.id());
    }
}

#[tokio::test(start_paused = true)]
async fn a_drained_space_has_given_away_its_worlds_and_takes_no_more() {
    let cluster = Cluster::start().await;
    let first = cluster.space().await;
    let ((ada, _bob), cy) = (cluster.party().await, cluster.join("cy").await);
    let second = cluster.space().await;
    assert!(first.space.drained().now_or_never().is_none());

    cluster
        .admin(&format!("POST /nodes/{}/drain", first.id()), Value::Null)
        .await;

    let mut nodes = cluster.admin("GET /nodes", Value::Null).await;
    nodes.retain(|node| node["draining"] == true);
    assert_eq!((nodes.len(), &nodes[0]["id"]), (1, &json!(first.node.id())));
    first.space.drained().await;
    give(&ada, "bob", 1).await;
    cy.enter("belt", "").await.unwrap();
    let spaces: Vec<_> = cluster.rows().await.iter().map(|row| row.space).collect();
    assert_eq!(spaces, [second.id(); 3]);
    assert_eq!(migrate(&cluster, &ada, &first).await.0, 409);
    assert_eq!(ada.stats().resumes, 0);
}

#[tokio::test(start_paused = true)]
async fn the_last_space_to_drain_saves_and_releases_everyone() {
    let cluster = Cluster::start().await;
    let only = cluster.space().await;
    let connector = cluster.connector().with_resume(false);
    let account = evershard::client::Account::named("ada", "a password").register_if_missing();
    let ada = connector.play(account, None).await.unwrap();
    let goal = Point::new(11.5, 10.5);
    ada.move_to(goal).unwrap();
    eventually(async || position(&ada), Some(goal)).await;

    only.space.drain().await;

    assert_eq!(ada.closed().await.reason, CloseReason::ShuttingDown);
    assert_eq!(cluster.rows().await[0].held, 0);
    let _next = cluster.space().await;
    assert_eq!(position(&cluster.join("ada").await), Some(goal));
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_migrated_or_drained_is_refused_with_the_cause() {
    let cluster = Cluster::start().await;
    let space = json!({ "space": cluster.space().await.node.id() });
    let _ada = cluster.join("ada").await;
    let dbmgr = format!("POST /nodes/{}/drain", cluster.roles.dbmgr.node().id());
    for (request, body, status, cause) in [
        ("POST /worlds/9/migrate", &space, 404, "no open world 9"),
        ("POST /worlds/0/migrate", &space, 400, "not a world id"),
        (
            "POST /worlds/1/migrate",
            &json!({ "space": "5" }),
            404,
            "no space 5",
        ),
        ("POST /worlds/1/migrate", &json!({}), 400, "missing field"),
        ("POST /nodes/5/drain", &Value::Null, 404, "no node 5"),
        (&dbmgr, &Value::Null, 409, "the role dbmgr"),
    ] {
        let (got, answer) = cluster.try_admin(request, body.clone()).await;
        assert!(
            got == status && answer.to_string().contains(cause),
            "{request}: {got} {answer}"
        );
    }
}
