//! Hosting from inside a game's own process.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    thread::JoinHandle,
    time::Duration,
};

use anyhow::{Context, anyhow};
use tokio::{runtime::Runtime, sync::oneshot};

use super::{
    browsers::{AllowedOrigins, WebSocketFlags},
    limits::Limits,
    site::SiteFlags,
    standalone::{Plan, Standalone},
    stopping::{after_failure, and_unsaved},
};
use crate::{Game, cli::output};

/// How [`Game::host`] serves. By default: on loopback, at free ports, unannounced, and with a
/// store in memory that is lost when the host stops.
#[derive(Clone)]
#[must_use]
pub struct HostOptions {
    pub(super) data: Option<PathBuf>,
    pub(super) assets: Option<PathBuf>,
    pub(super) spaces: u8,
    pub(super) http: SocketAddr,
    pub(super) listen: SocketAddr,
    pub(super) advertise: Option<String>,
    pub(super) lan: bool,
    pub(super) announce: Option<String>,
    pub(super) announce_to: Option<SocketAddr>,
    pub(super) origins: AllowedOrigins,
    pub(super) fallback: WebSocketFlags,
    pub(super) admin_token: Option<String>,
    pub(super) admin_hosts: Vec<String>,
    pub(super) console_hosts: Vec<String>,
    pub(super) site: SiteFlags,
    pub(super) grace: Duration,
    pub(super) linger: Duration,
    pub(super) limits: Limits,
}

impl Default for HostOptions {
    fn default() -> Self {
        let free_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Self {
            data: None,
            assets: None,
            spaces: 1,
            http: free_port,
            listen: free_port,
            advertise: None,
            lan: false,
            announce: None,
            announce_to: None,
            origins: AllowedOrigins::default(),
            fallback: WebSocketFlags::unproxied(true),
            admin_token: None,
            admin_hosts: Vec::new(),
            console_hosts: Vec::new(),
            site: SiteFlags::default(),
            grace: Duration::from_secs(30),
            linger: Duration::from_secs(60),
            limits: Limits::default(),
        }
    }
}

impl HostOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the store and the admin token in this folder, as `dev --data` does.
    pub fn data(mut self, folder: impl Into<PathBuf>) -> Self {
        self.data = Some(folder.into());
        self
    }

    /// Reads `worlds.csv` and the rest from this folder, in place of the game's own assets.
    pub fn assets(mut self, folder: impl Into<PathBuf>) -> Self {
        self.assets = Some(folder.into());
        self
    }

    /// How many spaces run. The default is 1.
    pub fn spaces(mut self, count: u8) -> Self {
        self.spaces = count;
        self
    }

    /// How long a character stays in its world without a connection. The default is 30 s.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Serves the local network, at this machine's private IPv4 address in place of loopback.
    pub fn lan(mut self) -> Self {
        self.lan = true;
        self
    }

    /// Serves at this address of the machine, for when [`lan`](Self::lan) would choose another.
    pub fn address(mut self, address: IpAddr) -> Self {
        self.http.set_ip(address);
        self.listen.set_ip(address);
        self
    }

    /// Serves HTTP at this port and the gateways at the next two, so that a firewall can name them.
    /// The default, 0, picks free ones.
    pub fn port(mut self, port: u16) -> Self {
        self.http.set_port(port);
        self.listen.set_port(match port {
            0 => 0,
            _ => port.saturating_add(1),
        });
        self
    }

    /// Announces the host under this name, of up to 64 bytes, for `discover` and
    /// [`client::lan`](crate::client::lan) to find. A host on loopback tells only its own machine.
    pub fn announce(mut self, name: impl Into<String>) -> Self {
        self.announce = Some(name.into());
        self
    }

    /// Sends the [announcements](Self::announce) there, in place of a broadcast.
    pub fn announce_to(mut self, address: SocketAddr) -> Self {
        self.announce_to = Some(address);
        self
    }
}

impl fmt::Debug for HostOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostOptions").finish_non_exhaustive()
    }
}

/// A host did not start, failed, or did not save everything as it stopped. The text names the cause.
#[derive(Debug)]
pub struct HostError(anyhow::Error);

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&output::describe(&self.0))
    }
}

