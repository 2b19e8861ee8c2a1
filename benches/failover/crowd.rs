//! Players who keep walking, and note how long their world stood still.

use std::{
    fmt,
    ops::AddAssign,
    sync::Arc,
    time::{Duration, Instant},
};

use evershard_client::{
    Account, CallOutcome, Client, Connector, Event, Point, View, WorldEvent, WorldId,
};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::{
    runtime::{Builder, Handle},
    time::{MissedTickBehavior, interval, sleep},
};

use crate::harness::soon;

/// Longer than the appmgr counts a space's death against the worlds that it had, and than a gateway
/// takes to name a new standby.
const SETTLING: Duration = Duration::from_secs(7);
const CONCURRENT_LOGINS: usize = 16;
/// The crowd as a whole turns this often, so that every tick sends every player a packet.
const TURN_INTERVAL: Duration = Duration::from_millis(5);

pub struct Crowd(Vec<Arc<Player>>);

struct Player {
    client: Client,
    notes: Mutex<Notes>,
}

#[derive(Clone, Copy, Default)]
struct Notes {
    has_fresh_view: bool,
    /// When a move was first applied in that view.
    moved: Option<Instant>,
    /// The longest wait for a new tick.
    pause: Duration,
}

#[derive(Default)]
pub struct Report {
    moving: Spread,
    pub pause: Spread,
    pub watchers_pause: Spread,
    pub resumes: u64,
    pub disconnects: usize,
}

/// One time for each player in each round.
#[derive(Default)]
pub struct Spread(Vec<Duration>);

impl Crowd {
    pub async fn join(url: &str, count: usize) -> Self {
        let connect = || Connector::new(url).unwrap().with_prediction(false);
        let mut apart = Builder::new_multi_thread();
        let apart = Box::leak(Box::new(
            apart.worker_threads(1).enable_all().build().unwrap(),
        ));
        let places = [
            (Handle::current(), connect()),
            (apart.handle().clone(), connect()),
        ];
        let join = async |number| {
            let (runtime, connector) = places[usize::from(is_watcher(number))].clone();
            let joined = runtime.spawn(async move {
                let client = connector.play(Account::guest(), None).await.unwrap();
                let notes = Mutex::default();
                let player = Arc::new(Player { client, notes });
                tokio::spawn(player.clone().play(number, TURN_INTERVAL * count as u32));
                player
            });
            joined.await.unwrap()
        };
        let players = stream::iter(0..count).map(join);
        Self(players.buffered(CONCURRENT_LOGINS).collect().await)
    }

    pub fn world(&self) -> WorldId {
        self.0[0].client.view(View::world)
    }

    /// Causes a fault, and waits until everyone has moved in a fresh view or is disconnected.
    pub async fn recover_from(&self, fault: impl FnOnce()) -> Report {
        self.play_during(async {
            fault();
            for player in &self.0 {
                soon(async {
                    while player.notes.lock().moved.is_none() && !player.client.is_closed() {
                        sleep(Duration::from_millis(50)).await;
                    }
                })
                .await;
            }
        })
        .await
    }

    /// Lets the cluster settle, and then notes what the players see until `trouble` ends.
    pub async fn play_during(&self, trouble: impl Future<Output = ()>) -> Report {
        // A varying time, so that a fault meets each phase of the cluster's timers.
        sleep(SETTLING + Duration::from_millis(fastrand::u64(..500))).await;
        for player in &self.0 {
            *player.notes.lock() = Notes::default();
        }
        let (resumes_before, closed_before) = (self.resumes(), self.closed());
        let began = Instant::now();
        trouble.await;
        let notes = || self.0.iter().map(|player| *player.notes.lock());
        Report {
            moving: Spread::of(notes().filter_map(|notes| Some(notes.moved? - began))),
            pause: Spread::of(notes().map(|notes| notes.pause)),
            watchers_pause: Spread::of(
                (notes().enumerate())
                    .filter(|&(number, _)| is_watcher(number))
                    .map(|(_, notes)| notes.pause),
            ),
            resumes: self.resumes() - resumes_before,
            disconnects: self.closed() - closed_before,
        }
    }

    fn closed(&self) -> usize {
        self.0.iter().filter(|it| it.client.is_closed()).count()
    }

    fn resumes(&self) -> u64 {
        self.0.iter().map(|it| it.client.stats().resumes).sum()
    }
}

/// A few players have a thread of their own. The others' times include waiting for this one
/// process to decode everyone's fresh view, which no real player does.
fn is_watcher(number: usize) -> bool {
    number % 40 == 39
}

impl Player {
    async fn play(self: Arc<Self>, number: usize, turn_every: Duration) {
        let client = &self.client;
        // Beside the harbor's spawn, clear of its portals.
        let mut spots = (number..).map(|n| Point::new(8.5 + (n % 5) as f32, 8.5 + (n % 7) as f32));
        let mut turn = || drop(client.move_to(spots.next().expect("there is no end")));
        sleep(TURN_INTERVAL * number as u32).await;
        let mut turns = interval(turn_every);
        turns.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (mut tick, mut ticked) = (0, Instant::now());
        while !client.is_closed() {
            let seen = tick;
            tokio::select! {
                biased;
                _ = client.wait_until(|view| view.tick() != seen) => {
                    let mut notes = self.notes.lock();
                    notes.pause = notes.pause.max(ticked.elapsed());
                    (tick, ticked) = (client.view(View::tick), Instant::now());
                }
                Some(Event::World(event)) = client.next_event() => match event {
                    WorldEvent::Entered { .. } => {
                        self.notes.lock().has_fresh_view = true;
                        turn();
                    }
                    WorldEvent::Outcome { outcome: CallOutcome::Applied, .. } => {
                        let mut notes = self.notes.lock();
                        if notes.has_fresh_view {
                            notes.moved.get_or_insert_with(Instant::now);
                        }
                    }
                    _ => {}
                },
                _ = turns.tick() => turn(),
            }
        }
    }
}

impl Spread {
    pub fn of(times: impl Iterator<Item = Duration>) -> Self {
        Self(times.collect())
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut times = self.0.clone();
        times.sort_unstable();
        if times.is_empty() {
            return write!(f, "none");
        }
        let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1].as_millis();
        write!(f, "{} ms (p99 {}, slowest {})", at(50), at(99), at(100))
    }
}

impl AddAssign for Report {
    fn add_assign(&mut self, round: Self) {
        self.moving.0.extend(round.moving.0);
        self.pause.0.extend(round.pause.0);
        self.watchers_pause.0.extend(round.watchers_pause.0);
        self.resumes += round.resumes;
        self.disconnects += round.disconnects;
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "move again after {}; {} resumes, {} disconnects",
            self.moving, self.resumes, self.disconnects
        )
    }
}
