use std::fmt;

/// A place in a simulated cluster, which faults name. Numbers count from 0, and a role that is
/// started again keeps its machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Machine {
    /// Runs a login gateway.
    Login(usize),
    /// Runs a game gateway.
    Game(usize),
    /// Runs a space.
    Space(usize),
    /// Runs an appmgr.
    Appmgr(usize),
    /// Runs a dbmgr.
    Dbmgr(usize),
    /// Stands for PostgreSQL.
    Store,
    /// Stands for Redis.
    Directory,
    /// A player's computer. The bots come first, then those that a script has let join.
    Player(usize),
}

impl Machine {
    /// `count` machines of each role, in an order in which they can start.
    pub(super) fn servers(count: usize) -> impl Iterator<Item = Self> {
        let roles = [
            Self::Dbmgr,
            Self::Space,
            Self::Appmgr,
            Self::Game,
            Self::Login,
        ];
        roles.into_iter().flat_map(move |role| (0..count).map(role))
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Login(number) => write!(f, "login-{number}"),
            Self::Game(number) => write!(f, "game-{number}"),
            Self::Space(number) => write!(f, "space-{number}"),
            Self::Appmgr(number) => write!(f, "appmgr-{number}"),
            Self::Dbmgr(number) => write!(f, "dbmgr-{number}"),
            Self::Store => f.write_str("store"),
            Self::Directory => f.write_str("directory"),
            Self::Player(number) => write!(f, "player-{number}"),
        }
    }
}
