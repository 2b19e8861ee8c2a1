//! What a host that can migrate needs of its machine: a port, SQLite, and a note in its data folder
//! of who may have gone on without it.

use std::{
    fs, io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::SystemTime,
};

use anyhow::Context;
use async_trait::async_trait;
use axum::{Router, routing::get};
use bytes::Bytes;
use evershard_cluster::discovery::{self, Choice};
use evershard_coordinator::dbmgr::SqliteStore;
use evershard_protocol::Random;
use evershard_store::StoreError;
use evershard_transport::{Origins, Server, SystemSockets, host_port::HostPort};
use prost::Message;
use tracing::{error, info};

use super::{
    data_folder::{DATABASE_FILE, DataFolder, SUCCESSORS_FILE, write_private},
    flags::nth_port,
};
use crate::succession::{
    Dump, Leader, Loader, Peer, PeerCaller, Peers, Port, Roster, SharedSettings,
};

/// How many of its hosts' pages a game remembers. Each host adds about ten.
const MAX_ORIGINS: usize = 512;

/// The game has gone on under another host, or may have.
#[derive(Debug, thiserror::Error)]
pub(super) enum Moved {
    #[error("the game has gone on at {0}, which has undone what was played here since")]
    WhileHosting(String),
    #[error(
        "the game of this data folder has gone on at {0}: join it there with `client URL --guest \
         --successor`, or give --fork to start a separate game from this older copy"
    )]
    To(String),
    #[error(
        "the game of this data folder had successors, so it may have gone on elsewhere, though none \
         of them answers: look for it with `discover`, or give --fork to start from this copy"
    )]
    Unknown,
}

impl Moved {
    /// The error of a host that has stopped for the one of this roster, if there is any.
    pub fn unless_none(later: Option<Roster>) -> anyhow::Result<()> {
        later.map_or(Ok(()), |roster| Err(Self::WhileHosting(roster.url).into()))
    }
}

#[async_trait]
impl Dump for SqliteStore {
    async fn dump(&self, max_bytes: usize) -> Result<Bytes, StoreError> {
        SqliteStore::dump(self, max_bytes).await
    }
}

/// Keeps a successor's copy in memory, where following costs no write to a disk.
pub(super) struct InMemory;

#[async_trait]
impl Loader for InMemory {
    type Store = SqliteStore;

    async fn load(&self, dump: Bytes) -> anyhow::Result<SqliteStore> {
        let store = SqliteStore::in_memory().await?;
        store.load(dump).await?;
        Ok(store)
    }
}

/// Binds the port after the gateways' two, and serves it for as long as the runtime lives.
pub(super) fn bind_port(
    listen: SocketAddr,
    advertise: Option<HostPort>,
) -> anyhow::Result<Arc<Port>> {
    let random = Random::from_system();
    let server = Server::bind(&SystemSockets, nth_port(listen, 2)?, &random);
    let mut server = server.context("successors need a port")?;
    if let Some(address) = advertise {
        server.advertise(address);
    }
    let port = Port::new(server, Arc::new(SystemSockets), &random);
    tokio::spawn(port.clone().serve());
    Ok(port)
}

/// Says where successors join, in the form of `GET /game`.
pub(super) fn routes(leader: Option<&Leader>) -> Router {
    let choice = leader.map(|leader| Choice {
        best: leader.port.address(),
        alternatives: Vec::new(),
    });
    let choice = choice.ok_or("it takes no successors; start it with `dev --successors`");
    let answer = async move || discovery::answer(choice);
    Router::new().route("/game/successors", get(answer))
}

/// Adds this host's own pages to those that earlier hosts let in, and returns them all.
pub(super) fn share_origins(shared: &mut SharedSettings, own: &Origins) -> Origins {
    let (all, own) = (&mut shared.origins, own.list().iter());
    let own = Vec::from_iter(own.map(ToString::to_string));
    all.retain(|origin| !own.contains(origin));
    all.extend(own);
    all.drain(..all.len().saturating_sub(MAX_ORIGINS));
    Origins::new(all.iter().filter_map(|origin| origin.parse().ok()))
}

/// Where the last host's announcements went, unless that is beyond the local network.
pub(super) fn announcement_target(shared: &SharedSettings) -> Option<SocketAddr> {
    let target: SocketAddr = shared.announce_to.as_ref()?.parse().ok()?;
    let is_local = match target.ip() {
        IpAddr::V4(ip) => ip.is_private() || ip.is_link_local() || ip.is_broadcast(),
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_unicast_link_local(),
    };
    (is_local || target.ip().is_loopback()).then_some(target)
}

/// Notes the peers that could go on without this host. With none, the folder's copy is the game.
pub(super) fn remember(data: &DataFolder, peers: &[Peer]) {
    let (file, peers) = (data.file(SUCCESSORS_FILE), peers.to_vec());
    let written = match peers.is_empty() {
        true => unless_missing(fs::remove_file(&file)).map(drop),
        false => write_private(&file, &Peers { peers }.encode_to_vec()),
    };
    if let Err(error) = written {
        error!(%error, "cannot keep {} up to date", file.display());
    }
}

/// Fails if the folder's game may have gone on elsewhere, unless `is_fork`.
pub(super) async fn check_latest(data: &DataFolder, is_fork: bool) -> anyhow::Result<()> {
    let file = data.file(SUCCESSORS_FILE);
    let context = || file.display().to_string();
    let Some(note) = unless_missing(fs::read(&file)).with_context(context)? else {
        return Ok(());
    };
    if is_fork {
        return fs::remove_file(&file).with_context(context);
    }
    let peers = Peers::decode(&*note).unwrap_or_default().peers;
    let caller = PeerCaller::new(Arc::new(SystemSockets), &Random::from_system());
    let host = caller.find_host(&peers).await;
    Err(host.map_or(Moved::Unknown, Moved::To).into())
}

/// Writes a successor's copy to its data folder. A database that is there is kept beside it.
pub(super) async fn save_copy(
    copy: &SqliteStore,
    data: &DataFolder,
) -> anyhow::Result<SqliteStore> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let former = format!("{DATABASE_FILE}.replaced-{}", now.as_millis());
    for suffix in ["", "-wal", "-shm", "-journal"] {
        let [from, to] = [DATABASE_FILE, &former].map(|name| data.file(&format!("{name}{suffix}")));
        let moved = unless_missing(fs::rename(&from, &to));
        let moved = moved.with_context(|| format!("cannot rename {}", from.display()))?;
        if moved.is_some() && suffix.is_empty() {
            info!("the data folder's former game is kept as {}", to.display());
        }
    }
    let store = SqliteStore::open(data.file(DATABASE_FILE)).await?;
    store.load(copy.dump(usize::MAX).await?).await?;
    Ok(store)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
