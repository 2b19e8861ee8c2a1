//! Once every player has left, no character, world, proxy, connection or online flag is left over.

use std::time::Duration;

use evershard_cluster::directory::Directory;
use tokio::time::{Instant, sleep};

use super::Finding;
use crate::sim::{Cluster, roles::Running};

const TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(500);
/// The copy of a public map that stays open while it is empty.
const FIRST_COPY: &str = "0";

pub async fn check(cluster: &Cluster) -> Finding {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        sleep(POLL).await;
        match look(cluster).await {
            Err(_) if Instant::now() < deadline => {}
            Err(what) => return Err(format!("{TIMEOUT:?} after everyone left, {what}")),
            Ok(()) => return Ok(()),
        }
    }
}

async fn look(cluster: &Cluster) -> Finding {
    let saved = cluster.saved();
    for character in saved.characters() {
        if let Some(world) = character.world() {
            return Err(format!("world {world} holds character {}", character.id()));
        }
        let (account, directory) = (character.record.account, cluster.directory().contents());
        if matches!(directory.presence(account).await, Ok(Some(_))) {
            return Err(format!("account {account} has an online flag"));
        }
    }
    let mut open = saved.worlds.values();
    if let Some(row) = open.find(|row| row.dungeon || row.key.instance != FIRST_COPY) {
        return Err(format!("world {} of {} is open", row.id, row.key.map));
    }
    let mut ticking = cluster.probe().ticking_within(POLL).into_iter();
    if let Some((world, epoch)) = ticking.find(|&(world, epoch)| !saved.is_current(world, epoch)) {
        return Err(format!("world {world} still runs at the old epoch {epoch}"));
    }
    for (machine, running) in cluster.roles().running() {
        let (count, what) = match running {
            Running::Game(game) if game.sessions() > 0 => (game.sessions(), "sessions"),
            Running::Game(game) => (game.world_proxies(), "world proxies"),
            Running::Login(login) => (login.connections(), "connections"),
            _ => continue,
        };
        if count > 0 {
            return Err(format!("{machine} has {count} {what}"));
        }
    }
    Ok(())
}
