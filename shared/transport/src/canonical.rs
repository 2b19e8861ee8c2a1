use std::net::SocketAddr;

/// An address as it is compared. An IPv6 socket writes IPv4 addresses in a form of its own.
pub fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}
