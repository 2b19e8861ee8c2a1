//! What hosts and successors say to each other. They are of one build, so only [`Join`] and
//! [`Refusal`] have to stay as they are, for another build to learn why it is refused.

use std::collections::BTreeMap;

use bytes::Bytes;
use evershard_protocol::proto::login::Gateway;
use evershard_store::Redo;
use prost::{Enumeration, Message};

/// A host or a successor.
#[derive(Clone, PartialEq, Message)]
pub struct Peer {
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    /// Its [`Port`](super::Port).
    #[prost(message, required, tag = "2")]
    pub port: Gateway,
    /// Its game gateway, which a successor has bound and does not serve yet.
    #[prost(message, required, tag = "3")]
    pub game: Gateway,
}

/// As a data folder keeps them.
#[derive(Message)]
pub struct Peers {
    #[prost(message, repeated, tag = "1")]
    pub peers: Vec<Peer>,
}

/// Who hosts, and who is next.
#[derive(Clone, PartialEq, Message)]
pub struct Roster {
    #[prost(uint64, tag = "1")]
    pub term: u64,
    /// Its place in the host's stream.
    #[prost(uint64, tag = "2")]
    pub position: u64,
    /// Absent once the host has left.
    #[prost(message, optional, tag = "3")]
    pub host: Option<Peer>,
    /// Where players sign in.
    #[prost(string, tag = "4")]
    pub url: String,
    /// The successors that may take over, the first one first.
    #[prost(message, repeated, tag = "5")]
    pub ranks: Vec<Peer>,
}

impl Roster {
    /// All that is known of a host before it has answered.
    pub fn of_host_at(port: Gateway) -> Self {
        let host = Peer {
            port,
            ..Peer::default()
        };
        Self {
            host: Some(host),
            ..Self::default()
        }
    }

    /// From 0.
    pub fn rank_of(&self, id: u64) -> Option<usize> {
        self.ranks.iter().position(|peer| peer.id == id)
    }

    /// The host, and then the ranks.
    pub fn peers(&self) -> impl Iterator<Item = &Peer> {
        self.host.iter().chain(&self.ranks)
    }

    pub fn is_newer_than(&self, other: &Self) -> bool {
        (self.term, self.position) > (other.term, other.position)
    }
}

/// What each host of a game hands to the next, besides the store.
#[derive(Clone, Message)]
pub struct SharedSettings {
    /// Signs tickets. It is made for this game alone, and kept in no file.
    #[prost(string, tag = "1")]
    pub secret: String,
    /// What announcements call the game.
    #[prost(string, tag = "2")]
    pub id: String,
    #[prost(string, optional, tag = "3")]
    pub announce: Option<String>,
    #[prost(string, optional, tag = "4")]
    pub announce_to: Option<String>,
    #[prost(uint64, tag = "5")]
    pub grace_ms: u64,
    /// The pages that its hosts have let in, whose players stay on them.
    #[prost(string, repeated, tag = "6")]
    pub origins: Vec<String>,
}

/// How far a copy has followed. The greater is the more complete.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Message)]
pub struct Progress {
    #[prost(uint64, tag = "1")]
    pub term: u64,
    #[prost(uint64, tag = "2")]
    pub position: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Role {
    /// A successor without a host, or a host that has stopped.
    Idle = 0,
    Following = 1,
    Hosting = 2,
}

/// How things stand with one peer.
#[derive(Clone, Message)]
pub struct Status {
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    #[prost(enumeration = "Role", tag = "2")]
    pub role: i32,
    /// The newest that it knows.
    #[prost(message, required, tag = "3")]
    pub roster: Roster,
    /// A successor's.
    #[prost(message, optional, tag = "4")]
    pub copy: Option<Progress>,
    /// Those that are connected to a host.
    #[prost(fixed64, repeated, tag = "5")]
    pub accounts: Vec<u64>,
}

/// To a port. A connection starts with `ask` or `join`.
#[derive(Message)]
pub struct Request {
    /// Answered by a [`Status`].
    #[prost(message, optional, tag = "1")]
    pub ask: Option<Ask>,
    /// Answered by a stream of [`Entry`].
    #[prost(message, optional, tag = "2")]
    pub join: Option<Join>,
    /// After `join`: the position of the last entry that the successor has applied.
    #[prost(uint64, tag = "3")]
    pub applied: u64,
    /// After `join`: the successor has other certificates now.
    #[prost(message, optional, tag = "4")]
    pub renewed: Option<Peer>,
}

#[derive(Clone, Message)]
pub struct Ask {
    /// The game's. Without it, `status` is not believed.
    #[prost(string, tag = "1")]
    pub secret: String,
    /// A host's own.
    #[prost(message, optional, tag = "2")]
    pub status: Option<Status>,
}

#[derive(Message)]
pub struct Join {
    #[prost(message, required, tag = "1")]
    pub peer: Peer,
    /// A digest of its build.
    #[prost(string, tag = "2")]
    pub build: String,
}

/// One step of the host's stream. With only a position, it is a heartbeat.
#[derive(Message)]
pub struct Entry {
    /// First and last, if at all.
    #[prost(message, optional, tag = "1")]
    pub refusal: Option<Refusal>,
    #[prost(uint64, tag = "2")]
    pub position: u64,
    /// First, with a roster.
    #[prost(message, optional, tag = "3")]
    pub snapshot: Option<Snapshot>,
    #[prost(message, optional, tag = "4")]
    pub roster: Option<Roster>,
    /// One transaction.
    #[prost(message, repeated, tag = "5")]
    pub log: Vec<Redo>,
}

#[derive(Message)]
pub struct Refusal {
    #[prost(string, tag = "1")]
    pub message: String,
    /// The parts of the host's build, if that is the reason.
    #[prost(btree_map = "string, string", tag = "2")]
    pub build: BTreeMap<String, String>,
}

#[derive(Message)]
pub struct Snapshot {
    #[prost(message, required, tag = "1")]
    pub shared: SharedSettings,
    #[prost(bytes = "bytes", tag = "2")]
    pub dump: Bytes,
    /// The host's Unix time, by which tickets expire and alarms fire.
    #[prost(uint64, tag = "3")]
    pub time_ms: u64,
}
