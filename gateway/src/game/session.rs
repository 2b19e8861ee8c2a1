//! One client's connection, from its hello to its end.

use std::{convert::Infallible, sync::Arc};

use evershard_protocol::{
    ids::SessionId,
    proto::{
        game::{CloseReason, ToGame, from_game, to_game},
        relay::session_event::Kind,
    },
    rate::{Rate, RateLimiter},
};
use evershard_transport::{Closed, Connection, Inbound, Inbox};
use parking_lot::Mutex;
use prost::Message;
use tokio::time::{Instant, timeout};
use tracing::{Instrument, error_span};

use super::{
    Services,
    lobby::{Admission, tell},
    placement::Placement,
    proxies::Seat,
};
use crate::door::Visit;

pub struct Session {
    pub id: SessionId,
    pub connection: Connection,
    pub admission: Admission,
    /// Its place in a world, while it has one. Dropping that detaches it.
    pub seat: Mutex<Option<Seat>>,
}

/// Serves a connection, and returns why it ends.
pub(super) async fn serve(services: Arc<Services>, mut visit: Visit) -> Closed {
    let admitted = tokio::select! {
        biased;
        closed = visit.shutdown() => Err(closed),
        admitted = services.lobby.admit(&mut visit.inbox) => admitted,
    };
    match admitted {
        Ok(admission) => {
            let account = admission.grant.account;
            let span = error_span!("session", session = %visit.id, account);
            play(&services, visit, admission).instrument(span).await
        }
        Err(closed) => closed,
    }
}

async fn play(services: &Services, mut visit: Visit, admission: Admission) -> Closed {
    let session = Session {
        id: visit.id,
        connection: visit.connection.clone(),
        admission,
        seat: Mutex::default(),
    };
    services.lobby.welcome(admission, &session.connection).await;
    let listed = services.players.list(session.id, &session.connection);
    let closed = tokio::select! {
        biased;
        closed = visit.shutdown() => closed,
        never = services.lobby.renew(admission, &session.connection) => match never {},
        closed = Placement::new(services, &session).run() => closed,
        // Last, so that a flood cannot starve the others.
        Err(closed) = session.forward(services, &mut visit.inbox) => closed,
    };
    drop((listed, session));
    services.lobby.clear_flag(admission).await;
    closed
}

impl Session {
    /// Passes something to the session's world. With none it is dropped: the client sends
    /// again in its next view.
    pub fn send(&self, event: Kind) {
        if let Some(seat) = &*self.seat.lock() {
            seat.send(event);
        }
    }

    async fn forward(&self, services: &Services, inbox: &mut Inbox) -> Result<Infallible, Closed> {
        let settings = &services.settings;
        let limiter = |rate: u32, seconds| {
            RateLimiter::new(Rate::per_second(rate, rate.saturating_mul(seconds)))
        };
        let mut messages = limiter(settings.messages_per_second, 5);
        let (mut volume, start) = (limiter(settings.bytes_per_second, 4), Instant::now());
        loop {
            let inbound = inbox.recv().await?;
            let (Inbound::Frame(bytes) | Inbound::Datagram(bytes)) = &inbound;
            let (size, now) = (bytes.len(), start.elapsed());
            let wait = messages.delay(1, now).max(volume.delay(size, now));
            if !wait.is_zero() {
                services.limited.inc();
                if let Inbound::Datagram(_) = inbound {
                    continue;
                }
                // A flooder's unread frames must not keep its session after it has gone.
                if let Ok(closed) = timeout(wait, self.connection.closed()).await {
                    return Err(closed);
                }
            }
            messages.spend(1, now);
            volume.spend(size, now);
            self.handle(inbound)?;
        }
    }

    fn handle(&self, inbound: Inbound) -> Result<(), Closed> {
        match inbound {
            Inbound::Datagram(datagram) => self.send(Kind::Datagram(datagram)),
            Inbound::Frame(frame) => match ToGame::decode(frame).map(|message| message.kind) {
                Ok(Some(to_game::Kind::World(bytes))) => self.send(Kind::Frame(bytes)),
                Ok(Some(to_game::Kind::Ping(number))) => {
                    tell(&self.connection, from_game::Kind::Pong(number));
                }
                _ => {
                    let message = "after its hello, a client sends only to its world, or a ping";
                    return Err(Closed::new(CloseReason::ProtocolViolation, message));
                }
            },
        }
        Ok(())
    }
}
