//! Troubles a game that its players host, and checks after each trouble that there is one game again.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use evershard_client::{Impairment, Random};
use tokio::time::{Instant, sleep, timeout};

use super::{
    lan::Lan,
    player::{End, Part, PlayerProcess},
};
use crate::sim::{Fault, Machine};

const MAX_SUCCESSORS: usize = 5;
/// Longer than a grace period and the wait of a slow successor.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(50);
/// By then each side of a split has its host, and each client is there.
const LONG_SPLIT: Duration = Duration::from_secs(7);

struct Nemesis {
    lan: Arc<Lan>,
    random: Random,
    players: usize,
    processes: BTreeMap<usize, PlayerProcess>,
}

/// Has `players` play for `span` at least. The error names its checker.
pub async fn run(
    lan: &Arc<Lan>,
    players: usize,
    span: Duration,
) -> Result<(), (&'static str, anyhow::Error)> {
    let _dumps = scopeguard::guard(&lan.dumps, |dumps| dumps.clear());
    let mut nemesis = Nemesis {
        lan: lan.clone(),
        random: lan.infrastructure.environment.random.fork(),
        players,
        processes: [(0, PlayerProcess::start(lan, 0, Part::FirstHost))].into(),
    };
    let end = Instant::now() + span;
    loop {
        (nemesis.settle().await).map_err(|why| ("one host", why))?;
        if Instant::now() >= end {
            return Ok(());
        }
        nemesis.pause(Duration::from_secs(4)).await;
        (nemesis.trouble().await).map_err(|why| ("succession", why))?;
    }
}

impl Nemesis {
    async fn trouble(&mut self) -> Result<()> {
        let closings = |lan: &Lan| {
            lan.players
                .lock()
                .values()
                .map(|it| it.closings)
                .sum::<usize>()
        };
        let before = closings(&self.lan);
        match self.random.below(10) {
            0..2 => self.end_host().await,
            2..4 => {
                self.end_host().await;
                // Its replacement too, perhaps before the others have its copy.
                self.await_host().await?;
                self.pause(Duration::from_millis(600)).await;
                if !self.successors().is_empty() {
                    self.end_host().await;
                }
            }
            4 => {
                let successors = self.successors();
                let victim = successors[self.below(successors.len())];
                self.end(victim, self.choose_end()).await;
                if successors.len() > 1 {
                    self.pause(Duration::from_secs(2)).await;
                    self.end_host().await;
                }
            }
            5..8 => return self.split().await,
            _ => return self.slow_down().await,
        }
        self.await_host().await?;
        self.until("the players are not back", Self::check_playing)
            .await?;
        ensure!(
            closings(&self.lan) == before,
            "a client was closed, and did not follow"
        );
        Ok(())
    }

    async fn split(&mut self) -> Result<()> {
        let (everyone, size) = (0..self.players, 1 + self.below(self.players - 1));
        let mut one = Vec::from_iter(everyone);
        let other = Vec::from_iter((0..size).map(|_| one.remove(self.below(one.len()))));
        let cut = |&a| {
            other
                .iter()
                .map(move |&b| Fault::Partition(Machine::Player(a), Machine::Player(b)))
        };
        let cuts = Vec::from_iter(one.iter().flat_map(cut));
        let infrastructure = self.lan.infrastructure.clone();
        let what = format!("split of players {one:?} from {other:?}");
        infrastructure.timeline.fault_began(&what);
        (cuts.iter()).for_each(|cut| infrastructure.faults.add(cut.clone()));
        let mut keeper = None;
        if self.below(2) == 0 {
            self.pause(LONG_SPLIT / 2).await;
        } else {
            sleep(LONG_SPLIT).await;
            for side in [&one, &other] {
                let mut hosts = self.lan.serving();
                hosts.retain(|(_, host)| side.contains(&host.player));
                ensure!(
                    hosts.len() <= 1,
                    "players {side:?} have {} hosts",
                    hosts.len()
                );
                if 2 * side.len() > self.players {
                    keeper = hosts.pop().map(|(number, _)| number);
                }
            }
        }
        (cuts.iter()).for_each(|cut| _ = infrastructure.faults.remove(cut));
        infrastructure.timeline.fault_ended(what);
        self.until("the split has not healed", Self::check_playing)
            .await?;
        let kept = self.lan.serving()[0].0;
        ensure!(
            keeper.is_none_or(|keeper| keeper == kept),
            "host {kept} has undone the play of most players"
        );
        Ok(())
    }

