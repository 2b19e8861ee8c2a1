//! Finding hosts on the local network.
//!
//! A host that was asked to broadcasts an announcement twice a second, and a [`Browser`] listens.
//! Neither ever answers a packet.
//!
//! ```no_run
//! use std::time::Duration;
//! use evershard_client::{Account, Connector, lan::Browser};
//!
//! # async fn join() -> Result<(), Box<dyn std::error::Error>> {
//! let hosts = Browser::new()?.collect(Duration::from_secs(2)).await?;
//! if let Some(host) = hosts.iter().find(|host| host.game == "my-game" && host.compatible) {
//!     let client = Connector::new(&host.url)?.play(Account::guest(), None).await?;
//! }
//! # Ok(())
//! # }
//! ```

use std::{
    collections::BTreeMap,
    io,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use evershard_protocol::proto::PROTOCOL_VERSION;
use serde::{Deserialize, Serialize};
use socket2::{Domain, Protocol, Socket, Type};
use tokio::{net::UdpSocket, time::Instant};

use crate::printable::printable;

/// The UDP port that announcements go to.
pub const PORT: u16 = 7449;

const MAX_ANNOUNCEMENT_BYTES: usize = 1024;
const MAX_TEXT_BYTES: usize = 64;
const MAX_HOSTS: usize = 256;
/// So that one machine does not fill the list.
const MAX_HOSTS_AT_AN_ADDRESS: usize = 16;
/// More packets than a socket's buffer holds.
const MAX_BACKLOG: usize = 4096;

/// A host, as it describes itself. Anyone on the network can claim anything here, but the texts
/// are at most 64 bytes and have no control characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FoundHost {
    /// What to show to players.
    pub name: String,
    /// The name of the game that it runs.
    pub game: String,
    /// That game's version.
    pub version: String,
    /// How many are connected.
    pub players: u32,
    /// Whether it speaks this client's protocol.
    pub compatible: bool,
    /// For a [`Connector`](crate::Connector). It names the address that the announcement came from.
    pub url: String,
    /// If the game can move to another player's host: what tells it from others, at any address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

/// Listens for hosts, and sends nothing. It needs a tokio runtime.
#[derive(Debug)]
pub struct Browser(UdpSocket);

impl Browser {
    /// Listens at [`PORT`] on every IPv4 network. Several on one machine all hear a broadcast.
    pub fn new() -> io::Result<Self> {
        Self::at((Ipv4Addr::UNSPECIFIED, PORT).into())
    }

    /// Listens at `address`, for hosts that announce themselves there. Port 0 picks a free one.
    pub fn at(address: SocketAddr) -> io::Result<Self> {
        let domain = Domain::for_address(address);
        let socket = Socket::new(domain, Type::DGRAM, Some(Protocol::UDP))?;
        // With port 0, the system could pick one that another browser has.
        if address.port() != 0 {
            socket.set_reuse_address(true)?;
            #[cfg(any(target_vendor = "apple", target_os = "freebsd"))]
            socket.set_reuse_port(true)?;
        }
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        UdpSocket::from_std(socket.into()).map(Self)
    }

    /// Where it listens.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// The host of the next announcement, so each host comes again and again. Cancel-safe.
    pub async fn next(&mut self) -> io::Result<FoundHost> {
        Ok(self.receive().await?.1)
    }

    /// The hosts that are heard from now until `time` has passed, in the order of their addresses:
    /// at most 256, and 16 of one machine. Two seconds allow for a few lost packets.
    pub async fn collect(&mut self, time: Duration) -> io::Result<Vec<FoundHost>> {
        // What has been waiting may be from a host that has stopped since.
        let waiting = socket2::SockRef::from(&self.0);
        let mut discarded = [std::mem::MaybeUninit::uninit(); MAX_ANNOUNCEMENT_BYTES];
        for _ in 0..MAX_BACKLOG {
            if (waiting.recv(&mut discarded)).is_err_and(|error| !is_oversize(&error)) {
                break;
            }
        }
        let (mut hosts, start) = (Hosts::default(), Instant::now());
        while let Some(left) = time.checked_sub(start.elapsed())
            && let Ok(heard) = tokio::time::timeout(left, self.receive()).await
        {
            let (address, host) = heard?;
            hosts.note(address, host);
        }
        Ok(hosts.0.into_values().collect())
    }

    async fn receive(&self) -> io::Result<(SocketAddr, FoundHost)> {
        let mut packet = [0; MAX_ANNOUNCEMENT_BYTES + 1];
        loop {
            let heard = match self.0.recv_from(&mut packet).await {
                Ok((length, sender)) => read(&packet[..length], sender),
                Err(error) if is_oversize(&error) => None,
                Err(error) => return Err(error),
            };
            if let Some(heard) = heard {
                return Ok(heard);
            }
        }
    }
}

/// Windows reports a packet that is too long as an error. Other systems truncate it.
fn is_oversize(error: &io::Error) -> bool {
    const WSAEMSGSIZE: i32 = 10040;
    cfg!(windows) && error.raw_os_error() == Some(WSAEMSGSIZE)
}

#[derive(Default)]
struct Hosts(BTreeMap<SocketAddr, FoundHost>);

impl Hosts {
    fn note(&mut self, address: SocketAddr, host: FoundHost) {
        let neighbours = self.0.keys().filter(|other| other.ip() == address.ip());
        let has_room = self.0.len() < MAX_HOSTS && neighbours.count() < MAX_HOSTS_AT_AN_ADDRESS;
        if has_room || self.0.contains_key(&address) {
            self.0.insert(address, host);
        }
    }
}

/// One packet, as JSON. It has no address, so it cannot send a client to another machine or a name.
/// For hosts; not part of the API.
#[doc(hidden)]
#[derive(Clone, Serialize, Deserialize)]
pub struct Announcement {
    /// The protocol's version.
    pub evershard: u32,
    pub name: String,
    pub game: String,
    pub version: String,
    /// Of HTTP.
    pub port: u16,
    pub players: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

#[doc(hidden)]
#[derive(Debug, thiserror::Error)]
#[error("the {0} must have 1 to {MAX_TEXT_BYTES} bytes, and no control characters")]
pub struct BadAnnouncement(&'static str);

impl Announcement {
    /// Says why a browser would ignore it.
    pub fn check(&self) -> Result<(), BadAnnouncement> {
        let texts = [
            ("announced name", &self.name),
            ("game's name", &self.game),
            ("game's version", &self.version),
        ];
        let id = self.id.as_ref().map(|id| ("game's id", id));
        for (what, text) in texts.into_iter().chain(id) {
            if !(1..=MAX_TEXT_BYTES).contains(&text.len()) || printable(text) != *text {
                return Err(BadAnnouncement(what));
            }
        }
        Ok(())
    }
}

fn read(packet: &[u8], sender: SocketAddr) -> Option<(SocketAddr, FoundHost)> {
    if packet.len() > MAX_ANNOUNCEMENT_BYTES {
        return None;
    }
    let said: Announcement = serde_json::from_slice(packet).ok()?;
    let address = SocketAddr::new(sender.ip().to_canonical(), said.port);
    // A client that dials 0.0.0.0 reaches its own machine.
    if said.check().is_err() || said.port == 0 || address.ip().is_unspecified() {
        return None;
    }
    let host = FoundHost {
        name: said.name,
        game: said.game,
        version: said.version,
        players: said.players,
        compatible: said.evershard == PROTOCOL_VERSION,
        url: format!("http://{address}"),
        id: said.id,
    };
    Some((address, host))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn with(key: &str, value: Value, sender: &str) -> Option<(SocketAddr, FoundHost)> {
        let mut said = json!({
            "evershard": PROTOCOL_VERSION, "name": "den", "game": "ships", "version": "1",
            "port": 7450, "players": 2,
        });
        said[key] = value;
        read(said.to_string().as_bytes(), sender.parse().unwrap())
    }

    #[test]
    fn the_url_is_the_senders_whatever_the_packet_says() {
        let (_, host) = with("url", json!("http://elsewhere"), "10.0.0.7:5").unwrap();
        assert!(host.url == "http://10.0.0.7:7450" && host.compatible);
        assert_eq!(with("players", json!(1), "0.0.0.0:5"), None);
    }

    #[test]
    fn a_host_of_another_protocol_is_listed_as_such() {
        let (_, host) = with("evershard", json!(PROTOCOL_VERSION + 1), "10.0.0.7:5").unwrap();
        assert!(!host.compatible);
    }

    #[test]
    fn a_packet_out_of_bounds_is_ignored() {
        for (key, value) in [
            ("name", json!("")),
            ("name", json!("n".repeat(65))),
            ("game", json!("\u{1b}[2J")),
            ("version", json!("\u{202e}1")),
            ("id", json!("\n")),
            ("port", json!(0)),
            ("port", json!(65536)),
            ("players", json!(-1)),
            ("evershard", Value::Null),
            ("padding", json!("p".repeat(1000))),
        ] {
            let heard = with(key, value.clone(), "10.0.0.7:5");
            assert_eq!(heard, None, "{key}: {value}");
        }
    }

    #[test]
    fn the_list_is_bounded_and_one_machine_cannot_fill_it() {
        let mut hosts = Hosts::default();
        let mut hear = |machine: u16, port: u16, players: u32| {
            let (_, mut host) = with("port", json!(port), "10.0.0.7:5").unwrap();
            host.players = players;
            let [high, low] = machine.to_be_bytes();
            hosts.note(([10, 0, high, low], port).into(), host);
            (hosts.0.len(), hosts.0.values().next().unwrap().players)
        };
        let counts: Vec<_> = (1..100).map(|port| hear(0, port, 0).0).collect();
        assert_eq!(counts.last(), Some(&MAX_HOSTS_AT_AN_ADDRESS));
        (1..1000).for_each(|machine| _ = hear(machine, 1, 0));
        assert_eq!(hear(0, 1, 9), (MAX_HOSTS, 9), "a listed host stays fresh");
    }
}
