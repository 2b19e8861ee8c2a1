//! appmgr: places worlds on spaces, notices dead spaces, and serves discovery, the admin API and
//! the console.
//!
//! Every decision is a compare-and-set in the store. What it keeps in memory only saves work or
//! spreads load, so any number can run, and any can be killed.

mod admin;
mod balance;
mod closing;
mod discovery;
mod finding;
mod fitness;
mod history;
mod load_rate;
mod map_check;
mod map_index;
mod metrics;
mod migration;
mod openings;
mod placement;
mod plugins;
mod reconcile;
mod rescue;
mod seats;
mod settings;
mod spaces;
#[cfg(test)]
mod tests;
mod versions;

use std::sync::Arc;

pub use admin::TOOL_HEADER;
use discovery::Discovery;
use evershard_assets::MapList;
use evershard_cluster::{calls::Router, link::LinkError, node::Node};
use evershard_protocol::proto::{
    login::Gateway,
    node::{Lease, Offer},
};
use placement::Placement;
use plugins::Plugins;
pub use settings::Settings;

/// A running appmgr. It serves until its node is killed.
#[derive(Clone)]
pub struct Appmgr {
    node: Node,
    discovery: Arc<Discovery>,
    admin: Arc<admin::Admin>,
}

impl Appmgr {
    /// The node that it runs as.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// `GET /login`, the admin API under `/admin`, and the console under `/console`.
    pub fn http(&self) -> axum::Router {
        discovery::routes(self.discovery.clone()).merge(admin::routes(self.admin.clone()))
    }

    /// What `GET /login` answers, or `None` if no login is running.
    pub async fn least_loaded_login(&self) -> Option<Gateway> {
        self.discovery.least_loaded().await.ok()
    }
}

/// Starts answering calls and reconciling, and publishes the node's lease.
pub async fn start(node: Node, maps: MapList, settings: Settings) -> Result<Appmgr, LinkError> {
    let offer = Offer {
        versions: maps.versions().collect(),
        ..Offer::default()
    };
    let placement = Arc::new(Placement::new(&node, &maps, &settings));
    let plugins = Arc::new(Plugins::new(placement.clone()));
    let (finder, locator, changer) = (placement.clone(), placement.clone(), plugins.clone());
    let (migrator, usher) = (placement.clone(), placement.clone());
    let address = Router::default()
        .on(move |request| migrator.clone().answer_migrate(request))
        .on(move |request| finder.clone().answer_find(request))
        .on(move |request| usher.clone().answer_find_seat(request))
        .on(move |request| locator.clone().answer_locate(request))
        .on(move |request| changer.clone().answer_change(request))
        .listen(&node)
        .await?;
    node.keep_lease(move || Lease {
        address: address.clone(),
        offer: Some(offer.clone()),
        ..Lease::default()
    })
    .await;
    reconcile::start(placement.clone(), &settings);
    rescue::start(placement.clone());
    map_check::start(placement.clone());
    Ok(Appmgr {
        discovery: Arc::new(Discovery::new(&node)),
        admin: Arc::new(admin::Admin::new(placement, plugins, &settings)),
        node,
    })
}
