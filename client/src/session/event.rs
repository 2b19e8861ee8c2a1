use prost::Name;

use crate::{Closed, WorldEvent};

/// Something that has happened to a client. Its view already reflects it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The world said something.
    World(WorldEvent),
    /// The character's world is not running just now. The connection stays.
    Waiting {
        /// For the player.
        message: String,
    },
    /// An operator's words to every player.
    Announcement {
        /// For the player.
        text: String,
    },
    /// The connection has dropped or fallen silent, and the client is trying another.
    Resuming,
    /// The connection is back, or has moved off a gateway that is draining. Unless the old
    /// one recovered, a fresh view follows. It also ends a `Waiting` at a region's border.
    Resumed,
    /// The game has moved to another player's host. It follows [`Event::Resumed`].
    HostChanged {
        /// Where players sign in now. This client's [`Connector`](crate::Connector) goes there too.
        url: String,
    },
    /// Events were not read in time, and are lost. Changes to the view go first, since the view
    /// still tells of them; RPCs and outcomes go last.
    Dropped {
        /// How many.
        count: u64,
    },
    /// The connection has ended for good. Always the last event.
    Closed(Closed),
}

impl Event {
    /// The message, if this is an RPC of type `R`.
    pub fn rpc<R: Name + Default>(&self) -> Option<R> {
        match self {
            Self::World(WorldEvent::Rpc { name, payload, .. }) if *name == R::full_name() => {
                R::decode(payload.clone()).ok()
            }
            _ => None,
        }
    }
}
