//! What the kernel does with each item of an inbox.

use bevy_ecs::world::World;
use bytes::Bytes;
use evershard_protocol::{
    ids::SessionId,
    proto::{
        game::CloseReason,
        relay::{SessionEvent, dismissed::Next, session_event::Kind},
        store::{CommitAnswer, commit_answer},
        world::{FromWorld, ToWorld},
    },
};
use prost::Message;

use super::{
    approach::Approach,
    hosted::{HostedWorld, Lifecycle, is_in_use},
    occupant::Applicant,
    seats::full,
};
use crate::{
    GatewayId, Halt, Input, Requests, SaveSchedule, WorldInfo,
    actor::ActorState,
    batches::Address,
    commits::Commits,
    connections::{Connections, Durable, Received, close},
    info::hooks,
};

impl HostedWorld {
    pub(super) fn receive(&mut self, input: Input) -> Result<(), Halt> {
        let (is_open, is_frozen) = (self.lifecycle == Lifecycle::Open, self.is_frozen());
        let (seats, world) = (&mut self.seats, &mut self.world);
        match input {
            Input::Time(time) => world.resource_mut::<WorldInfo>().clock.advance_to(time),
            Input::Committed(answer) => self.receive_answer(answer)?,
            // Whatever else reaches a frozen world is sent again to its next epoch.
            _ if is_frozen => {}
            Input::Session(gateway, event) => self.receive_session(gateway, event),
            Input::GatewayLost(gateway) => {
                let all = world.resource::<Connections>().all.iter().flatten();
                let lost = all.filter(|connection| connection.address.gateway == gateway);
                let lost: Vec<_> = lost.map(|connection| connection.character).collect();
                seats.disconnect(world, |address| address.gateway == gateway, &lost);
            }
            Input::Reply(id, reply) => {
                Requests::finish(world, id, reply);
                self.begin_departures();
            }
            Input::Broadcast(message) => hooks(world).for_each(|it| it.broadcast(world, &message)),
            Input::Nudge => nudge(world),
            Input::Question(id, question) => {
                if let Some(mut actor) = world.get_resource_mut::<ActorState>() {
                    actor.questions.push((id, question));
                }
            }
            Input::Rules(rules) => {
                let next = self.next_rules.as_ref();
                if rules.revision > next.map_or(self.plugins.revision, |next| next.revision) {
                    self.next_rules = Some(rules);
                    world.resource_mut::<SaveSchedule>().forced = true;
                }
            }
            Input::StopIfEmpty if is_open && !is_in_use(seats, world) => self.begin_stopping(),
            Input::ShutDown if is_open => self.lifecycle = Lifecycle::ShuttingDown,
            Input::HandOver if is_open => self.begin_handover(),
            Input::StopIfEmpty | Input::ShutDown | Input::HandOver => {}
            Input::Kick(kick) => seats.kick(world, &kick),
        }
        Ok(())
    }

    fn receive_session(&mut self, gateway: GatewayId, event: SessionEvent) {
        let (session, world) = (SessionId(event.session), &mut self.world);
        match event.kind {
            Some(Kind::Attach(attach)) => {
                let view = attach.view;
                let applicant = Applicant {
                    address: Some(Address {
                        gateway,
                        session,
                        view,
                    }),
                    grant: attach.grant.unwrap_or_default(),
                    attempt: attach.attempt,
                    to_holder: attach.to_holder,
                    approach: match attach.crossing {
                        true => Approach::Seamless { early_claims: 0 },
                        false => Approach::Fresh,
                    },
                };
                self.seats.apply(world, applicant);
            }
            Some(Kind::Detach(_)) => {
                let mut connections = world.resource_mut::<Connections>();
                let character = connections.on(gateway, session).map(|(_, it)| it.character);
                let ended = |it: Address| (it.gateway, it.session) == (gateway, session);
                self.seats.disconnect(world, ended, character.as_slice());
            }
            Some(Kind::Frame(bytes)) => self.receive_from_client(gateway, session, bytes, true),
            Some(Kind::Datagram(bytes)) => self.receive_from_client(gateway, session, bytes, false),
            Some(Kind::Bandwidth(bandwidth)) => {
                if let Some((_, it)) = world.resource_mut::<Connections>().on(gateway, session) {
                    it.bandwidth = Some(bandwidth);
                }
            }
            None => {}
        }
    }

