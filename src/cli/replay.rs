//! `replay`.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufReader, Read},
    num::NonZeroU64,
    path::PathBuf,
};

use anyhow::{Context, bail};
use clap::Args;
use evershard_plugins::recording::{Replay, Step};
use evershard_protocol::ids::WorldId;
use serde::Serialize;
use serde_json::Value;

use super::output::{self, printable};
use crate::Game;

#[derive(Args)]
pub(super) struct Options {
    /// From `ctl record fetch`
    file: PathBuf,
    /// The folder that holds the recorded world's worlds.csv [default: the built-in assets]
    #[arg(long, value_name = "DIR")]
    assets: Option<PathBuf>,
    /// Print the world's state after this tick, which counts from 1; may be repeated
    #[arg(long, value_name = "TICK", value_delimiter = ',')]
    state_at: Vec<NonZeroU64>,
    /// Do not compare this component or output, such as `packets`; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    ignore: Vec<String>,
}

#[derive(Serialize)]
struct Report {
    event: &'static str,
    world: WorldId,
    epoch: u64,
    map: String,
    ticks: u64,
    /// Why the recording ended, if the replay got there.
    ended: Option<String>,
    truncated: bool,
    differences: Vec<String>,
    divergence: Option<Divergence>,
}

#[derive(Serialize)]
struct Divergence {
    tick: u64,
    components: BTreeSet<String>,
    /// Why the replayed world cannot go on after that tick, if it cannot.
    halt: Option<String>,
}

pub(super) fn run(game: &Game, options: &Options, json: bool) -> anyhow::Result<()> {
    let game_spec = game.game_spec(options.assets.as_deref())?;
    let name = options.file.display().to_string();
    let file = File::open(&options.file).context(name.clone())?;
    let mut replay = Replay::open(&game_spec, BufReader::new(file)).context(name.clone())?;
    for difference in replay.differences() {
        eprintln!("warning: {}", printable(difference));
    }
    let report = play(&mut replay, options, json).context(name)?;
    if let Some(divergence) = &report.divergence {
        if json {
            output::line(serde_json::to_string(&report)?)?;
        }
        let mut place = Vec::from_iter(divergence.components.clone()).join(", ");
        place.extend(divergence.halt.iter().map(|halt| format!(" ({halt})")));
        let (tick, place) = (divergence.tick, printable(&place));
        bail!("the replay diverges at tick {tick}, in {place}");
    }
    let (world, map, ticks) = (report.world, &report.map, report.ticks);
    let end = match &report.ended {
        Some(why) => format!("The recording ended: {}", printable(why)),
        None => "The file ends before the recording does.".into(),
    };
    let text = format!("World {world} ({map}): {ticks} ticks ran as recorded.\n{end}");
    output::either(json, &report, text)?;
    match options.state_at.iter().find(|tick| tick.get() > ticks) {
        Some(tick) => bail!("there is no tick {tick}: the recording has {ticks}"),
        None => Ok(()),
    }
}

/// Goes on past a divergence only as far as a state is asked for.
fn play(replay: &mut Replay<impl Read>, options: &Options, json: bool) -> anyhow::Result<Report> {
    let row = replay.row();
    let mut report = Report {
        event: "replayed",
        world: WorldId(row.id),
        epoch: row.epoch,
        map: row.map.clone(),
        ticks: 0,
        ended: None,
        truncated: false,
        differences: replay.differences().to_vec(),
        divergence: None,
    };
    let mut wanted: BTreeSet<u64> = options.state_at.iter().map(|tick| tick.get()).collect();
    while report.divergence.is_none() || !wanted.is_empty() {
        let step = replay.step();
        let step = step.with_context(|| format!("after tick {}", report.ticks))?;
        let Step::Ticked {
            mut differing,
            halt,
        } = step
        else {
            match step {
                Step::Ended(why) => report.ended = Some(why),
                _ => report.truncated = true,
            }
            break;
        };
        report.ticks = replay.tick();
        if wanted.remove(&report.ticks) {
            print_state(replay.state(), json)?;
        }
        // A world that has halted cannot go on, so `--ignore halt` has no effect.
        differing.retain(|name| name == "halt" || !options.ignore.contains(name));
        if !differing.is_empty() {
            report.divergence.get_or_insert(Divergence {
                tick: report.ticks,
                components: differing,
                halt: halt.as_ref().map(ToString::to_string),
            });
            if halt.is_some() {
                break;
            }
        }
    }
    Ok(report)
}

/// As text, a value a line, so that two states can be compared with `diff`.
fn print_state(mut state: Value, json: bool) -> anyhow::Result<()> {
    if json {
        state["event"] = "state".into();
        return output::line(state);
    }
    let entities = state["entities"].as_array().into_iter().flatten();
    let entities =
        entities.map(|entity| (entity["id"].as_str().unwrap_or("-"), &entity["components"]));
    for (owner, values) in std::iter::once(("world", &state["resources"])).chain(entities) {
        for (name, value) in values.as_object().into_iter().flatten() {
            let line = format!("{} {owner} {name} {value}", state["tick"]);
            output::line(printable(&line))?;
        }
    }
    Ok(())
}
