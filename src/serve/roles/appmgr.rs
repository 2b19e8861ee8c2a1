//! `appmgr`

use std::future::{pending, ready};

use clap::Args;
use evershard_cluster::discovery;
use evershard_coordinator::appmgr;
use evershard_protocol::proto::node::Role;
use evershard_transport::{AddressLimits, AddressRange};
use tracing::{info, warn};

use super::process::{Membership, Process};
use crate::{
    Game,
    serve::{
        browsers::AllowedOrigins,
        flags::{AdminHosts, Linger},
        http::Probes,
        pages::Pages,
        readiness::needs,
        site::{Front, Site, SiteFlags},
    },
};

#[derive(Args)]
#[command(mut_arg("http", |flag| flag.default_value("127.0.0.1:7450")))]
pub(crate) struct Options {
    #[command(flatten)]
    membership: Membership,
    /// The admin API's token [default: none, and every admin request is refused]
    #[arg(long, value_name = "TOKEN")]
    admin_token: Option<String>,
    #[command(flatten)]
    hosts: AdminHosts,
    #[command(flatten)]
    site: SiteFlags,
    /// Addresses and ranges of the TLS proxies, besides loopback, that may reach the admin API
    /// over plain HTTP
    #[arg(long, value_delimiter = ',', value_name = "RANGES")]
    trusted_proxies: Vec<AddressRange>,
    #[command(flatten)]
    worlds: Linger,
    #[command(flatten)]
    origins: AllowedOrigins,
}

pub(crate) async fn run(game: &Game, options: Options, json: bool) -> anyhow::Result<()> {
    let mut process = Process::join(Role::Appmgr, &options.membership).await?;
    let game_spec = game.game_spec(options.membership.folder.assets.as_deref())?;
    let pages = Pages::new(game.page.as_ref())?;
    if options.admin_token.as_ref().is_none_or(String::is_empty) {
        warn!("without EVERSHARD_ADMIN_TOKEN, every admin request is refused");
    }
    let site = Site::bind(options.site, process.http()?, None).await?;
    let (url, console) = (site.https_url(), site.console_url());
    info!(console, "operators on other machines use {url}");
    let front = Front {
        addresses: AddressLimits {
            proxies: options.trusted_proxies,
            ..AddressLimits::default()
        },
        console_hosts: (options.hosts).without_advertised(&options.membership.addresses),
        // A proxy that it has not been told of may be serving them over HTTPS.
        upgrades_pages: false,
    };
    let settings = appmgr::Settings {
        admin_token: options.admin_token,
        admin_hosts: options.hosts.with_advertised(&options.membership.addresses),
        empty_world_linger: options.worlds.linger,
        ..Default::default()
    };
    let node = process.node.clone();
    let appmgr = appmgr::start(node.clone(), game_spec.maps.list().clone(), settings).await?;
    let probes = Probes::ready_if(move || {
        let node = node.clone();
        async move { needs(&node, &[Role::Dbmgr]).await }
    });
    let routes = discovery::share_with(options.origins.or_loopback(), appmgr.http());
    let routes = site.serve(&process.node, front, appmgr.http(), pages.behind(routes));
    process.open(routes, probes, json)?;
    process.run(pending(), ready(Ok(()))).await
}
