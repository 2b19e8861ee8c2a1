//! Load bots: guests that log in, keep walking or do what a game's [`Behaviour`] says, and log out.
//!
//! ```no_run
//! use evershard_client::{Connector, bots};
//!
//! # async fn load(connector: Connector) {
//! let options = bots::Options::new(300, std::time::Duration::from_secs(30));
//! let summary = bots::run(&connector, options, bots::Behaviour::default(), |_| {}).await;
//! println!("{summary}");
//! # }
//! ```

mod bot;
mod summary;
mod swarm;
mod wander;

use std::{sync::Arc, time::Duration};

pub use bot::{Behaviour, Bot, TurnError};
use parking_lot::Mutex;
pub use summary::{LoginStages, Percentiles, Summary};
use tokio::{
    sync::Semaphore,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use self::{summary::Times, swarm::Swarm};
use crate::{Connector, Random, Stats};

const CONCURRENT_LOGINS: usize = 32;
/// A socket costs a file descriptor and a receive buffer; sharing one among all would overflow it.
const BOTS_PER_SOCKET: usize = 32;
const EVENTS_PER_BOT: usize = 256;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// How many bots play, where, and for how long.
#[derive(Clone, Debug)]
pub struct Options {
    count: usize,
    duration: Duration,
    map: Option<String>,
    seed: u64,
}

impl Options {
    /// `count` bots, which play for `duration` from when the last has entered or failed to.
    pub fn new(count: usize, duration: Duration) -> Self {
        Self {
            count,
            duration,
            map: None,
            seed: 0,
        }
    }

    /// The map that each asks to enter. By default they stay in the start map.
    pub fn map(self, map: Option<String>) -> Self {
        Self { map, ..self }
    }

    /// Decides the bots' choices. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Progress {
    /// Of `count` bots, so many have entered and so many have failed to.
    Entering {
        entered: usize,
        failed: usize,
        count: usize,
    },
    /// The timed part has run for `elapsed` of its `duration`.
    Playing {
        elapsed: Duration,
        duration: Duration,
    },
    /// So many bots have yet to log out.
    Leaving { remaining: usize },
}

/// Runs the bots, and tells `progress` about ten times a second how far they are. The run ends
/// early if no bot is left.
pub async fn run(
    connector: &Connector,
    options: Options,
    behaviour: Behaviour,
    mut progress: impl FnMut(Progress),
) -> Summary {
    let swarm = Arc::new(Swarm {
        map: options.map.clone(),
        behaviour,
        logins: Semaphore::new(CONCURRENT_LOGINS),
        time_up: CancellationToken::new(),
        summary: Mutex::default(),
        login_times: Mutex::default(),
        clients: Mutex::default(),
    });
    let move_times = Arc::<Mutex<Times>>::default();
    let mut bots = spawn_bots(connector, &options, &swarm, move_times.clone());
    let Options {
        count, duration, ..
    } = options;
    loop {
        let done = swarm.summary.lock().count;
        let entered = swarm.clients.lock().len();
        let failed = done.saturating_sub(entered);
        progress(Progress::Entering {
            entered,
            failed,
            count,
        });
        if done == count {
            break;
        }
        sleep(PROGRESS_INTERVAL).await;
    }

    let clients = swarm.clients.lock().clone();
    let stats = || Vec::from_iter(clients.iter().map(|client| client.stats()));
    *move_times.lock() = Times::default();
    let (start, before) = (Instant::now(), stats());
    while !bots.is_empty() && start.elapsed() < duration {
        let elapsed = start.elapsed();
        progress(Progress::Playing { elapsed, duration });
        let step = PROGRESS_INTERVAL.min(duration.saturating_sub(elapsed));
        let _ = timeout(step, bots.join_next()).await;
    }
    let (seconds, after) = (start.elapsed().as_secs_f64(), stats());
    let input_to_update_ms = move_times.lock().percentiles();

    swarm.time_up.cancel();
    while bots.join_next().await.is_some() {
        let remaining = bots.len();
        progress(Progress::Leaving { remaining });
    }
    let rate = |of: fn(&Stats) -> u64| {
        let total = after.iter().map(of).sum::<u64>() - before.iter().map(of).sum::<u64>();
        match seconds * clients.len() as f64 {
            0.0 => 0.0,
            bot_seconds => (total as f64 / bot_seconds * 100.0).round() / 100.0,
        }
    };
    Summary {
        entered: clients.len(),
        seconds: (seconds * 1000.0).round() / 1000.0,
        resumes: after.iter().map(|stats| stats.resumes).sum(),
        updates_per_second: rate(|stats| stats.state_packets),
        bytes_down_per_second: rate(|stats| stats.bytes_received),
        bytes_up_per_second: rate(|stats| stats.bytes_sent),
        input_to_update_ms,
        login_ms: swarm.login_times.lock().percentiles(),
        ..swarm.summary.lock().clone()
    }
}

fn spawn_bots(
    connector: &Connector,
    options: &Options,
    swarm: &Arc<Swarm>,
    move_times: Arc<Mutex<Times>>,
) -> JoinSet<()> {
    let mut connector = (connector.clone())
        .with_prediction(false)
        .with_event_capacity(EVENTS_PER_BOT);
    connector.settings.on_move_shown = Some(Arc::new(move |&it| move_times.lock().record(it)));
    let (mut bots, random) = (JoinSet::new(), Random::from_seed(options.seed));
    for index in 0..options.count {
        if index % BOTS_PER_SOCKET == 0 {
            connector.dialer.share_a_socket();
        }
        bots.spawn(
            swarm
                .clone()
                .run_bot(index, connector.clone(), random.fork()),
        );
    }
    bots
}
