//! A whole server in one process, on real sockets: what `dev` and a library host both run.

use std::{num::NonZero, sync::Arc};

use anyhow::{Context, ensure};
use evershard_assets::Assets;
use evershard_client::lan::Announcement;
use evershard_cluster::{
    discovery,
    node::{ClusterSecret, Environment, Node},
};
use evershard_coordinator::{appmgr, dbmgr::SqliteStore};
use evershard_gateway::{game, login};
use evershard_protocol::{
    ids::NodeId,
    proto::{PROTOCOL_VERSION, node::Role},
};
use evershard_space::{GameSpec, Space, TickPool};
use evershard_store::{MemoryStore, Store};
use evershard_transport::{Server, SystemSockets};
use tracing::{info, warn};

use super::{
    announcer::{Announcer, lan_address},
    browsers::renew_certificates,
    data_folder::{DataFolder, new_secret},
    host::HostOptions,
    http::{Health, Http, Probes, has_not_failed},
    local::{LocalCluster, LocalParts},
    pages::Pages,
    readiness::{check, needs, saves},
    script_watch::{self, ScriptWatch},
    site::{Front, Site},
};
use crate::Game;

pub(crate) const DATABASE_FILE: &str = "evershard.db";
const ADMIN_TOKEN_FILE: &str = "admin-token";

/// All that starting needs, free of the [`Game`] that it came from.
pub(super) struct Plan {
    options: HostOptions,
    game_spec: GameSpec,
    assets: Assets,
    pages: Pages,
    announcement: Option<Announcement>,
}

impl Plan {
    pub fn new(game: &Game, mut options: HostOptions) -> anyhow::Result<Self> {
        ensure!(options.spaces > 0, "a host needs at least one space");
        if options.lan {
            for address in [&mut options.http, &mut options.listen] {
                if address.ip().is_loopback() {
                    address.set_ip(lan_address()?);
                }
            }
        }
        let gateways = options.listen.ip();
        let sends_to_loopback =
            options.advertise.is_none() && (gateways.is_loopback() || gateways.is_unspecified());
        ensure!(
            options.announce.is_none() || options.http.ip().is_loopback() || !sends_to_loopback,
            "those who found this host could not reach its gateways at {gateways}: \
             listen on an address of the network, or give --advertise"
        );
        let game_spec = GameSpec {
            grace: options.grace,
            ..game.game_spec(options.assets.as_deref())?
        };
        (game_spec.warnings().iter()).for_each(|warning| warn!("{warning}"));
        Ok(Self {
            game_spec,
            assets: game.assets_in(options.assets.as_deref()),
            pages: Pages::new(game.page.as_ref())?,
            announcement: options.announce.clone().map(|name| Announcement {
                evershard: PROTOCOL_VERSION,
                name,
                game: game.name.clone(),
                version: game.version.clone(),
                port: 0,
                players: 0,
            }),
            options,
        })
    }
}

/// The running server. Its HTTP side, and whatever a failed start began, end with the runtime.
pub(super) struct Standalone {
    pub url: String,
    pub https_url: String,
    pub console_url: Option<String>,
    pub admin_token: String,
    pub cluster: LocalCluster,
    _data: Option<DataFolder>,
}

