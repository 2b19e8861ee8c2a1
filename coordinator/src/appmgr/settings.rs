use std::time::Duration;

use clap::{ArgAction, Args, value_parser};
use evershard_cluster::{
    node::LEASE_RENEWAL,
    settings::{count, defaults, seconds},
};

/// How an appmgr behaves. It has no `Debug`, because it holds a secret.
/// [`evershard_cluster::settings`] says how to add a setting.
#[derive(Args, Clone)]
#[group(skip)]
pub struct Settings {
    /// The admin API's token [default: none, and every admin request is refused]
    #[arg(long, value_name = "TOKEN")]
    pub admin_token: Option<String>,
    /// Host names, joined by commas, that are for the console and the admin API alone: the game's
    /// pages are not served under them
    // The admin API also answers under `localhost` and IP addresses.
    #[arg(long, value_delimiter = ',', value_parser = host_name, value_name = "NAMES")]
    pub admin_hosts: Vec<String>,
    /// How long a dungeon, or an extra copy of a map, stays open while empty
    // Also how long any world may stay unloaded before it is closed.
    #[arg(long = "linger", default_value = "60", value_parser = seconds, value_name = "SECONDS")]
    pub empty_world_linger: Duration,
    /// Whether worlds are moved from busy spaces to idle ones
    #[arg(long, default_value = "true", action = ArgAction::Set, value_name = "BOOL")]
    pub rebalance: bool,
    /// How busy a space's tick threads must be before worlds are moved off it
    #[arg(long, default_value = "20", value_parser = value_parser!(u8).range(0..=100), value_name = "PERCENT")]
    pub rebalance_above: u8,
    /// The Agones fleet of spaces that POST /autoscale sizes [default: none, and it is not served]
    #[arg(long, value_name = "NAME")]
    pub fleet: Option<String>,
    /// The part of the spaces' tick threads that autoscaling keeps free
    #[arg(long, default_value = "40", value_parser = value_parser!(u8).range(0..100), value_name = "PERCENT")]
    pub headroom: u8,
    /// The fewest spaces that autoscaling asks for
    #[arg(long, default_value = "2", value_parser = count::<u32>(), value_name = "N")]
    pub min_spaces: u32,
    /// The most spaces that autoscaling asks for, unless --min-spaces is higher
    #[arg(long, default_value = "20", value_parser = count::<u32>(), value_name = "N")]
    pub max_spaces: u32,
    /// How long the load must stay lower before autoscaling asks for fewer spaces
    #[arg(long, default_value = "300", value_parser = seconds, value_name = "SECONDS")]
    pub shrink_after: Duration,

    /// How long the players of a world that no space can take wait, before it is closed and they
    /// go to their last public map. Also how long a map that no space has is still waited for.
    /// Keep it below the games' placement timeout.
    #[arg(skip = Duration::from_secs(30))]
    pub homeless_timeout: Duration,
    /// A directory that has only just answered may have come back empty. By the end of this, every
    /// live space has put its lease there again.
    #[arg(skip = 2 * LEASE_RENEWAL)]
    pub directory_refill: Duration,
    /// The pause between two comparisons of the store's worlds with what spaces run. Each costs a
    /// call to every space and one to dbmgr.
    #[arg(skip = Duration::from_secs(1))]
    pub reconcile_interval: Duration,
    /// How many worlds this appmgr starts loading each second, and in one burst. Higher recovers
    /// sooner from a dead space, and presses harder on the store.
    #[arg(skip = 50_u32)]
    pub loads_per_second: u32,
}

impl Default for Settings {
    fn default() -> Self {
        defaults()
    }
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err("give only a name, such as ops.example.com: no scheme, port or wildcard");
    }
    Ok(name.to_owned())
}
