use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_cluster::{
    directory::{Directory, DirectoryError, MemoryDirectory, Result},
    link::{Link, LinkError, Listener, Network, Service},
    node::Environment,
};
use evershard_protocol::{
    ids::{AccountId, NodeId, WorldId},
    proto::node::{Grant, Lease, Presence, Role, Route},
};
use parking_lot::Mutex;
use tokio::{sync::mpsc, time::sleep};

/// A node's way to all others. While it is cut, links stay open and their frames wait, so from
/// outside the node looks frozen.
#[derive(Clone)]
pub struct Cord {
    network: Arc<dyn Network>,
    /// `None` while it is down.
    directory: Arc<Mutex<Option<Arc<dyn Directory>>>>,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Whole,
    Cut,
    /// It is cut just before a frame with this text reaches the node.
    CutAt(&'static str),
}

impl Cord {
    pub fn new(outside: &Environment) -> Self {
        Self {
            network: outside.network.clone(),
            directory: Arc::new(Mutex::new(Some(outside.directory.clone()))),
            state: Arc::new(Mutex::new(State::Whole)),
        }
    }

    /// What a node at the end of this cord is handed.
    pub fn inside(&self, outside: &Environment) -> Environment {
        Environment {
            network: Arc::new(self.clone()),
            directory: Arc::new(self.clone()),
            ..outside.clone()
        }
    }

    pub fn set(&self, state: State) {
        *self.state.lock() = state;
    }

    pub fn stop_directory(&self) {
        *self.directory.lock() = None;
    }

    pub fn start_empty_directory(&self) {
        *self.directory.lock() = Some(Arc::new(MemoryDirectory::default()));
    }

    async fn until_whole(&self) {
        while *self.state.lock() == State::Cut {
            sleep(Duration::from_millis(10)).await;
        }
    }

    async fn reach(&self) -> Result<Arc<dyn Directory>> {
        self.until_whole().await;
        let directory = self.directory.lock().clone();
        directory.ok_or_else(|| DirectoryError::Unavailable("it is down".into()))
    }

    fn splice(&self, outer: Link) -> Link {
        let (inner, ours) = Link::pair(outer.service);
        tokio::spawn(self.clone().carry(outer.receiver, ours.sender));
        tokio::spawn(self.clone().carry(ours.receiver, outer.sender));
        inner
    }

    async fn carry(self, mut from: mpsc::Receiver<Bytes>, to: mpsc::Sender<Bytes>) -> Option<()> {
        loop {
            let frame = from.recv().await?;
            let state = *self.state.lock();
            if matches!(state, State::CutAt(text) if String::from_utf8_lossy(&frame).contains(text))
            {
                self.set(State::Cut);
            }
            self.until_whole().await;
            to.send(frame).await.ok()?;
        }
    }
}

#[async_trait]
impl Network for Cord {
    async fn listen(&self, node: NodeId) -> std::result::Result<Listener, LinkError> {
        let mut outer = self.network.listen(node).await?;
        let (cord, (accepted, links)) = (self.clone(), mpsc::channel(64));
        tokio::spawn(async move {
            loop {
                let link = tokio::select! {
                    biased;
                    // A dead node takes no links, so that dialling it fails.
                    () = accepted.closed() => return None::<()>,
                    link = outer.links.recv() => link?,
                };
                accepted.send(cord.splice(link)).await.ok()?;
            }
        });
        let address = outer.address;
        Ok(Listener { address, links })
    }

    async fn dial(&self, address: &str, service: Service) -> std::result::Result<Link, LinkError> {
        Ok(self.splice(self.network.dial(address, service).await?))
    }
}

macro_rules! pass_on {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $answer:ty;)*) => {
        #[async_trait]
        impl Directory for Cord {$(
            async fn $method(&self, $($argument: $kind),*) -> Result<$answer> {
                self.reach().await?.$method($($argument),*).await
            }
        )*}
    };
}

pass_on! {
    put_lease(lease: Lease, lifetime: Duration) -> ();
    leases(role: Role) -> Vec<Lease>;
    put_token(token: &[u8], grant: Grant, lifetime: Duration) -> ();
    take_token(token: &[u8]) -> Option<Grant>;
    put_presence(account: AccountId, presence: Presence, lifetime: Duration) -> ();
    clear_presence(account: AccountId, presence: Presence) -> ();
    presence(account: AccountId) -> Option<Presence>;
    put_route(route: Route, lifetime: Duration) -> ();
    route(world: WorldId) -> Option<Route>;
}