impl Standalone {
    /// Returns once a client can log in.
    pub async fn start(plan: Plan) -> anyhow::Result<Self> {
        let options = plan.options;
        let data = options.data.as_deref().map(DataFolder::open).transpose()?;
        let mut http = Http::bind(options.http, options.advertise.as_deref()).await?;
        let site = Site::bind(options.site, &mut http, data.as_ref()).await?;
        let is_on_network = !http.address.ip().is_loopback();
        let announcer = match plan.announcement {
            Some(said) => {
                let port = http.address.port();
                let said = Announcement { port, ..said };
                Some(Announcer::bind(said, http.address.ip(), options.announce_to).await?)
            }
            None => None,
        };
        let admin_token = match (options.admin_token, &data) {
            (Some(token), _) => token,
            (None, Some(data)) => data.secret(ADMIN_TOKEN_FILE).inspect(|_| {
                let file = data.file(ADMIN_TOKEN_FILE);
                info!("the admin token is in {}", file.display());
            })?,
            (None, None) => new_secret(),
        };
        let (secret, store): (_, Arc<dyn Store>) = match &data {
            Some(data) => (
                data.secret("cluster-secret")?,
                Arc::new(SqliteStore::open(data.file(DATABASE_FILE)).await?),
            ),
            None => (new_secret(), Arc::new(MemoryStore::default())),
        };
        let environment = Environment::in_process(ClusterSecret::new(secret.as_bytes()));
        let maps = plan.game_spec.maps.list().clone();
        let origins = options.origins.and_own(&http.url, options.listen);
        let for_browsers = |node: &Node, role, server: Server| {
            renew_certificates(node, &server)?;
            let server = server.allowing(origins.clone());
            let server = server.limiting(options.limits.addresses.clone());
            // A browser takes no WebSocket by a hash, but may have accepted the page's certificate.
            let identity = is_on_network.then(|| site.identity());
            (options.fallback.of(role)?).apply(server, options.listen.port() == 0, None, identity)
        };
        let parts = LocalParts {
            environment,
            sockets: Arc::new(SystemSockets),
            store,
            pool: TickPool::threads(std::thread::available_parallelism().map_or(1, NonZero::get))
                .context("cannot start the tick threads")?,
            game_spec: plan.game_spec,
            spaces: options.spaces.into(),
            listen: options.listen,
            login: login::Settings {
                advertise: options.advertise.clone(),
                ..options.limits.login
            },
            game: game::Settings {
                advertise: options.advertise,
                ..options.limits.game
            },
            appmgr: appmgr::Settings {
                admin_token: Some(admin_token.clone()),
                admin_hosts: options.admin_hosts,
                empty_world_linger: options.linger,
                ..Default::default()
            },
        };
        let cluster = LocalCluster::start_equipped(parts, for_browsers).await?;
        let appmgr = cluster.appmgr.node();
        let memory_file = (data.as_ref()).map(|data| data.file(script_watch::MEMORY_FILE));
        ScriptWatch::start(appmgr, plan.assets, maps, memory_file).await;

        let (url, https_url, console_url) =
            (http.url.clone(), site.https_url(), site.console_url());
        let routes = discovery::share_with(origins, cluster.appmgr.http());
        // The dbmgr is the last to stop.
        let node = cluster.dbmgr.node();
        let front = Front {
            addresses: options.limits.addresses,
            console_hosts: options.console_hosts,
            upgrades_pages: true,
        };
        let routes = site.serve(
            node,
            front,
            cluster.appmgr.http(),
            plan.pages.behind(routes),
        );
        http.serve(node, routes, probes(&cluster));
        if let Some(announcer) = announcer {
            announcer.start(appmgr);
        }
        Ok(Self {
            url,
            https_url,
            console_url,
            admin_token,
            cluster,
            _data: data,
        })
    }

    pub fn node(&self) -> NodeId {
        self.cluster.appmgr.node().id()
    }
}

fn probes(cluster: &LocalCluster) -> Probes {
    let (nodes, spaces) = (cluster.nodes.clone(), cluster.spaces.clone());
    let (node, login) = (cluster.dbmgr.node().clone(), cluster.login.clone());
    Probes::ready_if(move || readiness(node.clone(), login.clone(), spaces.clone()))
        .alive_if(move || nodes.iter().try_for_each(has_not_failed))
}

async fn readiness(node: Node, login: login::Login, spaces: Vec<Space>) -> Health {
    check(login.is_open(), "this server is stopping")?;
    needs(&node, &[Role::Dbmgr]).await?;
    let ticks = spaces.iter().any(Space::is_healthy);
    check(ticks, "a world's tick does not end")?;
    spaces.iter().try_for_each(saves)
}
