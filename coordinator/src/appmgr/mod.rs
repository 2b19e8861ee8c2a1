//! appmgr: places worlds on spaces, notices dead spaces, and serves discovery, the admin API and
//! the console.
//!
//! Every decision is a compare-and-set in the store. What it keeps in memory only saves work or
//! spreads load, so any number can run, and any can be killed.

mod account_calls;
mod actors;
mod admin;
mod autoscaling;
mod balance;
mod closing;
mod companions;
mod eviction;
mod failover;
mod finding;
mod history;
mod layouts;
mod loading;
mod map_check;
mod map_index;
mod map_versions;
mod metrics;
mod migration;
mod moves;
mod placement;
mod plugins;
mod rebalancing;
mod recent_worlds;
mod reconcile;
mod regions;
mod requirements;
mod settings;
mod spaces;
mod stored;
#[cfg(test)]
mod tests;

use std::{future::ready, sync::Arc};

pub use admin::TOOL_HEADER;
use autoscaling::Autoscaler;
use evershard_assets::MapList;
use evershard_cluster::{discovery::Gateways, link::LinkError, node::Node};
use evershard_protocol::proto::{
    fleet::ListMoves,
    login::Gateway,
    node::{Lease, Offer, Role},
};
use placement::Placement;
use plugins::Plugins;
pub use settings::Settings;

/// A running appmgr. It serves until its node is killed.
#[derive(Clone)]
pub struct Appmgr {
    node: Node,
    logins: Gateways,
    http: axum::Router,
}

impl Appmgr {
    /// The node that it runs as.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// `GET /login` and `GET /game`, which say which gateway to dial, the admin API under `/admin`,
    /// the console under `/console`, and with a fleet, `POST /autoscale`.
    pub fn http(&self) -> axum::Router {
        self.http.clone()
    }

    /// What `GET /login` answers, or `None` if no login is running.
    pub async fn least_loaded_login(&self) -> Option<Gateway> {
        Some(self.logins.choose().await.ok()?.best)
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
    let (migrator, seat_finder) = (placement.clone(), placement.clone());
    let (actor_finder, move_lister) = (placement.clone(), placement.clone());
    let autoscaler = Autoscaler::start(placement.clone(), &settings);
    let address = account_calls::router(&placement)
        .on(move |request| actor_finder.clone().answer_find_actor(request))
        .on(move |request| migrator.clone().answer_migrate(request))
        .on(move |request| finder.clone().answer_find(request))
        .on(move |request| seat_finder.clone().answer_find_seat(request))
        .on(move |request| locator.clone().answer_locate(request))
        .on(move |request| changer.clone().answer_change(request))
        .on(move |_: ListMoves| ready(Ok(move_lister.moves.own())))
        .on(move |request| autoscaler.clone().answer_size(request))
        .listen(&node)
        .await?;
    node.keep_lease(move || Lease {
        address: address.clone(),
        offer: Some(offer.clone()),
        ..Lease::default()
    })
    .await;
    reconcile::start(placement.clone(), &settings);
    actors::start(placement.clone());
    failover::start(placement.clone());
    map_check::start(placement.clone());
    if settings.rebalance {
        let floor = f64::from(settings.rebalance_above) / 100.0;
        rebalancing::start(placement.clone(), floor);
    }
    let webhook = |fleet| autoscaling::webhook::route(placement.clone(), fleet);
    let webhook = settings.fleet.clone().map(webhook).unwrap_or_default();
    let logins = Gateways::new(&node, Role::Login);
    let http = admin::routes(placement, plugins, &settings)
        .merge(webhook)
        .route("/login", logins.route())
        .route("/game", Gateways::new(&node, Role::Game).route());
    Ok(Appmgr { node, logins, http })
}
