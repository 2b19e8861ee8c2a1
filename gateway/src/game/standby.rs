//! The other gateway that each client is told of, so that it need not ask when this one dies.

use std::{sync::Arc, time::Duration};

use evershard_cluster::{discovery::Gateways, node::Node};
use evershard_protocol::{
    Random,
    proto::{login::Gateway, node::Role},
};
use parking_lot::Mutex;
use tokio::time::sleep;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The other game gateways that take clients, as the directory last listed them.
pub struct Standbys {
    open: Arc<Mutex<Vec<Gateway>>>,
    random: Random,
}

impl Standbys {
    pub fn follow(node: &Node) -> Self {
        let (open, others) = (Arc::<Mutex<_>>::default(), Gateways::new(node, Role::Game));
        let listed = open.clone();
        node.spawn(async move {
            loop {
                if let Ok(leases) = others.open().await {
                    *listed.lock() = Vec::from_iter(leases.into_iter().filter_map(|it| it.gateway));
                }
                sleep(CHECK_INTERVAL).await;
            }
        });
        let random = node.random.fork();
        Self { open, random }
    }

    /// `last` while that is open. Otherwise one at random, so that this gateway's clients would
    /// spread over all the others.
    pub fn choose(&self, last: Option<&Gateway>) -> Option<Gateway> {
        let open = self.open.lock();
        let any = || open.get(self.random.below(open.len() as u64) as usize);
        last.filter(|it| open.contains(it)).or_else(any).cloned()
    }
}
