//! Players who cost their space real tick time.

use evershard_client::{Account, Client, Connector};

use crate::{harness::soon, support::Server};

/// Has each dungeon spend this many steps of a script, every tick, on each player but the first.
pub fn make_parties_costly(appmgr: &Server, steps: u32) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("work.luau");
    let work = format!("for _ = 1, (#world.players() - 1) * {steps} do end");
    std::fs::write(&file, format!("on.tick(function() {work} end)")).unwrap();
    let load = format!("plugin load {} --map wreck", file.display());
    appmgr.ctl(&load).json_lines();
}

/// New players, in a dungeon of their own.
pub async fn party(url: &str, size: usize) -> Vec<Client> {
    let (connector, name) = (Connector::new(url).unwrap(), fastrand::u64(..).to_string());
    let connector = connector.with_prediction(false);
    let join = async |_| {
        let client = connector.play(Account::guest(), None).await.unwrap();
        client.enter("wreck", &name).await.unwrap();
        client
    };
    soon(futures_util::future::join_all((0..size).map(join))).await
}

pub fn list(appmgr: &Server, what: &str) -> Vec<serde_json::Value> {
    serde_json::from_value(appmgr.ctl(what).json()).unwrap()
}

/// The share of its tick threads that each space needs.
pub fn utilisations(appmgr: &Server) -> Vec<f64> {
    let nodes = list(appmgr, "nodes").into_iter();
    nodes.filter_map(|it| it["utilisation"].as_f64()).collect()
}
