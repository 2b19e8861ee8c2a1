//! The relay: which world each session is in, and what passes between them.
//!
//! It does no I/O and reads no clock. Its driver calls a `handle_*` method for each thing that
//! happens, with `now` as the time since any fixed moment. After each call it performs what
//! [`Relay::poll_output`] gives, and sets one timer to [`Relay::poll_timeout`].

mod routing;
mod search;
mod session;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use bytes::Bytes;
use evershard_protocol::{
    Random,
    ids::{Epoch, SessionId, WorldId},
    proto::{
        node::Route,
        relay::{Batch, dismissed::Next},
    },
};
use evershard_transport::{Closed, Inbound};
use routing::Routing;
pub use routing::{Output, SpaceAddress};
pub use search::{FindError, Found, SearchHistory};
use session::Session;
pub use session::{Admission, Throttled};

use super::Settings;

pub struct Relay {
    settings: Settings,
    random: Random,
    sessions: BTreeMap<SessionId, Session>,
    /// The next deadline of each session that is not in a world. The others have none.
    timers: BTreeSet<(Duration, SessionId)>,
    routing: Routing,
}

impl Relay {
    pub fn new(settings: Settings, random: Random) -> Self {
        Self {
            settings,
            random,
            sessions: BTreeMap::new(),
            timers: BTreeSet::new(),
            routing: Routing::default(),
        }
    }

    /// The lobby has admitted a client. Its search for a world begins.
    pub fn handle_admission(&mut self, now: Duration, id: SessionId, admission: Admission) {
        let session = Session::new(id, admission, &self.settings, &self.random);
        self.sessions.insert(id, session);
        self.update(id, |session, routing| {
            session.begin_search(now, routing);
            Ok(())
        });
    }

    /// A client has sent something. Returns what became of it if it came too fast.
    pub fn handle_inbound(
        &mut self,
        now: Duration,
        id: SessionId,
        inbound: Inbound,
    ) -> Option<Throttled> {
        self.update(id, |it, routing| it.handle_inbound(now, inbound, routing))?
    }

    /// A client's connection can carry this many bytes a second.
    pub fn handle_bandwidth(&mut self, id: SessionId, bandwidth: u64) {
        if let Some(session) = self.sessions.get_mut(&id) {
            session.handle_bandwidth(bandwidth, &mut self.routing);
        }
    }

    /// A client's connection has ended. Its world is told.
    pub fn handle_disconnect(&mut self, id: SessionId) {
        if let Some(session) = self.sessions.remove(&id) {
            if let Some(at) = session.deadline() {
                self.timers.remove(&(at, id));
            }
            session.detach(&mut self.routing);
        }
    }

    /// The answer to [`Output::Find`].
    pub fn handle_found(&mut self, now: Duration, id: SessionId, found: Result<Found, FindError>) {
        if let Ok(Found { route, .. }) = &found {
            self.handle_route(now, route);
        }
        self.update(id, |it, routing| it.handle_found(now, found, routing));
    }

    /// A world runs here now. If that is a takeover, its sessions look for it again.
    pub fn handle_route(&mut self, now: Duration, route: &Route) {
        let world = WorldId(route.world);
        if (self.routing.proxies.get(&world)).is_some_and(|it| it.epoch < Epoch(route.epoch)) {
            self.evict(now, world, |_| true);
        }
    }

    /// Acts on what a world sent after a tick. A space that the world has left is not heard.
    pub fn handle_batch(&mut self, now: Duration, from: &SpaceAddress, batch: Batch) {
        let (world, epoch) = (WorldId(batch.world), Epoch(batch.epoch));
        let proxy = self.routing.proxies.get(&world);
        let Some(known) = proxy.filter(|it| it.space == *from).map(|it| it.epoch) else {
            return;
        };
        if epoch > known {
            // The same space loaded the world again, and has forgotten who was attached.
            self.evict(now, world, |session| session.is_attached_to(world));
            (self.routing.proxies.entry(world)).and_modify(|proxy| proxy.epoch = epoch);
        }
        let is_gone = batch.gone && (epoch >= known || batch.epoch == 0);
        if epoch >= known {
            self.deliver(now, world, batch);
        }
        if is_gone {
            self.evict(now, world, |_| true);
        }
    }

    /// The link to a space has ended, or could not be made. Returns how many worlds were on it.
    pub fn handle_link_down(&mut self, now: Duration, space: &SpaceAddress) -> usize {
        let worlds = self.routing.remove_space(space);
        for &world in &worlds {
            self.evict(now, world, |_| true);
        }
        worlds.len()
    }

    /// Acts on every deadline up to `now`.
    pub fn handle_timeout(&mut self, now: Duration) {
        while let Some(&(_, id)) = self.timers.first().filter(|(at, _)| *at <= now) {
            self.update(id, |session, routing| session.handle_timeout(now, routing));
        }
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.timers.first().map(|&(at, _)| at)
    }

    /// The next thing for the driver to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.routing.outputs.pop_front()
    }

    /// The next encoded `ToSpace` for the link to `space`.
    pub fn poll_frame(&mut self, space: &SpaceAddress) -> Option<Bytes> {
        self.routing.poll_frame(space)
    }

    /// The worlds that have sessions here.
    pub fn worlds(&self) -> Vec<WorldId> {
        self.routing.proxies.keys().copied().collect()
    }

    /// The bytes that wait for all spaces.
    pub fn queued_bytes(&self) -> usize {
        self.routing.queued_bytes()
    }

    fn deliver(&mut self, now: Duration, world: WorldId, batch: Batch) {
        for attached in &batch.attached {
            self.update(SessionId(attached.session), |session, routing| {
                session.handle_attached(world, attached.view, routing);
                Ok(())
            });
        }
        for (id, lane, bytes) in batch.deliveries() {
            let id = SessionId(id);
            // Until the world has confirmed an attach, what it sends belongs to an older view.
            if (self.sessions.get(&id)).is_some_and(|session| session.is_attached_to(world)) {
                self.routing.deliver(id, lane, bytes);
            }
        }
        for dismissed in batch.dismissed {
            if let Some(Next::Cross(route)) = &dismissed.next {
                self.handle_route(now, route);
            }
            self.update(SessionId(dismissed.session), |session, routing| {
                session.handle_dismissal(now, world, dismissed, routing)
            });
        }
    }

    /// Makes the chosen sessions of a world look for it again.
    fn evict(&mut self, now: Duration, world: WorldId, is_chosen: impl Fn(&Session) -> bool) {
        let proxy = self.routing.proxies.get(&world);
        for id in proxy.map(|it| it.sessions.clone()).unwrap_or_default() {
            self.update(id, |session, routing| {
                if is_chosen(session) {
                    session.lose_world(now, routing);
                }
                Ok(())
            });
        }
    }

    /// Changes a session, if it still exists, and keeps its timer right. An error closes it.
    fn update<T>(
        &mut self,
        id: SessionId,
        change: impl FnOnce(&mut Session, &mut Routing) -> Result<T, Closed>,
    ) -> Option<T> {
        let session = self.sessions.get_mut(&id)?;
        if let Some(at) = session.deadline() {
            self.timers.remove(&(at, id));
        }
        let result = change(session, &mut self.routing);
        self.timers.extend(session.deadline().map(|at| (at, id)));
        if let Err(closed) = &result {
            self.handle_disconnect(id);
            (self.routing.outputs).push_back(Output::Close(id, closed.clone()));
        }
        result.ok()
    }
}
