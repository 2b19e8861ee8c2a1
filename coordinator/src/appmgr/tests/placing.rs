use evershard_cluster::node::LEASE_LIFETIME;
use evershard_protocol::proto::{login::Gateway, node::Lease};
use futures_util::future::{join, join_all};
use serde_json::json;

use super::*;
use crate::appmgr::history::COMMIT_TIMEOUT;

#[tokio::test(start_paused = true)]
async fn discovery_spreads_a_burst_by_load_and_forgets_a_dead_login() {
    let cluster = Cluster::new().await;
    for (node, load) in [(1, 10), (2, 0)] {
        let lease = Lease {
            node,
            role: Role::Login.into(),
            load,
            gateway: Some(Gateway {
                address: format!("login:{node}"),
                certificate_hashes: vec![vec![0xab, 1].into()],
                websocket: String::new(),
            }),
            ..Lease::default()
        };
        let directory = &cluster.environment.directory;
        directory.put_lease(lease, LEASE_LIFETIME).await.unwrap();
    }
    let mut idlest = json!({ "address": "login:2", "certificate_hashes": ["ab01"] });
    idlest["alternatives"] = json!([{ "address": "login:1", "certificate_hashes": ["ab01"] }]);
    assert_eq!(cluster.http_as(None, "GET /login", "").await, (200, idlest));
    let burst = join_all((0..29).map(|_| cluster.appmgr.least_loaded_login())).await;
    let to_busier = burst.iter().flatten().filter(|g| g.address == "login:1");
    assert_eq!(to_busier.count(), 10);

    sleep(LEASE_LIFETIME).await;
    let none = json!({ "error": "no login gateway is running" });
    assert_eq!(cluster.http_as(None, "GET /login", "").await, (503, none));
}

