//! A whole server in one process, on real sockets: what `dev` and a library host both run.

use std::{net::SocketAddr, num::NonZero, path::PathBuf, sync::Arc};

use anyhow::{Context, ensure};
use clap::{Args, value_parser};
use evershard_assets::Assets;
use evershard_client::lan::Announcement;
use evershard_cluster::node::{ClusterSecret, Environment, Node};
use evershard_coordinator::{appmgr, dbmgr::SqliteStore};
use evershard_gateway::{game, login};
use evershard_protocol::{Random, proto::PROTOCOL_VERSION};
use evershard_space::{GameSpec, TickPool};
use evershard_store::{MemoryStore, Store};
use evershard_transport::{Clock, Renewal, Server, SystemSockets, http_client::is_loopback};
use tracing::{info, warn};

use super::{
    clients::{ClientFlags, WebSocketPort},
    data_folder::{ADMIN_TOKEN_FILE, CLUSTER_SECRET_FILE, DATABASE_FILE, DataFolder, SCRIPTS_FILE},
    flags::{ServerFlags, address},
    http::Http,
    lan::{LanBroadcaster, lan_address},
    local::{LocalCluster, LocalParts},
    migration,
    pages::Pages,
    site::{Policy, Site, SiteFlags},
    source_watch::{self, SourceWatch},
    stopping::{after_failure, and_unsaved},
};
use crate::{
    Game,
    succession::{Build, Leader, LoggedStore, Peer, Port, Roster, SharedSettings, Takeover},
};

/// The settings of every role, and those of the process that holds them. The defaults are those of a
/// library host, some of which `dev` replaces.
#[derive(Args, Clone)]
pub(super) struct Settings {
    /// Where to keep the database and the admin token
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// How many spaces to run
    #[arg(long, default_value = "1", value_parser = value_parser!(u8).range(1..), value_name = "N")]
    pub spaces: u8,
    #[command(flatten)]
    pub server: ServerFlags,
    /// Serve the local network: this machine's private address replaces loopback in --http and --listen
    #[arg(long)]
    pub lan: bool,
    /// Announce this server under a name, for `discover` to find
    #[arg(long, value_name = "NAME")]
    pub announce: Option<String>,
    /// Where announcements go [default: UDP port 7449 of everyone on the network of --http]
    #[arg(long, value_parser = address, value_name = "ADDR")]
    pub announce_to: Option<SocketAddr>,
    /// Let players who ask for it keep a copy of the game, and take over when this host is gone. It
    /// then takes guests only, and needs the third UDP port from --listen
    #[arg(long)]
    pub successors: bool,
    /// Start from the data folder even though its game may have gone on under another host
    #[arg(long)]
    pub fork: bool,
    #[command(flatten)]
    pub clients: ClientFlags,
    #[command(flatten)]
    site: SiteFlags,
    #[command(flatten)]
    pub appmgr: appmgr::Settings,
    #[command(flatten)]
    login: login::Settings,
    #[command(flatten)]
    pub game: game::Settings,
}

impl Settings {
    /// Checks the addresses, and hands each role the flags that the roles share.
    fn resolve(&mut self) -> anyhow::Result<()> {
        ensure!(self.spaces > 0, "a host needs at least one space");
        let login = &self.login;
        let has_accounts = login.accounts_url.is_some() || login.jwt_keys_url.is_some();
        ensure!(
            !self.successors
                || !(has_accounts
                    || login.registration == Some(true)
                    || login.guests == Some(false)),
            "a host with --successors takes guests only, so it cannot have --accounts-url, \
             --jwt-keys-url, --registration true or --guests false"
        );
        let ServerFlags {
            http,
            listen,
            advertise,
            ..
        } = &mut self.server;
        ensure!(
            advertise.as_ref().is_none_or(|it| it.port.is_none()),
            "dev has two gateways, so its --advertise is a host without a port"
        );
        for address in [&mut *http, &mut *listen] {
            if self.lan && address.ip().is_loopback() {
                address.set_ip(lan_address()?);
            }
        }
        let gateways = listen.ip();
        let sends_to_loopback =
            advertise.is_none() && (gateways.is_loopback() || gateways.is_unspecified());
        ensure!(
            self.announce.is_none() || http.ip().is_loopback() || !sends_to_loopback,
            "those who found this host could not reach its gateways at {gateways}: \
             listen on an address of the network, or give --advertise"
        );
        (self.login.advertise, self.game.advertise) = (advertise.clone(), advertise.clone());
        if let Some(max) = self.clients.max_connections {
            (self.login.max_connections, self.game.max_connections) = (max, max);
        }
        Ok(())
    }
}

/// All that starting needs, without the [`Game`] that it came from, so that another thread can start it.
#[derive(Clone)]
pub(super) struct Plan {
    pub settings: Settings,
    game_spec: GameSpec,
    assets: Assets,
    pages: Pages,
    /// Its name, port and id are yet to be set.
    announcement: Announcement,
}

