//! Once every player has left, no character, world, proxy, connection or online flag is left over,
//! and no actor still has a letter or an alarm that is due.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use evershard_cluster::directory::Directory;
use evershard_protocol::actors::Actor;
use evershard_store::records::WorldRecord;
use tokio::time::{Instant, sleep};

use crate::sim::{Cluster, Machine, supervisor::Running};

const TIMEOUT: Duration = Duration::from_secs(60);
const OVERDUE: Duration = Duration::from_secs(3);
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
    let space = cluster
        .supervisor
        .node(Machine::Space(0))
        .context("a space is down")?;
    let overdue = space.cluster_time().saturating_sub(OVERDUE).as_millis() as u64;
    if let Some(due) = saved.due_actors.iter().find(|it| it.due_at < overdue) {
        bail!(
            "the actor {} has a letter or an alarm that is overdue",
            due.actor
        );
    }
    // An actor that has a timer running stays open.
    let is_waiting = |actor: Actor| {
        saved
            .due_actors
            .iter()
            .any(|it| it.actor == actor.to_string())
    };
    let may_stay = |row: &&WorldRecord| {
        (row.key.actor()).map_or(!row.dungeon && row.key.instance == FIRST_COPY, is_waiting)
    };
    if let Some(row) = saved.worlds.values().find(|row| !may_stay(row)) {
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
