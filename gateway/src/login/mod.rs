//! The login gateway: accounts, the character list, and a token for a game gateway.
//! `login.proto` has the conversation.

mod accounts;
mod argon;
mod characters;
mod conversation;
mod handover;
mod names;
mod passwords;
mod queue;
mod rations;
mod refusal;
mod service;
mod settings;

use std::{sync::Arc, time::Duration};

use evershard_cluster::node::{LEASE_RENEWAL, Node};
use evershard_protocol::proto::{login::Gateway, node::Role};
use evershard_transport::Server;
pub use names::{Name, NameError};
pub use service::{AccountService, HttpAccounts, ServiceError, Verdict};
pub use settings::{PasswordCost, Settings};
use tokio::time::sleep;

use crate::{StartError, door::Door};

/// A running login gateway. It runs while its node lives, whether or not this is kept.
#[derive(Clone)]
pub struct Login {
    door: Arc<Door>,
}

/// Serves logins on `server`. The node's lease is published by the time that this returns.
pub async fn start(node: Node, server: Server, settings: Settings) -> Result<Login, StartError> {
    let advertise = settings.advertise.as_deref();
    let door = Door::new(
        &node,
        Role::Login,
        server,
        advertise,
        settings.max_connections,
    )?;
    let desk = Arc::new(conversation::Desk::new(&node, settings)?);
    door.open(&node, String::new(), move |visit| desk.clone().serve(visit))
        .await;
    Ok(Login { door })
}

impl Login {
    /// Where clients dial it, and how they recognise it.
    pub fn gateway(&self) -> Gateway {
        self.door.gateway()
    }

    /// How many clients are connected.
    pub fn connections(&self) -> usize {
        self.door.connections()
    }

    /// Whether clients are sent to it: it is neither draining nor shut down.
    pub fn is_open(&self) -> bool {
        self.door.is_open()
    }

    /// Stops being handed out, gives its clients `timeout` to finish, and shuts down.
    pub async fn drain(&self, timeout: Duration) {
        self.door.withdraw();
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
        self.door.shut_down().await;
    }
}
