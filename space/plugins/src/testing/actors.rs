//! A test's actors, and what stands in for the spaces and the appmgr around them.

use std::time::Duration;

use evershard_kernel::actor::Output;
use evershard_protocol::{
    actors::{Actor, map_of_kind},
    proto::{
        actors::{
            Answer, ListDueActors, Publication, Publications, Question, ReadPublications, answer,
        },
        placement::Broadcast,
        store::{CloseWorld, CommitAnswer, OpenWorld},
    },
};
use prost::{Message, Name as _};

use super::{TestWorld, world::ActorHost};
use crate::prelude::*;

/// When a server would put an idle actor to sleep, and so lose what it has not saved.
const IDLE_TIME: Duration = Duration::from_secs(10);

impl TestWorld {
    /// An actor's Bevy world, to look into. The actor is loaded if it is closed, which takes a few ticks.
    ///
    /// # Panics
    ///
    /// If there can be no such actor.
    #[track_caller]
    pub fn actor(&mut self, actor: &Actor) -> &World {
        let mut id = self.open_actor(actor).unwrap_or_else(|why| panic!("{why}"));
        while self.hosted_world(id).is_none_or(|it| it.info().tick() == 0) {
            self.run_ticks(1);
            id = self.open_actor(actor).unwrap_or_else(|why| panic!("{why}"));
        }
        self.others[&id].hosted.world()
    }

    /// The actors that are loaded. One closes once it has been idle for 10 seconds.
    pub fn loaded_actors(&self) -> Vec<Actor> {
        let rows = self.others.values().map(|it| &it.hosted.info().row);
        rows.filter_map(|row| row.actor()).collect()
    }

    /// Throws every actor away, with whatever it has not committed. Each loads again when it is needed.
    pub fn crash_actors(&mut self) {
        for id in Vec::from_iter(self.actors.keys().copied()) {
            self.close_actor(id);
        }
    }

    fn open_actor(&mut self, actor: &Actor) -> Result<u64, Rejection> {
        self.hosted
            .info()
            .check_address(actor)
            .map_err(Rejection::new)?;
        let open = OpenWorld {
            map: map_of_kind(actor.kind()),
            instance: actor.key().to_owned(),
            ..OpenWorld::default()
        };
        let id = self.run_world(open).map_err(Rejection::new)?;
        let hosted = self.hosted_world(id).into_iter();
        let mut plugins = hosted.flat_map(|it| it.report().plugins);
        if let Some(refused) = plugins.find(|it| !it.running && !self.recovers) {
            panic!("{}", refused.problem);
        }
        Ok(id)
    }

    /// For what a world or the store names. As on a server, none loads while the store is down.
    fn reach(&mut self, address: &str) -> Result<u64, Rejection> {
        let actor: Actor = address.parse().map_err(Rejection::new)?;
        let is_it = |id: &&u64| {
            self.hosted_world(**id)
                .is_some_and(|it| it.info().row.actor().as_ref() == Some(&actor))
        };
        match self.actors.keys().find(is_it) {
            Some(&id) => Ok(id),
            None if self.store.outage.is_some() => Err("the store is down".into()),
            None => self.open_actor(&actor),
        }
    }

    pub(super) fn close_actor(&mut self, world: u64) {
        if let Some((other, host)) = self.others.remove(&world).zip(self.actors.remove(&world)) {
            self.fail_questions(host);
            self.store.call(&CloseWorld {
                world,
                expected_epoch: other.hosted.info().row.epoch,
                keep_state: true,
            });
        }
    }

    /// Whether a world is to tick now. An actor that has been idle for long is closed.
    pub(super) fn is_due(&mut self, world: u64) -> bool {
        let (now, ticks) = (self.now().unix_millis(), self.ticks);
        let Some((host, other)) = self.actors.get_mut(&world).zip(self.others.get(&world)) else {
            return true;
        };
        if other.inbox.len() + other.jobs.len() > 0 || host.next_tick.is_some_and(|it| it <= now) {
            host.last_used = ticks;
            return true;
        }
        let is_idle = ticks - host.last_used >= other.hosted.info().ticks_in(IDLE_TIME);
        if is_idle && other.hosted.can_sleep() && host.topics.is_empty() {
            self.close_actor(world);
        }
        false
    }

