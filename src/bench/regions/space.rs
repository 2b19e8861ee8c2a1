//! Some of the map's regions as production worlds, with stand-ins for appmgr, the gateway and the store.

use std::{
    collections::BTreeMap,
    hint::black_box,
    mem::take,
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::Context;
use cpu_time::ProcessTime;
use evershard_kernel::{HostedWorld, Input, Outbox, Request};
use evershard_protocol::proto::{
    node::Route,
    placement::{Broadcast, FindWorld, Placed, placed},
    relay::{Batch, dismissed::Next},
    store::{Commit, Section},
};
use prost::Message;

use super::roamers::{Layout, REGION_SIZE};
use crate::bench::{
    crowd::Crowd,
    world::{self, Cost, TICK_MILLIS},
};

/// What a space has for the other after a tick.
#[derive(Message)]
pub(super) struct Exchange {
    #[prost(message, repeated, tag = "1")]
    broadcasts: Vec<Broadcast>,
    #[prost(message, repeated, tag = "2")]
    travellers: Vec<Traveller>,
    #[prost(uint64, tag = "3")]
    cpu_nanos: u64,
    #[prost(uint64, tag = "4")]
    clients: u64,
    #[prost(uint64, tag = "5")]
    bytes: u64,
    #[prost(uint64, tag = "6")]
    visible: u64,
    #[prost(uint64, tag = "7")]
    crossings: u64,
}

#[derive(Message)]
struct Traveller {
    #[prost(uint64, tag = "1")]
    character: u64,
    #[prost(uint64, tag = "2")]
    world: u64,
    /// The one that it had.
    #[prost(uint32, tag = "3")]
    view: u32,
    #[prost(message, repeated, tag = "4")]
    sections: Vec<Section>,
}

impl Exchange {
    pub fn cost(&self) -> Cost {
        Cost {
            cpu: Duration::from_nanos(self.cpu_nanos),
            wall: Duration::ZERO,
            clients: self.clients,
            bytes: self.bytes,
            visible: self.visible,
            crossings: self.crossings,
        }
    }
}

pub(super) struct Space {
    layout: Layout,
    tick: u64,
    worlds: BTreeMap<u64, (HostedWorld, Vec<Input>)>,
    crowd: Crowd,
    /// By character.
    saved: BTreeMap<u64, Vec<Section>>,
}

impl Space {
    pub fn open(layout: Layout, ids: Range<u64>) -> anyhow::Result<Self> {
        let game = world::game(layout, (!layout.is_separate).then_some(REGION_SIZE))?;
        let mut crowd = Crowd::new(layout.worlds() * layout.players);
        let mut worlds = BTreeMap::new();
        for id in ids {
            let instance = match layout.is_separate {
                true => id.to_string(),
                false => layout.region_of(id).instance(),
            };
            let characters = (id - 1) * layout.players + 1..=id * layout.players;
            let inbox = characters.map(|it| crowd.attach(it, id, 0)).collect();
            worlds.insert(id, (world::load(&game, id, instance)?, inbox));
        }
        Ok(Self {
            layout,
            tick: 0,
            worlds,
            crowd,
            saved: BTreeMap::new(),
        })
    }

    pub fn tick(&mut self) -> anyhow::Result<Exchange> {
        self.tick += 1;
        let (mut all, time) = (Exchange::default(), self.tick * TICK_MILLIS);
        for id in Vec::from_iter(self.worlds.keys().copied()) {
            let (world, inbox) = self.worlds.get_mut(&id).context("a world is gone")?;
            inbox.insert(0, Input::Time(time));
            let (cpu, start) = (ProcessTime::now(), Instant::now());
            let mut outbox = world.tick(take(inbox), &|| start.elapsed())?;
            let frames = Vec::from_iter(outbox.batches.drain(..).map(|it| it.1.into_frame()));
            black_box(outbox.commit.as_ref().map(Message::encode_to_vec));
            all.cpu_nanos += cpu.elapsed().as_nanos() as u64;
            // As a space does, so that the next world's output takes the same memory.
            self.answer(id, outbox, &mut all)?;
            for frame in frames {
                let batch = Batch::from_frame(&frame).context("a batch is malformed")?;
                self.relay(&batch, &mut all)?;
            }
        }
        for (world, ack) in self.crowd.acknowledge() {
            self.post(world, ack);
        }
        (all.clients, all.visible) = (self.crowd.len(), self.crowd.visible());
        let is_here = |world| self.worlds.contains_key(&world);
        let local = Exchange {
            broadcasts: (all.broadcasts.extract_if(.., |it| is_here(it.world))).collect(),
            travellers: (all.travellers.extract_if(.., |it| is_here(it.world))).collect(),
            ..Exchange::default()
        };
        self.receive(local);
        Ok(all)
    }

    pub fn receive(&mut self, exchange: Exchange) {
        for broadcast in exchange.broadcasts {
            self.post(broadcast.world, Input::Broadcast(broadcast));
        }
        for it in exchange.travellers {
            self.saved.insert(it.character, it.sections);
            let attach = self.crowd.attach(it.character, it.world, it.view);
            self.post(it.world, attach);
        }
    }

    fn post(&mut self, world: u64, input: Input) {
        if let Some((_, inbox)) = self.worlds.get_mut(&world) {
            inbox.push(input);
        }
    }

    fn answer(&mut self, id: u64, outbox: Outbox, all: &mut Exchange) -> anyhow::Result<()> {
        if let Some(commit) = outbox.commit {
            let answer = self.store(commit);
            self.post(id, answer);
        }
        for request in outbox.requests {
            let reply = Ok(self.find_region(&request)?.encode_to_vec().into());
            self.post(id, Input::Reply(request.id, reply));
        }
        for (_, broadcast) in outbox.broadcasts.addressed {
            all.broadcasts.push(Broadcast {
                sender: Some(route_to(id)),
                ..broadcast
            });
        }
        Ok(())
    }

    fn store(&mut self, mut commit: Commit) -> Input {
        for write in take(&mut commit.character_writes) {
            let saved = self.saved.entry(write.character).or_default();
            let is_written = |name: &String| write.sections.iter().any(|it| it.name == *name);
            saved.retain(|it| !is_written(&it.name) && !write.removed.contains(&it.name));
            saved.extend(write.sections);
        }
        world::accept(commit, |it| {
            self.saved.get(&it).cloned().unwrap_or_default()
        })
    }

    fn find_region(&self, request: &Request) -> anyhow::Result<Placed> {
        let find = FindWorld::decode(request.message.clone())?;
        let world = find.region.and_then(|it| self.layout.world_of(it));
        let result = world.map_or(placed::Result::Closed, |_| placed::Result::Running);
        Ok(Placed {
            result: result.into(),
            route: world.map(route_to),
            ..Placed::default()
        })
    }

    fn relay(&mut self, batch: &Batch, all: &mut Exchange) -> anyhow::Result<()> {
        all.bytes += batch.payloads.len() as u64;
        self.crowd.receive(batch)?;
        for dismissed in &batch.dismissed {
            if let Some(Next::Cross(route)) = &dismissed.next {
                all.crossings += 1;
                all.travellers.push(Traveller {
                    character: dismissed.session,
                    world: route.world,
                    view: dismissed.view,
                    sections: self.saved.remove(&dismissed.session).unwrap_or_default(),
                });
            }
        }
        Ok(())
    }
}

fn route_to(world: u64) -> Route {
    Route {
        world,
        epoch: 1,
        ..Route::default()
    }
}
