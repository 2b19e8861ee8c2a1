//! The plaza as one map in regions, on one or two processes that tick in step.

mod roamers;
mod space;

use std::{
    env,
    io::{self, Read, Write},
    num::NonZero,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::Context;
use clap::Args;
use prost::Message;

use self::{
    roamers::Layout,
    space::{Exchange, Space},
};
use super::world::Cost;

/// Long enough for the regions to find each other, and for every first view to arrive.
const WARM_UP_TICKS: u32 = 100;

#[derive(Args)]
pub(crate) struct Options {
    /// How many regions of 500 m there are from west to east
    #[arg(long, default_value = "2", value_name = "N")]
    columns: NonZero<u16>,
    /// How many from north to south
    #[arg(long, default_value = "2", value_name = "N")]
    rows: NonZero<u16>,
    /// How many players start in each; the default is the plaza's density
    #[arg(long, default_value = "3185", value_name = "N")]
    players: NonZero<u32>,
    /// Run each square as a separate world, for comparison
    #[arg(long)]
    separate: bool,
    /// Send each walker's path once, as games do by default, instead of its position every tick
    #[arg(long)]
    share_paths: bool,
    /// Give half of the regions to a second process
    #[arg(long)]
    two_processes: bool,
    /// How many ticks to measure
    #[arg(long, default_value = "400", value_name = "N")]
    ticks: NonZero<u32>,
    #[arg(long, hide = true)]
    is_second: bool,
}

/// What each tick cost. Its wall time includes the stand-ins and the wait for the other process.
/// The second process has nothing to report.
pub(super) fn run(options: &Options) -> anyhow::Result<Option<Vec<Cost>>> {
    let layout = Layout {
        columns: options.columns.get().into(),
        rows: options.rows.get().into(),
        players: options.players.get().into(),
        is_separate: options.separate,
        share_paths: options.share_paths,
    };
    let (ticks, end) = (options.ticks.get(), layout.worlds() + 1);
    let middle = 1 + layout.worlds().div_ceil(2);
    if options.is_second {
        let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
        measure(Space::open(layout, middle..end)?, ticks, |ours| {
            let theirs = read(&mut input)?;
            write(&mut output, &ours).map(|()| theirs)
        })?;
        return Ok(None);
    }
    if !options.two_processes {
        let alone = |_| Ok(Exchange::default());
        return measure(Space::open(layout, 1..end)?, ticks, alone).map(Some);
    }
    let mut second = Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .arg("--is-second")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let pipes = second.stdout.take().zip(second.stdin.take());
    let (mut input, mut output) = pipes.context("the second process has no pipes")?;
    let costs = measure(Space::open(layout, 1..middle)?, ticks, |ours| {
        write(&mut output, &ours)?;
        read(&mut input)
    })?;
    second.wait()?;
    Ok(Some(costs))
}

fn measure(
    mut space: Space,
    ticks: u32,
    mut swap: impl FnMut(Exchange) -> anyhow::Result<Exchange>,
) -> anyhow::Result<Vec<Cost>> {
    let mut costs = Vec::new();
    for _ in 0..WARM_UP_TICKS + ticks {
        let start = Instant::now();
        let ours = space.tick()?;
        let our_cost = ours.cost();
        let theirs = swap(ours)?;
        let cost = [our_cost, theirs.cost()].into_iter().sum();
        space.receive(theirs);
        let wall = start.elapsed();
        costs.push(Cost { wall, ..cost });
    }
    Ok(costs.split_off(WARM_UP_TICKS as usize))
}

fn write(pipe: &mut impl Write, exchange: &Exchange) -> anyhow::Result<()> {
    pipe.write_all(&(exchange.encoded_len() as u64).to_le_bytes())?;
    pipe.write_all(&exchange.encode_to_vec())?;
    Ok(pipe.flush()?)
}

fn read(pipe: &mut impl Read) -> anyhow::Result<Exchange> {
    let mut length = [0; 8];
    (pipe.read_exact(&mut length)).context("the other process has ended")?;
    let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
    pipe.read_exact(&mut bytes)?;
    Ok(Exchange::decode(bytes::Bytes::from(bytes))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn players_cross_between_two_spaces_and_none_is_lost() {
        let layout = Layout {
            columns: 2,
            rows: 1,
            players: 150,
            is_separate: false,
            share_paths: true,
        };
        let mut second = Space::open(layout, 2..3).unwrap();
        let swap = |ours| {
            let theirs = second.tick();
            second.receive(ours);
            theirs
        };
        let costs = measure(Space::open(layout, 1..2).unwrap(), 200, swap).unwrap();
        assert!(costs.iter().map(|it| it.crossings).sum::<u64>() > 0);
        let last = &costs[costs.len() - 10..];
        assert_eq!(last.iter().map(|it| it.clients).max(), Some(300));
    }
}
