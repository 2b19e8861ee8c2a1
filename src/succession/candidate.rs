//! A successor's side: it keeps a copy of the host's store, and finds out who goes on when the
//! host is gone.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use async_trait::async_trait;
use bytes::Bytes;
use evershard_cluster::latest::Latest;
use evershard_protocol::proto::{game::CloseReason, login::Gateway};
use evershard_store::{Store, replay};
use evershard_transport::{Clock, Closed, Connection, Inbound, Inbox};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};
use tracing::{debug, info, warn};

use super::{
    build::Build,
    caller::{self, ASK_TIMEOUT, Answer, SEARCH_TIMEOUT},
    messages::{Ask, Entry, Join, Peer, Progress, Request, Role, Roster, SharedSettings, Status},
    port::{Handler, Port},
    stream::Assembler,
    takeover::Takeover,
};

/// With the time that the host then has to answer, this is less than clients take to give it up.
const HOST_TIMEOUT: Duration = Duration::from_millis(1200);
/// The same before the first entry, for which the host copies its store.
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(15);
/// After this much silence it sends something, which a killed host's machine refuses at once.
const PROBE_INTERVAL: Duration = Duration::from_millis(300);
const ELECTION_PAUSE: Duration = Duration::from_millis(50);
/// The same for one that waits for a host to come back, and after a host has turned it away.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// How long its closing packet has to leave the socket.
const CLOSE_DELAY: Duration = Duration::from_millis(50);

/// Makes a successor's stores.
#[async_trait]
pub trait Loader: Send + Sync + 'static {
    type Store: Store + 'static;

    /// A new store that holds a host's [dump](super::Dump).
    async fn load(&self, dump: Bytes) -> anyhow::Result<Self::Store>;
}

pub struct Candidate<L: Loader> {
    port: Arc<Port>,
    build: Build,
    loader: L,
    /// Says where its game gateway is.
    game: Box<dyn Fn() -> Gateway + Send + Sync>,
    /// The newest that it knows. Its term is 0 until the first host has sent its copy.
    pub roster: Latest<Roster>,
    state: Mutex<State<L::Store>>,
    /// A later host has come, and expects it.
    new_host: Notify,
}

struct State<S> {
    /// It is kept until a newer one is whole.
    copy: Option<StoreCopy<S>>,
    /// Set while it follows a host.
    link: Option<Connection>,
    /// Whether the roster's host has been heard from since the last try to follow it.
    is_host_up: bool,
}

struct StoreCopy<S> {
    store: Arc<S>,
    shared: SharedSettings,
    clock: Clock,
    progress: Progress,
}

impl<L: Loader> Candidate<L> {
    /// It takes the port over, and will follow the host of `roster`.
    pub fn new(
        port: Arc<Port>,
        build: Build,
        loader: L,
        game: impl Fn() -> Gateway + Send + Sync + 'static,
        roster: Roster,
    ) -> Arc<Self> {
        let candidate = Arc::new(Self {
            port,
            build,
            loader,
            game: Box::new(game),
            roster: Latest::new(roster),
            state: Mutex::new(State {
                copy: None,
                link: None,
                is_host_up: true,
            }),
            new_host: Notify::new(),
        });
        candidate.port.hand_to(Arc::<Self>::downgrade(&candidate));
        candidate
    }

    /// Follows one host after another, until it is its own turn. It fails only if the first host
    /// does not take it. Keep the candidate until a leader has the port, so that the others wait.
    pub async fn run(&self) -> anyhow::Result<Takeover<L::Store>> {
        loop {
            let (is_host_up, roster) = {
                let state = &mut *self.state.lock();
                state.link = None;
                let roster = self.roster.get();
                (std::mem::take(&mut state.is_host_up), roster)
            };
            let step = async {
                match roster.host.as_ref().filter(|_| is_host_up) {
                    Some(host) => self.follow_or_wait(host).await.map(|()| None),
                    None => Ok(self.run_election(&roster).await),
                }
            };
            tokio::select! {
                biased;
                () = self.new_host.notified() => self.state.lock().is_host_up = true,
                elected = step => if let Some(takeover) = elected? {
                    return Ok(takeover);
                },
            }
        }
    }

