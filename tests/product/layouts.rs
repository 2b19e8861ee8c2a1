//! The operator's side of regions: changing `region_size`, listing, rebalancing and hot changes.

use std::collections::{BTreeMap, BTreeSet};

use evershard::{client::Client, prelude::*, sim::Machine};
use evershard_assets::maps::Maps;
use evershard_space::{GameSpec, TickPool};
use serde_json::json;

use crate::scenario::{protos::*, *};

/// Where the landmarks are, and where the tests' players stand.
const SITES: [u32; 2] = [30, 470];

/// Spawns its landmarks once, as a saved resource records. A `Note` puts its caller at that x, and
/// a `Summon` leaves a mark there and tells everyone.
fn camp(app: &mut App) {
    fn found(mut diary: ResMut<Diary>, mut commands: Commands) {
        for number in SITES.into_iter().filter(|_| diary.entries.is_empty()) {
            commands.spawn((Square { number }, Position::new(number as f32, 40.0)));
        }
        diary.entries = vec![1];
    }
    fn obey(
        (mut notes, mut marks): (MessageReader<Call<Note>>, MessageReader<Call<Summon>>),
        mut positions: Query<&mut Position>,
        (mut commands, mut rpcs): (Commands, Rpcs),
    ) -> Result {
        for note in notes.read() {
            *positions.get_mut(note.caller)? = Position::new(note.entry as f32, 50.0);
        }
        for mark in marks.read() {
            commands.spawn((Square::default(), *positions.get(mark.caller)?));
            rpcs.send(To::Everyone, Squared::default());
        }
        Ok(())
    }
    app.persist::<Square>("square")
        .init_resource::<Diary>()
        .persist_resource::<Diary>("founded")
        .accept::<Note>()
        .accept::<Summon>()
        .add_systems(Startup, found)
        .add_systems(Update, obey);
}

/// One open plane.
fn camp_in(region_size: Option<u32>) -> GameSpec {
    let beacon = PluginSpec::new("beacon", |_: &mut App| {}).optional();
    let game = Game::new("camp").plugin("camp", camp).plugin_spec(beacon);
    let mut game_spec = plugins::spec_of(game);
    let mut map = (**game_spec.maps.get("booth").unwrap()).clone();
    (map.row.start, map.row.capacity, map.row.region_size) = (true, 10, region_size);
    game_spec.maps = Maps::new(vec![map]).unwrap();
    game_spec
}

fn with_campers(
    game_spec: GameSpec,
    pool: TickPool,
    test: impl AsyncFnOnce(&mut Cluster, SpaceNode, [Client; 2]),
) {
    let config = Config {
        game_spec: game_spec.clone(),
        spaces: 0,
        ..two_spaces()
    };
    let _ = run(default_run(), config, async |cluster| {
        let space = cluster.add_space_on(pool, game_spec).await;
        let clients: [_; 2] = cluster.ada_and_bob().await.into();
        for (client, entry) in clients.iter().zip(SITES) {
            client.call(&Note { entry }).unwrap();
        }
        sleep(2 * SECOND).await;
        test(cluster, space, clients).await;
    });
}

/// The x of every entity and character of the running worlds, by id. It fails if one is in two.
async fn places(cluster: &Cluster) -> BTreeMap<String, String> {
    let mut places = BTreeMap::new();
    for world in cluster.admin("GET /worlds").await {
        let request = format!("GET /worlds/{}/entities", world["id"].as_str().unwrap());
        for it in cluster.admin(&request).await {
            assert_eq!(
                places.insert(it["id"].to_string(), it["x"].to_string()),
                None
            );
        }
    }
    places
}

/// Waits until both play in regions of this size, or with `null` in the whole map.
async fn until_in(cluster: &Cluster, clients: &[Client], size: Option<u32>) {
    for _ in 0..30 {
        sleep(SECOND).await;
        let mut worlds = cluster.admin("GET /worlds").await;
        worlds.retain(|it| it["region_size"] == json!(size));
        let is_in = |client: &Client| {
            worlds
                .iter()
                .any(|it| it["id"] == client.world().to_string())
        };
        if clients.iter().all(is_in) {
            return;
        }
    }
    panic!("the players are not in regions of {size:?}");
}

