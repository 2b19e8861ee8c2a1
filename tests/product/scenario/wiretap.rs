use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_cluster::link::{Link, LinkError, Listener, MemoryNetwork, Network, Service};
use evershard_protocol::{
    calls::Call,
    ids::NodeId,
    proto::{
        node::{CallFrame, ReplyFrame},
        store::Commit,
    },
};
use parking_lot::Mutex;
use prost::Message;

/// The network between nodes. It keeps the commits that pass, and can lose an answer.
#[derive(Default)]
pub struct Wiretap {
    network: MemoryNetwork,
    heard: Arc<Mutex<Heard>>,
}

#[derive(Default)]
struct Heard {
    commits: Vec<Bytes>,
    lose_answer_to: Option<fn(&Commit) -> bool>,
    unanswered: Option<Bytes>,
}

impl Wiretap {
    /// The bytes of every commit so far, repeats included.
    pub fn commits(&self) -> Vec<Bytes> {
        self.heard.lock().commits.clone()
    }

    /// The next such commit reaches dbmgr, but its world never hears back.
    pub fn lose_answer_to(&self, commit: fn(&Commit) -> bool) {
        self.heard.lock().lose_answer_to = Some(commit);
    }

    /// The commit that this happened to.
    pub fn unanswered(&self) -> Option<Bytes> {
        self.heard.lock().unanswered.clone()
    }
}

#[async_trait]
impl Network for Wiretap {
    async fn listen(&self, node: NodeId) -> Result<Listener, LinkError> {
        self.network.listen(node).await
    }

    async fn dial(&self, address: &str, service: Service) -> Result<Link, LinkError> {
        let callee = self.network.dial(address, service).await?;
        if service != Service::Calls {
            return Ok(callee);
        }
        let (theirs, caller) = Link::pair(service);
        tokio::spawn(forward(caller, callee, self.heard.clone()));
        Ok(theirs)
    }
}

/// Runs until either end goes.
async fn forward(mut caller: Link, mut callee: Link, heard: Arc<Mutex<Heard>>) -> Option<()> {
    let mut doomed = BTreeSet::new();
    loop {
        tokio::select! {
            biased;
            frame = callee.receiver.recv() => {
                let frame = frame?;
                if !doomed.remove(&ReplyFrame::decode(frame.clone()).unwrap().id) {
                    caller.sender.send(frame).await.ok()?;
                }
            }
            frame = caller.receiver.recv() => {
                let frame = frame?;
                let call = CallFrame::decode(frame.clone()).unwrap();
                if call.method == Commit::METHOD.name && heard.lock().dooms(call.body) {
                    doomed.insert(call.id);
                }
                callee.sender.send(frame).await.ok()?;
            }
        }
    }
}

impl Heard {
    /// Keeps a commit, and says whether to lose its answer.
    fn dooms(&mut self, bytes: Bytes) -> bool {
        let commit = Commit::decode(bytes.clone()).unwrap();
        tracing::trace!(bytes = hex::encode(&bytes), "a commit passes");
        let is_doomed = (self.lose_answer_to.take_if(|matches| matches(&commit))).is_some();
        if is_doomed {
            self.unanswered = Some(bytes.clone());
        }
        self.commits.push(bytes);
        is_doomed
    }
}
