//! `sim`

use std::{
    collections::BTreeMap,
    num::NonZero,
    path::PathBuf,
    sync::{
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::output;
use crate::{
    Game,
    sim::{Report, TestCluster},
};

const BOTS: u16 = 10;
const SECONDS: u32 = 120;

#[derive(Args)]
pub(super) struct Options {
    /// The first run's seed
    #[arg(long, value_name = "N")]
    seed: u64,
    /// How many runs, with the seeds that follow
    #[arg(long, default_value = "1", value_name = "K")]
    runs: NonZero<u64>,
    /// How many bots play
    #[arg(long, default_value_t = BOTS, value_name = "N")]
    bots: u16,
    /// How long they play, in simulated time
    #[arg(long, default_value_t = SECONDS)]
    seconds: u32,
    /// A folder of maps and scripts [default: the game's own]
    #[arg(long, value_name = "DIR")]
    assets: Option<PathBuf>,
    /// Have the bots host the game themselves, and take over from each other
    #[arg(long)]
    successors: bool,
    /// How many runs go on at once [default: one a core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// Start no more runs after one has failed
    #[arg(long)]
    fail_fast: bool,
    /// Print each run's whole timeline on stderr, with debug logs
    #[arg(long)]
    timeline: bool,
}

pub(super) fn run(game: &Game, options: &Options, json: bool) -> anyhow::Result<()> {
    let runs = options.runs.get();
    (options.seed.checked_add(runs - 1)).context("--seed and --runs go past the last seed")?;
    ensure!(
        !options.successors || options.bots >= 2,
        "--successors needs two --bots at least"
    );
    let mut cluster = TestCluster::with_assets(game, options.assets.as_deref())?
        .bots(options.bots.into())
        .duration(Duration::from_secs(options.seconds.into()));
    if options.timeline {
        cluster = cluster.verbose();
    }
    let template = "{wide_bar} {pos}/{len} seeds, {eta} left {msg}";
    let bar = ProgressBar::new(runs).with_style(ProgressStyle::with_template(template)?);
    let (began, mut simulated, mut failed) = (Instant::now(), Duration::ZERO, 0);
    run_in_order(&cluster, options, |report| {
        simulated += report.simulated;
        if !report.violations.is_empty() {
            failed += 1;
            bar.set_message(format!("({failed} failed)"));
        }
        bar.inc(1);
        bar.suspend(|| print(&report, &game.name, options, json))?;
        Ok(failed == 0 || !options.fail_fast)
    })?;
    bar.finish_and_clear();
    let done = bar.position();
    ensure!(failed == 0, "{failed} of {done} seeds failed");
    let speed = simulated.as_secs_f64() / began.elapsed().as_secs_f64();
    eprintln!("{done} of {done} seeds passed, {speed:.0} times faster than real time");
    Ok(())
}

/// Hands `take` each report by rising seed, for as long as it says to go on.
fn run_in_order(
    cluster: &TestCluster,
    options: &Options,
    mut take: impl FnMut(Report) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let threads = options
        .threads
        .or(std::thread::available_parallelism().ok());
    let threads = (threads.map_or(1, NonZero::get) as u64).min(options.runs.get());
    let simulate = match options.successors {
        true => TestCluster::run_with_successors,
        false => TestCluster::run,
    };
    let started = &AtomicU64::new(0);
    std::thread::scope(|scope| {
        let (finished, reports) = mpsc::channel();
        for _ in 0..threads {
            let finished = finished.clone();
            let work = move || {
                while let run = started.fetch_add(1, Ordering::Relaxed)
                    && run < options.runs.get()
                    && finished
                        .send((run, simulate(cluster, options.seed + run)))
                        .is_ok()
                {}
            };
            (std::thread::Builder::new().spawn_scoped(scope, work))
                .context("cannot start a thread")?;
        }
        drop(finished);
        let (mut early, mut next) = (BTreeMap::new(), 0);
        for (run, report) in reports {
            early.insert(run, report);
            while let Some(report) = early.remove(&next) {
                if !take(report)? {
                    return Ok(());
                }
                next += 1;
            }
        }
        Ok(())
    })
}

fn print(report: &Report, program: &str, options: &Options, json: bool) -> anyhow::Result<()> {
    let passed = report.violations.is_empty();
    if options.timeline {
        eprint!("{}", report.timeline());
    }
    if json {
        output::line(to_json(report))?;
    } else if passed {
        output::line(report)?;
    }
    if !passed {
        let command = repeat_command(program, report.seed, options);
        eprintln!("{report}\nto repeat it: {command}\n");
    }
    Ok(())
}

fn to_json(report: &Report) -> Value {
    let violations = report.violations.iter().map(|violation| {
        json!({
            "at": violation.at.as_secs_f64(),
            "checker": violation.checker,
            "message": violation.message,
        })
    });
    json!({
        "seed": report.seed,
        "violations": violations.collect::<Value>(),
        "faults": report.faults,
        "trace_hash": format!("{:016x}", report.trace_hash),
        "simulated_seconds": report.simulated.as_secs_f64(),
    })
}

fn repeat_command(program: &str, seed: u64, options: &Options) -> String {
    let mut command = format!("{program} sim --seed {seed}");
    if options.bots != BOTS {
        command += &format!(" --bots {}", options.bots);
    }
    if options.seconds != SECONDS {
        command += &format!(" --seconds {}", options.seconds);
    }
    if options.successors {
        command += " --successors";
    }
    if let Some(assets) = &options.assets {
        command += &format!(" --assets {assets:?}");
    }
    command
}