    /// Tells the host that it leaves, so that nothing waits for it.
    pub async fn withdraw(&self) {
        let link = self.state.lock().link.take();
        if let Some(link) = link {
            link.close(Closed::new(CloseReason::LoggedOut, ""));
            sleep(CLOSE_DELAY).await;
        }
    }

    async fn follow_or_wait(&self, host: &Peer) -> anyhow::Result<()> {
        let ended = self.follow(host).await;
        self.state.lock().link = None;
        match ended {
            Err(error) if self.roster.get().term == 0 => return Err(error),
            Err(error) if error.is::<Closed>() => info!("the host is lost: {error}"),
            Err(error) => {
                warn!("{error:#}");
                sleep(RETRY_PAUSE).await;
            }
            Ok(()) => {}
        }
        Ok(())
    }

    /// Applies a host's stream, until that says that it is the host no more.
    async fn follow(&self, host: &Peer) -> anyhow::Result<()> {
        let mut me = self.port.peer((self.game)());
        let join = Request {
            join: Some(Join {
                peer: me.clone(),
                build: self.build.digest(),
            }),
            ..Request::default()
        };
        let address = &host.port.address;
        let lost = |why: String| Closed::new(CloseReason::Lost, why);
        let opened = timeout(SEARCH_TIMEOUT, self.port.caller.open(&host.port, join)).await;
        let opened = opened.map_err(|_| lost(format!("UDP {address} does not answer")))?;
        let (connection, mut inbox) = opened.map_err(|error| lost(error.to_string()))?;
        let mut assembler = Assembler::new();
        let mut entry = receive(&connection, &mut inbox, &mut assembler, SNAPSHOT_TIMEOUT).await?;
        self.load(&mut entry).await?;
        self.state.lock().link = Some(connection.clone());
        loop {
            let position = entry.position;
            let goes_on = self.apply(host, entry).await?;
            let now = self.port.peer((self.game)());
            let acknowledgement = Request {
                applied: position,
                renewed: (std::mem::replace(&mut me, now) != me).then(|| me.clone()),
                ..Request::default()
            };
            caller::send(&connection, acknowledgement);
            if !goes_on {
                return Ok(());
            }
            entry = receive(&connection, &mut inbox, &mut assembler, HOST_TIMEOUT).await?;
        }
    }

    async fn load(&self, first: &mut Entry) -> anyhow::Result<()> {
        if let Some(refusal) = first.refusal.take() {
            let why = match refusal.build.is_empty() {
                true => refusal.message,
                false => self.build.differences(&Build(refusal.build)),
            };
            bail!("the host refuses this successor: {}", why.escape_debug());
        }
        let snapshot = first.snapshot.take().context("the host has sent no copy")?;
        let clock = Clock::starting_at(Duration::from_millis(snapshot.time_ms));
        let store = self.loader.load(snapshot.dump).await;
        self.state.lock().copy = Some(StoreCopy {
            store: Arc::new(store.context("cannot load the host's copy")?),
            shared: snapshot.shared,
            clock,
            progress: Progress::default(),
        });
        Ok(())
    }

    /// Returns whether more entries follow.
    async fn apply(&self, from: &Peer, entry: Entry) -> anyhow::Result<bool> {
        const LOADED: &str = "a stream starts with a copy";
        if !entry.log.is_empty() {
            let store = self.state.lock().copy.as_ref().expect(LOADED).store.clone();
            let replayed = replay(&*store, &entry.log).await;
            replayed.context("cannot follow the host's store, and will copy it again")?;
        }
        let state = &mut *self.state.lock();
        let progress = &mut state.copy.as_mut().expect(LOADED).progress;
        progress.position = entry.position;
        let Some(roster) = entry.roster else {
            return Ok(true);
        };
        // By its certificate, since the first host's id is not known beforehand.
        let is_sender = |host: &Peer| host.port.certificate_hashes == from.port.certificate_hashes;
        let goes_on = roster.host.as_ref().is_some_and(is_sender);
        if goes_on {
            progress.term = roster.term;
        }
        state.is_host_up = !goes_on;
        self.roster.set(roster);
        Ok(goes_on)
    }

