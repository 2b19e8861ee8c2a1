//! A simulation that shows what it was given, and a match of it with its clients.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use evershard::{
    CharacterId,
    client::Impairment,
    lockstep::{
        Desync, EndCause, Follower, Lockstep, LockstepPlugin, MatchEnded, Operation, ResyncCause,
        Simulation, Step,
    },
    prelude::*,
    testing::Player,
};
use evershard_protocol::lockstep::digest;
use serde::{Deserialize, Serialize};

/// The input that makes the state too large for one part of an upload.
pub const GROW: &[u8] = b"grow";

#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    frame: u64,
    pub seats: BTreeMap<u32, String>,
    /// The frame, seat and first byte of each input.
    pub inputs: Vec<(u64, u32, u8)>,
    padding: usize,
    /// A test changes it from outside, as a bug would.
    drift: AtomicU64,
}

impl Journal {
    pub fn corrupt(&self, by: u64) {
        self.drift.fetch_add(by, Relaxed);
    }

    pub fn inputs_of(&self, seat: u32) -> Vec<u8> {
        let own = self.inputs.iter().filter(|input| input.1 == seat);
        own.map(|input| input.2).collect()
    }
}

impl Simulation for Journal {
    fn load(state: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(state).map_err(|error| error.to_string())
    }

    fn save(&self) -> Vec<u8> {
        [serde_json::to_vec(self).unwrap(), vec![b' '; self.padding]].concat()
    }

    fn step(&mut self, frame: u64, operations: &[Operation]) {
        assert_eq!(std::mem::replace(&mut self.frame, frame) + 1, frame);
        for operation in operations {
            match *operation {
                Operation::Join { seat, data, .. } => {
                    let name = String::from_utf8_lossy(data).into();
                    assert_eq!(self.seats.insert(seat, name), None);
                }
                Operation::Leave { seat } => assert!(self.seats.remove(&seat).is_some()),
                Operation::Input { data: GROW, .. } => self.padding += 100_000,
                Operation::Input { seat, data } => {
                    assert!(self.seats.contains_key(&seat));
                    self.inputs.push((frame, seat, data[0]));
                }
            }
        }
    }

    fn hash(&self) -> u64 {
        let drift = self.drift.load(Relaxed);
        let summary = (self.frame, drift, self.inputs.len(), self.inputs.last());
        digest(format!("{summary:?}").as_bytes())
    }
}

/// A client that follows the match, with or without a seat.
pub struct Member {
    pub player: Player,
    pub follower: Follower<Journal>,
    /// While it is set, the application does not poll its follower.
    pub is_stalled: bool,
    /// The hashes of the frames that it has run since it was last resynced.
    pub hashes: BTreeMap<u64, u64>,
    /// Every step but `Ran`.
    pub steps: Vec<Step>,
}

impl Member {
    pub fn state(&self) -> &Journal {
        self.follower.state().unwrap()
    }

    pub fn resyncs(&self) -> Vec<(u64, ResyncCause)> {
        let resyncs = self.steps.iter().filter_map(|step| match *step {
            Step::Resynced { frame, cause } => Some((frame, cause)),
            _ => None,
        });
        resyncs.collect()
    }

    pub fn causes(&self) -> Vec<ResyncCause> {
        self.resyncs().iter().map(|resync| resync.1).collect()
    }

    fn note(&mut self, step: Step) {
        match step {
            Step::Ran { frame, hash } => return assert_eq!(self.hashes.insert(frame, hash), None),
            Step::Resynced { .. } => self.hashes.clear(),
            _ => {}
        }
        self.steps.push(step);
    }
}

pub struct TestMatch {
    pub world: TestWorld,
    pub members: Vec<Member>,
    /// What gameplay was told.
    pub desyncs: Vec<Desync>,
    pub ends: Vec<EndCause>,
}

pub fn relay() -> LockstepPlugin {
    LockstepPlugin::new().snapshot_every(20)
}

pub fn refereed() -> LockstepPlugin {
    relay().referee::<Journal>()
}

pub fn lossy() -> Impairment {
    Impairment::default()
        .latency(Duration::from_millis(40))
        .jitter(Duration::from_millis(30))
        .loss(0.2)
        .duplication(0.05)
        .reordering(0.05)
}