#[tokio::test(start_paused = true)]
async fn a_crowd_shares_one_creation() {
    let (cluster, space) = Cluster::with_space().await;
    let routes = join_all((0..300).map(|_| cluster.find("", ""))).await;
    assert!(routes.iter().all(|route| *route == routes[0]));
    assert_eq!(space.state().worlds[&routes[0].world].map, "harbor");
    assert_eq!((routes[0].epoch, space.state().host_calls), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn two_appmgrs_make_one_world() {
    let cluster = Cluster::new().await;
    let _spaces = [cluster.space().await, cluster.space().await];
    let second = Node::new(Role::Appmgr, &cluster.environment);
    let second = crate::appmgr::start(second, maps(), settings()).await;
    second.unwrap();
    let leases = cluster.environment.directory.leases(Role::Appmgr).await;
    let (leases, find) = (leases.unwrap(), FindWorld::default());
    let ask = |index: usize| cluster.caller.call_at(&leases[index].address, &find);
    let (first, second) = join(ask(0), ask(1)).await;
    assert_eq!(running(first.unwrap()), running(second.unwrap()));
}

#[tokio::test(start_paused = true)]
async fn a_full_public_world_gets_another_copy_and_a_party_its_own_dungeon() {
    let (cluster, _) = Cluster::with_space().await;
    let first = cluster.find("harbor", "").await;
    let second = running(cluster.try_find("harbor", "", &[first.world]).await);
    assert_ne!(first.world, second.world);
    assert_eq!(cluster.find("harbor", "").await, first);
    cluster.seat(&first, 2).await;
    assert_eq!(cluster.find("harbor", "").await, second);

    let red = cluster.find("wreck", "red").await;
    assert_eq!(cluster.find("wreck", "red").await, red);
    assert_ne!(cluster.find("wreck", "blue").await.world, red.world);
}

#[tokio::test(start_paused = true)]
async fn each_way_to_find_nothing_is_told_apart() {
    let cluster = Cluster::new().await;
    for map in ["harbor", "moon"] {
        let spaceless = cluster.try_find(map, "", &[]).await;
        assert_eq!(spaceless.result(), placed::Result::Unavailable);
        assert_eq!(spaceless.message, "no space is running");
    }

    let space = cluster.space().await;
    sleep(SECOND).await;
    for map in ["moon", "wreck"] {
        let unlisted = cluster.try_find(map, "", &[]).await;
        assert_eq!(unlisted.result(), placed::Result::NoSuchMap);
    }
    let open = OpenWorld {
        map: "moon".into(),
        space: space.id() + 1,
        ..OpenWorld::default()
    };
    let moon = cluster.call(open).await.world.unwrap().id;
    // Until its row has stood still for long enough, it may be running out of sight.
    let result = cluster.locate(moon).await.result();
    assert_eq!(result, placed::Result::Unavailable);
    sleep(COMMIT_TIMEOUT).await;
    for world in [0, 99, moon] {
        assert_eq!(cluster.locate(world).await.result(), placed::Result::Closed);
    }
    assert!(cluster.open_worlds().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_worlds_spreads_by_load_and_loads_at_the_set_rate() {
    let cluster = Cluster::configured(|it| it.loads_per_second = 10).await;
    let mut spaces = Vec::new();
    for load in [0, 0, 1000] {
        spaces.push(cluster.space().await);
        spaces.last().unwrap().state().load = load;
    }
    sleep(SECOND).await;
    let parties: Vec<_> = (0..40).map(|party| party.to_string()).collect();
    let began = Instant::now();
    join_all(parties.iter().map(|party| cluster.find("wreck", party))).await;
    assert_eq!(began.elapsed().as_secs(), 3);
    let counts: Vec<_> = spaces.iter().map(|s| s.state().worlds.len()).collect();
    assert_eq!(counts, [20, 20, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_space_that_freezes_while_creating_is_replaced_and_leaves_no_twin() {
    let (cluster, frozen) = Cluster::with_space().await;
    let (route, other) = join(cluster.find("harbor", ""), async {
        sleep(Duration::from_millis(10)).await;
        assert_eq!(frozen.state().host_calls, 1);
        frozen.state().frozen = true;
        cluster.space().await
    })
    .await;
    assert_eq!(route.space, other.id());
    frozen.state().frozen = false;
    sleep(3 * SECOND).await;
    assert!(other.runs(route.world) && !frozen.runs(route.world));
    assert_eq!(cluster.open_worlds().await, [route.world]);
}

#[tokio::test(start_paused = true)]
async fn a_space_is_dead_only_once_it_has_no_lease_and_does_not_answer() {
    let (cluster, first) = Cluster::with_space().await;
    let route = cluster.find("harbor", "").await;
    let second = cluster.space().await;
    first.state().unleased = true;
    sleep(10 * SECOND).await;
    assert_eq!(running(cluster.locate(route.world).await), route);

    first.state().unleased = false;
    sleep(SECOND).await;
    first.node.kill();
    let killed = Instant::now();
    let moved = running(cluster.locate(route.world).await);
    assert_eq!((moved.space, moved.epoch), (second.id(), route.epoch + 1));
    assert!((SECOND..3 * SECOND).contains(&killed.elapsed()));
}

#[tokio::test(start_paused = true)]
async fn a_world_that_is_broken_three_times_is_closed() {
    let (cluster, space) = Cluster::with_space().await;
    space.state().broken = true;
    let placed = cluster.try_find("harbor", "", &[]).await;
    assert_eq!(placed.result(), placed::Result::Broken);
    assert!(placed.message.contains("a bad section"));
    assert_eq!(cluster.try_find("harbor", "", &[]).await, placed);
    let problem = async || cluster.get("maps").await[0]["problem"].take();
    assert!(problem().await.as_str().unwrap().contains("a bad section"));
    assert_eq!(space.state().host_calls, 3);
    assert!(cluster.open_worlds().await.is_empty());

    let sound = cluster.space().await;
    sound.state().load = 1000;
    sleep(5 * SECOND).await;
    assert_eq!(cluster.find("harbor", "").await.space, sound.id());
    assert_eq!(problem().await, Value::Null);
}

#[tokio::test(start_paused = true)]
async fn every_space_tries_to_load_a_world_before_it_counts_as_broken() {
    let cluster = Cluster::new().await;
    let mut older = Vec::new();
    for _ in 0..5 {
        older.push(cluster.space().await);
        older.last().unwrap().state().broken = true;
    }
    let newer = cluster.space().await;
    newer.state().load = 1000;
    sleep(SECOND).await;
    assert_eq!(cluster.find("wreck", "red").await.space, newer.id());
    assert!(older.iter().all(|space| space.state().host_calls == 1));
}

#[tokio::test(start_paused = true)]
async fn an_account_s_characters_open_only_so_many_dungeons_of_their_own() {
    let (cluster, _) = Cluster::with_space().await;
    for character in 0..100 {
        let find = FindWorld {
            map: "wreck".into(),
            party: format!("alone:{character}"),
            account: 1,
            ..FindWorld::default()
        };
        cluster.call(find).await;
    }
    assert_eq!(cluster.open_worlds().await.len(), 10);
}
