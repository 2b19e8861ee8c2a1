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
use futures_util::future::{join, join_all, select_all};
use tokio::time::timeout;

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
}

impl LocalCluster {
    /// Returns once a client can log in. Each gateway's server is passed through `configure` first.
    pub(super) async fn start(
        parts: LocalParts,
        configure: impl Fn(&Node, Role, Server) -> anyhow::Result<Server>,
    ) -> anyhow::Result<Self> {
        let mut nodes = Vec::new();
        let mut node = |role| nodes.push_mut(Node::new(role, &parts.environment)).clone();
        let bind = |node: &Node, role, offset: u16| {
            let port = match parts.listen.port() {
                0 => 0,
                first => (first.checked_add(offset))
                    .context("--listen needs the port after its own too")?,
            };
            let server = Server::bind(
                &*parts.sockets,
                (parts.listen.ip(), port).into(),
                &node.random,
            );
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
        let game_server = bind(&game_node, Role::Game, 1)?;
        let mut game_settings = parts.game;
        game_settings.grace = parts.game_spec.grace;
        let game = game::start(game_node, game_server, game_settings).await?;
        let login = login::start(login_node, login_server, parts.login).await?;
        Ok(Self {
            dbmgr,
            spaces,
            appmgr,
            game,
            login,
            nodes,
        })
    }

    /// Completes when a node cannot go on.
    pub async fn failed(&self) -> NodeFailure {
        let failures = self.nodes.iter().map(|node| Box::pin(node.failed()));
        select_all(failures).await.0
    }

    /// Saves everything, tells the clients, and stops. See [`Self::check_saved`] afterwards.
    pub async fn shut_down(&self) -> anyhow::Result<()> {
        // The appmgr goes first, or it would load the stopping worlds again.
        self.appmgr.node().kill();
        let spaces = join_all(self.spaces.iter().map(Space::shut_down));
        let spaces = timeout(SAVE_TIMEOUT, spaces);
        let ((), stopped) = join(self.login.shut_down(), spaces).await;
        self.game.shut_down().await;
        self.kill();
        self.dbmgr.stop().await;
        let silence = || format!("the store did not answer for {} s", SAVE_TIMEOUT.as_secs());
        stopped.ok().map(drop).with_context(silence)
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
