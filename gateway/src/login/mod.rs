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

use std::{sync::Arc, time::Duration};

use evershard_cluster::node::{LEASE_RENEWAL, Node};
use evershard_protocol::proto::{login::Gateway, node::Role};
use evershard_transport::Server;
pub use names::{Name, NameError};
pub use passwords::PasswordCost;
pub use service::{AccountService, HttpAccounts, ServiceError, Verdict};
use tokio::time::sleep;

use crate::{StartError, door::Door};

/// How a login gateway behaves.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The host, with or without a port, that clients are told to dial.
    /// By default, the address that it listens on.
    pub advertise: Option<String>,
    /// Who checks passwords, if not the store. With one, nobody can register.
    pub account_service: Option<Arc<dyn AccountService>>,
    /// Whether anyone may play without an account. Yes.
    pub guests: bool,
    /// How long a client has to reach the game gateway. 30 s.
    pub token_lifetime: Duration,
    /// What a new password hash costs. Stored hashes keep the cost that they were made with.
    pub password_cost: PasswordCost,
    /// How many hashes run at once, each on a thread and with its own memory. Others wait. 2.
    pub concurrent_hashes: usize,
    /// How often one connection may fail to register or sign in. 5.
    pub max_attempts: u32,
    /// How often in an hour one address may try to register or sign in. 3,000.
    pub sign_ins_per_address: u32,
    /// How often in an hour it may give a wrong name or password. 300.
    pub failures_per_address: u32,
    /// How many accounts, guests included, it may create in an hour. 500.
    pub accounts_per_address: u32,
    /// How many characters an account may have. 8.
    pub max_characters: u32,
    /// The most that a new character's creation data may be. 1 KiB.
    pub max_creation_bytes: usize,
    /// How long a connection has to sign in. 30 s.
    pub sign_in_timeout: Duration,
    /// How long it may then say nothing, as while a player designs a character. 15 minutes.
    pub idle_timeout: Duration,
    /// Connections past this many are told to try again. 10,000.
    pub max_connections: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            advertise: None,
            account_service: None,
            guests: true,
            token_lifetime: Duration::from_secs(30),
            password_cost: PasswordCost::default(),
            concurrent_hashes: 2,
            max_attempts: 5,
            sign_ins_per_address: 3000,
            failures_per_address: 300,
            accounts_per_address: 500,
            max_characters: 8,
            max_creation_bytes: 1 << 10,
            sign_in_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(15 * 60),
            max_connections: 10_000,
        }
    }
}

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
