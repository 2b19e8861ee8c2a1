use std::{sync::Arc, time::Duration};

use argon2::Params;

use super::service::AccountService;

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
