//! Faults that do harm only together, and would seldom meet by chance.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::Nemesis;
use crate::sim::{
    Fault, Machine, Moment, Whim, infrastructure::LINK_TIMEOUT, supervisor::RESTORE_DOWNTIME,
};

/// About how long it takes to find a space dead.
const DETECTION_TIME: Duration = Duration::from_secs(2);

impl Nemesis<'_> {
    pub(super) async fn inject_a_combination(&self) -> Option<()> {
        match self.random.below(10) {
            0 => self.lose_a_verdict().await,
            1 => self.outdate_a_verdict().await,
            2..=5 => self.outdate_a_lookup().await,
            6 => self.log_in_during_a_release().await,
            7 | 8 => self.delay_a_commit_past_a_takeover().await,
            _ => self.declare_a_live_space_dead().await,
        }
    }

    /// The claim lands, and has to be sent again.
    async fn lose_a_verdict(&self) -> Option<()> {
        let space = self.await_moment(Moment::Claim).await?.caller;
        self.suffer_all([Fault::LostAnswers(space)], self.millis(1000))
            .await
    }

    /// The claim lands, and would be refused by the time that it is sent again.
    async fn outdate_a_verdict(&self) -> Option<()> {
        let call = self.await_moment(Moment::Claim).await?;
        self.cluster.inject(Fault::Kick(call.character?));
        self.suffer_all(self.unanswered(call.caller), DETECTION_TIME)
            .await
    }

    /// While one login waits to hear where its character is, an older one enters and teleports.
    async fn outdate_a_lookup(&self) -> Option<()> {
        let bot = self.bot()?;
        self.cluster.inject(Fault::Bot(bot, Whim::LogInAtOnce));
        let game = self.await_bot_at(Moment::Lookup, bot).await?.caller;
        self.cluster.inject(Fault::Bot(bot, Whim::Teleport));
        let wait: Vec<_> = self.unanswered(game).collect();
        wait.iter().for_each(|it| self.cluster.inject(it.clone()));
        let lets_it_arrive = self.random.below(2) == 0;
        let teleport = async {
            self.await_bot_at(Moment::Release, bot).await?;
            if lets_it_arrive {
                self.await_bot_at(Moment::Claim, bot).await?;
            }
            Some(())
        };
        let travelled = timeout(LINK_TIMEOUT, teleport).await;
        wait.iter().for_each(|fault| self.cluster.end(fault));
        travelled.ok()?.filter(|()| !lets_it_arrive)?;
        // So that the older login does not reach the destination first.
        let others = (0..self.replicas).map(Machine::Game);
        let waits = (others.filter(|&other| other != game)).flat_map(|it| self.unanswered(it));
        self.suffer_all(waits, self.millis(1000)).await
    }

    /// A login reaches the world that its character is just leaving.
    async fn log_in_during_a_release(&self) -> Option<()> {
        self.cluster.inject(Fault::Bot(self.bot()?, Whim::Teleport));
        let call = self.await_moment(Moment::Release).await?;
        self.cluster
            .inject(Fault::Bot(self.bot_in(call)?, Whim::LogInTwice));
        // Until the release lands, the store sends the new login to the old world.
        let dbmgrs = (0..self.replicas).map(Machine::Dbmgr);
        let cuts = dbmgrs.map(|dbmgr| Fault::OneWayPartition(call.caller, dbmgr));
        self.suffer_all(cuts, Duration::from_millis(300) + self.millis(700))
            .await;
        self.lose_a_verdict().await
    }

    /// A commit arrives after a takeover, with a number that the next epoch may have reached too.
    async fn delay_a_commit_past_a_takeover(&self) -> Option<()> {
        let moment = self.pick(&[Moment::Load, Moment::Claim]);
        let call = self.await_moment(moment).await?;
        let mut faults = vec![Fault::Isolate(call.caller)];
        match self.bot_in(call) {
            // So that nobody claims the character again meanwhile.
            Some(bot) => faults.extend([
                Fault::Isolate(Machine::Player(bot)),
                Fault::Crash(self.any(Machine::Game)),
            ]),
            None => sleep(self.millis(1000)).await,
        }
        self.suffer_all(faults, DETECTION_TIME + self.millis(4000))
            .await
    }

    /// A space that counts as dead goes on committing, while its worlds load slowly elsewhere.
    async fn declare_a_live_space_dead(&self) -> Option<()> {
        let space = self.cluster.space_of(self.world()?)?;
        let appmgrs = (0..self.replicas).map(Machine::Appmgr);
        let cuts = (appmgrs.chain([Machine::Directory])).map(|it| Fault::Partition(space, it));
        let slow = Fault::SlowStore(self.millis(400));
        self.suffer_all(cuts.chain([slow]), DETECTION_TIME + self.millis(8000))
            .await
    }

    /// A restore undoes an account, and its client resumes once a newcomer has its character's id.
    pub(super) async fn reuse_an_id(&self) -> Option<()> {
        let (undone, newcomer) = (self.bot()?, self.bot()?);
        self.cluster.inject(Fault::Restore);
        self.cluster.inject(Fault::Bot(undone, Whim::SignUp));
        sleep(Duration::from_secs(2) + self.millis(3000)).await;
        self.cluster.end(&Fault::Restore);
        self.cluster.inject(Fault::Bot(newcomer, Whim::SignUp));
        let away = Fault::Isolate(Machine::Player(undone));
        self.suffer_all([away], RESTORE_DOWNTIME + Duration::from_secs(5))
            .await
    }

    /// The faults that hold up every dbmgr's answers to a machine.
    fn unanswered(&self, machine: Machine) -> impl Iterator<Item = Fault> + use<> {
        let dbmgrs = (0..self.replicas).map(Machine::Dbmgr);
        dbmgrs.map(move |dbmgr| Fault::OneWayPartition(dbmgr, machine))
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
