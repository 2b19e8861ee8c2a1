//! A player who keeps logging in, plays as the game's bots do, and carries out each [`Whim`].

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use evershard_client::{
    CharacterId, Client, Closed, LoginError, Random,
    bots::{self, Behaviour},
};
use evershard_plugins::base::Destination;
use futures_util::{
    FutureExt,
    future::{join_all, pending},
};
use parking_lot::Mutex;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Machine, Whim,
    checks::check_closing,
    infrastructure::Infrastructure,
    player::{PlayerMachine, Selection},
};

const RETRY: Duration = Duration::from_secs(1);
/// Keeps a behaviour that never waits from spinning.
const SHORTEST_TURN: Duration = Duration::from_millis(50);
const LOG_OUT_TIMEOUT: Duration = Duration::from_secs(5);
/// Less than a tick, so that two logins often claim at the same time.
const RACE_DELAY: Duration = Duration::from_millis(20);
/// Few enough that bots meet in dungeons, and fill them.
const PARTIES: [&str; 2] = ["red", "blue"];

pub struct Bot {
    player: PlayerMachine,
    state: Arc<Mutex<State>>,
    /// Queues one whim until the bot is in a world.
    whims: mpsc::Sender<Whim>,
    task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    character: Option<CharacterId>,
    newest: Weak<Client>,
    older: Vec<Weak<Client>>,
}

impl Bot {
    pub fn start(player: PlayerMachine, number: usize, behaviour: Behaviour) -> Self {
        let (state, (whims, inbox)) = (Arc::<Mutex<State>>::default(), mpsc::channel(1));
        let task = BotTask {
            number,
            behaviour,
            random: player.supervisor.infrastructure.environment.random.fork(),
            player: player.clone(),
            state: state.clone(),
            character: 0,
            sign_ups: 0,
            older: JoinSet::new(),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(task.run(inbox)));
        Self {
            player,
            state,
            whims,
            task,
        }
    }

    pub fn machine(&self) -> Machine {
        self.player.machine
    }

    /// The character that it last logged in as.
    pub fn character(&self) -> Option<CharacterId> {
        self.state.lock().character
    }

    /// The client of its newest login, once that is in a world and no whim is queued.
    pub fn client(&self) -> Option<Arc<Client>> {
        let client = self.state.lock().newest.upgrade();
        client.filter(|client| !client.is_closed() && self.whims.capacity() > 0)
    }

    pub fn has_older_client(&self) -> bool {
        let older = &mut self.state.lock().older;
        older.retain(|client| client.strong_count() > 0);
        !older.is_empty()
    }

    pub fn act_on(&self, whim: Whim) {
        let supervisor = &self.player.supervisor;
        match whim {
            Whim::Drop => {
                let client = self.state.lock().newest.upgrade();
                client.inspect(|client| client.cut_link());
            }
            Whim::Teleport => {
                let (maps, infrastructure) =
                    (supervisor.game_spec.maps.list(), &supervisor.infrastructure);
                let below =
                    |count: usize| infrastructure.faults.random.below(count as u64) as usize;
                let map = maps.iter().nth(below(maps.iter().len()));
                if let Some((character, map)) = self.character().zip(map) {
                    let destination =
                        Destination::map(&map.name).party(PARTIES[below(PARTIES.len())]);
                    infrastructure.probe.teleport(character, destination);
                }
            }
            // If a whim is queued already, this one is dropped.
            _ => _ = self.whims.try_send(whim),
        }
    }

    /// Logs out for good.
    pub async fn retire(&self) {
        let client = self.state.lock().newest.upgrade();
        self.task.abort();
        if let Some(client) = client {
            let _ = timeout(LOG_OUT_TIMEOUT, client.log_out()).await;
        }
    }
}

struct BotTask {
    number: usize,
    behaviour: Behaviour,
    random: Random,
    player: PlayerMachine,
    state: Arc<Mutex<State>>,
    /// Which of its two characters it plays next.
    character: u64,
    sign_ups: usize,
    /// Its older logins, which play on until they are closed.
    older: JoinSet<()>,
}

