//! Every role in one process, for `dev` and `Game::host`.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use evershard_cluster::node::{Environment, Node, NodeFailure};
use evershard_coordinator::{appmgr, appmgr::Appmgr, dbmgr, dbmgr::Dbmgr};
use evershard_gateway::{game, login};
use evershard_protocol::proto::node::Role;
use evershard_space::{GameSpec, Space, TickPool, Unsaved};
use evershard_store::Store;
use evershard_transport::{Server, Sockets};
use futures_util::future::{OptionFuture, join, join_all, select_all};
use tokio::time::timeout;

use super::flags::nth_port;
use crate::succession::{Leader, Roster};

/// How long a stopping process waits for the store.
const SAVE_TIMEOUT: Duration = Duration::from_secs(20);

/// What the roles are handed.
pub struct LocalParts {
    pub environment: Environment,
    pub sockets: Arc<dyn Sockets>,
    pub store: Arc<dyn Store>,
    pub pool: TickPool,
    pub game_spec: GameSpec,
    pub spaces: usize,
    /// The login's address. The game gateway takes the next port, or any if this one is 0.
    pub listen: SocketAddr,
    pub login: login::Settings,
    pub game: game::Settings,
    pub appmgr: appmgr::Settings,
    /// On a host that can migrate. `store` must write through it.
    pub leader: Option<Arc<Leader>>,
    /// The game gateway's server, if a successor has bound and configured it beforehand.
    pub game_server: Option<Server>,
}

/// The running roles.
pub struct LocalCluster {
    pub dbmgr: Dbmgr,
    pub spaces: Vec<Space>,
    pub appmgr: Appmgr,
    pub game: game::Game,
    pub login: login::Login,
    /// In the order of the fields above.
    pub nodes: Vec<Node>,
    pub leader: Option<Arc<Leader>>,
}

impl LocalCluster {
    /// Returns once a client can log in. Each gateway's server is passed through `configure` first.
    pub async fn start(
        mut parts: LocalParts,
        configure: impl Fn(&Node, Role, Server) -> anyhow::Result<Server>,
    ) -> anyhow::Result<Self> {
        if let Some(leader) = &parts.leader {
            parts.login.guests_only = true;
            parts.game.succession = Some(leader.players.clone());
            // Players wait for the last host's worlds, and its spaces cannot be in this directory.
            parts.appmgr.directory_refill = Duration::ZERO;
        }
        let mut nodes = Vec::new();
        let mut node = |role| nodes.push_mut(Node::new(role, &parts.environment)).clone();
        let bind = |node: &Node, role, offset: u16| {
            let address = nth_port(parts.listen, offset)?;
            let server = Server::bind(&*parts.sockets, address, &node.random);
            configure(
                node,
                role,
                server.map_err(|error| anyhow!("{error} (see --listen)"))?,
            )
        };
        let dbmgr = dbmgr::start(node(Role::Dbmgr), parts.store).await?;
        let mut spaces = Vec::new();
        for _ in 0..parts.spaces {
            let (game_spec, pool) = (parts.game_spec.clone(), parts.pool.clone());
            spaces.push(Space::start(node(Role::Space), game_spec, pool).await?);
        }
        let maps = parts.game_spec.maps.list().clone();
        let appmgr = appmgr::start(node(Role::Appmgr), maps, parts.appmgr).await?;
        let (game_node, login_node) = (node(Role::Game), node(Role::Login));
        let login_server = bind(&login_node, Role::Login, 0)?;
        let game_server =
            (parts.game_server).map_or_else(|| bind(&game_node, Role::Game, 1), Ok)?;
        let mut game_settings = parts.game;
        game_settings.grace = parts.game_spec.grace;
        let game = game::start(game_node, game_server, game_settings).await?;
        if let Some(leader) = &parts.leader {
            let game = game.clone();
            leader.start(dbmgr.node(), move || game.gateway());
        }
        let login = login::start(login_node, login_server, parts.login).await?;
        Ok(Self {
            dbmgr,
            spaces,
            appmgr,
            game,
            login,
            nodes,
            leader: parts.leader,
        })
    }

    /// Completes when a node cannot go on.
    pub async fn failed(&self) -> NodeFailure {
        let failures = self.nodes.iter().map(|node| Box::pin(node.failed()));
        select_all(failures).await.0
    }

    /// Completes if the game has gone on under another host, with that one's roster.
    pub async fn superseded(&self) -> Roster {
        match &self.leader {
            Some(leader) => leader.superseded().await,
            None => std::future::pending().await,
        }
    }

    /// Saves everything, hands the game to any successors, tells the clients, and stops. See
    /// [`Self::check_saved`] afterwards.
    pub async fn shut_down(&self) -> anyhow::Result<()> {
        // The appmgr goes first, or it would load the stopping worlds again.
        self.appmgr.node().kill();
        let leader = self.leader.as_deref();
        let play = async {
            let saved = tokio::select! {
                biased;
                _ = self.superseded() => Ok(()),
                saved = timeout(SAVE_TIMEOUT, self.save()) => saved,
            };
            let flushed = OptionFuture::from(leader.map(Leader::flush));
            join(self.game.shut_down(), flushed).await;
            saved
        };
        let ((), saved) = join(self.login.shut_down(), play).await;
        self.kill();
        self.dbmgr.stop().await;
        let silence = || format!("the store did not answer for {} s", SAVE_TIMEOUT.as_secs());
        saved.ok().with_context(silence)
    }

    async fn save(&self) {
        match (self.leader.as_ref()).is_some_and(|it| !it.roster().ranks.is_empty()) {
            true => join_all(self.spaces.iter().map(Space::suspend)).await,
            false => join_all(self.spaces.iter().map(Space::shut_down)).await,
        };
        if let Some(leader) = &self.leader {
            leader.leave().await;
        }
    }

    /// Whether the process could end now and lose no play.
    pub fn check_saved(&self) -> Result<(), Unsaved> {
        Unsaved::join(self.spaces.iter().map(Space::check_saved))
    }

    /// Stops every role where it stands.
    pub fn kill(&self) {
        self.nodes.iter().for_each(Node::kill);
    }
}
