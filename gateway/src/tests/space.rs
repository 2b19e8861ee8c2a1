//! A fake space. It sends on the relay link only what a test tells it to.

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
                Some(event) if let Some(Kind::Bandwidth(it)) = event.kind => {
                    self.bandwidths.push(it)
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
        let event = self.event().await;
        let Some(Kind::Attach(attach)) = event.kind else {
            panic!("expected an attach, not {event:?}");
        };
        Applicant {
            world: event.world,
            session: event.session,
            attach,
        }
    }

    pub async fn expect(&mut self, from: Applicant, kind: Kind) {
        let event = self.event().await;
        assert_eq!((event.world, event.session), (from.world, from.session));
        assert_eq!(event.kind, Some(kind));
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
        let attached = Attached { session, view };
        self.send(applicant, |batch| batch.attached.push(attached));
    }

    pub fn dismiss(&self, applicant: Applicant, next: Next) {
        let dismissed = Dismissed {
            session: applicant.session,
            view: applicant.attach.view,
            next: Some(next),
        };
        self.send(applicant, |batch| batch.dismissed.push(dismissed));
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
        sender.try_send(batch.into_frame()).unwrap();
    }
}
