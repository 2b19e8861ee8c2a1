//! Ticking a test world, and standing in for everything around it.

use std::{
    task::{Context, Poll, Waker},
    time::Duration,
};

use bytes::Bytes;
use evershard_protocol::{
    ids::WorldId,
    proto::{
        game::CloseReason,
        relay::{Batch, dismissed::Next, session_event::Kind},
        store::PluginRule,
    },
    wire::{Event, Transmit},
};
use futures_util::future::BoxFuture;

use super::{PlayerStatus, TestWorld, disk::WORLD, players::TestClient};
use crate::{
    PluginPanic, WorldControl, WorldInfo,
    role::{STRIKES, switched_off},
    world::{Halt, HostedWorld, Input, Quest, Request, with_rule},
};

/// A minute at the default rate.
const TIMEOUT_TICKS: u64 = 1200;

pub(super) type PendingJob = (u64, BoxFuture<'static, Result<Bytes, String>>);

impl TestWorld {
    /// Runs this many ticks.
    ///
    /// # Panics
    ///
    /// If a plugin does, unless the world is to [recover](Self::recover_from_panics).
    #[track_caller]
    pub fn run_ticks(&mut self, ticks: u64) {
        for _ in 0..ticks {
            self.tick();
        }
    }

    /// Runs as many ticks as this much of the world's time takes.
    #[track_caller]
    pub fn run_for(&mut self, time: Duration) {
        self.run_ticks(self.world().resource::<WorldInfo>().ticks_in(time));
    }

    /// Ticks until `done` holds.
    ///
    /// # Panics
    ///
    /// If it does not within 1,200 ticks.
    #[track_caller]
    pub fn run_until(&mut self, mut done: impl FnMut(&Self) -> bool) {
        let deadline = self.ticks + TIMEOUT_TICKS;
        while !done(self) {
            assert!(
                self.ticks < deadline,
                "it did not happen within {TIMEOUT_TICKS} ticks"
            );
            self.tick();
        }
    }

    /// Commits the world as it is, which takes two ticks or so.
    #[track_caller]
    pub fn save(&mut self) {
        self.world_mut().resource_mut::<WorldControl>().save_now();
        self.run_ticks(2);
    }

    /// Throws the world away, loads it from its last commit, and ticks until its clients are back.
    #[track_caller]
    pub fn crash(&mut self) {
        self.reload();
        self.await_clients();
    }

    #[track_caller]
    pub(super) fn await_clients(&mut self) {
        self.tick();
        self.run_until(|world| !world.clients.iter().any(TestClient::is_entering));
    }

    /// While the store is down, commits get no answer.
    pub fn set_store_down(&mut self, down: bool) {
        match (down, self.disk.outage.take()) {
            (true, outage) => self.disk.outage = Some(outage.flatten()),
            (false, Some(Some(commit))) => self
                .inbox
                .extend(self.disk.commit(commit).map(Input::Committed)),
            (false, _) => {}
        }
    }

    /// How many commits the store has applied.
    pub fn commits(&self) -> u64 {
        self.disk.commits
    }

    /// The panics that the world has recovered from.
    pub fn panics(&self) -> &[PluginPanic] {
        &self.panics
    }

    /// Answers a plugin's jobs of one type, a tick later, instead of running them. Other jobs
    /// are polled once a tick, with no runtime.
    pub fn answer_jobs<Request, Answer>(
        &mut self,
        mut answer: impl FnMut(Request) -> Result<Answer, String> + 'static,
    ) where
        Request: prost::Message + Default,
        Answer: prost::Message,
    {
        let stub = move |request: &[u8]| {
            let request = Request::decode(request).map_err(|error| error.to_string())?;
            Ok(answer(request)?.encode_to_vec())
        };
        self.job_stubs
            .insert(std::any::type_name::<Request>(), Box::new(stub));
    }

    #[track_caller]
    fn tick(&mut self) {
        self.ticks += 1;
        let now = self.game_spec.step() * self.ticks as u32;
        self.poll_jobs();
        self.clients
            .iter_mut()
            .for_each(|client| client.transmit(now, &mut self.inbox));
        match self
            .hosted
            .tick(std::mem::take(&mut self.inbox), &|| Duration::ZERO)
        {
            Ok(outbox) => {
                outbox
                    .batches
                    .iter()
                    .for_each(|(_, batch)| self.relay(batch, now));
                self.inbox.extend(
                    outbox
                        .commit
                        .and_then(|commit| self.disk.commit(commit))
                        .map(Input::Committed),
                );
                outbox
                    .requests
                    .into_iter()
                    .for_each(|request| self.serve(request));
                if outbox.stopped && self.hosted.wants_reload() {
                    self.reload();
                }
            }
            Err(Halt::Panicked(panic)) if self.recovers => self.recover(panic),
            Err(halt) => panic!("{halt}"),
        }
        self.clients
            .iter_mut()
            .for_each(|client| client.receive(now));
    }

    fn recover(&mut self, panic: PluginPanic) {
        let earlier = self
            .panics
            .iter()
            .filter(|earlier| earlier.plugin == panic.plugin)
            .count();
        if let Some(mut rule) =
            switched_off(&panic).filter(|_| (earlier + 1).is_multiple_of(STRIKES))
        {
            let current = self
                .disk
                .rules
                .rules
                .iter()
                .find(|current| current.name == rule.name);
            rule.script = current.and_then(|current| current.script.clone());
            self.disk.rules = with_rule(std::mem::take(&mut self.disk.rules), rule);
        }
        self.panics.push(panic);
        self.reload();
    }

    fn reload(&mut self) {
        let loaded = self.disk.load(&self.map);
        let seed = self.seed ^ self.disk.epoch.rotate_left(48);
        self.hosted =
            HostedWorld::load(&self.game_spec, loaded, seed).unwrap_or_else(|why| panic!("{why}"));
        self.jobs.clear();
        let connected = self.clients.iter_mut().filter(|client| {
            client.status == PlayerStatus::Connected && client.dismissal.is_none()
        });
        self.inbox = connected.map(TestClient::attach).collect();
    }

    fn relay(&mut self, batch: &Batch, now: Duration) {
        fn client(clients: &mut [TestClient], session: u64) -> Option<&mut TestClient> {
            let client = clients.get_mut(session as u32 as usize)?;
            (client.session == session && client.status == PlayerStatus::Connected)
                .then_some(client)
        }
        for (session, lane, bytes) in batch.deliveries() {
            if let Some(client) = client(&mut self.clients, session).filter(|client| client.reads) {
                client.received.extend_from_slice(&bytes);
                let is_datagram = lane == Batch::DATAGRAM;
                client.down.push(
                    now,
                    if is_datagram {
                        Transmit::Datagram(bytes)
                    } else {
                        Transmit::Frame(lane as u8, bytes)
                    },
                );
            }
        }
        for dismissed in &batch.dismissed {
            let Some(client) = client(&mut self.clients, dismissed.session)
                .filter(|client| client.view == dismissed.view)
            else {
                continue;
            };
            match (&dismissed.next, client.destination.take()) {
                (Some(Next::Close(close)), _) => {
                    client.dismissal =
                        Some(PlayerStatus::Closed(close.reason(), close.message.clone()))
                }
                (Some(Next::Full(_)), _) => {
                    client.dismissal = Some(PlayerStatus::Closed(
                        CloseReason::TryAgain,
                        "the world is full".into(),
                    ))
                }
                (_, Some(map)) => client.dismissal = Some(PlayerStatus::Teleported(map)),
                (_, None) => self.inbox.push(client.attach()),
            }
        }
    }

    fn serve(&mut self, request: Request) {
        match request {
            Request::FindWorld(character, quest) => {
                self.clients[character.0 as usize - 1].destination = match quest {
                    Quest::World(find) => Some(find.map),
                    Quest::Seat(find) => find.seat.and_then(|seat| seat.maps.into_iter().next()),
                };
                self.inbox
                    .push(Input::WorldFound(character, Ok(WorldId(WORLD + 1))));
            }
            Request::ChangePlugin(change) => {
                let rule = PluginRule {
                    name: change.name.clone(),
                    enabled: change.enabled,
                    ..PluginRule::default()
                };
                let result = self.request_plugin_change(rule, false);
                self.inbox.push(Input::PluginChanged(change.name, result));
            }
            Request::Question(id, question) => {
                let answer = self.disk.answer(question, &self.map);
                self.inbox.push(Input::JobDone(id, answer));
            }
            Request::Listen(_) | Request::StopListening(_) => {}
            Request::Broadcast(broadcast) => {
                self.published.push(broadcast.clone());
                self.inbox.push(Input::Broadcast(broadcast));
            }
            Request::Job(job) => match self.job_stubs.get_mut(job.name) {
                Some(stub) => self
                    .inbox
                    .push(Input::JobDone(job.id, stub(&job.request).map(Bytes::from))),
                None => self.jobs.push((job.id, job.run())),
            },
        }
    }

    fn poll_jobs(&mut self) {
        self.jobs.retain_mut(|(id, job)| {
            match job.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => {
                    self.inbox.push(Input::JobDone(*id, result));
                    false
                }
                Poll::Pending => true,
            }
        });
    }
}

impl TestClient {
    fn transmit(&mut self, now: Duration, inbox: &mut Vec<Input>) {
        self.viewer.acknowledge();
        while let Some(transmit) = self.viewer.poll_transmit() {
            self.up.push(now, transmit);
        }
        while let Some(transmit) = self.up.pop(now) {
            inbox.push(self.event(match transmit {
                Transmit::Frame(_, bytes) => Kind::Frame(bytes),
                Transmit::Datagram(bytes) => Kind::Datagram(bytes),
            }));
        }
    }

    fn receive(&mut self, now: Duration) {
        while let Some(transmit) = self.down.pop(now) {
            let decoded = match transmit {
                Transmit::Frame(_, bytes) => self.viewer.handle_frame(bytes),
                Transmit::Datagram(bytes) => self.viewer.handle_datagram(bytes),
            };
            decoded.unwrap_or_else(|error| panic!("{error}"));
        }
        if let Some(status) = self.dismissal.take_if(|_| !self.down.has_frames()) {
            self.viewer.handle_close();
            self.status = status;
        }
        while let Some(event) = self.viewer.poll_event() {
            self.awaits_view &= !matches!(event, Event::Entered { .. });
            self.lockstep.offer(&event);
            self.events.push(event);
        }
    }
}
