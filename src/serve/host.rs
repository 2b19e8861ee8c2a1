//! Hosting from inside a game's own process.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    thread::JoinHandle,
    time::Duration,
};

use anyhow::{Context, anyhow};
use evershard_cluster::settings::defaults;
use tokio::{runtime::Runtime, sync::oneshot};

use super::{
    migration::Moved,
    standalone::{Access, Plan, Settings, Standalone},
};
use crate::{Game, cli::output};

/// How [`Game::host`] serves. By default: on loopback, at free ports, unannounced, and with a
/// store in memory that is lost when the host stops.
#[derive(Clone)]
#[must_use]
pub struct HostOptions(pub(super) Settings);

impl Default for HostOptions {
    fn default() -> Self {
        Self(defaults())
    }
}

impl HostOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the store and the admin token in this folder, as `dev --data` does.
    pub fn data(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.data = Some(folder.into());
        self
    }

    /// Reads `worlds.csv` and the rest from this folder, in place of the game's own assets.
    pub fn assets(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.server.assets = Some(folder.into());
        self
    }

    /// How many spaces run. The default is 1.
    pub fn spaces(mut self, count: u8) -> Self {
        self.0.spaces = count;
        self
    }

    /// How long a character stays in its world without a connection. The default is 30 s.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.0.game.grace = grace;
        self
    }

    /// Serves the local network, at this machine's private IPv4 address in place of loopback.
    pub fn lan(mut self) -> Self {
        self.0.lan = true;
        self
    }

    /// Serves at this address of the machine, for when [`lan`](Self::lan) would choose another.
    pub fn address(mut self, address: IpAddr) -> Self {
        self.0.server.http.set_ip(address);
        self.0.server.listen.set_ip(address);
        self
    }

    /// Serves HTTP at this port, the gateways at the next two, and any successors at the one after,
    /// so that a firewall can name them. The default, 0, picks free ones.
    pub fn port(mut self, port: u16) -> Self {
        self.0.server.http.set_port(port);
        self.0.server.listen.set_port(match port {
            0 => 0,
            _ => port.saturating_add(1),
        });
        self
    }

    /// Announces the host under this name, of up to 64 bytes, for `discover` and
    /// [`client::lan`](crate::client::lan) to find. A host on loopback tells only its own machine.
    pub fn announce(mut self, name: impl Into<String>) -> Self {
        self.0.announce = Some(name.into());
        self
    }

    /// Sends the [announcements](Self::announce) there, in place of a broadcast.
    pub fn announce_to(mut self, address: SocketAddr) -> Self {
        self.0.announce_to = Some(address);
        self
    }

    /// Lets players become [successors](Game::successor), who keep a copy of the game and take over
    /// when this host is gone. It then takes guests only.
    pub fn successors(mut self) -> Self {
        self.0.successors = true;
        self
    }

    /// Starts from the data folder even though [its game has moved](HostError::has_moved). The two
    /// games are never merged.
    pub fn fork(mut self) -> Self {
        self.0.fork = true;
        self
    }

    pub(crate) fn admin_token(mut self, token: Option<String>) -> Self {
        self.0.appmgr.admin_token = token;
        self
    }
}

impl fmt::Debug for HostOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostOptions").finish_non_exhaustive()
    }
}

/// A host did not start, failed, or did not save everything as it stopped. The text names the cause.
#[derive(Debug, thiserror::Error)]
#[error("{}", output::describe(.0))]
pub struct HostError(pub(super) anyhow::Error);

impl HostError {
    /// Whether the cause is that the game has gone on under another host, or may have.
    pub fn has_moved(&self) -> bool {
        self.0.is::<Moved>()
    }

    /// Where to join the game that has moved, if its host was found.
    pub fn moved_to(&self) -> Option<&str> {
        match self.0.downcast_ref()? {
            Moved::WhileHosting(url) | Moved::To(url) => Some(url),
            Moved::Unknown => None,
        }
    }
}

/// A server inside this process, from [`Game::host`].
///
/// Dropping it does what [`stop`](Self::stop) does, and blocks until then, so that a game which
/// just returns from `main` has saved.
#[must_use = "dropping a host stops it"]
pub struct Host {
    access: Access,
    thread: HostThread,
}

/// A thread with a runtime of its own, so that no task or socket outlives it.
pub(super) struct HostThread {
    /// Dropping this tells the thread to stop, so it must come before `_thread`.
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
        let plan = Plan::new(self, options.0).map_err(HostError)?;
        let (access, thread) = HostThread::start(async |started, stop| {
            let server = Standalone::start(plan).await?;
            let _ = started.send(server.access.clone());
            Moved::unless_none(server.run_until(stop).await?)
        })
        .await?;
        Ok(Host { access, thread })
    }
}

impl HostThread {
    /// Returns once `serve` has sent something. It is to end when its receiver does.
    pub async fn start<T: Send + 'static>(
        serve: impl AsyncFnOnce(oneshot::Sender<T>, oneshot::Receiver<()>) -> anyhow::Result<()>
        + Send
        + 'static,
    ) -> Result<(T, Self), HostError> {
        let (report_start, started) = oneshot::channel();
        let (running, stop) = oneshot::channel();
        let (report_end, ended) = oneshot::channel();
        let run = move || {
            let runtime = Runtime::new().context("cannot start the host's threads")?;
            runtime.block_on(serve(report_start, stop))
        };
        let thread = std::thread::Builder::new()
            .name("evershard-host".into())
            .spawn(move || drop(report_end.send(run())))
            .context("cannot start the host's thread")
            .map_err(HostError)?;
        let thread = Self {
            running,
            ended,
            _thread: JoinOnDrop(Some(thread)),
        };
        match started.await {
            Ok(started) => Ok((started, thread)),
            Err(_) => Err((thread.stop().await).expect_err("it ended before it started")),
        }
    }

    pub async fn stop(self) -> Result<(), HostError> {
        drop(self.running);
        let panicked = |_| Err(anyhow!("the host's thread panicked"));
        self.ended.await.unwrap_or_else(panicked).map_err(HostError)
    }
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

    /// Completes if the host ends by itself: it has failed, or the game has gone on under another
    /// host. [`stop`](Self::stop) then gives the cause. Cancel-safe.
    pub async fn ended(&mut self) {
        self.thread.running.closed().await;
    }

    /// Saves everything, hands the game to any successors, and tells the clients. When it returns,
    /// the ports and the data folder are free.
    pub async fn stop(self) -> Result<(), HostError> {
        self.thread.stop().await
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut host = f.debug_struct("Host");
        host.field("url", &self.url()).finish_non_exhaustive()
    }
}
