use std::{sync::Arc, time::Duration};

use argon2::Params;
use clap::Args;
use evershard_cluster::settings::{count, defaults, seconds};
use evershard_transport::host_port::HostPort;

use super::service::{AccountService, HttpAccounts, ServiceError};

/// How a login gateway behaves. It has no `Debug`, because it holds a secret.
/// [`evershard_cluster::settings`] says how to add a setting.
#[derive(Args, Clone)]
#[group(skip)]
pub struct Settings {
    /// The studio's own service, which checks passwords in place of the store
    #[arg(long, value_name = "URL")]
    pub accounts_url: Option<String>,
    /// A bearer token for that service
    #[arg(long, value_name = "TOKEN")]
    pub accounts_token: Option<String>,
    /// How long that service has to answer
    #[arg(long, default_value = "5", value_parser = seconds, value_name = "SECONDS")]
    pub accounts_timeout: Duration,
    /// Where the studio's identity provider publishes its keys, as a JSON Web Key Set
    #[arg(long, value_name = "URL")]
    pub jwt_keys_url: Option<String>,
    /// What `iss` must be in that provider's tokens
    #[arg(long, value_name = "TEXT")]
    pub jwt_issuer: Option<String>,
    /// What `aud` must include in them, such as the game's client id
    #[arg(long, value_name = "TEXT")]
    pub jwt_audience: Option<String>,
    /// Whether players may create accounts with a password [default: true, unless --accounts-url is given]
    #[arg(long, value_name = "BOOL")]
    pub registration: Option<bool>,
    /// Whether anyone may play without an account [default: true, unless --accounts-url is given]
    #[arg(long, value_name = "BOOL")]
    pub guests: Option<bool>,
    /// How many passwords are hashed at once, each on a thread
    #[arg(long = "hash-threads", default_value = "2", value_parser = count::<usize>().range(1..=255), value_name = "N")]
    pub concurrent_hashes: usize,
    /// How often in an hour one address may try to register or sign in
    #[arg(long, default_value = "3000", value_parser = count::<u32>(), value_name = "N", help_heading = "Limits")]
    pub sign_ins_per_address: u32,
    /// How often in an hour one address may give a wrong name or password
    #[arg(long, default_value = "300", value_parser = count::<u32>(), value_name = "N", help_heading = "Limits")]
    pub failures_per_address: u32,
    /// How many accounts, guests included, one address may create in an hour
    #[arg(long, default_value = "500", value_parser = count::<u32>(), value_name = "N", help_heading = "Limits")]
    pub accounts_per_address: u32,
    /// How many characters an account may have
    #[arg(long = "characters-per-account", default_value = "8", value_parser = count::<u32>(), value_name = "N", help_heading = "Limits")]
    pub max_characters: u32,
    /// How long a connection has to sign in
    #[arg(long, default_value = "30", value_parser = seconds, value_name = "SECONDS", help_heading = "Limits")]
    pub sign_in_timeout: Duration,

    /// The host, with or without a port, that clients are told to dial.
    /// By default, the address that it listens on.
    #[arg(skip)]
    pub advertise: Option<HostPort>,
    /// Connections past this many are told to try again.
    #[arg(skip = 10_000_usize)]
    pub max_connections: usize,
    /// Checks passwords when there is no `accounts_url`, for tests.
    #[arg(skip)]
    pub account_service: Option<Arc<dyn AccountService>>,
    /// Refuses every request that has a password or a token, since other players get the store.
    #[arg(skip)]
    pub guests_only: bool,
    /// How long a client has to reach the game gateway.
    #[arg(skip = Duration::from_secs(30))]
    pub token_lifetime: Duration,
    /// What a new password hash costs. Stored hashes keep the cost that they were made with.
    #[arg(skip)]
    pub password_cost: PasswordCost,
    /// How often one connection may fail to register or sign in.
    #[arg(skip = 5_u32)]
    pub max_attempts: u32,
    /// The most that a new character's creation data may be.
    #[arg(skip = 1024_usize)]
    pub max_creation_bytes: usize,
    /// How long a signed-in connection may say nothing, as while a player designs a character.
    #[arg(skip = Duration::from_secs(15 * 60))]
    pub idle_timeout: Duration,
}

impl Settings {
    /// The service that checks passwords in place of the store. With one, nobody can register.
    pub(crate) fn service(&self) -> Result<Option<Arc<dyn AccountService>>, ServiceError> {
        let Some(url) = &self.accounts_url else {
            return Ok(self.account_service.clone());
        };
        let service = HttpAccounts::new(url, self.accounts_token.clone(), self.accounts_timeout)?;
        Ok(Some(Arc::new(service)))
    }

    pub(crate) fn allows_guests(&self) -> bool {
        self.guests.unwrap_or(self.accounts_url.is_none())
    }
}

impl Default for Settings {
    fn default() -> Self {
        defaults()
    }
}

/// What one argon2id hash costs: the server at each sign-in, and a thief of the store at each guess.
#[derive(Clone, Copy, Debug)]
pub struct PasswordCost {
    /// Memory, in KiB. 19 MiB.
    pub memory_kib: u32,
    /// Passes over it. 2.
    pub passes: u32,
}

impl PasswordCost {
    /// Next to nothing, for tests and simulations.
    pub const LOWEST: Self = Self {
        memory_kib: Params::MIN_M_COST,
        passes: Params::MIN_T_COST,
    };
}

impl Default for PasswordCost {
    fn default() -> Self {
        Self {
            memory_kib: Params::DEFAULT_M_COST,
            passes: Params::DEFAULT_T_COST,
        }
    }
}
