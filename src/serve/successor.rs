//! Standing by to host another player's game.

use std::{convert::Infallible, fmt, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use evershard_client::{Connector, Discovery};
use evershard_cluster::latest::Latest;
use evershard_protocol::{Random, proto::login::Gateway};
use evershard_transport::{Clock, Origins, Renewal, Server, SystemSockets};
use serde_json::json;
use tokio::{
    net::{TcpListener, lookup_host},
    sync::oneshot,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    clients::WebSocketPort,
    data_folder::DataFolder,
    flags::nth_port,
    host::{HostError, HostOptions, HostThread},
    lan::address_towards,
    migration::{self, InMemory},
    signals::Signals,
    standalone::{Access, Plan, Settings, Standalone, Term},
};
use crate::{
    Game,
    cli::output,
    succession::{Candidate, Roster},
};

/// How long [`Game::successor`] waits for a rank once it has its copy.
const RANK_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the game gateway's port may stay taken after this process has stopped hosting. QUIC
/// keeps it for some round trips, which a freeze has made seem long.
const REBIND_TIMEOUT: Duration = Duration::from_secs(60);
const REBIND_PAUSE: Duration = Duration::from_millis(100);

/// Keeps a copy of a host's game, and hosts it when its turn comes. From [`Game::successor`].
///
/// Dropping it does what [`stop`](Self::stop) does, and blocks until then.
#[must_use = "dropping a successor stops it"]
pub struct Successor {
    activity: Arc<Latest<Activity>>,
    /// What `changed` last returned, or else the state at the start.
    seen: SuccessorState,
    thread: HostThread,
}

/// What a [`Successor`] is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SuccessorState {
    /// Another player hosts.
    Following {
        /// 1 if it is next. `None` while it is too slow or cut off to take over.
        rank: Option<usize>,
    },
    /// This process hosts.
    Hosting {
        /// As [`Host::url`](crate::Host::url).
        url: String,
        /// As [`Host::https_url`](crate::Host::https_url).
        https_url: String,
    },
    /// It has failed, and [`Successor::stop`] says why.
    Failed,
}

#[derive(Clone, PartialEq)]
enum Activity {
    Following(Option<usize>),
    Hosting(Access),
    Ended,
}

impl Activity {
    fn state(&self) -> SuccessorState {
        match self.clone() {
            Self::Following(rank) => SuccessorState::Following { rank },
            Self::Hosting(Access { url, https_url, .. }) => {
                SuccessorState::Hosting { url, https_url }
            }
            Self::Ended => SuccessorState::Failed,
        }
    }
}

impl Game {
    /// Offers this process as a successor to the host that `connector` leads to, which must have
    /// [`HostOptions::successors`]. It returns once it has a copy of the game.
    ///
    /// `options` say how it will host. Unless they give an address, it serves at the one that
    /// reaches the host. The grace period and the announcement are the host's.
    ///
    /// ```
    /// use evershard::{Game, HostOptions, client::{Account, Connector}};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let game = Game::new("my-game");
    /// let host = game.host(HostOptions::new().successors()).await?;
    ///
    /// let connector = Connector::new(host.url())?;
    /// let successor = game.successor(&connector, HostOptions::new()).await?;
    /// let client = connector.play(Account::guest(), None).await?;
    ///
    /// host.stop().await?;
    /// client.log_out().await?; // At the new host.
    /// successor.stop().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn successor(
        &self,
        connector: &Connector,
        options: HostOptions,
    ) -> Result<Successor, HostError> {
        let plan = Plan::new(self, options.0).map_err(HostError)?;
        let (discovery, activity) = (
            connector.discovery(),
            Arc::new(Latest::new(Activity::Following(None))),
        );
        let own = scopeguard::guard(activity.clone(), |activity| activity.set(Activity::Ended));
        let serve = async move |started, stop| serve(plan, discovery, &own, started, stop).await;
        let (seen, thread) = HostThread::start(serve).await?;
        Ok(Successor {
            activity,
            seen,
            thread,
        })
    }
}

impl Successor {
    /// What it is doing now.
    pub fn state(&self) -> SuccessorState {
        self.activity.get().state()
    }

    /// Waits for another state than the one that this last returned. Cancel-safe.
    pub async fn changed(&mut self) -> SuccessorState {
        self.activity
            .until(|activity| activity.state() != self.seen)
            .await;
        self.seen = self.state();
        self.seen.clone()
    }

    /// While it hosts, what the admin API and the console ask for. Each host has its own.
    pub fn admin_token(&self) -> Option<String> {
        match self.activity.get() {
            Activity::Hosting(access) => Some(access.admin_token),
            Activity::Following(_) | Activity::Ended => None,
        }
    }

    /// Leaves the ranks or, if it hosts, does what [`Host::stop`](crate::Host::stop) does.
    pub async fn stop(self) -> Result<(), HostError> {
        self.thread.stop().await
    }

    /// For `client --successor`: says when it hosts, until `play` ends or a signal comes.
    pub(crate) async fn accompany(
        mut self,
        play: impl Future<Output = anyhow::Result<()>>,
        json: bool,
    ) -> anyhow::Result<()> {
        let (mut signals, mut play) = (Signals::listen()?, Box::pin(play));
        let played = loop {
            tokio::select! {
                biased;
                state = self.changed() => match state {
                    SuccessorState::Hosting { url, https_url } => {
                        let event = json!({ "event": "hosting", "url": url, "https_url": https_url });
                        output::either(json, event, format!("hosting at {url}"))?;
                    }
                    SuccessorState::Following { .. } => {}
                    SuccessorState::Failed => break Ok(()),
                },
                () = signals.first() => break Ok(()),
                played = &mut play => break played,
            }
        };
        drop(play);
        self.stop().await?;
        played
    }
}

