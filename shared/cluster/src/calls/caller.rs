use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_protocol::{
    calls::{Call, Method},
    proto::node::{CallFrame, Cluster, ReplyFrame, Role, reply_frame},
};
use parking_lot::Mutex;
use prost::Message;
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep, timeout},
};

use crate::{
    link::{LinkError, Service},
    node::Node,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// How often a call that is kept waiting looks for its node's lease.
const LEASE_CHECK: Duration = Duration::from_millis(400);

/// Why a call has no reply.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    /// No node of the role has a lease. The call was not made.
    #[error("no {} is running", .0.name())]
    NoNode(Role),
    /// The node could not be dialled, or belongs to another store. The call was not made.
    #[error("a node is unreachable: {0}")]
    Unreachable(#[from] LinkError),
    /// The link broke or time ran out. The call may have taken effect.
    #[error("{0} got no answer")]
    NoAnswer(&'static str),
    /// The node tried and failed.
    #[error("{0}")]
    Failed(String),
}

/// Makes calls, over links that it keeps. A call that may have arrived is repeated only if it is
/// [`Method::repeatable`].
#[derive(Clone)]
pub struct Caller {
    node: Node,
    timeout: Duration,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    peers: BTreeMap<String, Arc<Peer>>,
    /// The node of each role that answered last. It is kept while it answers, so calls do
    /// not depend on the directory.
    preferred: BTreeMap<Role, String>,
    /// What the directory listed last, for while it is away or empty.
    addresses: BTreeMap<Role, Vec<String>>,
}

impl Caller {
    /// A caller that waits ten seconds for each reply.
    pub fn new(node: &Node) -> Self {
        Self {
            node: node.clone(),
            timeout: DEFAULT_TIMEOUT,
            known: Arc::default(),
        }
    }

    /// The same links, with another time limit.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self {
            timeout,
            ..self.clone()
        }
    }

    /// Calls any node of the role that answers `C`.
    pub async fn call<C: Call>(&self, request: &C) -> Result<C::Reply, CallError> {
        let body = request.encode_to_vec().into();
        decode(self.call_encoded(C::METHOD, body).await?)
    }

    /// The same for a request that is already encoded.
    pub async fn call_encoded(&self, method: Method, request: Bytes) -> Result<Bytes, CallError> {
        let began = Instant::now();
        let is_final = |result: &Result<Bytes, CallError>| match result {
            Err(CallError::Unreachable(_) | CallError::NoNode(_)) => false,
            Err(CallError::NoAnswer(_)) => !method.repeatable || began.elapsed() >= self.timeout,
            _ => true,
        };
        let mut result = Err(CallError::NoNode(method.role));
        let preferred = self.known.lock().preferred.get(&method.role).cloned();
        if let Some(address) = preferred.clone() {
            match self.call_and_remember(address, method, &request).await {
                Err(CallError::Unreachable(_)) => {}
                answer if is_final(&answer) => return answer,
                silence => result = silence,
            }
        }
        let mut tried = Vec::new();
        loop {
            // Read anew each time: a replacement may have started during the last attempt.
            let (mut addresses, is_listed) = self.addresses(method.role).await;
            addresses.retain(|address| !tried.contains(address));
            let first = self.node.random.below(addresses.len() as u64);
            addresses.rotate_left(first as usize);
            // The preferred node has just failed, but may only have lost its link, so it goes last.
            addresses.sort_by_key(|address| Some(address) == preferred.as_ref());
            let Some(address) = addresses.into_iter().next() else {
                return result;
            };
            tried.push(address.clone());
            match self.call_and_remember(address, method, &request).await {
                Err(CallError::Unreachable(_)) if !is_listed => {}
                answer => result = answer,
            }
            if is_final(&result) {
                return result;
            }
        }
    }

    /// Calls the node at `address`.
    pub async fn call_at<C: Call>(
        &self,
        address: &str,
        request: &C,
    ) -> Result<C::Reply, CallError> {
        let (peer, body) = (self.reach(address).await?, request.encode_to_vec().into());
        decode(self.ask(&peer, C::METHOD, body).await?)
    }

    /// Where nodes of the role were last listed, and whether the directory lists them now.
    async fn addresses(&self, role: Role) -> (Vec<String>, bool) {
        let leases = self.node.directory.leases(role).await.unwrap_or_default();
        let mut known = self.known.lock();
        let addresses = known.addresses.entry(role).or_default();
        let is_listed = !leases.is_empty();
        if is_listed {
            *addresses = leases.into_iter().map(|lease| lease.address).collect();
        }
        (addresses.clone(), is_listed)
    }

    async fn reach(&self, address: &str) -> Result<Arc<Peer>, LinkError> {
        let peer = timeout(self.timeout, self.peer(address)).await;
        peer.map_err(|_| LinkError(format!("{address} did not answer")))?
    }

    async fn ask(&self, peer: &Peer, method: Method, body: Bytes) -> Result<Bytes, CallError> {
        let membership = self.node.membership();
        let answer = peer.ask(method.name, body, membership.cluster());
        let reply = timeout(self.timeout, answer).await.ok().flatten();
        let reply = reply.unwrap_or_default();
        (membership.meet(reply.cluster)).map_err(|other| LinkError(other.to_string()))?;
        match reply.result {
            Some(reply_frame::Result::Body(body)) => Ok(body),
            Some(reply_frame::Result::Failure(why)) => Err(CallError::Failed(why)),
            None => Err(CallError::NoAnswer(method.name)),
        }
    }

    async fn call_and_remember(
        &self,
        address: String,
        method: Method,
        request: &Bytes,
    ) -> Result<Bytes, CallError> {
        let attempt = async {
            let peer = tokio::select! {
                biased;
                peer = self.reach(&address) => peer,
                () = self.until_replaced(method.role, &address) => {
                    Err(LinkError(format!("{address} has lost its lease")))
                }
            }?;
            tokio::select! {
                biased;
                result = self.ask(&peer, method, request.clone()) => result,
                () = self.until_replaced(method.role, &address) => Err(CallError::NoAnswer(method.name)),
            }
        };
        let result = attempt.await;
        let preferred = &mut self.known.lock().preferred;
        match result {
            Ok(_) => preferred.insert(method.role, address),
            Err(_) => preferred.remove(&method.role),
        };
        result
    }

    /// Completes once the node has lost its lease and another has one. A frozen node keeps its links
    /// open, so that is the only way to tell it from a slow one.
    async fn until_replaced(&self, role: Role, address: &str) {
        loop {
            sleep(LEASE_CHECK).await;
            let leases = self.node.directory.leases(role).await.unwrap_or_default();
            if !leases.is_empty() && leases.iter().all(|lease| lease.address != address) {
                return;
            }
        }
    }

    async fn peer(&self, address: &str) -> Result<Arc<Peer>, LinkError> {
        if let Some(peer) = self.live_peer(address) {
            return Ok(peer);
        }
        let mut link = self.node.network.dial(address, Service::Calls).await?;
        if let Some(peer) = self.live_peer(address) {
            return Ok(peer);
        }
        let peer = Arc::new(Peer {
            sender: link.sender,
            waiting: Mutex::default(),
        });
        let peers = &mut self.known.lock().peers;
        peers.retain(|_, peer| peer.is_live());
        peers.insert(address.to_owned(), peer.clone());
        let reader = Arc::downgrade(&peer);
        self.node.spawn(async move {
            while let Some(Ok(reply)) = link.receiver.recv().await.map(ReplyFrame::decode)
                && let Some(peer) = reader.upgrade()
            {
                let waiter = peer.waiting.lock().replies.remove(&reply.id);
                if let Some(waiter) = waiter {
                    let _ = waiter.send(reply);
                }
            }
            if let Some(peer) = reader.upgrade() {
                *peer.waiting.lock() = Waiting {
                    broken: true,
                    ..Waiting::default()
                };
            }
        });
        Ok(peer)
    }

    fn live_peer(&self, address: &str) -> Option<Arc<Peer>> {
        let peer = self.known.lock().peers.get(address).cloned();
        peer.filter(|peer| peer.is_live())
    }
}

