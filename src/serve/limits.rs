//! The flags of the limits on clients. `docs/reference/limits.md` has them all.

use std::time::Duration;

use clap::{Args, builder::RangedU64ValueParser};
use evershard_gateway::{game, login};
use evershard_transport::{AddressLimits, AddressRange};

use super::seconds;

/// What the two gateways of a process are given.
#[derive(Clone, Default)]
pub(super) struct Limits {
    pub addresses: AddressLimits,
    pub login: login::Settings,
    pub game: game::Settings,
}

/// Low enough that a burst of several seconds is still a `u32`.
fn count() -> RangedU64ValueParser<u32> {
    (1..=100_000_000).into()
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct ConnectionFlags {
    /// The most connections to one gateway [default: 10000 to a login, 20000 to a game]
    #[arg(long, value_parser = count(), value_name = "N")]
    max_connections: Option<u32>,
    /// The most connections from one address
    #[arg(long, default_value_t = AddressLimits::default().connections as u32, value_parser = count(), value_name = "N")]
    connections_per_address: u32,
    /// The most handshakes that one address may have under way
    #[arg(long, default_value_t = AddressLimits::default().handshakes as u32, value_parser = count(), value_name = "N")]
    handshakes_per_address: u32,
    /// Addresses and ranges, joined by commas, that no limit on an address applies to, besides
    /// loopback
    #[arg(long, value_delimiter = ',', value_name = "RANGES")]
    exempt_addresses: Vec<AddressRange>,
    /// Addresses and ranges of the proxies, besides loopback, that may connect without TLS, and
    /// whose X-Forwarded-For names a WebSocket's client
    #[arg(long, value_delimiter = ',', value_name = "RANGES")]
    trusted_proxies: Vec<AddressRange>,
}

impl ConnectionFlags {
    pub fn addresses(&self) -> AddressLimits {
        AddressLimits {
            exempt: self.exempt_addresses.clone(),
            proxies: self.trusted_proxies.clone(),
            connections: self.connections_per_address as usize,
            handshakes: self.handshakes_per_address as usize,
        }
    }

    fn max_or(&self, default: usize) -> usize {
        self.max_connections.map_or(default, |max| max as usize)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct LoginFlags {
    /// How often in an hour one address may try to register or sign in
    #[arg(long, default_value_t = login::Settings::default().sign_ins_per_address, value_parser = count(), value_name = "N")]
    sign_ins_per_address: u32,
    /// How often in an hour one address may give a wrong name or password
    #[arg(long, default_value_t = login::Settings::default().failures_per_address, value_parser = count(), value_name = "N")]
    failures_per_address: u32,
    /// How many accounts, guests included, one address may create in an hour
    #[arg(long, default_value_t = login::Settings::default().accounts_per_address, value_parser = count(), value_name = "N")]
    accounts_per_address: u32,
    /// How many characters an account may have
    #[arg(long, default_value_t = login::Settings::default().max_characters, value_parser = count(), value_name = "N")]
    characters_per_account: u32,
    /// How long a connection has to sign in
    #[arg(long, default_value = login::Settings::default().sign_in_timeout.as_secs().to_string(), value_parser = seconds, value_name = "SECONDS")]
    sign_in_timeout: Duration,
}

impl LoginFlags {
    pub fn settings(&self, connections: &ConnectionFlags) -> login::Settings {
        let defaults = login::Settings::default();
        login::Settings {
            max_connections: connections.max_or(defaults.max_connections),
            sign_ins_per_address: self.sign_ins_per_address,
            failures_per_address: self.failures_per_address,
            accounts_per_address: self.accounts_per_address,
            max_characters: self.characters_per_account,
            sign_in_timeout: self.sign_in_timeout,
            ..defaults
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct GameFlags {
    /// The frames and datagrams that a player may send in a second; five times as many at once
    #[arg(long, default_value_t = game::Settings::default().messages_per_second, value_parser = count(), value_name = "N")]
    messages_per_second: u32,
    /// The bytes that a player may send in a second; four times as many at once
    #[arg(long, default_value_t = game::Settings::default().bytes_per_second, value_parser = count(), value_name = "N")]
    bytes_per_second: u32,
}

impl GameFlags {
    pub fn settings(&self, connections: &ConnectionFlags) -> game::Settings {
        let defaults = game::Settings::default();
        game::Settings {
            max_connections: connections.max_or(defaults.max_connections),
            messages_per_second: self.messages_per_second,
            bytes_per_second: self.bytes_per_second,
            ..defaults
        }
    }
}
