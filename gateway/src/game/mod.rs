//! The game gateway. It holds clients' connections while their worlds come, move and go.
//!
//! The `lobby` admits a connection, which then is a `session`. Its `placement` keeps it in a
//! world: the `finder` says which and where, and that world's `proxy` seats it. A client's bytes
//! go from the session into the `relay` link's queue; a world's come off that link and go
//! through the proxy straight to the connection.

mod drain;
mod finder;
mod grace;
mod lobby;
mod lookups;
mod placement;
mod players;
mod proxies;
mod proxy;
mod relay;
mod session;
mod settings;
mod ticket;

use std::{sync::Arc, time::Duration};

use evershard_cluster::{calls::Router, node::Node};
use evershard_protocol::proto::{
    login::Gateway,
    node::{Announce, Done, Drain, Role},
};
use evershard_transport::Server;
use prometheus_client::metrics::counter::Counter;
pub use settings::Settings;
pub use ticket::{Ticket, Tickets};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::info;

use self::{finder::Finder, lobby::Lobby, players::Players, proxies::Proxies};
use crate::{StartError, door::Door};

/// How long the answer to `Drain` has to get out before the process may exit.
const LAST_WORD: Duration = Duration::from_millis(100);

/// A running game gateway. It runs while its node lives, whether or not this is kept.
#[derive(Clone)]
pub struct Game {
    door: Arc<Door>,
    proxies: Arc<Proxies>,
    emptied: CancellationToken,
}

/// What every session of one gateway uses.
struct Services {
    node: Node,
    settings: Settings,
    lobby: Lobby,
    finder: Finder,
    players: Arc<Players>,
    proxies: Arc<Proxies>,
    limited: Counter,
}

/// Serves players on `server`. The node's lease is published by the time that this returns.
pub async fn start(node: Node, server: Server, settings: Settings) -> Result<Game, StartError> {
    let advertise = settings.advertise.as_deref();
    let door = Door::new(
        &node,
        Role::Game,
        server,
        advertise,
        settings.max_connections,
    )?;
    let proxies = Proxies::new(&node);
    let services = Arc::new(Services {
        lobby: Lobby::new(&node, &settings),
        finder: Finder::new(&node),
        players: Players::new(&node),
        proxies: proxies.clone(),
        limited: node.metrics.register(
            "game_limited_messages",
            "Clients' messages that were dropped or delayed for coming too fast",
            Counter::default(),
        ),
        node: node.clone(),
        settings,
    });
    let game = Game {
        door,
        proxies,
        emptied: CancellationToken::new(),
    };
    let address = game.router(services.players.clone()).listen(&node).await?;
    node.spawn(game.clone().empty_once_withdrawn(services.clone()));
    let serve = move |visit| session::serve(services.clone(), visit);
    game.door.open(&node, address, serve).await;
    Ok(game)
}

impl Game {
    /// Where clients dial it, and how they recognise it.
    pub fn gateway(&self) -> Gateway {
        self.door.gateway()
    }

    /// How many clients are connected, in a world or not.
    pub fn sessions(&self) -> usize {
        self.door.connections()
    }

    /// How many worlds it relays to.
    pub fn world_proxies(&self) -> usize {
        self.proxies.count()
    }

    /// Detaches every session, delivers the frames that are queued, closes every connection
    /// with `SHUTTING_DOWN`, and takes no more.
    pub async fn shut_down(&self) {
        self.door.shut_down().await;
    }

    /// Stops being handed out, has its clients move to other gateways, and shuts down.
    pub async fn drain(&self) {
        self.door.withdraw();
        self.emptied.cancelled().await;
    }

    /// Ready once a drain has ended, whoever asked for it.
    pub async fn drained(&self) {
        self.emptied.cancelled().await;
        sleep(LAST_WORD).await;
    }

    /// Whether clients are sent to it: it is neither draining nor shut down.
    pub fn is_open(&self) -> bool {
        self.door.is_open()
    }

    fn router(&self, players: Arc<Players>) -> Router {
        let game = self.clone();
        Router::default()
            .on(move |_: Drain| {
                let game = game.clone();
                async move {
                    game.drain().await;
                    Ok(Done {})
                }
            })
            .on(move |Announce { text }| {
                players.announce(text);
                async { Ok(Done {}) }
            })
    }

    async fn empty_once_withdrawn(self, services: Arc<Services>) {
        self.door.withdrawn().await;
        if !self.door.is_closing() {
            info!(clients = self.sessions(), "draining");
            let moved = drain::send_everyone_away(&services.node, &self.door, &services.players);
            let _ = timeout(services.settings.drain_timeout, moved).await;
            info!(closed = self.sessions(), "drained");
        }
        self.door.shut_down().await;
        self.emptied.cancel();
    }
}