fn decode<M: Message + Default>(reply: Bytes) -> Result<M, CallError> {
    M::decode(reply).map_err(|error| CallError::Failed(format!("a malformed reply: {error}")))
}

struct Peer {
    sender: mpsc::Sender<Bytes>,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    last_id: u64,
    replies: BTreeMap<u64, oneshot::Sender<ReplyFrame>>,
    broken: bool,
}

impl Peer {
    fn is_live(&self) -> bool {
        !self.sender.is_closed() && !self.waiting.lock().broken
    }

    async fn ask(&self, method: &str, body: Bytes, cluster: Option<Cluster>) -> Option<ReplyFrame> {
        let (waiter, reply) = oneshot::channel();
        let id = {
            let mut waiting = self.waiting.lock();
            if waiting.broken {
                return None;
            }
            waiting.last_id += 1;
            let id = waiting.last_id;
            waiting.replies.insert(id, waiter);
            id
        };
        let _forget = Forget { peer: self, id };
        let frame = CallFrame {
            id,
            method: method.to_owned(),
            body,
            cluster,
        };
        self.sender.send(frame.encode_to_vec().into()).await.ok()?;
        reply.await.ok()
    }
}

/// Takes an abandoned call off the waiting list.
struct Forget<'a> {
    peer: &'a Peer,
    id: u64,
}

impl Drop for Forget<'_> {
    fn drop(&mut self) {
        self.peer.waiting.lock().replies.remove(&self.id);
    }
}
