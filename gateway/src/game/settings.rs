use std::{sync::Arc, time::Duration};

use clap::Args;
use evershard_cluster::settings::{count, defaults, seconds};
use evershard_transport::host_port::HostPort;

use super::succession::Succession;

/// How a game gateway behaves. [`evershard_cluster::settings`] says how to add a setting.
#[derive(Args, Clone, Debug)]
#[group(skip)]
pub struct Settings {
    /// How long a character stays in its world without a connection
    // The spaces decide. This value is used until a space's lease gives theirs.
    #[arg(long, default_value = "30", value_parser = seconds, value_name = "SECONDS")]
    pub grace: Duration,
    /// How long a game gateway that drains waits for clients to move, before it disconnects them
    #[arg(long, default_value = "20", value_parser = seconds, value_name = "SECONDS")]
    pub drain_timeout: Duration,
    /// The frames and datagrams that a player may send in a second; five times as many at once
    #[arg(long, default_value = "200", value_parser = count::<u32>(), value_name = "N", help_heading = "Limits")]
    pub messages_per_second: u32,
    /// The bytes that a player may send in a second; four times as many at once
    #[arg(long, default_value = "262144", value_parser = count::<u32>(), value_name = "N", help_heading = "Limits")]
    pub bytes_per_second: u32,

    /// The host, with or without a port, that clients are told to dial.
    /// By default, the address that it listens on.
    #[arg(skip)]
    pub advertise: Option<HostPort>,
    /// Connections past this many are told to try again.
    #[arg(skip = 20_000_usize)]
    pub max_connections: usize,
    /// How long a new connection has to show a token or a ticket.
    #[arg(skip = Duration::from_secs(10))]
    pub hello_timeout: Duration,
    /// How long a player waits for a world before being told to try again.
    #[arg(skip = Duration::from_secs(60))]
    pub placement_timeout: Duration,
    /// On a player's host that can migrate.
    #[arg(skip)]
    pub succession: Option<Arc<Succession>>,
}

impl Default for Settings {
    fn default() -> Self {
        defaults()
    }
}