    /// One round of an election. It is won by a ranked successor that hears of no host, and of
    /// nobody who should go first.
    async fn run_election(&self, roster: &Roster) -> Option<Takeover<L::Store>> {
        let others = roster.peers().filter(|peer| peer.id != self.port.id);
        let (others, asked) = (Vec::from_iter(others.cloned()), Instant::now());
        let nothing = Ask::default();
        let answers = self
            .port
            .caller
            .ask_all(&others, &nothing, ASK_TIMEOUT)
            .await;
        let statuses = || answers.iter().filter_map(|(_, answer)| answer.status());
        let hosts = statuses().filter(|it| it.role() == Role::Hosting);
        if let Some(host) = hosts.max_by_key(|it| it.roster.term) {
            self.roster.set(host.roster.clone());
            self.state.lock().is_host_up = true;
            sleep(ELECTION_PAUSE / 5).await;
            return None;
        }
        if let Some(newer) = statuses().find(|it| it.roster.is_newer_than(roster)) {
            self.roster.set(newer.roster.clone());
            return None;
        }
        let claim = |it: &Status| Some((it.copy?, Reverse(roster.rank_of(it.id)?)));
        let own = self.status();
        // One that is ahead and still follows shows that the host has lived on.
        let goes_first = |it: &Status| {
            claim(it) > claim(&own) || (it.role() == Role::Following && it.copy > own.copy)
        };
        // Then this process has stood still, and the others have had no chance to answer.
        let was_frozen = asked.elapsed() >= 2 * ASK_TIMEOUT;
        if claim(&own).is_none() || was_frozen || statuses().any(goes_first) {
            debug!("waiting for another to host");
            let is_any_there = statuses().next().is_some() || was_frozen;
            sleep(if is_any_there {
                ELECTION_PAUSE
            } else {
                RETRY_PAUSE
            })
            .await;
            return None;
        }
        let peers = |is_chosen: &dyn Fn(&Peer, &Answer) -> bool| {
            let chosen = answers.iter().filter(|(peer, it)| is_chosen(peer, it));
            chosen.map(|(peer, _)| peer.clone()).collect()
        };
        let state = self.state.lock();
        let copy = state.copy.as_ref()?;
        Some(Takeover {
            store: copy.store.clone(),
            shared: copy.shared.clone(),
            clock: copy.clock.clone(),
            term: roster.term.max(copy.progress.term).saturating_add(1),
            position: copy.progress.position,
            awaited: peers(&|peer, it| it.status().is_some() && roster.rank_of(peer.id).is_some()),
            silent: peers(&|_, it| matches!(it, Answer::Silent)),
        })
    }

    fn status(&self) -> Status {
        let state = self.state.lock();
        let role = match state.link {
            Some(_) => Role::Following,
            None => Role::Idle,
        };
        Status {
            id: self.port.id,
            role: role.into(),
            roster: self.roster.get(),
            copy: state.copy.as_ref().map(|copy| copy.progress),
            accounts: Vec::new(),
        }
    }
}

impl<L: Loader> Handler for Candidate<L> {
    fn answer(&self, ask: Ask) -> Status {
        let is_ours = |copy: &StoreCopy<_>| copy.shared.secret == ask.secret;
        let is_believed = self.state.lock().copy.as_ref().is_some_and(is_ours);
        if let Some(host) = ask.status.filter(|it| it.role() == Role::Hosting)
            && is_believed
            && host.roster.rank_of(self.port.id).is_some()
            && host.roster.term > self.roster.get().term
        {
            self.roster.set(host.roster);
            self.new_host.notify_one();
        }
        self.status()
    }
}

/// The next entry, unless nothing of it comes for `time_limit`.
async fn receive(
    connection: &Connection,
    inbox: &mut Inbox,
    assembler: &mut Assembler,
    time_limit: Duration,
) -> Result<Entry, Closed> {
    let mut silence = Duration::ZERO;
    while silence < time_limit {
        match timeout(PROBE_INTERVAL, inbox.recv())
            .await
            .ok()
            .transpose()?
        {
            Some(Inbound::Frame(frame)) => match assembler.push(&frame)? {
                Some(entry) => return Ok(entry),
                None => silence = Duration::ZERO,
            },
            Some(Inbound::Datagram(_)) => {}
            None => {
                silence += PROBE_INTERVAL;
                caller::send(connection, Request::default());
            }
        }
    }
    Err(Closed::new(CloseReason::Lost, "it has fallen silent"))
}
