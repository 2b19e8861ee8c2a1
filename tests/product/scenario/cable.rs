use std::{io, net::SocketAddr, sync::Arc};

use evershard_transport::{MemorySockets, Sockets};
use parking_lot::Mutex;
use quinn::AsyncUdpSocket;

/// One machine's way to the network. While it is pulled, none of its sockets reaches anything.
pub struct Cable {
    network: MemorySockets,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bound: Vec<SocketAddr>,
    pulled: bool,
}

impl Cable {
    pub(super) fn new(network: MemorySockets) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self { network, state })
    }

    pub fn set_pulled(&self, pulled: bool) {
        let mut state = self.state.lock();
        state.pulled = pulled;
        for &address in &state.bound {
            self.network.set_cut(address, pulled);
        }
    }
}

impl Sockets for Cable {
    fn bind(&self, address: SocketAddr) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        let socket = self.network.bind(address)?;
        let (address, mut state) = (socket.local_addr()?, self.state.lock());
        self.network.set_cut(address, state.pulled);
        state.bound.push(address);
        Ok(socket)
    }
}