    /// One player's link is bad, and the host may end meanwhile.
    async fn slow_down(&mut self) -> Result<()> {
        let latency = Duration::from_millis(self.random.below(700));
        let link = Impairment::default().latency(latency);
        let link = link.loss(self.random.fraction() / 5.0);
        let slow = self.below(self.players);
        let (fault, infrastructure) = (
            Fault::BadLink(Machine::Player(slow), link),
            self.lan.infrastructure.clone(),
        );
        infrastructure.inject(fault.clone());
        self.pause(Duration::from_secs(8)).await;
        // Otherwise no successor may know that it is ranked, and the game would end with its host.
        let is_calm = matches!(&self.lan.serving()[..], [(_, host)] if host.player != slow);
        if is_calm && self.successors().iter().any(|&it| it != slow) && self.below(2) == 0 {
            self.end_host().await;
            sleep(Duration::from_secs(4)).await;
        }
        infrastructure.end(&fault);
        self.await_host().await
    }

    async fn end_host(&mut self) {
        let Some((_, host)) = self.lan.serving().pop() else {
            return;
        };
        let (end, faults) = (self.choose_end(), self.lan.infrastructure.faults.clone());
        // A host that dies may have got its last packets out to some successors only.
        let mut unreached = self.successors();
        unreached.retain(|_| end != End::Quit && self.below(3) > 0);
        let cut = |to| Fault::OneWayPartition(Machine::Player(host.player), Machine::Player(to));
        let cuts = Vec::from_iter(unreached.into_iter().map(cut));
        cuts.iter().for_each(|cut| faults.add(cut.clone()));
        if !cuts.is_empty() {
            self.pause(Duration::from_millis(800)).await;
        }
        self.end(host.player, end).await;
        cuts.iter().for_each(|cut| _ = faults.remove(cut));
    }

    fn choose_end(&self) -> End {
        [End::Quit, End::Kill, End::Crash][self.below(3)]
    }

    async fn end(&mut self, player: usize, end: End) {
        let process = self.processes.remove(&player).expect("it runs");
        process.end(end).await;
    }

    /// The running players that the newest host ranks.
    fn successors(&self) -> Vec<usize> {
        let cluster = self.lan.serving().pop().and_then(|(_, host)| host.cluster);
        let ranks = cluster.and_then(|it| Some(it.leader.as_ref()?.roster().ranks));
        let ranks = ranks.into_iter().flatten();
        ranks.filter_map(|it| self.lan.player_at(it.id)).collect()
    }

    async fn await_host(&self) -> Result<()> {
        let is_any = |it: &Self| it.lan.serving().pop().map(drop).context("nobody hosts");
        self.until("the host is not replaced", is_any).await
    }

    /// Starts the players that are down, and waits until all play and all successors are ranked.
    async fn settle(&mut self) -> Result<()> {
        self.await_host().await?;
        // The last player is never a successor, unless there would be too few.
        let willing = (self.players - 1).clamp(2, MAX_SUCCESSORS + 1);
        for number in 0..self.players {
            let part = if number < willing {
                Part::Successor
            } else {
                Part::OnlyPlayer
            };
            let start = || PlayerProcess::start(&self.lan, number, part);
            self.processes.entry(number).or_insert_with(start);
        }
        self.until("the game has not settled", |it| {
            it.check_playing()?;
            let ranked = it.successors().len();
            ensure!(ranked == willing - 1, "{ranked} successors are ranked");
            Ok(())
        })
        .await?;
        // For the ranks to reach everyone.
        sleep(Duration::from_millis(500)).await;
        Ok(())
    }

    /// There is one host, and every running player is connected to it.
    fn check_playing(&self) -> Result<()> {
        let serving = self.lan.serving();
        let [(number, host)] = &serving[..] else {
            bail!("there are {} hosts", serving.len());
        };
        for &player in self.processes.keys() {
            let (client, at) = self.lan.player(player, |it| (it.client.upgrade(), it.host));
            let is_there = at == *number && client.is_some_and(|it| !it.is_closed());
            ensure!(is_there, "player {player} is not at host {number}");
        }
        let leader = host.cluster.as_ref().and_then(|it| it.leader.as_ref());
        let connected = leader.map_or(0, |it| it.players.accounts().len());
        ensure!(
            connected == self.processes.len(),
            "{connected} are connected"
        );
        Ok(())
    }

    async fn until(&self, what: &str, check: impl Fn(&Self) -> Result<()>) -> Result<()> {
        let passed = async {
            while check(self).is_err() {
                sleep(POLL).await;
            }
        };
        let _ = timeout(SETTLE_TIMEOUT, passed).await;
        check(self).with_context(|| format!("{what} after {SETTLE_TIMEOUT:?}"))
    }

    async fn pause(&self, longest: Duration) {
        sleep(self.lan.infrastructure.faults.up_to(longest)).await;
    }

    fn below(&self, count: usize) -> usize {
        self.random.below(count as u64) as usize
    }
}
