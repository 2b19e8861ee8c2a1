//! Starts a space, and lists the calls that it answers.

use std::{sync::atomic::Ordering, time::Duration};

use evershard_cluster::{calls::Router, link::LinkError, node::Node};
use evershard_kernel::GameSpec;
use evershard_protocol::proto::node::Lease;

use crate::{Space, TickPool, actors, broadcasts, calls, drain, handover, hosting, load, relay};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(500);

/// An extension of the catalog, by which a feature answers calls from other nodes.
pub struct Routes(pub fn(Router, &Space) -> Router);

impl Space {
    /// Listens, and publishes the node's lease. Worlds come when appmgr places them.
    pub async fn start(node: Node, game: GameSpec, pool: TickPool) -> Result<Self, LinkError> {
        let started = Self::new(node.clone(), game, pool);
        let address = started.router().listen(&node).await?;
        started.address.lock().clone_from(&address);
        node.spawn(started.clone().sample_metrics());
        node.spawn(actors::audit::run(started.clone()));
        let (space, offer) = (started.clone(), started.game.offer());
        let lease = move || Lease {
            draining: space.is_draining(),
            failing: space.stalls.is_failing(),
            offer: Some(offer.clone()),
            grace_ms: Some(space.game.grace.as_millis() as u64),
            address: address.clone(),
            load: space.player_count(),
            tick_load: space.tick_load(),
            tick_threads: space.pool.threads as u32,
            in_fleet: space.is_in_fleet.load(Ordering::Relaxed),
            ..Lease::default()
        };
        node.keep_lease(lease).await;
        Ok(started)
    }

    /// Makes a handler for [`Router::on`] of a function that takes the space.
    pub fn bind<C, F>(&self, handler: fn(Self, C) -> F) -> impl Fn(C) -> F + use<C, F> {
        let space = self.clone();
        move |call| handler(space.clone(), call)
    }

    fn router(&self) -> Router {
        let space = self.clone();
        let own = Router::default()
            .on(self.bind(hosting::host))
            .on(self.bind(handover::begin))
            .on(self.bind(drain::answer))
            .on(self.bind(drain::retire))
            .on(self.bind(load::report))
            .on(self.bind(calls::kick_player))
            .on(self.bind(calls::stop_world))
            .on(self.bind(calls::report_worlds))
            .on(self.bind(calls::check_plugin_change))
            .on(self.bind(calls::sync_plugins))
            .on(self.bind(broadcasts::receive))
            .on(self.bind(actors::serving::nudge))
            .on(self.bind(actors::serving::ask))
            .on(self.bind(actors::serving::read))
            .on(self.bind(actors::audit::announce_rules))
            .on_relay(move |link| space.node.spawn(relay::serve(space.clone(), link)));
        (self.game.catalog.extensions()).fold(own, |router, Routes(add)| add(router, self))
    }

    /// The maxima are labelled by space, because those of one process cannot be added.
    async fn sample_metrics(self) {
        let (metrics, label) = (&self.metrics, [("space", self.node.id().0)]);
        loop {
            (metrics.commit_age.get_or_create(&label)).set(self.commit_age().as_secs_f64());
            (metrics.relay_queue.get_or_create(&label)).set(self.gateways.longest_queue() as i64);
            let utilisation = self.tick_load() / self.pool.threads.max(1) as f64;
            metrics.utilisation.get_or_create(&label).set(utilisation);
            tokio::time::sleep(SAMPLE_INTERVAL).await;
        }
    }
}
