//! An address as an operator writes it.

use std::{fmt, net::IpAddr, num::NonZero, str::FromStr};

pub use url::{Host, ParseError};

/// `HOST` or `HOST:PORT`, where the host is a name or an IP address.
#[derive(Clone, Debug, PartialEq)]
pub struct HostPort {
    /// Its `Display` puts an IPv6 address in brackets.
    pub host: Host,
    /// The port, if one was given.
    pub port: Option<u16>,
}

impl From<Host> for HostPort {
    fn from(host: Host) -> Self {
        Self { host, port: None }
    }
}

impl FromStr for HostPort {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if let Ok(ip) = text.parse() {
            return Ok(host_of(ip).into());
        }
        let (host, port) = text
            .rsplit_once(':')
            .filter(|_| !text.ends_with(']'))
            .unzip();
        let port = port.map(|port| port.parse().map(NonZero::<u16>::get));
        Ok(Self {
            host: Host::parse(host.unwrap_or(text))?,
            port: port.transpose().or(Err(ParseError::InvalidPort))?,
        })
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.fmt(f)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// An IP address as a host.
pub fn host_of(ip: IpAddr) -> Host {
    match ip {
        IpAddr::V4(ip) => Host::Ipv4(ip),
        IpAddr::V6(ip) => Host::Ipv6(ip),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_port_is_cut_from_an_address_and_a_url_is_refused() {
        let host = |text: &str| text.parse().map(|it: HostPort| it.host.to_string()).ok();
        let hosts = ["play", "play:1", "::1", "[::1]", "[::1]:1"].map(|it| host(it).unwrap());
        assert_eq!(hosts, ["play", "play", "[::1]", "[::1]", "[::1]"]);
        for bad in ["", "play:x", "play:0", "http://play:1"] {
            assert_eq!(host(bad), None, "{bad}");
        }
    }
}
