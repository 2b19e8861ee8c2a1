//! A loopback UDP forwarder, as a NAT or a container's published port is.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use tokio::{net::UdpSocket, task::JoinSet};

/// It forwards until it is dropped.
pub struct Forwarder {
    /// What clients dial.
    pub front: String,
    /// Where the server has to listen.
    pub back: String,
    clients: Arc<AtomicUsize>,
    _task: JoinSet<()>,
}

impl Forwarder {
    /// `host` is a loopback address that no other test uses, so that a port found free there
    /// stays free for the server.
    pub async fn start(host: &str) -> Self {
        let back = UdpSocket::bind((host, 0))
            .await
            .unwrap()
            .local_addr()
            .unwrap();
        let front = Arc::new(UdpSocket::bind("127.0.0.1:0").await.unwrap());
        let (clients, mut task) = (Arc::<AtomicUsize>::default(), JoinSet::new());
        task.spawn(forward(front.clone(), back, clients.clone()));
        Self {
            front: front.local_addr().unwrap().to_string(),
            back: back.to_string(),
            clients,
            _task: task,
        }
    }

    /// How many sockets have sent through it.
    pub fn clients(&self) -> usize {
        self.clients.load(Ordering::Relaxed)
    }
}

async fn forward(front: Arc<UdpSocket>, server: SocketAddr, clients: Arc<AtomicUsize>) {
    let (mut backs, mut returns, mut packet) = (BTreeMap::new(), JoinSet::new(), [0; 2048]);
    while let Ok((length, client)) = front.recv_from(&mut packet).await {
        if let Entry::Vacant(entry) = backs.entry(client) {
            let back = Arc::new(UdpSocket::bind("127.0.0.1:0").await.unwrap());
            returns.spawn(send_back(entry.insert(back).clone(), front.clone(), client));
            clients.fetch_add(1, Ordering::Relaxed);
        }
        let _ = backs[&client].send_to(&packet[..length], server).await;
    }
}

async fn send_back(back: Arc<UdpSocket>, front: Arc<UdpSocket>, client: SocketAddr) {
    let mut packet = [0; 2048];
    while let Ok(length) = back.recv(&mut packet).await {
        let _ = front.send_to(&packet[..length], client).await;
    }
}
