//! `bench`: what worlds cost on this machine, with no sockets.

mod crowd;
mod regions;
mod view_checker;
mod walkers;
mod world;

use std::num::NonZero;

use anyhow::ensure;
use clap::{Args, Subcommand};
use serde_json::json;
use tracing::subscriber::NoSubscriber;

use self::{
    walkers::Plaza,
    world::{BenchWorld, Cost, TICK_MILLIS},
};
use crate::cli::output;

/// Long enough for every first view to arrive.
const WARM_UP_TICKS: u32 = 60;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// One world in which each client sees 100 entities that walk to random waypoints
    Plaza(PlazaOptions),
    /// Many small worlds, ticked in turn on one thread
    Dungeons(DungeonOptions),
    /// The plaza as one map in regions of 500 m
    Regions(regions::Options),
}

#[derive(Args)]
pub(crate) struct PlazaOptions {
    /// How many entities, the clients' characters included
    #[arg(long, default_value = "1000", value_name = "N")]
    entities: NonZero<u32>,
    /// How many of them are clients
    #[arg(long, default_value = "1000", value_name = "C")]
    clients: NonZero<u32>,
    /// The percentage of them that walk
    #[arg(long, default_value = "100", value_name = "PERCENT", value_parser = clap::value_parser!(u32).range(..=100))]
    moving: u32,
    /// Send each walker's path once, as games do by default, instead of its position every tick
    #[arg(long)]
    share_paths: bool,
    /// How many threads the world may use
    #[arg(long, default_value = "1", value_name = "N")]
    threads: NonZero<usize>,
    /// How many ticks to measure
    #[arg(long, default_value = "400", value_name = "N")]
    ticks: NonZero<u32>,
}

#[derive(Args)]
pub(crate) struct DungeonOptions {
    /// How many worlds
    #[arg(long, default_value = "500", value_name = "N")]
    worlds: NonZero<u32>,
    /// How many walking players in each
    #[arg(long, default_value = "5", value_name = "N")]
    players: u32,
    /// How many ticks to measure
    #[arg(long, default_value = "200", value_name = "N")]
    ticks: NonZero<u32>,
}

pub(crate) fn run(command: Command, json: bool) -> anyhow::Result<()> {
    if cfg!(debug_assertions) {
        tracing::warn!("this is a debug build, whose figures say little: use --release");
    }
    // Otherwise every character that enters would be logged.
    let _quiet = tracing::subscriber::set_default(NoSubscriber::new());
    let (mut worlds, ticks) = match command {
        Command::Regions(options) => {
            return regions::run(&options)?.map_or(Ok(()), |ticks| report(&ticks, json));
        }
        Command::Plaza(options) => {
            let (entities, clients) = (options.entities.get(), options.clients.get());
            ensure!(
                clients <= entities,
                "--clients cannot be more than --entities"
            );
            let plaza = Plaza::new(entities, clients, options.moving, options.share_paths);
            (
                BenchWorld::open(1, plaza, options.threads.get())?,
                options.ticks,
            )
        }
        Command::Dungeons(options) => {
            let plaza = Plaza::new(options.players, options.players, 100, true);
            (
                BenchWorld::open(options.worlds.get(), plaza, 1)?,
                options.ticks,
            )
        }
    };
    measure(&mut worlds, WARM_UP_TICKS)?;
    report(&measure(&mut worlds, ticks.get())?, json)
}

/// What each tick of all the worlds cost.
fn measure(worlds: &mut [BenchWorld], ticks: u32) -> anyhow::Result<Vec<Cost>> {
    let tick = |_| worlds.iter_mut().map(BenchWorld::tick).sum();
    (0..ticks).map(tick).collect()
}

fn report(ticks: &[Cost], json: bool) -> anyhow::Result<()> {
    let total: Cost = ticks.iter().copied().sum();
    let ms_per_tick = |time: std::time::Duration| time.as_secs_f64() * 1e3 / ticks.len() as f64;
    let per_client = |count: u64| count as f64 / total.clients.max(1) as f64;
    let mut walls = Vec::from_iter(ticks.iter().map(|tick| tick.wall.as_secs_f64() * 1e3));
    walls.sort_by(f64::total_cmp);
    let [p99, worst] = [99, 100].map(|percent| walls[(walls.len() * percent).div_ceil(100) - 1]);
    // As in a space, which does not make up for the time that a late tick has lost.
    let paced = walls.iter().map(|wall| wall.max(TICK_MILLIS as f64));
    let hz = 1e3 * walls.len() as f64 / paced.sum::<f64>();
    let micros = total.cpu.as_secs_f64() * 1e6 / total.clients.max(1) as f64;
    let crossings = total.crossings;
    let (cpu, wall) = (ms_per_tick(total.cpu), ms_per_tick(total.wall));
    let (bytes, visible) = (per_client(total.bytes), per_client(total.visible));

    let rss = memory_stats::memory_stats().map(|memory| memory.physical_mem as f64 / 1e6);
    if json {
        return output::line(json!({
            "cpu_ms_per_tick": cpu,
            "wall_ms_per_tick": wall,
            "p99_tick_ms": p99,
            "worst_tick_ms": worst,
            "hz": hz,
            "cpu_us_per_client_tick": micros,
            "crossings": crossings,
            "bytes_per_client_tick": bytes,
            "visible": visible,
            "rss_mb": rss,
        }));
    }
    let rss = rss.map_or("unknown".into(), |rss| format!("{rss:.0} MB"));
    output::line(format_args!(
        "a tick:    {cpu:.3} ms of CPU, {wall:.3} ms of wall time, {p99:.1} ms at p99, {worst:.1} ms at worst\n\
         the rate:  {hz:.1} Hz\n\
         a client:  {micros:.2} µs and {bytes:.0} bytes a tick, {visible:.1} entities in view\n\
         memory:    {rss}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_on_two_threads_sends_the_same_bytes_as_on_one() {
        let plaza = Plaza::new(2000, 2000, 100, false).seeing(5);
        let [mut serial, mut parallel] = [1, 2].map(|threads| {
            BenchWorld::open(1, plaza.clone(), threads)
                .unwrap()
                .remove(0)
        });
        let mut bytes = 0;
        for _ in 0..12 {
            let (one, other) = (serial.step().unwrap(), parallel.step().unwrap());
            assert!(one.batches == other.batches && one.commit == other.commit);
            bytes += one
                .batches
                .iter()
                .map(|(_, batch)| batch.payloads.len())
                .sum::<usize>();
            serial.answer(one).unwrap();
            parallel.answer(other).unwrap();
        }
        assert!(bytes > 2000 * 100, "{bytes}");
    }

    #[test]
    fn a_real_client_sees_the_plaza_as_it_is() {
        for (moving, share_paths) in [(100, false), (100, true), (10, false)] {
            let mut worlds =
                BenchWorld::open(1, Plaza::new(300, 10, moving, share_paths), 1).unwrap();
            let last = measure(&mut worlds, 100).unwrap().pop().unwrap();
            assert_eq!(last.clients, 10);
            assert!((50..200).contains(&(last.visible / 10)), "{}", last.visible);
        }
    }
}