impl std::error::Error for HostError {}

/// A server inside this process, from [`Game::host`].
///
/// Dropping it does what [`stop`](Self::stop) does, and blocks until then, so that a game which
/// just returns from `main` has saved.
#[must_use = "dropping a host stops it"]
pub struct Host {
    access: Access,
    /// Its thread stops when this is dropped, which is before `_thread` is.
    running: oneshot::Sender<()>,
    ended: oneshot::Receiver<anyhow::Result<()>>,
    _thread: JoinOnDrop,
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        // Its outcome goes to `ended`, and its panic to the log.
        let _ = self.0.take().map(JoinHandle::join);
    }
}

/// How a host that has started is reached.
struct Access {
    url: String,
    https_url: String,
    admin_token: String,
}

impl Game {
    /// Runs every role inside this process, as `dev` does, and returns once a client can log in.
    ///
    /// The host has threads of its own, so any executor can await this, and a busy game does not
    /// hold it up. It reads no flags, variables or settings file, and handles no signals.
    ///
    /// ```
    /// use evershard::{Game, HostOptions, client::{Account, Connector}};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let host = Game::new("my-game").host(HostOptions::new()).await?;
    /// let client = Connector::new(host.url())?.play(Account::guest(), None).await?;
    /// client.log_out().await?;
    /// host.stop().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn host(&self, options: HostOptions) -> Result<Host, HostError> {
        let plan = Plan::new(self, options).map_err(HostError)?;
        let (report_start, started) = oneshot::channel();
        let (running, stop) = oneshot::channel();
        let (report_end, ended) = oneshot::channel();
        let thread = std::thread::Builder::new()
            .name("evershard-host".into())
            .spawn(move || drop(report_end.send(serve(plan, report_start, stop))))
            .context("cannot start the host's thread")
            .map_err(HostError)?;
        match started.await {
            Ok(access) => Ok(Host {
                access,
                running,
                ended,
                _thread: JoinOnDrop(Some(thread)),
            }),
            Err(_) => Err(outcome(ended)
                .await
                .expect_err("it ended before it started")),
        }
    }
}

/// The runtime is the host's own, so no task or socket outlives this, however it ends.
fn serve(
    plan: Plan,
    started: oneshot::Sender<Access>,
    stop: oneshot::Receiver<()>,
) -> anyhow::Result<()> {
    let runtime = Runtime::new().context("cannot start the host's threads")?;
    runtime.block_on(async {
        let server = Standalone::start(plan).await?;
        let _ = started.send(Access {
            url: server.url.clone(),
            https_url: server.https_url.clone(),
            admin_token: server.admin_token.clone(),
        });
        let cluster = &server.cluster;
        let stopped = tokio::select! {
            biased;
            failure = cluster.failed() => Err(after_failure(failure, cluster.shut_down()).await),
            _ = stop => cluster.shut_down().await,
        };
        and_unsaved(stopped, cluster.check_saved())
    })
}

async fn outcome(ended: oneshot::Receiver<anyhow::Result<()>>) -> Result<(), HostError> {
    let panicked = |_| Err(anyhow!("the host's thread panicked"));
    ended.await.unwrap_or_else(panicked).map_err(HostError)
}

impl Host {
    /// For a [`Connector`](crate::client::Connector), a browser or `ctl` on this machine.
    pub fn url(&self) -> &str {
        &self.access.url
    }

    /// For a [`Connector`](crate::client::Connector) or `ctl` anywhere. It ends in the fingerprint
    /// of the host's certificate, so nobody can stand in for the host.
    pub fn https_url(&self) -> &str {
        &self.access.https_url
    }

    /// What the admin API and the console ask for.
    pub fn admin_token(&self) -> &str {
        &self.access.admin_token
    }

    /// Saves everything and tells the clients. When it returns, the ports and the data folder are
    /// free.
    pub async fn stop(self) -> Result<(), HostError> {
        drop(self.running);
        outcome(self.ended).await
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut host = f.debug_struct("Host");
        host.field("url", &self.url()).finish_non_exhaustive()
    }
}
