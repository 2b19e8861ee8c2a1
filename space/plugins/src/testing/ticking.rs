//! Ticking a test world, and standing in for everything around it.

use std::{mem::take, time::Duration};

use evershard_protocol::{
    calls::Call as _,
    proto::{
        actors::{Question, ReadPublications},
        game::CloseReason,
        node::{Grant, Route},
        placement::{ChangePlugin, FindSeat, FindWorld, Placed, PluginsChanged, placed},
        relay::{Batch, dismissed::Next},
        store::{Commit, FindCharacter},
    },
    wire::Transmit,
};
use futures_util::FutureExt;
use prost::Message;

use super::{PlayerStatus, TestWorld, client::TestClient};
use crate::prelude::*;

/// A minute at the default rate.
const TIMEOUT_TICKS: u64 = 1200;
/// Far above the id of any world that a test opens.
const NEVER_OPENED: u64 = 1 << 32;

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

    /// Throws every world and actor away, loads the worlds from their last commits, and ticks until
    /// their clients are back.
    #[track_caller]
    pub fn crash(&mut self) {
        self.crash_actors();
        for world in self.world_ids() {
            self.in_turn(world, Self::reload);
        }
        self.await_clients();
    }

    #[track_caller]
    pub(super) fn await_clients(&mut self) {
        self.tick();
        self.run_until(|world| !world.clients.iter().any(TestClient::is_entering));
    }

    /// While the store is down, commits get no answer.
    pub fn set_store_down(&mut self, down: bool) {
        match (down, self.store.outage.take()) {
            (true, waiting) => self.store.outage = Some(waiting.unwrap_or_default()),
            (false, waiting) => waiting.into_iter().flatten().for_each(|it| self.commit(it)),
        }
    }

    /// How many commits the store has applied.
    pub fn commits(&self) -> u64 {
        self.store.commits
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
            let request = Request::decode(request).map_err(Rejection::new)?;
            Ok(answer(request)?.encode_to_vec().into())
        };
        self.job_stubs
            .insert(std::any::type_name::<Request>(), Box::new(stub));
    }

    #[track_caller]
    fn tick(&mut self) {
        self.ticks += 1;
        let now = self.game.step() * self.ticks as u32;
        self.clock += self.game.step().as_nanos();
        self.store.set_time(self.now().since(WallTime::default()));
        for world in self.world_ids() {
            if !self.stalled.contains(&world)
                && self.is_due(world)
                && self.in_turn(world, |this| this.tick_world(now)) == Some(false)
            {
                self.close_actor(world);
            }
        }
        self.wake_due_actors();
        self.clients.iter_mut().for_each(|it| it.receive(now));
    }

    /// Ticks the current world, and returns whether it goes on.
    #[track_caller]
    fn tick_world(&mut self, now: Duration) -> bool {
        self.jobs.retain_mut(|(id, job)| {
            let reply = job.now_or_never().map(|reply| Input::Reply(*id, reply));
            reply.map(|it| self.inbox.push(it)).is_none()
        });
        let world = self.current_id();
        for client in self.clients.iter_mut().filter(|it| it.world == world) {
            client.transmit(now, &mut self.inbox);
        }
        self.inbox.insert(0, Input::Time(self.now().unix_millis()));
        match self.hosted.tick(take(&mut self.inbox), &|| Duration::ZERO) {
            Ok(outbox) => {
                let goes_on = !outbox.stopped || self.hosted.wants_reload();
                self.serve(outbox, now);
                return goes_on;
            }
            Err(Halt::Panicked(panic)) if self.recovers => self.recover(panic, now),
            Err(halt) => panic!("{halt}"),
        }
        true
    }

    fn serve(&mut self, mut outbox: Outbox, now: Duration) {
        self.serve_actor(&mut outbox);
        (outbox.batches.iter()).for_each(|(_, batch)| self.relay(batch, now));
        outbox.commit.into_iter().for_each(|it| self.commit(it));
        for request in outbox.requests {
            let id = request.id;
            let reply = self.answer(request).map(|reply| Input::Reply(id, reply));
            self.inbox.extend(reply);
        }
        let published = outbox.broadcasts.published;
        published.iter().for_each(|it| self.broadcast(it));
        self.published.extend(published);
        for (_, mut broadcast) in outbox.broadcasts.addressed {
            broadcast.sender = Some(self.route_to(self.current_id()));
            self.post(broadcast.world, Input::Broadcast(broadcast));
        }
        if outbox.stopped && self.hosted.wants_reload() {
            self.reload();
        }
    }

    fn commit(&mut self, commit: Commit) {
        let world = commit.world;
        if let Some(answer) = self.store.commit(commit) {
            self.nudge_readers(&answer);
            self.post(world, Input::Committed(answer));
        }
        self.clients.iter_mut().for_each(|it| _ = it.saved.take());
    }

    fn recover(&mut self, panic: PluginPanic, now: Duration) {
        let call = (self.hosted.take_suspects()).and_then(|it| self.game.catalog.set_aside(&it));
        let is_set_aside = call.is_some_and(|(method, it)| self.store.answer(method, it).is_ok());
        let is_explained = is_set_aside && self.hosted.info().is_actor();
        if !is_explained
            && self.strikes.add(&panic, now)
            && let Some(rule) = strikes::switch_off(&self.game.catalog, &self.store.rules, &panic)
        {
            self.strikes.forget(&panic.plugin);
            self.store_rule(rule);
        }
        self.panics.push(panic);
        self.reload();
    }

    pub(crate) fn reload(&mut self) {
        let world = self.current_id();
        self.hosted = self.load(world).unwrap_or_else(|why| panic!("{why}"));
        self.jobs.clear();
        let connected = (self.clients.iter_mut())
            .filter(|it| it.world == world)
            .filter(|it| it.status == PlayerStatus::Connected && it.dismissal.is_none());
        self.inbox = connected.map(TestClient::attach).collect();
    }

    fn relay(&mut self, batch: &Batch, now: Duration) {
        fn client(clients: &mut [TestClient], session: u64) -> Option<&mut TestClient> {
            let client = clients.get_mut(session as u32 as usize);
            client.filter(|it| it.session == session && it.status == PlayerStatus::Connected)
        }
        for attached in &batch.attached {
            client(&mut self.clients, attached.session)
                .into_iter()
                .for_each(|it| it.is_crossing = false);
        }
        for (session, lane, bytes) in batch.deliveries() {
            if let Some(client) = client(&mut self.clients, session).filter(|client| client.reads) {
                client.received.extend_from_slice(&bytes);
                let transmit = match lane {
                    Batch::DATAGRAM => Transmit::Datagram(bytes),
                    lane => Transmit::Frame(lane as u8, bytes),
                };
                client.down.push(now, transmit);
            }
        }
        let mut rerouted = Vec::new();
        for dismissed in &batch.dismissed {
            let client = client(&mut self.clients, dismissed.session);
            let Some(client) = client.filter(|client| client.view == dismissed.view) else {
                continue;
            };
            let closed = |reason, why: &str| PlayerStatus::Closed(reason, why.to_owned());
            client.dismissal = Some(match (&dismissed.next, client.destination.take()) {
                (Some(Next::Close(close)), _) => closed(close.reason(), &close.message),
                (Some(Next::Full(_)), _) => closed(CloseReason::TryAgain, "the world is full"),
                (Some(Next::Cross(route)), _) => {
                    (client.world, client.is_crossing) = (route.world, true);
                    rerouted.push((client.world, client.attach()));
                    continue;
                }
                (_, Some(map)) => PlayerStatus::Teleported(map),
                (_, None) => {
                    let Grant {
                        account, character, ..
                    } = client.grant;
                    let found = self.store.call(&FindCharacter { account, character });
                    let found = [found.holder, found.destination]
                        .into_iter()
                        .find(|&it| it != 0);
                    client.world = found.unwrap_or(client.world);
                    rerouted.push((client.world, client.attach()));
                    continue;
                }
            });
        }
        rerouted
            .into_iter()
            .for_each(|(world, attach)| self.post(world, attach));
    }

    /// `None` for a job that is still to run.
    fn answer(&mut self, request: Request) -> Option<Reply> {
        let message = request.message;
        let (account, map) = match request.work {
            Work::Job(name, job) => {
                let reply = self.job_stubs.get_mut(name).map(|stub| stub(&message));
                (self.jobs).extend(reply.is_none().then(|| (request.id, job(message))));
                return reply;
            }
            Work::Call(ChangePlugin::METHOD) => {
                let change = ChangePlugin::decode(message).ok()?;
                let changed =
                    self.request_plugin_change(self.rule(&change.name, change.enabled), false);
                let refusal = changed.err().map(String::from);
                return Some(Ok(PluginsChanged {
                    refusal,
                    unused: false,
                }
                .encode_to_vec()
                .into()));
            }
            Work::Call(Question::METHOD) => {
                return self.ask(request.id, Question::decode(message).ok()?);
            }
            Work::Call(ReadPublications::METHOD) => {
                let read = self.read_publications(ReadPublications::decode(message).ok()?);
                return Some(Ok(read.encode_to_vec().into()));
            }
            Work::Call(FindWorld::METHOD) => {
                let find = FindWorld::decode(message).ok()?;
                let is_of_traveller = find.character != 0;
                if (self.follows_teleports || !is_of_traveller)
                    && let Some(region) = self.find_region(&find)
                {
                    return Some(placed(region.map(|it| self.route_to(it))));
                }
                if self.follows_teleports {
                    return Some(running(self.open_map(&find.map, &find.party)));
                }
                for client in &mut self.clients {
                    if find.group.contains(&client.grant.character) {
                        client.destination = Some(find.map.clone());
                    }
                }
                (find.account, Some(find.map))
            }
            Work::Call(FindSeat::METHOD) => {
                let find = FindSeat::decode(message).ok()?;
                if self.follows_teleports
                    && let Some(world) = self.open_match(&find)
                {
                    return Some(running(world));
                }
                (find.account, find.seat?.maps.into_iter().next())
            }
            Work::Call(method) => return Some(self.store.answer(method, message)),
        };
        self.clients[account as usize - 1].destination = map;
        // It is not open, so the character can come back.
        Some(running(self.current_id() + NEVER_OPENED))
    }
}

fn running(world: u64) -> Reply {
    placed(Some(Route {
        world,
        ..Route::default()
    }))
}

fn placed(route: Option<Route>) -> Reply {
    let result = route
        .as_ref()
        .map_or(placed::Result::Closed, |_| placed::Result::Running);
    let placed = Placed {
        result: result.into(),
        route,
        ..Placed::default()
    };
    Ok(placed.encode_to_vec().into())
}
