//! A space whose every word on the relay link is the test's.

use std::collections::VecDeque;

use bytes::Bytes;
use evershard_cluster::{
    calls::Router,
    link::Link,
    node::{Environment, Node},
};
use evershard_protocol::proto::{
    node::{Done, Role, Route},
    relay::{dismissed::Next, session_event::Kind, *},
};
use prost::Message;
use tokio::sync::mpsc;

use super::soon;

pub struct Space {
    address: String,
    links: mpsc::Receiver<Link>,
    link: Option<Link>,
    events: VecDeque<SessionEvent>,
    /// What its batches carry.
    pub epoch: u64,
    pub bandwidths: Vec<u32>,
}

/// An `Attach` that the space has seen.
#[derive(Clone, Copy, Debug)]
pub struct Applicant {
    pub world: u64,
    pub session: u64,
    pub attach: Attach,
}

impl Space {
    pub async fn start(environment: &Environment, epoch: u64) -> Self {
        let (sender, links) = mpsc::channel(8);
        let router = Router::default().on_relay(move |link| drop(sender.try_send(link)));
        let node = Node::new(Role::Space, environment);
        Self {
            address: router.listen(&node).await.unwrap(),
            links,
            link: None,
            events: VecDeque::new(),
            epoch,
            bandwidths: Vec::new(),
        }
    }

    pub fn route(&self, world: u64) -> Route {
        Route {
            world,
            epoch: self.epoch,
            space: 1,
            address: self.address.clone(),
        }
    }

    pub fn break_link(&mut self) {
        self.link = None;
        self.events.clear();
    }

    /// The next event other than `bandwidth`.
    pub async fn event(&mut self) -> SessionEvent {
        loop {
            match self.events.pop_front() {
                Some(SessionEvent {
                    kind: Some(Kind::Bandwidth(bandwidth)),
                    ..
                }) => {
                    self.bandwidths.push(bandwidth);
                }
                Some(event) => return event,
                None if self.link.is_none() => self.link = soon(self.links.recv()).await,
                None => {
                    let frame = soon(self.link.as_mut().unwrap().receiver.recv()).await;
                    self.events
                        .extend(ToSpace::decode(frame.unwrap()).unwrap().events);
                }
            }
        }
    }

    pub async fn expect_attach(&mut self) -> Applicant {
        let SessionEvent {
            world,
            session,
            kind,
        } = self.event().await;
        let Some(Kind::Attach(attach)) = kind else {
            panic!("expected an attach, not {kind:?}");
        };
        Applicant {
            world,
            session,
            attach,
        }
    }

    pub async fn expect(&mut self, Applicant { world, session, .. }: Applicant, kind: Kind) {
        let kind = Some(kind);
        assert_eq!(
            self.event().await,
            SessionEvent {
                world,
                session,
                kind
            }
        );
    }

    pub async fn expect_detach(&mut self, applicant: Applicant) {
        self.expect(applicant, Kind::Detach(Done {})).await;
    }

    /// Takes the next session that asks.
    pub async fn admit(&mut self) -> Applicant {
        let applicant = self.expect_attach().await;
        self.confirm(applicant);
        applicant
    }

    pub fn confirm(&self, applicant: Applicant) {
        let (session, view) = (applicant.session, applicant.attach.view);
        self.send(applicant, |batch| {
            batch.attached.push(Attached { session, view })
        });
    }

    pub fn dismiss(&self, applicant: Applicant, next: Next) {
        let (session, view, next) = (applicant.session, applicant.attach.view, Some(next));
        self.send(applicant, |batch| {
            batch.dismissed.push(Dismissed {
                session,
                view,
                next,
            })
        });
    }

    pub fn deliver(&self, applicant: Applicant, lane: u32, bytes: impl Into<Bytes>) {
        self.send(applicant, |batch| {
            batch.payloads = bytes.into();
            batch.sessions.push(applicant.session);
            batch.lanes.push(lane);
            batch.lengths.push(batch.payloads.len() as u32);
        });
    }

    pub fn send(&self, applicant: Applicant, fill: impl FnOnce(&mut Batch)) {
        let mut batch = Batch {
            world: applicant.world,
            epoch: self.epoch,
            ..Batch::default()
        };
        fill(&mut batch);
        let sender = &self.link.as_ref().unwrap().sender;
        sender.try_send(batch.encode_to_vec().into()).unwrap();
    }
}
