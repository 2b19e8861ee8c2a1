//! Runs a server on the plaza, with the flags and JSON keys of `evershard bench plaza`.

mod plaza;

use std::{
    num::NonZero,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use clap::Parser;
use cpu_time::ProcessTime;
pub use plaza::{Plaza, Point, Pose, Walker};
use serde_json::json;

/// One way to replicate the plaza.
pub trait Contender: Sized {
    fn open(plaza: &Plaza) -> anyhow::Result<Self>;

    /// Work before a tick that is not timed.
    fn prepare(&mut self, _tick: usize) {}

    /// The timed part: acknowledgements, movement and replication, up to the bytes for each client.
    fn tick(&mut self, tick: usize);

    /// Plays the clients, and checks the first one's view.
    fn answer(&mut self, tick: usize) -> anyhow::Result<Traffic>;
}

/// Of one tick, for all clients together.
pub struct Traffic {
    pub bytes: usize,
    pub visible: usize,
}

#[derive(Parser)]
struct Options {
    /// How many entities, the clients' characters included
    #[arg(long, default_value = "1000")]
    entities: NonZero<usize>,
    /// How many of them are clients
    #[arg(long, default_value = "1000")]
    clients: NonZero<usize>,
    /// How many ticks to run before measuring
    #[arg(long, default_value = "60")]
    warm_up: usize,
    /// How many ticks to measure
    #[arg(long, default_value = "400")]
    ticks: NonZero<usize>,
}

/// A contender's `main`.
pub fn measure<C: Contender>() -> anyhow::Result<()> {
    let options = Options::parse();
    let (entities, clients) = (options.entities.get(), options.clients.get());
    ensure!(
        clients <= entities,
        "--clients cannot be more than --entities"
    );
    let ticks = options.ticks.get();
    let mut contender = C::open(&Plaza::new(entities, clients))?;
    let [mut cpu, mut wall, mut worst] = [Duration::ZERO; 3];
    let (mut bytes, mut visible) = (0, 0);
    for tick in 0..options.warm_up + ticks {
        contender.prepare(tick);
        let (cpu_start, wall_start) = (ProcessTime::now(), Instant::now());
        contender.tick(tick);
        let (tick_wall, tick_cpu) = (wall_start.elapsed(), cpu_start.elapsed());
        let traffic = contender
            .answer(tick)
            .with_context(|| format!("tick {tick}"))?;
        if tick >= options.warm_up {
            cpu += tick_cpu;
            wall += tick_wall;
            worst = worst.max(tick_wall);
            bytes += traffic.bytes;
            visible += traffic.visible;
        }
    }
    let ms = |time: Duration| time.as_secs_f64() * 1e3;
    let per_client_tick = |count: usize| count as f64 / (clients * ticks) as f64;
    let report = json!({
        "cpu_ms_per_tick": ms(cpu) / ticks as f64,
        "wall_ms_per_tick": ms(wall) / ticks as f64,
        "worst_tick_ms": ms(worst),
        "bytes_per_client_tick": per_client_tick(bytes),
        "visible": per_client_tick(visible),
        "rss_mb": rss_mb(),
    });
    println!("{report}");
    Ok(())
}

pub fn rss_mb() -> Option<f64> {
    memory_stats::memory_stats().map(|memory| memory.physical_mem as f64 / 1e6)
}
