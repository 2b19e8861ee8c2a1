use std::time::Duration;

/// What an appmgr can be told. It has no `Debug`, because it holds a secret.
#[derive(Clone)]
pub struct Settings {
    /// The admin API's bearer token. With none, the default, or an empty one, every admin
    /// request is refused.
    pub admin_token: Option<String>,
    /// The host names, besides `localhost` and IP addresses, under which browsers may reach the
    /// console and the admin API. None by default.
    pub admin_hosts: Vec<String>,
    /// How long a dungeon or an extra public copy may stand empty, and any world unloaded, before
    /// it is closed. 60 s by default. Longer lets a party come back later, and keeps more worlds.
    pub empty_world_linger: Duration,
    /// How long the players of a world that no space can take wait, before it is closed and they
    /// go to their last public map. Also how long a map that no space has is still waited for.
    /// 30 s by default. Keep it below the games' placement timeout.
    pub homeless_timeout: Duration,
    /// The pause between two comparisons of the store's worlds with what spaces run. 1 s by
    /// default. Each costs a call to every space and one to dbmgr.
    pub reconcile_interval: Duration,
    /// How many worlds this appmgr starts loading each second, and in one burst. 50 by default.
    /// Higher recovers sooner from a dead space, and presses harder on the store.
    pub loads_per_second: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            admin_token: None,
            admin_hosts: Vec::new(),
            empty_world_linger: Duration::from_secs(60),
            homeless_timeout: Duration::from_secs(30),
            reconcile_interval: Duration::from_secs(1),
            loads_per_second: 50,
        }
    }
}
