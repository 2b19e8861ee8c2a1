//! One start of a player's process: a bot, and unless it only plays, a successor that may host.

use std::{future::pending, sync::Arc, time::Duration};

use anyhow::Result;
use evershard_client::{
    Account, CharacterId, Client, Connector, Event, LoginError, Refusal, bots::Bot,
};
use evershard_cluster::node::{ClusterSecret, Environment};
use evershard_protocol::Random;
use evershard_space::TickPool;
use evershard_transport::{Server, Sockets};
use futures_util::future::join;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, error_span, info};

use super::{
    lan::Lan,
    store::{ConfirmingStore, WatchedStore},
};
use crate::{
    serve::local::{LocalCluster, LocalParts},
    sim::{Machine, infrastructure::active_faults::Incarnation},
    succession::{Build, Candidate, Leader, LoggedStore, Port, Roster, SharedSettings, Takeover},
};

const RETRY: Duration = Duration::from_millis(500);
/// Keeps a behaviour that never waits from spinning.
const SHORTEST_TURN: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    FirstHost,
    Successor,
    OnlyPlayer,
}

/// How a process ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// It hands over, if it hosts.
    Quit,
    /// Its ports refuse packets.
    Kill,
    /// Its machine falls silent.
    Crash,
}

pub struct PlayerProcess {
    player: Player,
    incarnation: Arc<Incarnation>,
    quit: oneshot::Sender<()>,
    task: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Player {
    number: usize,
    lan: Arc<Lan>,
    sockets: Arc<dyn Sockets>,
    random: Random,
}

impl PlayerProcess {
    pub fn start(lan: &Arc<Lan>, number: usize, part: Part) -> Self {
        let (machine, (quit, stop)) = (Machine::Player(number), oneshot::channel());
        let incarnation = Incarnation::new(machine);
        let player = Player {
            number,
            lan: lan.clone(),
            sockets: lan.infrastructure.udp.of(&incarnation),
            random: lan.infrastructure.environment.random.fork(),
        };
        let run = player.clone().run(part, stop);
        let task = tokio::spawn(run.instrument(error_span!("player", node = %machine)));
        Self {
            player,
            incarnation,
            quit,
            task: AbortOnDropHandle::new(task),
        }
    }

    pub async fn end(self, end: End) {
        let Player { number, lan, .. } = &self.player;
        let infrastructure = &lan.infrastructure;
        let what = format!("{end:?} of {}", self.incarnation.machine);
        infrastructure.timeline.fault_began(what.to_lowercase());
        if end == End::Quit {
            drop(self.quit);
            let _ = self.task.await;
        }
        match end {
            End::Crash => infrastructure.faults.crash(&self.incarnation),
            End::Kill | End::Quit => infrastructure.faults.kill(&self.incarnation),
        }
        lan.player(*number, |it| (it.port, it.client) = Default::default());
        let mut hosts = lan.hosts.lock();
        for host in hosts.iter_mut().filter(|host| host.player == *number) {
            if let Some(cluster) = host.cluster.take() {
                cluster.kill();
                host.first_successor = first_successor(&cluster);
            }
        }
    }
}

fn first_successor(cluster: &LocalCluster) -> Option<u64> {
    Some(cluster.leader.as_ref()?.roster().ranks.first()?.id)
}

impl Player {
    async fn run(self, part: Part, stop: oneshot::Receiver<()>) {
        let serve = async {
            if part == Part::OnlyPlayer {
                let _ = stop.await;
                return Ok(());
            }
            let port = Port::new(self.bind()?, self.sockets.clone(), &self.random);
            self.lan.player(self.number, |it| it.port = Some(port.id));
            let _serving =
                AbortOnDropHandle::new(tokio::spawn(port.clone().serve().in_current_span()));
            self.follow_and_host(part, &port, stop).await
        };
        tokio::select! {
            biased;
            served = serve => served.expect("a simulated host can start"),
            never = self.play() => never,
        }
    }

    /// What `dev` and `Game::successor` do.
    async fn follow_and_host(
        &self,
        part: Part,
        port: &Arc<Port>,
        mut stop: oneshot::Receiver<()>,
    ) -> Result<()> {
        let mut first = (part == Part::FirstHost).then(|| self.first_term());
        let mut later = None;
        loop {
            let server = self.bind()?;
            let (gateway, dumps) = (server.gateway(), self.lan.dumps.clone());
            let roster = match later.take() {
                Some(roster) => roster,
                None if first.is_some() => Roster::default(),
                None => {
                    let leader = self.find_host().await.1.leader.clone();
                    Roster::of_host_at(leader.expect("it can migrate").port.address())
                }
            };
            let game = move || gateway.clone();
            let candidate = Candidate::new(port.clone(), Build::default(), dumps, game, roster);
            let elected = match first.take() {
                Some(first) => Ok(first),
                None => tokio::select! {
                                   biased;
                                   _ = &mut stop => {
                candidate.withdraw().await;
                return Ok(());
                }
                                   elected = candidate.run() => elected,
                               },
            };
            let Ok(takeover) = elected.inspect_err(|why| info!("cannot join: {why:#}")) else {
                sleep(RETRY).await;
                continue;
            };
            let (number, cluster) = self.host(port, takeover, server).await?;
            later = tokio::select! {
                biased;
                roster = cluster.superseded() => Some(roster),
                _ = &mut stop => None,
            };
            let saved = cluster.shut_down();
            let ((), saved) = join(self.note_stop(number, &cluster), saved).await;
            saved?;
            if later.is_none() {
                return Ok(());
            }
        }
    }

