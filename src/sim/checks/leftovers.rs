//! Once every player has left, no character, world, proxy, connection or online flag is left over.

use std::time::Duration;

use anyhow::{Result, bail};
use evershard_cluster::directory::Directory;
use tokio::time::{Instant, sleep};

use crate::sim::{Cluster, supervisor::Running};

const TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(500);
/// The copy of a public map that stays open while it is empty.
const FIRST_COPY: &str = "0";

pub async fn check(cluster: &Cluster) -> Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        sleep(POLL).await;
        match find_leftover(cluster).await {
            Err(_) if Instant::now() < deadline => {}
            Err(what) => bail!("{TIMEOUT:?} after everyone left, {what}"),
            Ok(()) => return Ok(()),
        }
    }
}

async fn find_leftover(cluster: &Cluster) -> Result<()> {
    let saved = cluster.saved();
    for character in saved.characters() {
        if let Some(world) = character.world() {
            bail!("world {world} holds character {}", character.id());
        }
        let (account, directory) = (
            character.record.account,
            cluster.infrastructure.directory.contents(),
        );
        if matches!(directory.presence(account).await, Ok(Some(_))) {
            bail!("account {account} has an online flag");
        }
    }
    let mut open = saved.worlds.values();
    if let Some(row) = open.find(|row| row.dungeon || row.key.instance != FIRST_COPY) {
        bail!("world {} of {} is open", row.id, row.key.map);
    }
    let mut ticking = cluster
        .infrastructure
        .probe
        .ticking_within(POLL)
        .into_iter();
    if let Some((world, epoch)) = ticking.find(|&(world, epoch)| !saved.is_current(world, epoch)) {
        bail!("world {world} still runs at the old epoch {epoch}");
    }
    for (machine, running) in cluster.supervisor.running() {
        let (count, what) = match running {
            Running::Game(game) if game.sessions() > 0 => (game.sessions(), "sessions"),
            Running::Game(game) => (game.world_proxies(), "world proxies"),
            Running::Login(login) => (login.connections(), "connections"),
            _ => continue,
        };
        if count > 0 {
            bail!("{machine} has {count} {what}");
        }
    }
    Ok(())
}