impl Plan {
    pub fn new(game: &Game, mut settings: Settings) -> anyhow::Result<Self> {
        settings.resolve()?;
        let folder = settings.server.assets.as_deref();
        let game_spec = game.game_spec(folder)?;
        (game_spec.warnings().iter()).for_each(|warning| warn!("{warning}"));
        Ok(Self {
            game_spec,
            assets: game.assets_in(folder),
            pages: Pages::new(game.page.as_ref())?,
            announcement: Announcement {
                evershard: PROTOCOL_VERSION,
                name: String::new(),
                game: game.name.clone(),
                version: game.version.clone(),
                port: 0,
                players: 0,
                id: None,
            },
            settings,
        })
    }

    pub fn build(&self) -> Build {
        Build::of(&self.game_spec, source_watch::texts(&self.assets))
    }
}

/// How a host that can migrate begins its term.
pub(super) struct Term {
    pub port: Arc<Port>,
    pub build: Build,
    pub takeover: Takeover<SqliteStore>,
    /// A successor's game gateway, which clients are dialling already.
    pub game_server: Option<Server>,
}

impl Term {
    async fn first(plan: &Plan, data: Option<&DataFolder>) -> anyhow::Result<Self> {
        let settings = &plan.settings;
        let store = match data {
            Some(data) => SqliteStore::open(data.file(DATABASE_FILE)).await?,
            None => SqliteStore::in_memory().await?,
        };
        let shared = SharedSettings {
            secret: new_secret(),
            id: new_secret()[..16].into(),
            announce: settings.announce.clone(),
            announce_to: settings.announce_to.map(|it| it.to_string()),
            grace_ms: settings.game.grace.as_millis() as u64,
            origins: Vec::new(),
        };
        Ok(Self {
            port: migration::bind_port(settings.server.listen, settings.server.advertise.clone())?,
            build: plan.build(),
            takeover: Takeover::first(store.into(), shared, Clock::system()),
            game_server: None,
        })
    }
}

/// How a server that has started is reached.
#[derive(Clone, PartialEq)]
pub(super) struct Access {
    pub url: String,
    /// Whether `url` is for other machines too.
    pub is_on_network: bool,
    pub https_url: String,
    pub console_url: Option<String>,
    pub admin_token: String,
}

impl Access {
    /// For players: across a network, the one that proves who the host is.
    pub fn public_url(&self) -> &str {
        match self.is_on_network {
            true => &self.https_url,
            false => &self.url,
        }
    }
}

/// The running server. Its HTTP side, and whatever a failed start began, end with the runtime.
pub(super) struct Standalone {
    pub access: Access,
    pub cluster: Arc<LocalCluster>,
    _data: Option<Arc<DataFolder>>,
}

impl Standalone {
    /// Returns once a client can log in.
    pub async fn start(plan: Plan) -> anyhow::Result<Self> {
        let settings = &plan.settings;
        let data = settings.data.as_deref().map(DataFolder::open).transpose()?;
        if let Some(data) = &data {
            migration::check_latest(data, settings.fork).await?;
        }
        let term = match settings.successors {
            true => Some(Term::first(&plan, data.as_ref()).await?),
            false => None,
        };
        Self::start_in(plan, data.map(Arc::new), term, |_| ()).await
    }