    /// Takes a host off the list once it has left or was superseded, before any successor can start.
    async fn note_stop(&self, number: usize, cluster: &LocalCluster) {
        let leader = cluster.leader.as_ref().expect("it can migrate");
        let is_leader = |roster: &Roster| {
            roster
                .host
                .as_ref()
                .is_some_and(|it| it.id == leader.port.id)
        };
        while is_leader(&leader.roster()) {
            sleep(Duration::from_millis(5)).await;
        }
        let host = &mut self.lan.hosts.lock()[number];
        host.cluster = None;
        host.first_successor = first_successor(cluster).filter(|_| leader.roster().host.is_none());
    }

    fn first_term(&self) -> Takeover<WatchedStore> {
        let shared = SharedSettings {
            secret: hex::encode(self.random.bytes::<32>()),
            ..SharedSettings::default()
        };
        let clock = self.lan.infrastructure.environment.clock.clone();
        Takeover::first(WatchedStore::new(&self.lan.dumps).into(), shared, clock)
    }

    async fn host(
        &self,
        port: &Arc<Port>,
        from: Takeover<WatchedStore>,
        game_server: Server,
    ) -> Result<(usize, Arc<LocalCluster>)> {
        let (number, shown) = self.lan.add_host(self.number, &from.store);
        let environment = Environment {
            clock: from.clock.clone(),
            secret: ClusterSecret::new(from.shared.secret.as_bytes()),
            ..Environment::simulated(self.random.below(u64::MAX))
        };
        let (url, forget) = (number.to_string(), Box::new(|_: &[_]| ()));
        let leader = Leader::new(port.clone(), Build::default(), from, url, forget);
        let logged = LoggedStore(leader.clone());
        let parts = LocalParts {
            environment,
            sockets: self.sockets.clone(),
            store: Arc::new(ConfirmingStore { logged, shown }),
            pool: TickPool::inline(),
            game_spec: self.lan.game_spec.clone(),
            spaces: 1,
            listen: ([0; 4], 0).into(),
            login: Default::default(),
            game: Default::default(),
            appmgr: Default::default(),
            leader: Some(leader),
            game_server: Some(game_server),
        };
        let cluster = Arc::new(LocalCluster::start(parts, |_, _, server| Ok(server)).await?);
        for node in &cluster.nodes {
            (self.lan.infrastructure.timeline).name(node.id(), Machine::Player(self.number));
        }
        self.lan.hosts.lock()[number].cluster = Some(cluster.clone());
        Ok((number, cluster))
    }

    fn bind(&self) -> Result<Server> {
        Ok(Server::bind(
            &*self.sockets,
            ([0; 4], 0).into(),
            &self.random,
        )?)
    }

    async fn find_host(&self) -> (usize, Arc<LocalCluster>) {
        loop {
            match self.lan.find_host(self.number) {
                Some(found) => return found,
                None => sleep(RETRY).await,
            }
        }
    }

    /// Plays as the game's bots do, and signs in again whenever its client is closed.
    async fn play(&self) {
        loop {
            match self.enter().await {
                Ok(client) => {
                    let client = Arc::new(client);
                    (self.lan).player(self.number, |it| it.client = Arc::downgrade(&client));
                    tokio::select! {
                        biased;
                        closed = client.closed() => info!("is closed: {closed}"),
                        () = self.take_turns(client.clone()) => pending().await,
                    }
                    self.lan.player(self.number, |it| it.closings += 1);
                }
                Err(error) => info!("cannot sign in: {error}"),
            }
            sleep(RETRY).await;
        }
    }

    async fn take_turns(&self, client: Arc<Client>) {
        let bot = Bot::from_parts(self.number, client, self.random.clone());
        loop {
            let earliest_end = Instant::now() + SHORTEST_TURN;
            // Under faults, a turn is expected to fail now and then.
            let _ = self.lan.behaviour.take_turn(&bot).await;
            while bot.client().try_event().is_some() {}
            sleep_until(earliest_end).await;
        }
    }

    async fn enter(&self) -> Result<Client, LoginError> {
        let (lan, number) = (self.lan.clone(), self.number);
        let (host, cluster) = self.find_host().await;
        let discovery = Arc::new(cluster.login.gateway());
        let connector = Connector::from_parts(discovery, self.sockets.clone(), self.random.fork());
        let key = lan.player(number, |it| {
            it.host = host;
            it.key.clone()
        });
        let character = Arc::new(parking_lot::Mutex::new(None::<CharacterId>));
        let own = character.clone();
        let watch = move |event: &Event| {
            if let Event::HostChanged { url } = event {
                lan.player(number, |it| it.host = url.parse().expect("it is a number"));
                (lan.infrastructure.timeline)
                    .note(Machine::Player(number), format!("is at host {url}"));
            }
            let host = lan.player(number, |it| it.host);
            let history = lan.hosts.lock()[host].shown.history.clone();
            own.lock()
                .inspect(|&character| history.hear(character, event));
        };
        let account = key.map_or_else(Account::guest, Account::returning_guest);
        let account = account.with_creation(self.lan.behaviour.creation(number));
        let connector = connector.with_event_watcher(Arc::new(watch));
        let client = connector.play(account, None).await.inspect_err(|error| {
            // It was made on the side of a split that did not go on.
            if error.refusal() == Some(Refusal::WrongCredentials) {
                self.lan.player(number, |it| it.key = None);
            }
        })?;
        *character.lock() = Some(CharacterId(client.view(|view| view.my_id().0)));
        (self.lan).player(number, |it| it.key = client.guest_key().cloned());
        Ok(client)
    }
}
