//! Which address a client's limits count against.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
    sync::Arc,
};

use ipnet::IpNet;
use parking_lot::Mutex;

use crate::Source;

/// A household usually gets a /56, and can use any address in it. Where each subscriber has only
/// a /64, at most 256 of them share a limit.
const IPV6_PREFIX: u32 = 56;
/// The prefix under which NAT64 shows IPv4 clients to a server that has only IPv6.
const NAT64: [u16; 6] = [0x64, 0xff9b, 0, 0, 0, 0];

/// An IP address, or a range of them such as `10.0.0.0/8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressRange(IpNet);

/// A text that is no [`AddressRange`].
#[derive(Debug, thiserror::Error)]
#[error("give an IP address, or a range such as 10.0.0.0/8 or 2001:db8::/32")]
pub struct BadAddressRange;

impl FromStr for AddressRange {
    type Err = BadAddressRange;

    fn from_str(text: &str) -> Result<Self, BadAddressRange> {
        let text = text.trim();
        let single = text.parse().map(|address| plain(address).into());
        (single.or_else(|_| text.parse()).map(Self)).map_err(|_| BadAddressRange)
    }
}

/// How much of a [`Server`](super::Server) one address may take, and who is exempt.
#[derive(Clone, Debug)]
pub struct AddressLimits {
    /// Those whom no limit on an address applies to, besides loopback. None.
    pub exempt: Vec<AddressRange>,
    /// The proxies, besides loopback, that may speak without TLS, and whose `X-Forwarded-For`
    /// names a WebSocket's client. None.
    pub proxies: Vec<AddressRange>,
    /// Open connections, with room for a campus behind one NAT. 1,000.
    pub connections: usize,
    /// Handshakes under way, on each of the UDP and the TCP port. 64.
    pub handshakes: usize,
}

impl Default for AddressLimits {
    fn default() -> Self {
        Self {
            exempt: Vec::new(),
            proxies: Vec::new(),
            connections: 1000,
            handshakes: 64,
        }
    }
}

impl AddressLimits {
    /// `None` if the address is exempt.
    pub fn source(&self, address: IpAddr) -> Option<Source> {
        (!is_among(address, &self.exempt)).then(|| match plain(address) {
            IpAddr::V6(address) => {
                let prefix = address.to_bits() & (u128::MAX << (128 - IPV6_PREFIX));
                Source(Ipv6Addr::from_bits(prefix).into())
            }
            address => Source(address),
        })
    }

    /// Whether it is loopback or one of the trusted proxies.
    pub fn is_proxy(&self, address: IpAddr) -> bool {
        is_among(address, &self.proxies)
    }

    /// The source of a request from `peer` with these `X-Forwarded-For` headers.
    ///
    /// Each proxy appends its own peer's address, so only the entries at the end can be believed:
    /// the client wrote the rest.
    pub fn forwarded_source(&self, peer: IpAddr, headers: &[&[u8]]) -> Option<Source> {
        let mut entries = (headers.iter()).flat_map(|header| header.split(|&byte| byte == b','));
        let mut client = peer;
        while self.is_proxy(client)
            && let Some(entry) = entries.next_back()
        {
            // Clients whose entry does not parse share one limit.
            client = parse_entry(entry).unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        }
        self.source(client)
    }
}

fn is_among(address: IpAddr, ranges: &[AddressRange]) -> bool {
    let client = plain(address);
    address.to_canonical().is_loopback() || ranges.iter().any(|range| range.0.contains(&client))
}

/// An IPv4 address as itself, however an IPv6 socket has shown it.
fn plain(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(address) if address.segments().starts_with(&NAT64) => {
            Ipv4Addr::from_bits(address.to_bits() as u32).into()
        }
        address => address.to_canonical(),
    }
}

/// Some proxies add the port.
fn parse_entry(entry: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(entry).ok()?.trim();
    let with_port = || Some(text.parse::<SocketAddr>().ok()?.ip());
    text.parse().ok().or_else(with_port)
}