    /// `on_bound` is called before the first client is served.
    pub async fn start_in(
        plan: Plan,
        folder: Option<Arc<DataFolder>>,
        mut term: Option<Term>,
        on_bound: impl FnOnce(&Access),
    ) -> anyhow::Result<Self> {
        let (mut settings, data) = (plan.settings, folder.as_deref());
        let game_server = term.as_mut().and_then(|term| term.game_server.take());
        let is_inherited = game_server.is_some();
        let (listen, advertise) = (settings.server.listen, settings.server.advertise.as_ref());
        let mut http = Http::bind(settings.server.http, advertise).await?;
        let site = Site::bind(settings.site, &mut http, data).await?;
        let (ip, port) = (http.address.ip(), http.address.port());
        let mut broadcaster = None;
        if let Some(name) = settings.announce {
            let announcement = Announcement {
                name,
                port,
                id: term.as_ref().map(|it| it.takeover.shared.id.clone()),
                ..plan.announcement
            };
            match LanBroadcaster::bind(announcement, ip, settings.announce_to).await {
                // Its players are waiting, and need no announcement.
                Err(error) if is_inherited => warn!("{error:#}"),
                bound => broadcaster = Some(bound?),
            }
        }
        let access = Access {
            url: http.url.clone(),
            is_on_network: !is_loopback(&http.host.to_string()),
            https_url: site.https_url(),
            console_url: site.console_url(),
            admin_token: admin_token(settings.appmgr.admin_token, data)?,
        };
        settings.appmgr.admin_token = Some(access.admin_token.clone());
        let proxies = settings.clients.trusted_proxies.clone();
        let mut policy = Policy::new(proxies, &mut settings.appmgr.admin_hosts, advertise);
        policy.upgrades_pages = true;

        let mut origins = settings.clients.origins.and_own(&http, listen);
        let (mut clock, mut leader) = (Clock::system(), None);
        let (secret, store): (_, Arc<dyn Store>) = match (term, data) {
            (Some(mut term), _) => {
                let Takeover { shared, .. } = &mut term.takeover;
                origins = migration::share_origins(shared, &origins);
                let (secret, folder) = (shared.secret.clone(), folder.clone());
                clock = term.takeover.clock.clone();
                let remember = move |peers: &[Peer]| {
                    (folder.iter()).for_each(|data| migration::remember(data, peers));
                };
                let url = access.public_url().to_owned();
                let new = Leader::new(
                    term.port,
                    term.build,
                    term.takeover,
                    url,
                    Box::new(remember),
                );
                (secret, Arc::new(LoggedStore(leader.insert(new).clone())))
            }
            (None, Some(data)) => (
                data.secret(CLUSTER_SECRET_FILE, || Ok(new_secret()))?,
                Arc::new(SqliteStore::open(data.file(DATABASE_FILE)).await?),
            ),
            (None, None) => (new_secret(), Arc::new(MemoryStore::default())),
        };
        let maps = plan.game_spec.maps.list().clone();
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let parts = LocalParts {
            environment: Environment {
                clock,
                ..Environment::in_process(ClusterSecret::new(secret.as_bytes()))
            },
            sockets: Arc::new(SystemSockets),
            store,
            pool: TickPool::threads(cores).context("cannot start the tick threads")?,
            game_spec: GameSpec {
                grace: settings.game.grace,
                ..plan.game_spec
            },
            spaces: settings.spaces.into(),
            listen,
            login: settings.login,
            game: settings.game,
            appmgr: settings.appmgr,
            leader,
            game_server: game_server.map(|server| server.allowing(origins.clone())),
        };
        let configure_gateway = |node: &Node, role, server: Server| {
            node.spawn(Renewal::start(server.identity(), node.clock.clone())?.run());
            // A browser cannot verify a WebSocket by a hash, but may have accepted the page's certificate.
            let identity = (!ip.is_loopback()).then(|| site.identity.clone());
            let flags = settings.clients.for_role(role)?;
            flags.apply(
                server,
                origins.clone(),
                WebSocketPort::Beside(listen),
                identity,
            )
        };
        on_bound(&access);
        let cluster = Arc::new(LocalCluster::start(parts, configure_gateway).await?);

        // HTTP runs on the dbmgr's node, which is the last to stop.
        let (appmgr, dbmgr) = (cluster.appmgr.node(), cluster.dbmgr.node());
        let scripts_file = data.map(|data| data.file(SCRIPTS_FILE));
        SourceWatch::start(appmgr, plan.assets, maps, scripts_file, is_inherited).await;
        let routes = site.serve(dbmgr, &cluster.appmgr, plan.pages, origins, policy);
        let routes = routes.merge(migration::routes(cluster.leader.as_deref()));
        http.serve(dbmgr, routes, cluster.clone());
        if let Some(broadcaster) = broadcaster {
            appmgr.spawn(broadcaster.run(appmgr.clone()));
        }
        Ok(Self {
            access,
            cluster,
            _data: folder,
        })
    }

    /// Serves until `stopped`, which shuts the cluster down, has ended. If the game goes on under
    /// another host before that, it stops and returns that one's roster.
    pub async fn run(
        &self,
        stopped: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<Option<Roster>> {
        let cluster = &self.cluster;
        tokio::select! {
            biased;
            roster = cluster.superseded() => cluster.shut_down().await.map(|()| Some(roster)),
            stopped = stopped => and_unsaved(stopped, cluster.check_saved()).map(|()| None),
        }
    }

    /// As [`Self::run`], until `stop` or a node's failure.
    pub async fn run_until(&self, stop: impl Future) -> anyhow::Result<Option<Roster>> {
        let cluster = &self.cluster;
        self.run(async {
            tokio::select! {
                biased;
                failure = cluster.failed() => Err(after_failure(failure, cluster.shut_down()).await),
                _ = stop => cluster.shut_down().await,
            }
        })
        .await
    }
}

/// The token that was given, or else the data folder's, or else a new one.
fn admin_token(given: Option<String>, data: Option<&DataFolder>) -> anyhow::Result<String> {
    match (given, data) {
        (Some(token), _) if !token.is_empty() => Ok(token),
        (_, Some(data)) => {
            info!(
                "the admin token is in {}",
                data.file(ADMIN_TOKEN_FILE).display()
            );
            data.secret(ADMIN_TOKEN_FILE, || Ok(new_secret()))
        }
        (_, None) => Ok(new_secret()),
    }
}

fn new_secret() -> String {
    hex::encode(Random::from_system().bytes::<32>())
}
