use std::{
    hash::{BuildHasher, RandomState},
    net::{Ipv4Addr, TcpListener, UdpSocket},
    ops::Range,
};

/// Below the ports that the system hands out, so that none is taken while its server is down.
const PORTS: Range<u16> = 20_000..32_000;

/// A free TCP port on loopback.
pub struct Port {
    pub number: u16,
    /// The UDP port of the same number, which keeps other tests off it, in any process.
    _reservation: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let first = RandomState::new().hash_one(()) as usize % PORTS.len();
        let mut candidates = PORTS.cycle().skip(first).take(PORTS.len());
        let free = candidates.find_map(|number| {
            let _reservation = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self {
                number,
                _reservation,
            })
        });
        free.expect("no loopback port is free")
    }
}