    /// Does what appmgr's sweep does.
    pub(super) fn wake_due_actors(&mut self) {
        if self.store.outage.is_none() {
            let (now, limit) = (self.now().unix_millis(), u32::MAX);
            let due = self.store.call(&ListDueActors {
                now,
                after: None,
                limit,
            });
            due.actors.iter().for_each(|it| self.nudge_actor(&it.actor));
        }
    }

    pub(super) fn nudge_readers(&mut self, answer: &CommitAnswer) {
        (answer.worlds_to_nudge.iter()).for_each(|&world| self.post(world, Input::Nudge));
        answer
            .actors_to_nudge
            .iter()
            .for_each(|it| self.nudge_actor(it));
    }

    fn nudge_actor(&mut self, address: &str) {
        if let Ok(world) = self.reach(address) {
            self.post(world, Input::Nudge);
        }
    }

    /// `None` if the answer is to come later.
    pub(super) fn ask(&mut self, request: u64, question: Question) -> Option<Reply> {
        let asker = (self.current_id(), self.hosted.info().row.epoch, request);
        let world = match self.reach(&question.actor) {
            Ok(world) => world,
            Err(why) => return Some(Err(why)),
        };
        let askers = &mut self.actors.get_mut(&world)?.askers;
        let id = askers.len() as u64;
        askers.push(asker);
        self.post(world, Input::Question(id, question));
        None
    }

    pub(super) fn read_publications(&mut self, read: ReadPublications) -> Publications {
        let mut answer = Publications::default();
        for (address, known) in read.actors {
            if let Some(host) = self
                .reach(&address)
                .ok()
                .and_then(|it| self.actors.get_mut(&it))
            {
                host.last_used = self.ticks;
                let newer = host
                    .publication
                    .iter()
                    .filter(|it| it.version > Some(known));
                answer.publications.extend(newer.cloned());
            }
        }
        answer
    }

    /// Passes on what the current world has to tell, if it is an actor.
    pub(super) fn serve_actor(&mut self, outbox: &mut Outbox) {
        let (id, actor) = (self.current_id(), self.hosted.info().row.actor());
        let Some((host, actor)) = self.actors.get_mut(&id).zip(actor) else {
            return;
        };
        let Output {
            answers,
            publication,
        } = std::mem::take(&mut outbox.output);
        host.next_tick = outbox.next_tick;
        for (topic, &is_subscribed) in &outbox.broadcasts.subscriptions {
            match is_subscribed {
                true => host.topics.insert(topic.clone()),
                false => host.topics.remove(topic),
            };
        }
        let answers = answers
            .into_iter()
            .map(|(id, reply)| (host.askers[id as usize], reply));
        let answers: Vec<_> = answers.collect();
        if let Some(publication) = publication {
            let payload = host.publication.insert(publication).encode_to_vec().into();
            let (channel, kind) = (actor.topic(), Publication::full_name());
            self.broadcast(&Broadcast {
                channel,
                kind,
                payload,
                ..Broadcast::default()
            });
        }
        for (asker, reply) in answers {
            self.answer_asker(asker, reply);
        }
    }

    /// For an actor that has gone. A request that was answered before is not answered again.
    pub(super) fn fail_questions(&mut self, host: ActorHost) {
        for asker in host.askers {
            self.answer_asker(asker, Err("it has stopped".into()));
        }
    }

    fn answer_asker(&mut self, (world, epoch, request): (u64, u64, u64), reply: Reply) {
        let result = Some(match reply {
            Ok(payload) => answer::Result::Payload(payload),
            Err(Rejection(why)) => answer::Result::Refusal(why),
        });
        if self
            .hosted_world(world)
            .is_some_and(|it| it.info().row.epoch == epoch)
        {
            let answer = Answer { result }.encode_to_vec().into();
            self.post(world, Input::Reply(request, Ok(answer)));
        }
    }

    /// Gives it to every map's world, and to the actors that subscribe to it.
    pub(crate) fn broadcast(&mut self, broadcast: &Broadcast) {
        for world in self.world_ids() {
            if (self.actors.get(&world)).is_none_or(|it| it.topics.contains(&broadcast.channel)) {
                self.post(world, Input::Broadcast(broadcast.clone()));
            }
        }
    }
}
