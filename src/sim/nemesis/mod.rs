//! The nemesis, as Jepsen calls it, draws faults from the seed: some at any time, some timed to a
//! step of the protocol, and some in combination.

mod combinations;

use std::time::Duration;

use evershard_protocol::{Random, ids::WorldId};
use evershard_transport::impairment::Impairment;
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::{sleep, timeout};

use super::{Cluster, Fault, Machine, Moment, Participants, Whim};

/// How long a timed fault waits for its moment.
const MOMENT_TIMEOUT: Duration = Duration::from_secs(8);
const MOMENTS: [Moment; 10] = {
    use Moment::*;
    [
        Lookup, Commit, Claim, Claim, Release, Release, Load, Load, HandOver, Close,
    ]
};
const WHIMS: [Whim; 10] = {
    use Whim::*;
    [
        Drop,
        Drop,
        Vanish,
        LogOut,
        LogInTwice,
        LogInLate,
        LogInAtOnce,
        Teleport,
        Teleport,
        Teleport,
    ]
};
/// How many kinds `Nemesis::draw` knows.
const KINDS: u64 = 23;
/// In seconds: from less than a ticket's life to a month.
const SKEWS: [i32; 8] = [-2_600_000, -86_400, -300, -20, 20, 300, 86_400, 2_600_000];

struct Nemesis<'a> {
    cluster: &'a Cluster,
    random: Random,
    replicas: usize,
    plugins: &'a [String],
    /// The kinds that this run uses. Leaving some out gives the others more chances to interact.
    kinds: Vec<u64>,
}

/// Injects faults until it is dropped, which should be after `span`. Active faults then stay active.
pub async fn run(cluster: &Cluster, replicas: usize, plugins: &[String], span: Duration) {
    let random = cluster.infrastructure.environment.random.fork();
    let mut kinds = vec![random.below(KINDS)];
    kinds.extend((0..KINDS).filter(|_| random.below(2) == 0));
    let nemesis = Nemesis {
        cluster,
        random,
        replicas,
        plugins,
        kinds,
    };
    let pace = nemesis.pick(&[1500, 3000, 6000]);
    if nemesis.random.below(2) == 0 {
        for machine in Machine::servers(replicas) {
            cluster.inject(Fault::ClockSkew(machine, nemesis.pick(&SKEWS)));
        }
    }
    let restore = async {
        // In some runs only, since it ends all that the other faults have built up.
        if nemesis.random.below(3) == 0 {
            sleep(nemesis.millis(span.as_millis() as u64)).await;
            nemesis.reuse_an_id().await;
        }
    };
    tokio::join!(
        biased;
        restore,
        nemesis.repeat(pace, || nemesis.inject_now()),
        nemesis.repeat(2 * pace, || nemesis.inject_at_a_moment()),
        nemesis.repeat(3000, || nemesis.inject_a_combination()),
        nemesis.repeat(1000, || nemesis.inject_a_whim()),
    );
}

