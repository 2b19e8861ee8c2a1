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
mod life;
mod stroll;
mod summary;
mod tally;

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

use self::{life::Crowd, tally::Tally};
use crate::{Connector, Random};

const CONCURRENT_LOGINS: usize = 32;
/// A socket costs a file descriptor and a receive buffer; sharing one among all would overflow it.
const BOTS_PER_SOCKET: usize = 32;
const EVENTS_PER_BOT: usize = 256;
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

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
    let tally = Arc::<Mutex<Tally>>::default();
    let crowd = Arc::new(Crowd {
        map: options.map.clone(),
        behaviour,
        logins: Semaphore::new(CONCURRENT_LOGINS),
        time_up: CancellationToken::new(),
        tally: tally.clone(),
    });
    let mut bots = spawn_bots(connector, &options, &crowd);
    let count = options.count;
    loop {
        let (entered, failed) = {
            let tally = tally.lock();
            (tally.clients.len(), tally.failed)
        };
        progress(Progress::Entering {
            entered,
            failed,
            count,
        });
        if entered + failed == count {
            break;
        }
        sleep(PROGRESS_EVERY).await;
    }
    let timed = measure(&tally, &mut bots, options.duration, &mut progress).await;
    crowd.time_up.cancel();
    while bots.join_next().await.is_some() {
        let remaining = bots.len();
        progress(Progress::Leaving { remaining });
    }
    tally.lock().complete(timed)
}

fn spawn_bots(connector: &Connector, options: &Options, crowd: &Arc<Crowd>) -> JoinSet<()> {
    let mut connector = (connector.clone())
        .with_prediction(false)
        .with_event_capacity(EVENTS_PER_BOT);
    // Weak, since the tally holds the clients.
    let tally = Arc::downgrade(&crowd.tally);
    connector.settings.on_move_shown = Some(Arc::new(move |latency| {
        if let Some(tally) = tally.upgrade() {
            tally.lock().input_to_update.record(latency);
        }
    }));
    let (mut bots, random) = (JoinSet::new(), Random::from_seed(options.seed));
    for index in 0..options.count {
        if index % BOTS_PER_SOCKET == 0 {
            connector = connector.sharing_a_socket();
        }
        bots.spawn(crowd.clone().live(index, connector.clone(), random.fork()));
    }
    bots
}

/// Lets the bots play, and returns a summary with the rates and the latency.
async fn measure(
    tally: &Mutex<Tally>,
    bots: &mut JoinSet<()>,
    duration: Duration,
    progress: &mut impl FnMut(Progress),
) -> Summary {
    // A client takes the tally's lock while it holds its own, so never the other way round.
    let clients = tally.lock().clients.clone();
    tally.lock().input_to_update = Default::default();
    let (start, before) = (Instant::now(), tally::total(&clients));
    while !bots.is_empty() && start.elapsed() < duration {
        let elapsed = start.elapsed();
        progress(Progress::Playing { elapsed, duration });
        let step = PROGRESS_EVERY.min(duration.saturating_sub(elapsed));
        let _ = timeout(step, bots.join_next()).await;
    }
    let (seconds, after) = (start.elapsed().as_secs_f64(), tally::total(&clients));
    let bot_seconds = seconds * clients.len() as f64;
    let rate = |count: u64| match bot_seconds {
        0.0 => 0.0,
        _ => (count as f64 / bot_seconds * 100.0).round() / 100.0,
    };
    Summary {
        seconds: (seconds * 1000.0).round() / 1000.0,
        resumes: after.resumes,
        updates_per_second: rate(after.state_packets - before.state_packets),
        bytes_down_per_second: rate(after.bytes_received - before.bytes_received),
        bytes_up_per_second: rate(after.bytes_sent - before.bytes_sent),
        input_to_update_ms: tally.lock().input_to_update.percentiles(),
        ..Summary::default()
    }
}
