use evershard_kernel::prelude::*;

/// How a world replicates. Change it while the world runs, or in a plugin's `Startup`.
#[derive(Clone, Debug)]
pub struct ReplicationSettings {
    /// An entity comes into range within this many tiles. The default is 40.
    pub view_radius: f32,
    /// It leaves only this much further out, so that the edge does not flicker. The default is 4.
    pub view_margin: f32,
    /// It must also be within this much above or below the viewer, so that one storey does not see
    /// another. It leaves a quarter further out. The default is any height.
    pub view_height: f32,
    /// The most state that one client is sent, in bytes a second, unless its character has a
    /// [`ByteBudget`]. A congested connection gets less. The default is 64 KiB.
    pub bytes_per_second: u32,
    /// Whether a walker's course is sent, for clients to follow, instead of its position each
    /// tick. It saves most of the bytes, and shows the next few waypoints to all who see the
    /// walker. On by default.
    pub share_paths: bool,
}

table_resource!(ReplicationSettings);

impl Default for ReplicationSettings {
    fn default() -> Self {
        Self {
            view_radius: 40.0,
            view_margin: 4.0,
            view_height: f32::INFINITY,
            bytes_per_second: 64 << 10,
            share_paths: true,
        }
    }
}

/// On a character: its client's own [`ReplicationSettings::bytes_per_second`].
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteBudget(pub u32);