#[test]
fn setting_changing_and_removing_region_size_under_players_keeps_all_in_place() {
    with_campers(
        camp_in(None),
        TickPool::inline(),
        async |cluster, mut space, clients| {
            for (size, count) in [(Some(200), 5), (Some(300), 6), (None, 7)] {
                let next = cluster.add_space(camp_in(size)).await;
                space.space.drain().await;
                // While the spaces disagree, nothing changes.
                sleep(2 * SECOND).await;
                clients[1].call(&Summon {}).unwrap();
                sleep(SECOND).await;
                let before = places(cluster).await;
                assert_eq!(before.len(), count);
                std::mem::replace(&mut space, next).node.kill();

                until_in(cluster, &clients, size).await;
                assert_eq!(places(cluster).await, before);
            }
            assert!(
                clients
                    .iter()
                    .all(|it| !it.is_closed() && it.stats().resumes == 0)
            );
        },
    );
}

#[test]
fn a_change_that_a_crash_cuts_short_is_finished_after_it() {
    with_campers(
        camp_in(None),
        TickPool::inline(),
        async |cluster, space, clients| {
            let before = places(cluster).await;
            cluster.isolate_at(Machine::Dbmgr(0), "ContinueLayoutChange");
            cluster.add_space(camp_in(Some(200))).await;
            space.space.drain().await;
            space.node.kill();
            sleep(5 * SECOND).await;
            drop(clients);
            let is_half_done = cluster.admin("GET /worlds").await.is_empty();
            assert!(is_half_done);

            cluster.crash_into(camp_in(Some(300))).await;
            cluster.add_space(camp_in(Some(300))).await;
            let clients: [_; 2] = cluster.ada_and_bob().await.into();
            until_in(cluster, &clients, Some(300)).await;
            assert_eq!(places(cluster).await, before);
        },
    );
}

#[test]
fn regions_are_listed_spread_over_spaces_and_all_get_a_change() {
    let pool = || TickPool::simulated(10 * MILLISECOND);
    with_campers(camp_in(Some(500)), pool(), async |cluster, _, clients| {
        cluster.add_space_on(pool(), camp_in(Some(500))).await;
        sleep(8 * SECOND).await;
        let worlds = cluster.admin("GET /worlds").await;
        let distinct = |key| BTreeSet::from_iter(worlds.iter().map(|it| it[key].as_str().unwrap()));
        assert_eq!(distinct("map"), ["booth"].into());
        assert!(distinct("region").is_superset(&["-1,0", "0,0", "1,0"].into()));
        assert_eq!(distinct("space").len(), 2);

        let mut changes = vec!["PUT /plugins/beacon?map=booth"];
        let script = r#"PUT /plugins/idle?map=booth {"source": "local a = 1"}"#;
        changes.extend(cfg!(feature = "scripting").then_some(script));
        for change in &changes {
            let reached = cluster.admin(change).await;
            assert_eq!(reached.len(), worlds.len(), "{change}");
            assert!(reached.iter().all(|it| it["running"] == true));
        }
        // So does one that opens later.
        clients[1].call(&Note { entry: 2250 }).unwrap();
        sleep(2 * SECOND).await;
        let far = cluster.admin("GET /worlds").await.pop().unwrap();
        assert_eq!(far["region"].as_str().unwrap().split(',').next(), Some("4"));
        assert!(
            far["plugins"]
                .as_array()
                .unwrap()
                .contains(&json!("beacon"))
        );
    });
}

#[test]
fn a_call_to_everyone_reaches_a_far_region_on_another_space() {
    with_campers(
        camp_in(Some(100)),
        TickPool::inline(),
        async |cluster, _, [ada, bob]| {
            let other = cluster.add_space(camp_in(Some(100))).await.node.id();
            let to = json!({ "space": other.to_string() });
            (cluster.admin(&format!("POST /worlds/{}/migrate {to}", bob.world()))).await;
            sleep(SECOND).await;
            for (speaker, hearer) in [(&ada, &bob), (&bob, &ada)] {
                speaker.call(&Summon {}).unwrap();
                for client in [speaker, hearer] {
                    client.next_rpc::<Squared>().await.unwrap();
                }
            }
        },
    );
}