impl Nemesis<'_> {
    /// Starts `action` about every `pace` milliseconds, whether or not the last has ended.
    async fn repeat<F: Future>(&self, pace: u64, action: impl Fn() -> F) {
        let mut running = FuturesUnordered::new();
        loop {
            let all = async {
                while running.next().await.is_some() {}
                std::future::pending::<()>().await;
            };
            let _ = timeout(self.millis(2 * pace), all).await;
            running.push(action());
        }
    }

    async fn inject_now(&self) {
        if let Some(fault) = self.draw(self.server(), self.world()) {
            self.cluster.suffer(fault, self.span()).await;
        }
    }

    /// Injects a fault at a node that takes part in a step, while its call or its answer is on the way.
    async fn inject_at_a_moment(&self) {
        let Some(call) = self.await_moment(self.pick(&MOMENTS)).await else {
            return;
        };
        let Participants { caller, world, .. } = call;
        sleep(self.millis(self.pick(&[0, 6, 6, 100]))).await;
        if let Some(bot) = self.bot_in(call)
            && self.random.below(2) == 0
        {
            self.cluster.inject(Fault::Bot(bot, self.pick(&WHIMS)));
        }
        let space = (world.and_then(|world| self.cluster.space_of(world))).unwrap_or(caller);
        let others = [self.any(Machine::Dbmgr), self.any(Machine::Game)];
        let target = self.pick(&[caller, caller, space, others[0], others[1]]);
        if let Some(fault) = self.draw(target, world) {
            self.cluster.suffer(fault, self.span()).await;
        }
    }

    async fn await_moment(&self, moment: Moment) -> Option<Participants> {
        timeout(MOMENT_TIMEOUT, self.cluster.next(moment))
            .await
            .ok()
    }

    async fn await_bot_at(&self, moment: Moment, bot: usize) -> Option<Participants> {
        let its_turn = async {
            loop {
                let call = self.cluster.next(moment).await;
                if self.bot_in(call) == Some(bot) {
                    return call;
                }
            }
        };
        timeout(MOMENT_TIMEOUT, its_turn).await.ok()
    }

    fn bot_in(&self, call: Participants) -> Option<usize> {
        let (character, mut bots) = (call.character?, self.cluster.bots.iter());
        bots.position(|bot| bot.character() == Some(character))
    }

    async fn inject_a_whim(&self) {
        if let Some(bot) = self.bot() {
            self.cluster.inject(Fault::Bot(bot, self.pick(&WHIMS)));
        }
    }

    fn draw(&self, target: Machine, world: Option<WorldId>) -> Option<Fault> {
        Some(match self.pick(&self.kinds) {
            0 => Fault::Crash(target),
            1 => Fault::Kill(target),
            2 | 3 => Fault::Freeze(target),
            4 => Fault::Partition(target, self.peer()),
            5 => {
                let peer = self.peer();
                let (from, to) = self.pick(&[(target, peer), (peer, target)]);
                Fault::OneWayPartition(from, to)
            }
            6 => Fault::Isolate(self.pick(&[target, target, self.peer()])),
            7 => Fault::BadLink(target, self.bad_link()),
            8 => Fault::BadLink(Machine::Player(self.bot()?), self.bad_link()),
            9 => Fault::ClockSkew(target, self.pick(&SKEWS)),
            10 => Fault::SlowStore(self.pick(&[50, 500, 3000].map(Duration::from_millis))),
            11 => Fault::LostStoreAnswers,
            12 => Fault::LostAnswers(target),
            13 => Fault::Crash(self.pick(&[Machine::Store, Machine::Directory])),
            14 => Fault::ForgetfulDirectory,
            15 => Fault::Migrate(world?, self.any(Machine::Space)),
            16 => Fault::Drain(self.pick(&[self.any(Machine::Space), self.any(Machine::Game)])),
            17 => Fault::RemovePlugin(self.pick(self.plugins)),
            18 => Fault::Panic(world?),
            19 => Fault::Kick(self.cluster.bots[self.bot()?].character()?),
            20 => Fault::OtherAssets(
                self.pick(&[self.any(Machine::Space), self.any(Machine::Appmgr)]),
            ),
            21 => Fault::OtherStore(self.any(Machine::Dbmgr)),
            // A space that seems dead, and goes on committing.
            _ => Fault::Partition(
                self.any(Machine::Space),
                self.pick(&[Machine::Directory, self.any(Machine::Appmgr)]),
            ),
        })
    }

    fn bad_link(&self) -> Impairment {
        Impairment::default()
            .latency(self.millis(self.pick(&[30, 300, 1000])))
            .jitter(self.millis(100))
            .loss(self.pick(&[0.0, 0.05, 0.3]))
            .duplication(self.pick(&[0.0, 0.1]))
            .reordering(self.pick(&[0.0, 0.2]))
    }

    /// From shorter than a lease to longer than the grace period.
    fn span(&self) -> Duration {
        self.millis(self.pick(&[500, 3000, 3000, 6000, 15_000]))
    }

    fn server(&self) -> Machine {
        use Machine::{Appmgr, Dbmgr, Game, Login, Space};
        self.any(self.pick(&[
            Space, Space, Space, Game, Game, Dbmgr, Dbmgr, Appmgr, Appmgr, Login,
        ]))
    }

    fn peer(&self) -> Machine {
        let player = self.bot().map_or(Machine::Directory, Machine::Player);
        let servers = [self.server(), self.server(), self.any(Machine::Dbmgr)];
        self.pick(&[&servers[..], &[Machine::Directory, Machine::Store, player]].concat())
    }

    fn any(&self, role: fn(usize) -> Machine) -> Machine {
        role(self.random.below(self.replicas as u64) as usize)
    }

    fn bot(&self) -> Option<usize> {
        let count = self.cluster.bots.len();
        (count > 0).then(|| self.random.below(count as u64) as usize)
    }

    fn world(&self) -> Option<WorldId> {
        let saved = self.cluster.saved();
        let chosen = self.random.below(saved.worlds.len() as u64);
        saved.worlds.keys().nth(chosen as usize).copied()
    }

    fn millis(&self, most: u64) -> Duration {
        Duration::from_millis(self.random.below(most + 1))
    }

    fn pick<T: Clone>(&self, from: &[T]) -> T {
        from[self.random.below(from.len() as u64) as usize].clone()
    }
}