impl fmt::Debug for Successor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Successor").field(&self.state()).finish()
    }
}

/// Follows and hosts by turns, until `stop`.
async fn serve(
    mut plan: Plan,
    discovery: Arc<dyn Discovery>,
    activity: &Latest<Activity>,
    started: oneshot::Sender<SuccessorState>,
    mut stop: oneshot::Receiver<()>,
) -> anyhow::Result<()> {
    let (settings, host) = (&mut plan.settings, find_host(&*discovery).await?);
    choose_address(settings, &host).await?;
    let data = settings.data.as_deref().map(DataFolder::open).transpose()?;
    let data = data.map(Arc::new);
    // Better now than when everyone is waiting for it.
    let http = settings.server.http;
    drop((TcpListener::bind(http).await).with_context(|| format!("cannot serve HTTP on {http}"))?);
    let port = migration::bind_port(settings.server.listen, None)?;
    let build = plan.build();
    let (mut roster, mut started) = (Roster::of_host_at(host), Some(started));
    loop {
        let time_limit = started.as_ref().map_or(REBIND_TIMEOUT, |_| Duration::ZERO);
        let server = tokio::select! {
            biased;
            _ = &mut stop => return Ok(()),
            server = bind_game(&plan.settings, time_limit) => server?,
        };
        let renewal = Renewal::start(server.identity(), Clock::system())?;
        let _renewal = AbortOnDropHandle::new(tokio::spawn(renewal.run()));
        let (gateway, identity) = (server.gateway(), server.identity());
        let game = move || Gateway {
            certificate_hashes: identity.pins(),
            ..gateway.clone()
        };
        let candidate = Candidate::new(port.clone(), build.clone(), InMemory, game, roster);
        let reports = report_ranks(&candidate.roster, port.id, activity, started.take());
        let mut takeover = tokio::select! {
            biased;
            _ = &mut stop => {
                candidate.withdraw().await;
                return Ok(());
            }
            never = reports => match never {},
            elected = candidate.run() => elected?,
        };
        if let Some(data) = &data {
            takeover.store = migration::save_copy(&takeover.store, data).await?.into();
        }
        let (mut plan, shared) = (plan.clone(), &takeover.shared);
        let settings = &mut plan.settings;
        settings.game.grace = Duration::from_millis(shared.grace_ms);
        settings.announce = shared.announce.clone();
        settings.announce_to = (settings.announce_to).or(migration::announcement_target(shared));
        let term = Term {
            port: port.clone(),
            build: build.clone(),
            takeover,
            game_server: Some(server),
        };
        let on_bound = |access: &Access| activity.set(Activity::Hosting(access.clone()));
        let host = Standalone::start_in(plan, data.clone(), Some(term), on_bound).await?;
        drop(candidate);
        match host.run_until(&mut stop).await? {
            Some(later) if !stop.is_terminated() => roster = later,
            _ => return Ok(()),
        }
        activity.set(Activity::Following(None));
    }
}

async fn find_host(discovery: &dyn Discovery) -> anyhow::Result<Gateway> {
    let ports = discovery.succession_ports().await;
    let ports = ports.map_err(|why| anyhow!("cannot become a successor: {}", why.0))?;
    (ports.into_iter().next()).context("the server takes no successors")
}

/// Unless an address was chosen, serves at the one that reaches the host.
async fn choose_address(settings: &mut Settings, host: &Gateway) -> anyhow::Result<()> {
    let no_route = || format!("there is no route to the host at {}", host.address);
    let mut addresses = lookup_host(&host.address).await.with_context(no_route)?;
    let own = addresses.find_map(address_towards).with_context(no_route)?;
    for address in [&mut settings.server.http, &mut settings.server.listen] {
        if address.ip().is_unspecified() || (address.ip().is_loopback() && !own.is_loopback()) {
            address.set_ip(own);
        }
    }
    Ok(())
}

/// The game gateway's ports, whose clients wait unanswered until this process hosts.
async fn bind_game(settings: &Settings, time_limit: Duration) -> anyhow::Result<Server> {
    let (listen, began) = (settings.server.listen, Instant::now());
    let bind = || {
        let server = Server::bind(&SystemSockets, nth_port(listen, 1)?, &Random::from_system())?;
        let (flags, port) = (settings.clients.clone(), WebSocketPort::Beside(listen));
        flags.apply(server, Origins::new([]), port, None)
    };
    loop {
        match bind() {
            Err(_) if began.elapsed() < time_limit => sleep(REBIND_PAUSE).await,
            bound => return bound,
        }
    }
}

/// Keeps `activity` up to date, and sends `started` once there is a copy and as a rule a rank.
async fn report_ranks(
    roster: &Latest<Roster>,
    id: u64,
    activity: &Latest<Activity>,
    mut started: Option<oneshot::Sender<SuccessorState>>,
) -> Infallible {
    let rank_in = |roster: &Roster| roster.rank_of(id).map(|rank| rank + 1);
    if started.is_some() {
        roster.until(|it| it.term > 0).await;
        let _ = timeout(RANK_TIMEOUT, roster.until(|it| rank_in(it).is_some())).await;
    }
    loop {
        let rank = rank_in(&roster.get());
        activity.set(Activity::Following(rank));
        if let Some(started) = started.take() {
            let _ = started.send(SuccessorState::Following { rank });
        }
        roster.until(|it| rank_in(it) != rank).await;
    }
}
