//! The grace period that clients are told, which is the spaces' and not this gateway's own.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use evershard_cluster::node::Node;
use evershard_protocol::proto::node::Role;
use parking_lot::Mutex;
use tokio::time::sleep;
use tracing::warn;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The longest grace period of any space, so that no client gives up while its character waits.
#[derive(Clone)]
pub struct Grace(Arc<Mutex<Duration>>);

impl Grace {
    /// `own` counts until a space is seen.
    pub fn follow(node: &Node, own: Duration) -> Self {
        let grace = Self(Arc::new(Mutex::new(own)));
        node.spawn(grace.clone().watch(node.clone(), own));
        grace
    }

    pub fn get(&self) -> Duration {
        *self.0.lock()
    }

    async fn watch(self, node: Node, own: Duration) {
        let agreed = BTreeSet::from([Duration::from_millis(own.as_millis() as u64)]);
        let mut reported = BTreeSet::new();
        loop {
            let spaces = node.directory.leases(Role::Space).await.unwrap_or_default();
            let periods = spaces.iter().filter_map(|space| space.grace_ms);
            let periods: BTreeSet<_> = periods.map(Duration::from_millis).collect();
            if let Some(&longest) = periods.last() {
                *self.0.lock() = longest;
                if periods != reported && periods != agreed {
                    warn!(
                        "nodes differ in --grace: this game has {own:?}, and the spaces \
                         {periods:?}; clients are told {longest:?}"
                    );
                }
                reported = periods;
            }
            sleep(CHECK_INTERVAL).await;
        }
    }
}
