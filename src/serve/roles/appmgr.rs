//! `appmgr`

use std::future::{pending, ready};

use clap::Args;
use evershard_coordinator::appmgr;
use evershard_protocol::proto::node::Role;
use evershard_transport::AddressRange;
use tracing::{info, warn};

use super::process::{NodeFlags, Process};
use crate::{
    Game,
    serve::{
        clients::AllowedOrigins,
        pages::Pages,
        site::{Policy, Site, SiteFlags},
    },
};

#[derive(Args)]
#[command(mut_arg("http", |flag| flag.default_value("127.0.0.1:7450")))]
pub(crate) struct Options {
    #[command(flatten)]
    node: NodeFlags,
    #[command(flatten)]
    settings: appmgr::Settings,
    #[command(flatten)]
    site: SiteFlags,
    /// Addresses and ranges of the TLS proxies, besides loopback, that may reach the admin API
    /// over plain HTTP
    #[arg(long, value_delimiter = ',', value_name = "RANGES")]
    trusted_proxies: Vec<AddressRange>,
    #[command(flatten)]
    origins: AllowedOrigins,
}

pub(crate) async fn run(game: &Game, options: Options, json: bool) -> anyhow::Result<()> {
    let (process, mut http) = Process::bind(Role::Appmgr, &options.node).await?;
    let (flags, mut settings) = (options.node.server, options.settings);
    let maps = game.game_spec(flags.assets.as_deref())?.maps.list().clone();
    let pages = Pages::new(game.page.as_ref())?;
    if settings.admin_token.as_ref().is_none_or(String::is_empty) {
        warn!("without EVERSHARD_ADMIN_TOKEN, every admin request is refused");
    }
    let site = Site::bind(options.site, &mut http, None).await?;
    let (url, console) = (site.https_url(), site.console_url());
    info!(console, "operators on other machines use {url}");
    // Unlike `dev`, it sends no page to HTTPS: a proxy that it was not told of may be serving them.
    let advertise = flags.advertise.as_ref();
    let policy = Policy::new(
        options.trusted_proxies,
        &mut settings.admin_hosts,
        advertise,
    );
    let appmgr = appmgr::start(process.node.clone(), maps, settings).await?;
    let origins = options.origins.or_loopback();
    let routes = site.serve(&process.node, &appmgr, pages, origins, policy);
    process.serve(http, routes, appmgr, json)?;
    process.run(pending(), ready(Ok(()))).await
}
