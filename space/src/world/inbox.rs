//! What the host does with each item of an inbox.

use bytes::Bytes;
use evershard_protocol::{
    ids::{AccountId, CharacterId, SessionId},
    proto::{
        game::CloseReason,
        relay::{SessionEvent, dismissed::Next, session_event::Kind},
        store::{CommitAnswer, commit_answer},
        world::{FromWorld, ToWorld},
    },
};
use prost::Message;

use super::{
    GatewayId, Halt, HostedWorld, Input, Life,
    commits::SaveSchedule,
    links::{Address, Durable, Links, Received, close},
    seats::{Applicant, Departure},
};
use crate::{
    basics::{LeaveCause, PluginChanged, questions},
    services::{channels, mail},
};

impl HostedWorld {
    pub(super) fn receive(&mut self, input: Input) -> Result<(), Halt> {
        match input {
            _ if !self.heeds(&input) => {}
            Input::Session(gateway, event) => self.receive_session(gateway, event),
            Input::GatewayLost(gateway) => {
                let links = self.world.resource::<Links>().all.iter().flatten();
                let lost = links.filter(|link| link.address.gateway == gateway);
                let lost: Vec<CharacterId> = lost.map(|link| link.character).collect();
                let (seats, mut scene) = self.scene();
                seats.disconnect(&mut scene, |(other, _)| other == gateway, &lost);
            }
            Input::Committed(answer) => self.receive_answer(answer)?,
            Input::WorldFound(character, found) => self.finish_teleport(character, found),
            Input::PluginChanged(name, result) => {
                self.world.write_message(PluginChanged { name, result });
            }
            Input::JobDone(id, result) => questions::finish(&mut self.world, id, result),
            Input::Broadcast(broadcast) => channels::deliver(&mut self.world, broadcast),
            Input::Rules(rules) => {
                let latest = self
                    .next_rules
                    .as_ref()
                    .map_or(self.plugins.revision, |next| next.revision);
                if rules.revision > latest {
                    self.next_rules = Some(rules);
                    self.world.resource_mut::<SaveSchedule>().forced = true;
                }
            }
            Input::StopIfEmpty if self.life == Life::Open && self.seats.is_empty() => {
                self.begin_stopping()
            }
            Input::ShutDown if self.life == Life::Open => self.life = Life::ShuttingDown,
            Input::HandOver if self.life == Life::Open => self.begin_handover(),
            Input::StopIfEmpty | Input::ShutDown | Input::HandOver => {}
            Input::Kick(kick) => {
                let (seats, mut scene) = self.scene();
                if let Some(character) = seats.character_of(AccountId(kick.account), kick.login) {
                    let kicked =
                        Departure::closing(LeaveCause::Kicked, CloseReason::Kicked, &kick.reason);
                    seats.depart(&mut scene, character, kicked);
                }
            }
        }
        Ok(())
    }

    fn receive_session(&mut self, gateway: GatewayId, event: SessionEvent) {
        let session = SessionId(event.session);
        let (seats, mut scene) = self.scene();
        match event.kind {
            Some(Kind::Attach(attach)) => {
                let applicant = Applicant {
                    address: Some(Address {
                        gateway,
                        session,
                        view: attach.view,
                    }),
                    grant: attach.grant.unwrap_or_default(),
                    attempt: attach.attempt,
                    to_holder: attach.to_holder,
                };
                seats.apply(&mut scene, applicant);
            }
            Some(Kind::Detach(_)) => {
                let mut links = scene.world.resource_mut::<Links>();
                let character = links.on(gateway, session).map(|(_, link)| link.character);
                let ended = |connection| connection == (gateway, session);
                seats.disconnect(&mut scene, ended, character.as_slice());
            }
            Some(Kind::Frame(bytes)) => self.receive_from_client(gateway, session, bytes, true),
            Some(Kind::Datagram(bytes)) => self.receive_from_client(gateway, session, bytes, false),
            Some(Kind::Bandwidth(bandwidth)) => {
                if let Some((_, link)) = scene.world.resource_mut::<Links>().on(gateway, session) {
                    link.bandwidth = Some(bandwidth);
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
        let (seats, mut scene) = self.scene();
        let links = scene.world.resource_mut::<Links>().into_inner();
        let Some((index, link)) = links.on(gateway, session) else {
            return;
        };
        let (character, address) = (link.character, link.address);
        // From a slice, so that a waiting call does not keep its gateway's whole message alive.
        let Ok(message) = ToWorld::decode(&bytes[..]) else {
            let why = "a message to the world was malformed";
            let next = Next::Close(close(CloseReason::ProtocolViolation, why));
            return seats.drop_link(&mut scene, character, Some(next));
        };
        if message.view != address.view {
            return;
        }
        message
            .ack
            .into_iter()
            .for_each(|ack| link.acknowledge(ack));
        if !message.calls.is_empty() {
            links.received.push(Received {
                from: (index, address),
                calls: message.calls,
                reliable,
            });
        }
        if message.log_out {
            let (cause, reason) = (LeaveCause::LoggedOut, CloseReason::LoggedOut);
            let departure = Departure::closing(cause, reason, "logged out");
            seats.depart(&mut scene, character, departure);
        }
    }

    fn receive_answer(&mut self, answer: CommitAnswer) -> Result<(), Halt> {
        match answer.result() {
            commit_answer::Result::Applied => {}
            commit_answer::Result::WrongEpoch => return Err(Halt::Superseded),
            commit_answer::Result::SeqGap | commit_answer::Result::Unspecified => {
                return Err(Halt::SeqGap);
            }
        }
        let awaiting = self.commits.acknowledge();
        let awaiting = awaiting
            .filter(|awaiting| awaiting.claims.len() == answer.verdicts.len())
            .ok_or(Halt::SeqGap)?;
        let (seats, mut scene) = self.scene();
        let full = scene.full();
        let mut links = scene.world.resource_mut::<Links>();
        for Durable { to, lane, rpc } in awaiting.durable {
            links.send_frame(
                to,
                lane,
                FromWorld {
                    rpcs: vec![rpc],
                    ..FromWorld::default()
                },
            );
        }
        for address in awaiting.turned_away {
            links.batches.dismiss(address, Next::Full(full.clone()));
        }
        for account in awaiting.released {
            seats.finish_release(&mut scene, account);
        }
        for (account, verdict) in awaiting.claims.into_iter().zip(answer.verdicts) {
            seats.judge(&mut scene, account, verdict);
        }
        mail::receiving::note_returned(scene.world, answer.returned_letters);
        mail::receiving::deliver(scene.world, answer.letters);
        Ok(())
    }
}
