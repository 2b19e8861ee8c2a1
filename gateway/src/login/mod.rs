//! The login gateway: accounts, the character list, and a token for a game gateway.
//! `login.proto` has the requests and replies.

mod accounts;
mod address_limit;
mod argon;
mod characters;
mod credentials;
mod identity;
mod passwords;
mod personal_data;
mod queue;
mod refusal;
mod service;
mod session;
mod settings;

use std::{sync::Arc, time::Duration};

use evershard_cluster::node::{LEASE_RENEWAL, Node};
use evershard_protocol::proto::{login::Gateway, node::Role};
use evershard_transport::Server;
pub use service::{AccountService, HttpAccounts, ServiceError, Verdict};
pub use settings::{PasswordCost, Settings};
use tokio::time::sleep;

use crate::{StartError, port::ClientPort};

/// A running login gateway. It runs while its node lives, whether or not this is kept.
#[derive(Clone)]
pub struct Login {
    port: Arc<ClientPort>,
}

/// Serves logins on `server`. The node's lease is published by the time that this returns.
pub async fn start(node: Node, server: Server, settings: Settings) -> Result<Login, StartError> {
    let (advertise, limit) = (settings.advertise.clone(), settings.max_connections);
    let port = ClientPort::new(&node, Role::Login, server, advertise, limit);
    let sessions = Arc::new(session::LoginSessions::new(&node, settings, &port.metrics)?);
    let serve = move |client| sessions.clone().serve(client);
    port.open(&node, String::new(), serve).await;
    Ok(Login { port })
}

impl Login {
    /// Where clients dial it, and how they recognise it.
    pub fn gateway(&self) -> Gateway {
        self.port.server.gateway()
    }

    /// How many clients are connected.
    pub fn connections(&self) -> usize {
        self.port.connections()
    }

    /// Whether clients are sent to it: it is neither draining nor shut down.
    pub fn is_open(&self) -> bool {
        self.port.is_open()
    }

    /// Stops being handed out, gives its clients `timeout` to finish, and shuts down.
    pub async fn drain(&self, timeout: Duration) {
        self.port.draining.cancel();
        let emptied = async {
            // Those who were sent here before the lease changed are still to come.
            sleep(LEASE_RENEWAL * 2).await;
            while self.connections() > 0 {
                sleep(Duration::from_millis(100)).await;
            }
        };
        let _ = tokio::time::timeout(timeout, emptied).await;
        self.shut_down().await;
    }

    /// Closes every connection with `SHUTTING_DOWN`, and takes no more.
    pub async fn shut_down(&self) {
        self.port.shut_down().await;
    }
}
