use std::{fmt, time::Duration};

use evershard_protocol::ids::{CharacterId, WorldId};
use evershard_transport::impairment::Impairment;

use super::Machine;

/// Something that goes wrong, from [`Cluster::inject`](super::Cluster::inject) until
/// [`Cluster::end`](super::Cluster::end). `Drain`, `Migrate`, `Kick`, `Panic` and `Bot` happen
/// once, and need no end.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// A machine falls silent, and its role starts again at the end. The store keeps its data, and
    /// the directory comes back empty.
    Crash(Machine),
    /// A role's process dies on a machine that stays up, and starts again at the end. Its ports
    /// refuse packets, and its lease goes with its connection to the directory.
    Kill(Machine),
    /// A role's tasks stand still, and go on at the end.
    Freeze(Machine),
    /// Nothing passes between two machines.
    Partition(Machine, Machine),
    /// Nothing passes from the first machine to the second.
    OneWayPartition(Machine, Machine),
    /// Nothing passes to or from a machine.
    Isolate(Machine),
    /// Delay, loss and reordering, to and from a machine. Links between nodes are reliable, so
    /// there a loss is a delay.
    BadLink(Machine, Impairment),
    /// A role's time of day is ahead by so many seconds, or behind.
    ClockSkew(Machine, i32),
    /// A space or an appmgr is started again with other assets: it lacks one map (never the
    /// start map), and has another version of the rest. At the end it is started with the game's own.
    OtherAssets(Machine),
    /// A dbmgr is started again on the empty store of another cluster, and at the end on its own.
    OtherStore(Machine),
    /// The store is backed up. At the end every role is stopped, the store goes back to the backup,
    /// and they start again three seconds later. Clients keep their tickets, the directory keeps
    /// its entries, and every checker and invariant starts afresh.
    Restore,
    /// Each transaction takes up to this long to begin, and as long again to be confirmed.
    SlowStore(Duration),
    /// Half of all transactions land, and are reported as failed.
    LostStoreAnswers,
    /// Half of dbmgr's answers to a machine are lost with their link.
    LostAnswers(Machine),
    /// At the end, the directory forgets what was written since the start.
    ForgetfulDirectory,
    /// An operator drains a space or a game gateway. Once empty it exits, and is started again.
    Drain(Machine),
    /// An operator removes a plugin everywhere, and adds it again at the end.
    RemovePlugin(String),
    /// An operator moves a world to a space.
    Migrate(WorldId, Machine),
    /// An operator kicks the player who has this character.
    Kick(CharacterId),
    /// A plugin panics halfway through a tick of this world.
    Panic(WorldId),
    /// The bot with this number does something awkward.
    Bot(usize, Whim),
}

/// What a player can do at the worst moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whim {
    /// Its link falls silent, and its client resumes.
    Drop,
    /// Its client dies. It logs in again later, within the grace period or after it.
    Vanish,
    /// It logs out, and in again.
    LogOut,
    /// It logs in again while it plays, as either of its two characters.
    LogInTwice,
    /// It gets two tokens, and uses the older one after the newer.
    LogInLate,
    /// It logs out, gets two tokens, and uses both at once.
    LogInAtOnce,
    /// Its world sends it to a random map.
    Teleport,
    /// It logs out, and registers a new account.
    SignUp,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Crash(machine) => write!(f, "crash of {machine}"),
            Self::Kill(machine) => write!(f, "kill of {machine}"),
            Self::Freeze(machine) => write!(f, "freeze of {machine}"),
            Self::Partition(one, other) => write!(f, "partition between {one} and {other}"),
            Self::OneWayPartition(from, to) => write!(f, "partition from {from} to {to}"),
            Self::Isolate(machine) => write!(f, "isolation of {machine}"),
            Self::BadLink(machine, link) => write!(
                f,
                "bad link at {machine}: {:?} late, {:.0}% lost",
                link.latency,
                link.loss * 100.0
            ),
            Self::ClockSkew(machine, seconds) => write!(f, "{seconds:+} s on {machine}'s clock"),
            Self::OtherAssets(machine) => write!(f, "other assets on {machine}"),
            Self::OtherStore(machine) => write!(f, "another store under {machine}"),
            Self::Restore => f.write_str("play that a restore will undo"),
            Self::SlowStore(delay) => write!(f, "slow store, up to {delay:?}"),
            Self::LostStoreAnswers => f.write_str("loss of the store's answers"),
            Self::LostAnswers(machine) => write!(f, "loss of dbmgr's answers to {machine}"),
            Self::ForgetfulDirectory => f.write_str("directory writes that will be forgotten"),
            Self::Drain(machine) => write!(f, "drain of {machine}"),
            Self::RemovePlugin(name) => write!(f, "removal of the plugin `{name}`"),
            Self::Migrate(world, space) => write!(f, "migration of world {world} to {space}"),
            Self::Kick(character) => write!(f, "kick of character {character}"),
            Self::Panic(world) => write!(f, "panic in world {world}"),
            Self::Bot(bot, whim) => write!(f, "{whim:?} by {}", Machine::Player(*bot)),
        }
    }
}