    fn receive_from_client(
        &mut self,
        gateway: GatewayId,
        session: SessionId,
        bytes: Bytes,
        reliable: bool,
    ) {
        let (seats, world) = (&mut self.seats, &mut self.world);
        let connections = world.resource_mut::<Connections>().into_inner();
        let Some((index, connection)) = connections.on(gateway, session) else {
            return;
        };
        let (character, address) = (connection.character, connection.address);
        // From a slice, so that a waiting call does not keep its gateway's whole message alive.
        let Ok(message) = ToWorld::decode(&bytes[..]) else {
            let why = "a message to the world was malformed";
            let next = Next::Close(close(CloseReason::ProtocolViolation, why));
            return seats.drop_connection(world, character, Some(next));
        };
        if message.view != address.view {
            return;
        }
        if let Some(ack) = message.ack {
            connection.acknowledge(ack);
        }
        if !message.calls.is_empty() {
            connections.received.push(Received {
                from: (index, address),
                calls: message.calls,
                reliable,
            });
        }
        let is_in_chunks = || world.resource::<WorldInfo>().map().chunks().is_some();
        if !message.wants_chunks.is_empty() && is_in_chunks() {
            (world.resource_mut::<Connections>()).ask_for_chunks(index, message.wants_chunks);
        } else if message.wants_mesh
            && !is_in_chunks()
            && let Some(mesh) = &world.resource::<WorldInfo>().map().mesh
        {
            let mesh = mesh.to_bytes();
            world
                .resource_mut::<Connections>()
                .ask_for_mesh(index, mesh);
        }
        if message.log_out {
            seats.log_out(world, character);
        }
    }

    fn receive_answer(&mut self, mut answer: CommitAnswer) -> Result<(), Halt> {
        match answer.result() {
            commit_answer::Result::Applied => {}
            commit_answer::Result::WrongEpoch => return Err(Halt::Superseded),
            _ => return Err(Halt::SeqGap),
        }
        let has_new_plugins = self.has_new_plugins();
        let (verdicts, world) = (std::mem::take(&mut answer.verdicts), &mut self.world);
        if let Some(mut actor) = world.get_resource_mut::<ActorState>() {
            actor.confirm();
            actor.has_new_plugins = has_new_plugins;
            if has_new_plugins {
                nudge(world);
            }
        }
        let awaiting = world.resource_mut::<Commits>().acknowledge();
        let awaiting = awaiting.filter(|awaiting| awaiting.claims.len() == verdicts.len());
        let (awaiting, full) = (awaiting.ok_or(Halt::SeqGap)?, full(world));
        let mut connections = world.resource_mut::<Connections>();
        for Durable { to, lane, rpc } in awaiting.durable {
            let frame = FromWorld {
                rpcs: vec![rpc],
                ..FromWorld::default()
            };
            connections.send_frame(to, lane, frame);
        }
        for address in awaiting.turned_away {
            connections.batches.dismiss(address, full.clone());
        }
        for account in awaiting.released {
            self.seats.finish_release(world, account);
        }
        for (account, verdict) in awaiting.claims.into_iter().zip(verdicts) {
            self.seats.judge(world, account, verdict);
        }
        hooks(world).for_each(|feature| feature.committed(world, &answer));
        Ok(())
    }
}

fn nudge(world: &mut World) {
    world.resource_mut::<SaveSchedule>().wanted = true;
    if let Some(mut actor) = world.get_resource_mut::<ActorState>() {
        actor.is_nudged = true;
    }
}