/// Counts what each source holds at once. One that holds nothing takes no memory.
#[derive(Clone, Default)]
pub struct Slots(Arc<Mutex<BTreeMap<Source, usize>>>);

/// Counted until it is dropped.
#[derive(Default)]
pub struct Slot(Option<(Slots, Source)>);

impl Slots {
    /// Fails, with the source, if that holds `limit` already. With no source it never does.
    pub fn take(&self, source: Option<Source>, limit: usize) -> Result<Slot, Source> {
        let Some(source) = source else {
            return Ok(Slot::default());
        };
        let mut counts = self.0.lock();
        if counts.get(&source).copied().unwrap_or(0) >= limit {
            return Err(source);
        }
        *counts.entry(source).or_default() += 1;
        Ok(Slot(Some((self.clone(), source))))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some((slots, source)) = &self.0
            && let Entry::Occupied(mut count) = slots.0.lock().entry(*source)
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits() -> AddressLimits {
        let ranges = |texts: [&str; 2]| texts.map(|text| text.parse().unwrap()).into();
        AddressLimits {
            exempt: ranges(["198.51.100.0/24", " 2001:db8:e::1"]),
            proxies: ranges(["10.0.0.0/8", "::ffff:192.0.2.200"]),
            ..AddressLimits::default()
        }
    }

    fn shown(source: Option<Source>) -> String {
        source.map_or("exempt".into(), |source| source.to_string())
    }

    #[test]
    fn an_address_counts_as_its_household_however_it_is_written() {
        for (address, expected) in [
            ("192.0.2.1", "192.0.2.1"),
            ("::ffff:192.0.2.1", "192.0.2.1"),
            ("64:ff9b::192.0.2.1", "192.0.2.1"),
            ("64:ff9b::127.0.0.1", "127.0.0.1"),
            ("2001:db8:1:2ff:a::b", "2001:db8:1:200::/56"),
            ("2001:db8:1:300::", "2001:db8:1:300::/56"),
            ("10.0.0.1", "10.0.0.1"),
            ("127.8.0.1", "exempt"),
            ("::1", "exempt"),
            ("::ffff:127.0.0.1", "exempt"),
            ("::ffff:198.51.100.7", "exempt"),
            ("2001:db8:e::1", "exempt"),
        ] {
            assert_eq!(shown(limits().source(address.parse().unwrap())), expected);
        }
        assert!("10.0.0.0/33".parse::<AddressRange>().is_err());
    }

    #[test]
    fn only_a_trusted_proxy_names_the_client() {
        let cases: [(&str, &[&str], &str); 9] = [
            ("192.0.2.1", &["127.0.0.1"], "192.0.2.1"),
            ("127.0.0.1", &[], "exempt"),
            ("127.0.0.1", &["192.0.2.1"], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("10.0.0.1", &["127.0.0.1, 192.0.2.1"], "192.0.2.1"),
            ("10.0.0.1", &["::1", "192.0.2.1:80,10.0.0.2"], "192.0.2.1"),
            ("10.0.0.1", &["::1, unknown"], "0.0.0.0"),
            ("10.0.0.1", &["198.51.100.7"], "exempt"),
            ("192.0.2.200", &["[2001:db8::1]:80"], "2001:db8::/56"),
        ];
        for (peer, headers, expected) in cases {
            let bytes: Vec<_> = headers.iter().map(|header| header.as_bytes()).collect();
            let source = limits().forwarded_source(peer.parse().unwrap(), &bytes);
            assert_eq!(shown(source), expected, "{peer} {headers:?}");
        }
    }

    #[test]
    fn a_slot_that_is_dropped_makes_room_and_leaves_nothing() {
        let (slots, source) = (Slots::default(), limits().source([192, 0, 2, 1].into()));
        let first = slots.take(source, 1);
        assert!(first.is_ok() && slots.take(source, 1).is_err() && slots.take(None, 0).is_ok());
        drop(first);
        assert!(slots.take(source, 1).is_ok() && slots.0.lock().is_empty());
    }
}
