//! Faults that do harm only together, and would seldom meet by chance.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;

use super::Nemesis;
use crate::sim::{Fault, Machine, Moment, Whim};

/// About how long it takes to find a space dead.
const DEATH: Duration = Duration::from_secs(2);

impl Nemesis<'_> {
    pub(super) async fn plot(&self) -> Option<()> {
        match self.random.below(8) {
            0 | 1 => self.lose_a_verdict().await,
            2..5 => self.race_for_a_character().await,
            5 | 6 => self.leave_a_commit_behind().await,
            _ => self.bury_a_space_alive().await,
        }
    }

    /// The claim lands, and has to be sent again.
    async fn lose_a_verdict(&self) -> Option<()> {
        let space = self.await_moment(Moment::Claim).await?.caller;
        self.suffer_all([Fault::LostAnswers(space)], self.millis(1000))
            .await
    }

    /// A login reaches the world that its character is just leaving, so two worlds claim it.
    async fn race_for_a_character(&self) -> Option<()> {
        self.cluster.inject(Fault::Bot(self.bot()?, Whim::Teleport));
        let scene = self.await_moment(Moment::Release).await?;
        self.cluster
            .inject(Fault::Bot(self.bot_in(scene)?, Whim::LogInTwice));
        // Until the release lands, the store sends the new login to the old world.
        let dbmgrs = (0..self.replicas).map(Machine::Dbmgr);
        let cuts = dbmgrs.map(|dbmgr| Fault::OneWayPartition(scene.caller, dbmgr));
        self.suffer_all(cuts, Duration::from_millis(300) + self.millis(700))
            .await;
        self.lose_a_verdict().await
    }

    /// A commit arrives after a takeover, with a number that the next epoch may have reached too.
    async fn leave_a_commit_behind(&self) -> Option<()> {
        let moment = self.pick(&[Moment::Load, Moment::Claim]);
        let scene = self.await_moment(moment).await?;
        let mut faults = vec![Fault::Isolate(scene.caller)];
        match self.bot_in(scene) {
            // So that nobody claims the character again meanwhile.
            Some(bot) => faults.extend([
                Fault::Isolate(Machine::Player(bot)),
                Fault::Crash(self.any(Machine::Game)),
            ]),
            None => sleep(self.millis(1000)).await,
        }
        self.suffer_all(faults, DEATH + self.millis(4000)).await
    }

    /// A space that counts as dead goes on committing, while its worlds load slowly elsewhere.
    async fn bury_a_space_alive(&self) -> Option<()> {
        let space = self.cluster.space_of(self.world()?)?;
        let witnesses = (0..self.replicas).map(Machine::Appmgr);
        let cuts = (witnesses.chain([Machine::Directory])).map(|it| Fault::Partition(space, it));
        let slow = Fault::SlowStore(self.millis(400));
        self.suffer_all(cuts.chain([slow]), DEATH + self.millis(8000))
            .await
    }

    async fn suffer_all(
        &self,
        faults: impl IntoIterator<Item = Fault>,
        lasting: Duration,
    ) -> Option<()> {
        let faults = faults.into_iter();
        join_all(faults.map(|fault| self.cluster.suffer(fault, lasting))).await;
        Some(())
    }
}