impl BotTask {
    async fn run(mut self, mut whims: mpsc::Receiver<Whim>) {
        let (mut late_token, mut racing_token) = (None, None);
        loop {
            let client = Arc::new(self.log_in(racing_token.take()).await);
            if let Some(selection) = late_token.take() {
                // With nobody in the world, only the store can tell that the token is outdated.
                let stays = self.random.below(2) == 0;
                if !stays {
                    let _ = timeout(LOG_OUT_TIMEOUT, client.log_out()).await;
                }
                self.enter_late(selection, Duration::ZERO);
                if !stays {
                    sleep(RETRY).await;
                    continue;
                }
            }
            self.state.lock().newest = Arc::downgrade(&client);
            let whim = tokio::select! {
                biased;
                Some(whim) = whims.recv() => whim,
                closed = self.play(client.clone()) => {
                    self.check(&closed);
                    sleep(RETRY).await;
                    continue;
                }
            };
            self.state.lock().newest = Weak::new();
            match whim {
                Whim::Vanish => {
                    client.cut_link();
                    drop(client);
                    let longest = 2 * self.player.supervisor.game_spec.grace;
                    sleep(self.infrastructure().faults.up_to(longest)).await;
                }
                Whim::LogOut | Whim::LogInAtOnce | Whim::SignUp => {
                    let _ = timeout(LOG_OUT_TIMEOUT, client.log_out()).await;
                }
                _ => {
                    self.state.lock().older.push(Arc::downgrade(&client));
                    let playing = self.play(client);
                    self.older.spawn(async move { drop(playing.await) });
                }
            }
            match whim {
                Whim::LogInLate => late_token = self.select().await.ok(),
                Whim::LogInAtOnce => racing_token = self.select().await.ok(),
                Whim::SignUp => {
                    self.sign_ups += 1;
                    self.player.account = format!("bot{}n{}", self.number, self.sign_ups);
                }
                _ => {}
            }
            self.character = self.random.below(2);
        }
    }

    /// `racing_token` is an older token, which is used just after the first new one.
    async fn log_in(&mut self, mut racing_token: Option<Selection>) -> Client {
        loop {
            let attempt = async {
                let selection = self.select().await?;
                self.state.lock().character = Some(selection.character);
                if let Some(racing_token) = racing_token.take() {
                    self.enter_late(racing_token, self.infrastructure().faults.up_to(RACE_DELAY));
                }
                self.player.enter(selection).await
            };
            let error = match attempt.await {
                Ok(client) => return client,
                Err(error) => error,
            };
            let timeline = &self.infrastructure().timeline;
            timeline.note(self.player.machine, format!("cannot log in: {error}"));
            if let LoginError::Closed(closed) = &error {
                self.check(closed);
            }
            sleep(RETRY).await;
        }
    }

    fn infrastructure(&self) -> &Infrastructure {
        &self.player.supervisor.infrastructure
    }

    async fn select(&self) -> Result<Selection, LoginError> {
        let name = format!("{}-{}", self.player.account, self.character);
        self.player.select(&name).await
    }

    fn enter_late(&mut self, selection: Selection, delay: Duration) {
        let player = self.player.clone();
        self.older.spawn(async move {
            sleep(delay).await;
            if let Ok(client) = player.enter(selection).await {
                client.closed().await;
            }
        });
    }

    /// Takes turns until the connection has ended.
    fn play(&self, client: Arc<Client>) -> impl Future<Output = Closed> + use<> {
        let bot = bots::Bot::from_parts(self.number, client.clone(), self.random.clone());
        let behaviour = self.behaviour.clone();
        let workloads = self
            .infrastructure()
            .checks
            .game_checks
            .bot_workloads
            .iter();
        let workloads = workloads.cloned().map(|workload| {
            let bot = bot.clone();
            async move {
                loop {
                    let _ = workload.take_turn(&bot).await;
                    sleep(SHORTEST_TURN).await;
                }
            }
        });
        let workloads = join_all(workloads).then(|_: Vec<()>| pending());
        let turns = async move {
            loop {
                let earliest_end = Instant::now() + SHORTEST_TURN;
                // Under faults, a turn is expected to fail now and then.
                let _ = behaviour.take_turn(&bot).await;
                while bot.client().try_event().is_some() {}
                sleep_until(earliest_end).await;
            }
        };
        async move {
            tokio::select! {
                biased;
                closed = client.closed() => closed,
                never = turns => never,
                never = workloads => never,
            }
        }
    }

    fn check(&self, closed: &Closed) {
        // A restore takes login numbers and the cluster's time back, so closings are expected then.
        if !self.player.supervisor.has_restored_recently()
            && let Err(problem) = check_closing(closed)
        {
            let message = format!("{}: {problem}", self.player.machine);
            self.infrastructure()
                .timeline
                .violation("login order", message);
        }
    }
}
