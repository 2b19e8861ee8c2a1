//! A production world, with stand-ins for its gateway and its store.

use std::{
    hint::black_box,
    iter::Sum,
    time::{Duration, Instant},
};

use anyhow::Context;
use cpu_time::ProcessTime;
use evershard_assets::maps::{Map, Maps};
use evershard_kernel::{HostedWorld, Input, Outbox};
use evershard_protocol::proto::{
    relay::Batch,
    store::{
        Commit, CommitAnswer, HeldCharacter, Section, Verdict, WorldLoaded, WorldRow,
        commit_answer, verdict,
    },
};
use evershard_space::GameSpec;
use prost::Message;

use super::{crowd::Crowd, view_checker::ViewChecker, walkers::Plaza};
use crate::{MapKind, MapRow, PluginSpec, prelude::Plugin};

const MAP: &str = "plaza";
pub(super) const TICK_MILLIS: u64 = 50;

/// What one tick cost, or several added up.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub cpu: Duration,
    pub wall: Duration,
    pub clients: u64,
    /// Sent to clients.
    pub bytes: u64,
    /// Entities in clients' views.
    pub visible: u64,
    pub crossings: u64,
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| Self {
            cpu: sum.cpu + cost.cpu,
            wall: sum.wall + cost.wall,
            clients: sum.clients + cost.clients,
            bytes: sum.bytes + cost.bytes,
            visible: sum.visible + cost.visible,
            crossings: sum.crossings + cost.crossings,
        })
    }
}

pub(super) struct BenchWorld {
    world: HostedWorld,
    inbox: Vec<Input>,
    crowd: Crowd,
    /// Only the first world has one, since its memory is a client's and not the server's.
    checker: Option<ViewChecker>,
}

impl BenchWorld {
    /// Worlds of one game, as a space has them. Their clients attach in the first tick.
    pub fn open(count: u32, plaza: Plaza, threads: usize) -> anyhow::Result<Vec<Self>> {
        let game = game(plaza.clone(), None)?;
        let load = |id| Self::load(&game, id, &plaza, threads);
        (1..=count.into()).map(load).collect()
    }

    fn load(game: &GameSpec, id: u64, plaza: &Plaza, threads: usize) -> anyhow::Result<Self> {
        let (clients, share_paths) = (plaza.clients.into(), plaza.share_paths);
        let (mut crowd, mut world) = (Crowd::new(clients), load(game, id, String::new())?);
        world.use_threads(threads);
        Ok(Self {
            checker: (id == 1).then(|| ViewChecker::new(share_paths)),
            world,
            inbox: (1..=clients).map(|it| crowd.attach(it, id, 0)).collect(),
            crowd,
        })
    }

    /// Times all that a space does for a tick, up to the bytes for its links.
    pub fn tick(&mut self) -> anyhow::Result<Cost> {
        let (cpu, wall) = (ProcessTime::now(), Instant::now());
        let mut outbox = self.step()?;
        let frames = (outbox.batches.drain(..)).map(|(to, batch)| (to, batch.into_frame()));
        let frames: Vec<_> = frames.collect();
        black_box(outbox.commit.as_ref().map(Message::encode_to_vec));
        let (wall, cpu) = (wall.elapsed(), cpu.elapsed());
        for (to, frame) in frames {
            let batch = Batch::from_frame(&frame).context("a batch is malformed")?;
            outbox.batches.push((to, batch));
        }
        let sent = outbox.batches.iter().map(|(_, batch)| batch.payloads.len());
        let bytes = sent.sum::<usize>() as u64;
        self.answer(outbox)?;
        Ok(Cost {
            cpu,
            wall,
            bytes,
            clients: self.crowd.len(),
            visible: self.crowd.visible(),
            crossings: 0,
        })
    }

    pub fn step(&mut self) -> anyhow::Result<Outbox> {
        let (inbox, start) = (std::mem::take(&mut self.inbox), Instant::now());
        Ok(self.world.tick(inbox, &|| start.elapsed())?)
    }

    /// Fills the next inbox, and checks one client's view.
    pub fn answer(&mut self, outbox: Outbox) -> anyhow::Result<()> {
        for (_, batch) in &outbox.batches {
            self.crowd.receive(batch)?;
        }
        if let Some(checker) = &mut self.checker {
            (outbox.batches.iter()).try_for_each(|(_, batch)| checker.receive(batch))?;
            checker.check(self.world.world_mut())?;
        }
        self.inbox
            .extend(outbox.commit.map(|it| accept(it, |_| Vec::new())));
        self.inbox
            .extend(self.crowd.acknowledge().into_iter().map(|(_, ack)| ack));
        Ok(())
    }
}

/// One open plane, with no limit to its players.
pub(super) fn game(
    plugin: impl Plugin + Clone,
    region_size: Option<u32>,
) -> anyhow::Result<GameSpec> {
    let mut catalog = evershard_plugins::catalog();
    catalog.insert(PluginSpec::new(MAP, plugin))?;
    let row = MapRow {
        capacity: u32::MAX,
        region_size,
        ..MapRow::new(MAP, MapKind::Public)
    };
    Ok(GameSpec::new(
        catalog,
        Maps::new(vec![Map::open_plane(row)])?,
    ))
}

pub(super) fn load(game: &GameSpec, id: u64, instance: String) -> anyhow::Result<HostedWorld> {
    let loaded = WorldLoaded {
        world: Some(WorldRow {
            id,
            map: MAP.into(),
            instance,
            epoch: 1,
            ..WorldRow::default()
        }),
        ..WorldLoaded::default()
    };
    Ok(HostedWorld::load(game, loaded, id)?)
}

/// Grants every claim, with the sections that `saved` gives for the character.
pub(super) fn accept(commit: Commit, saved: impl Fn(u64) -> Vec<Section>) -> Input {
    let verdicts = commit.claims.into_iter().map(|claim| Verdict {
        result: verdict::Result::Granted.into(),
        character: Some(HeldCharacter {
            id: claim.character,
            account: claim.account,
            name: format!("player{}", claim.character),
            login: claim.login,
            sections: saved(claim.character),
            ..HeldCharacter::default()
        }),
    });
    Input::Committed(CommitAnswer {
        result: commit_answer::Result::Applied.into(),
        verdicts: verdicts.collect(),
        ..CommitAnswer::default()
    })
}
