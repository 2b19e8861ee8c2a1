//! Worlds and actors move from busy spaces to idle ones, and a spare space retires.

use evershard::{client::Client, sim::Machine};
use evershard_assets::maps::Maps;
use evershard_protocol::proto::{fleet::Retire, node::Role};
use evershard_space::{GameSpec, TickPool};
use serde_json::Value;

use crate::{actors, scenario::*};

/// Runs a test on one space, where each tick takes this many milliseconds.
fn on_one_space(config: Config, tick: u32, test: impl AsyncFnOnce(&Cluster, SpaceNode)) {
    let (spaces, linger, game_spec) = (0, 600 * SECOND, config.game_spec);
    let config = Config {
        game_spec: game_spec.clone(),
        spaces,
        linger,
    };
    let _ = run(default_run(), config, async |cluster| {
        test(cluster, add_space(cluster, tick, game_spec).await).await;
    });
}

async fn add_space(cluster: &Cluster, tick: u32, game_spec: GameSpec) -> SpaceNode {
    let pool = TickPool::simulated(tick * MILLISECOND);
    cluster.add_space_on(pool, game_spec).await
}

/// Each in a dungeon of their own, which with the start map makes one world more.
async fn loners(cluster: &Cluster, count: usize) -> Vec<Client> {
    let mut clients = Vec::new();
    for name in (0..count).map(|it| format!("loner{it}")) {
        clients.push(cluster.join_at(&name, "cave", &name).await);
    }
    clients
}

async fn utilisations(cluster: &Cluster) -> Vec<f64> {
    let nodes = cluster.admin("GET /nodes").await.into_iter();
    nodes.filter_map(|it| it["utilisation"].as_f64()).collect()
}

async fn moves(cluster: &Cluster) -> Vec<Value> {
    cluster.admin("GET /moves").await
}

#[test]
fn a_new_space_gets_its_share_once_however_many_appmgrs_there_are() {
    on_one_space(two_spaces(), 15, async |cluster, first| {
        let game_spec = two_spaces().game_spec;
        let mut appmgrs = Vec::new();
        for _ in 0..2 {
            let process = cluster.add_process(Machine::Appmgr);
            appmgrs.push(process.start_appmgr(&game_spec, 600 * SECOND).await);
        }
        let clients = loners(cluster, 3).await;
        sleep(SECOND).await;
        assert_eq!(utilisations(cluster).await, [1.2]);

        let second = add_space(cluster, 15, game_spec).await;
        sleep(8 * SECOND).await;
        assert_eq!(utilisations(cluster).await, [0.6, 0.6]);

        let moves = moves(cluster).await;
        assert_eq!(moves.len(), 2, "{moves:#?}");
        for moved in &moves {
            assert_eq!(moved["cause"], "rebalance");
            assert_eq!(moved["from"], first.id().to_string());
            assert_eq!(moved["to"], second.id().to_string());
        }
        let why = "its space was 120% busy and the other 0%; it took 30.0%";
        assert!(moves.iter().any(|it| it["why"] == why), "{moves:#?}");
        assert!(!clients.iter().any(Client::is_closed));
    });
}

#[test]
fn nothing_moves_while_every_space_has_time_to_spare() {
    on_one_space(two_spaces(), 4, async |cluster, _| {
        let _clients = loners(cluster, 1).await;
        add_space(cluster, 4, two_spaces().game_spec).await;
        sleep(8 * SECOND).await;
        assert!(moves(cluster).await.is_empty());
    });
}

#[test]
fn a_busy_actor_moves_too_but_no_world_goes_to_another_version_of_its_map() {
    on_one_space(actors::config(), 10, async |cluster, _| {
        let clients = loners(cluster, 1).await;
        actors::confide(&clients[0], 1).await;
        let mut edited = actors::config().game_spec;
        let mut maps = Vec::from_iter(edited.maps.iter().map(|map| (**map).clone()));
        maps.iter_mut().for_each(|map| map.row.capacity -= 1);
        edited.maps = Maps::new(maps).unwrap();
        add_space(cluster, 10, edited).await;

        let mut entries = 1;
        let mut has_moved = false;
        while !has_moved {
            has_moved = !moves(cluster).await.is_empty();
            entries += 1;
            let diary = actors::confide(&clients[0], 20 + entries as u32).await;
            assert_eq!(diary.len(), entries);
        }
        let moves = moves(cluster).await;
        assert_eq!(moves.len(), 1, "{moves:#?}");
        assert_eq!(moves[0]["name"], "diary/secrets");
    });
}

#[test]
fn a_space_retires_only_if_its_players_have_somewhere_to_go() {
    on_one_space(two_spaces(), 0, async |cluster, first| {
        let ada = cluster.join("ada").await;
        let leases = first.node.directory.leases(Role::Space).await.unwrap();
        let caller = evershard_cluster::calls::Caller::new(cluster.appmgr.node());
        let retire = async || caller.call_at(&leases[0].address, &Retire {}).await;

        let refusal = retire().await.unwrap_err().to_string();
        assert!(refusal.contains("nowhere else"), "{refusal}");
        ada.enter("cave", "").await.unwrap();

        let second = cluster.add_space(two_spaces().game_spec).await;
        retire().await.unwrap();
        first.space.drained().await;
        assert_eq!(cluster.space_of(&ada).await, second.id());
        assert_eq!(moves(cluster).await[0]["cause"], "shrink");
        assert!(!ada.is_closed());
    });
}
