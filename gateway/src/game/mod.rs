//! The game gateway. It holds clients' connections while their worlds come, move and go.
//!
//! The `lobby` admits a connection. The `relay` keeps it in a world and passes bytes both ways,
//! without doing any I/O. Its `driver` does that: it reads clients, asks the `finder` where they
//! belong, and runs a `space_link` to each space.

mod drain;
mod driver;
mod finder;
mod grace;
mod lobby;
mod relay;
mod settings;
mod space_link;
mod standby;
mod succession;
mod ticket;

use std::{sync::Arc, time::Duration};

use evershard_cluster::{calls::Router, node::Node};
use evershard_protocol::proto::{
    game::{Announcement, from_game},
    login::Gateway,
    node::{Announce, Done, Drain, Role},
};
use evershard_transport::Server;
pub use settings::Settings;
pub use succession::Succession;
pub use ticket::{Ticket, Tickets};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::info;

use self::{driver::RelayDriver, lobby::Lobby};
use crate::{StartError, port::ClientPort};

/// How long the answer to `Drain` has to get out before the process may exit.
const REPLY_FLUSH_TIME: Duration = Duration::from_millis(100);

/// A running game gateway. It runs while its node lives, whether or not this is kept.
#[derive(Clone)]
pub struct Game {
    port: Arc<ClientPort>,
    relay: Arc<RelayDriver>,
    emptied: CancellationToken,
}

/// Serves players on `server`. The node's lease is published by the time that this returns.
pub async fn start(node: Node, server: Server, settings: Settings) -> Result<Game, StartError> {
    let (advertise, limit) = (settings.advertise.clone(), settings.max_connections);
    let game = Game {
        port: ClientPort::new(&node, Role::Game, server, advertise, limit),
        relay: RelayDriver::start(&node, &settings),
        emptied: CancellationToken::new(),
    };
    let lobby = Arc::new(Lobby::new(&node, &settings, game.relay.clone()));
    let address = game.router().listen(&node).await?;
    node.spawn(game.clone().run_drain(node.clone(), settings.drain_timeout));
    let serve = move |client| lobby.clone().serve(client);
    game.port.open(&node, address, serve).await;
    Ok(game)
}

impl Game {
    /// Where clients dial it, and how they recognise it.
    pub fn gateway(&self) -> Gateway {
        self.port.server.gateway()
    }

    /// How many clients are connected, in a world or not.
    pub fn sessions(&self) -> usize {
        self.port.connections()
    }

    /// How many worlds it relays to.
    pub fn world_proxies(&self) -> usize {
        self.relay.worlds().len()
    }

    /// Detaches every session, delivers the frames that are queued, closes every connection
    /// with `SHUTTING_DOWN`, and takes no more.
    pub async fn shut_down(&self) {
        self.port.shut_down().await;
    }

    /// Stops being handed out, has its clients move to other gateways, and shuts down.
    pub async fn drain(&self) {
        self.port.draining.cancel();
        self.emptied.cancelled().await;
    }

    /// Ready once a drain has ended, whoever asked for it.
    pub async fn drained(&self) {
        self.emptied.cancelled().await;
        sleep(REPLY_FLUSH_TIME).await;
    }

    /// Whether clients are sent to it: it is neither draining nor shut down.
    pub fn is_open(&self) -> bool {
        self.port.is_open()
    }

    fn router(&self) -> Router {
        let (game, relay) = (self.clone(), self.relay.clone());
        Router::default()
            .on(move |_: Drain| {
                let game = game.clone();
                async move {
                    game.drain().await;
                    Ok(Done {})
                }
            })
            .on(move |Announce { text }| {
                let announcement = from_game::Kind::Announcement(Announcement { text });
                for (_, connection) in relay.connections() {
                    driver::send_frame(&connection, 0, announcement.clone());
                }
                async { Ok(Done {}) }
            })
    }

    /// Waits for a drain or a shutdown to begin, and carries it out.
    async fn run_drain(self, node: Node, drain_timeout: Duration) {
        self.port.draining.cancelled().await;
        if !self.port.closing.is_cancelled() {
            info!(clients = self.sessions(), "draining");
            let moved = drain::relocate_clients(&node, &self.port, &self.relay);
            let _ = timeout(drain_timeout, moved).await;
            info!(closed = self.sessions(), "drained");
        }
        self.port.shut_down().await;
        self.emptied.cancel();
    }
}