pub fn dead() -> Impairment {
    Impairment::default().loss(1.0)
}

impl TestMatch {
    /// A saved match that all its players follow.
    pub fn new(plugin: LockstepPlugin, players: usize) -> Self {
        Self::in_world(TestWorld::new().with(plugin), players)
    }

    pub fn in_world(world: TestWorld, players: usize) -> Self {
        let mut game = Self::empty(world);
        (0..players).for_each(|_| _ = game.enter());
        game.lockstep().start(&Journal::default().save()).unwrap();
        (0..players).for_each(|index| game.seat(index));
        game.world.save();
        game.run(3);
        game
    }

    pub fn empty(world: TestWorld) -> Self {
        Self {
            world,
            members: Vec::new(),
            desyncs: Vec::new(),
            ends: Vec::new(),
        }
    }

    /// Adds somebody who watches.
    pub fn enter(&mut self) -> usize {
        self.members.push(Member {
            player: self.world.join(&format!("player{}", self.members.len())),
            follower: Follower::default(),
            is_stalled: false,
            hashes: BTreeMap::new(),
            steps: Vec::new(),
        });
        self.members.len() - 1
    }

    pub fn seat(&mut self, index: usize) {
        let (character, name) = (self.id(index), format!("player{index}"));
        let mut lockstep = self.lockstep();
        lockstep.add_player(character, name.as_bytes()).unwrap();
    }

    pub fn id(&self, index: usize) -> CharacterId {
        CharacterId(self.world.id(self.members[index].player).id)
    }

    pub fn lockstep(&mut self) -> Mut<'_, Lockstep> {
        self.world.world_mut().resource_mut()
    }

    pub fn server(&self) -> &Lockstep {
        self.world.world().resource()
    }

    pub fn snapshot_frame(&self) -> u64 {
        self.server().snapshot().unwrap().0
    }

    pub fn set_link(&mut self, index: usize, up: Impairment, down: Impairment) {
        self.world.set_link(self.members[index].player, up, down);
    }

    #[track_caller]
    pub fn submit(&mut self, index: usize, input: &[u8]) -> u64 {
        self.members[index].follower.submit(input).unwrap()
    }

    pub fn run(&mut self, ticks: u64) {
        for _ in 0..ticks {
            self.follow();
            self.world.run_ticks(1);
            self.desyncs.extend(drain(&mut self.world));
            let ends = drain::<MatchEnded>(&mut self.world);
            self.ends.extend(ends.iter().map(|end| end.cause));
            self.follow();
        }
    }

    #[track_caller]
    pub fn run_until(&mut self, mut done: impl FnMut(&Self) -> bool) {
        for _ in 0..1000 {
            if done(self) {
                return;
            }
            self.run(1);
        }
        panic!("it did not happen within 1,000 ticks");
    }

    /// Lets everybody reach the newest frame, and checks all that they have run.
    #[track_caller]
    pub fn assert_agreement(&mut self) {
        (0..self.members.len()).for_each(|it| self.set_link(it, <_>::default(), <_>::default()));
        self.run(10);
        self.run_until(|game| {
            (game.members.iter()).all(|seat| seat.follower.frame() == game.server().frame())
        });
        let referee = self.server().referee::<Journal>();
        let state = referee.unwrap_or(self.members[0].state()).save();
        let mut hashes = BTreeMap::new();
        for member in &self.members {
            assert!(member.state().save() == state);
            for (frame, hash) in &member.hashes {
                assert_eq!(*hashes.entry(frame).or_insert(hash), hash, "frame {frame}");
            }
        }
    }

    fn follow(&mut self) {
        for member in self.members.iter_mut().filter(|it| !it.is_stalled) {
            let steps = self.world.follow(member.player, &mut member.follower);
            steps.into_iter().for_each(|step| member.note(step));
        }
    }
}

fn drain<M: Message>(world: &mut TestWorld) -> Vec<M> {
    let messages = world.world_mut().get_resource_mut::<Messages<M>>();
    messages.map_or_else(Vec::new, |mut messages| messages.drain().collect())
}
