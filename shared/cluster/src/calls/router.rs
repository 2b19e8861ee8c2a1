use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use evershard_protocol::{
    calls::{Call, Method},
    proto::node::{CallFrame, ReplyFrame, reply_frame},
};
use futures_util::{FutureExt, future::BoxFuture};
use prost::Message;
use tokio::sync::Semaphore;
use tracing::{trace, warn};

use crate::{
    link::{Link, LinkError, Service},
    node::Node,
};

/// Past this many unanswered calls, a link is not read until one ends.
const CALLS_PER_LINK: usize = 4096;

/// Why a call has no answer. The caller sees it as [`super::CallError::Failed`].
#[derive(Debug)]
pub struct Failure(pub String);

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

type Handler = Arc<dyn Fn(Bytes) -> BoxFuture<'static, Result<Bytes, Failure>> + Send + Sync>;

/// Answers calls, each in a task of its own, which runs to its end even if the caller gives up.
#[derive(Clone, Default)]
pub struct Router {
    handlers: BTreeMap<&'static str, Handler>,
    relay: Option<Arc<dyn Fn(Link) + Send + Sync>>,
}

impl Router {
    /// Answers `C` with `handler`.
    pub fn on<C, F>(self, handler: impl Fn(C) -> F + Send + Sync + 'static) -> Self
    where
        C: Call,
        F: Future<Output = Result<C::Reply, Failure>> + Send + 'static,
    {
        self.on_encoded(C::METHOD, move |body| {
            let answer = C::decode(body).map(&handler);
            async move { Ok(answer?.await?.encode_to_vec().into()) }.boxed()
        })
    }

    /// Like [`Self::on`], for a handler that decodes the request and encodes the reply itself.
    pub fn on_encoded(
        mut self,
        method: Method,
        handler: impl Fn(Bytes) -> BoxFuture<'static, Result<Bytes, Failure>> + Send + Sync + 'static,
    ) -> Self {
        self.handlers.insert(method.name, Arc::new(handler));
        self
    }

    /// Hands relay links to `accept`. Without it they are dropped.
    pub fn on_relay(mut self, accept: impl Fn(Link) + Send + Sync + 'static) -> Self {
        self.relay = Some(Arc::new(accept));
        self
    }

    /// Serves while `node` lives, and returns the address to put in its lease.
    pub async fn listen(self, node: &Node) -> Result<String, LinkError> {
        let mut listener = node.network.listen(node.id()).await?;
        let (router, owner) = (Arc::new(self), node.clone());
        node.spawn(async move {
            while let Some(link) = listener.links.recv().await {
                match (link.service, &router.relay) {
                    (Service::Calls, _) => owner.spawn(router.clone().serve(owner.clone(), link)),
                    (Service::Relay, Some(accept)) => accept(link),
                    (Service::Relay, None) => warn!("a relay link reached a node with no worlds"),
                }
            }
            owner.fail("it can no longer take links from other nodes");
        });
        Ok(listener.address)
    }

    async fn serve(self: Arc<Self>, node: Node, mut link: Link) {
        let permits = Arc::new(Semaphore::new(CALLS_PER_LINK));
        while let Ok(permit) = permits.clone().acquire_owned().await
            && let Some(frame) = link.receiver.recv().await
        {
            let Ok(call) = CallFrame::decode(frame) else {
                return warn!("dropped a link that sent a malformed call");
            };
            let (id, method, body) = (call.id, call.method, call.body);
            trace!(method, id, "call");
            let met = node.membership().meet(call.cluster);
            let cluster = node.membership().cluster();
            let handler = self.handlers.get(method.as_str()).cloned();
            let sender = link.sender.clone();
            node.spawn_isolated(async move {
                let answer = match (met, handler) {
                    (Err(other), _) => Err(other.into()),
                    (_, Some(handler)) => handler(body).await,
                    (_, None) => Err(Failure(format!("this node does not answer {method}"))),
                };
                let result = Some(match answer {
                    Ok(body) => reply_frame::Result::Body(body),
                    Err(Failure(why)) => reply_frame::Result::Failure(why),
                });
                // A caller that has gone needs no answer.
                let reply = ReplyFrame {
                    id,
                    result,
                    cluster,
                };
                let _ = sender.send(reply.encode_to_vec().into()).await;
                drop(permit);
            });
        }
    }
}
