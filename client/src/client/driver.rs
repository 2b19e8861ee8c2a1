//! The task that feeds a session from its connections and a timer, and dials when it asks to.

use std::{future::pending, sync::Arc, time::Duration};

use evershard_transport::{Inbound, Inbox};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::time::{MissedTickBehavior, interval};

use super::state::SharedState;
use crate::{
    CloseReason, Closed,
    dial::{Dialled, GatewayDialer},
    session::{ConnectionAction, GameSession, TICK_INTERVAL},
};

pub(super) struct Driver {
    pub state: Arc<SharedState>,
    pub dialer: GatewayDialer,
    pub inbox: Option<Inbox>,
    /// The connection that is to take over.
    pub next: Option<Dialled>,
    pub dialling: Option<BoxFuture<'static, Option<Dialled>>>,
}

impl Driver {
    pub async fn run(mut self) {
        let mut ticks = interval(TICK_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while self.state.read(|state| state.session.closed.is_none()) {
            let awaits_welcome = self.state.read(|state| state.session.awaits_welcome());
            let next = self.next.as_mut().filter(|_| awaits_welcome);
            tokio::select! {
                biased;
                _ = ticks.tick() => {
                    let stats = self.state.read(|state| state.stats());
                    self.drive(|session, now| {
                        session.stats.round_trip = stats.round_trip;
                        session.handle_tick(now, stats.bytes_received);
                    });
                }
                inbound = recv(self.inbox.as_mut()) => {
                    self.drive(|session, now| session.handle_inbound(now, inbound));
                }
                inbound = recv(next.map(|next| &mut next.inbox)) => {
                    self.drive(|session, now| session.handle_next_inbound(now, inbound));
                }
                Some(next) = async { Some(self.dialling.as_mut()?.await) } => {
                    let reached = next.as_ref().map(|next| next.gateway.clone());
                    (self.next, self.dialling) = (next, None);
                    self.drive(|session, now| session.handle_dialled(now, reached));
                }
            }
        }
    }

    /// Hands the session one input, and performs all that follows from it.
    fn drive(&mut self, input: impl FnOnce(&mut GameSession, Duration)) {
        self.state.change(|state| {
            let now = state.now();
            input(&mut state.session, now);
            while let Some(action) = state.session.poll_action() {
                match action {
                    ConnectionAction::Dial(dial) => {
                        self.next = None;
                        self.dialling = Some(self.dialer.clone().redial(dial).boxed());
                    }
                    ConnectionAction::FollowHost(url) => self.dialer.discovery.follow(&url),
                    ConnectionAction::StopDialling => self.dialling = None,
                    ConnectionAction::Greet(hello) => {
                        let next = self.next.as_ref().expect("it was dialled");
                        // If this fails, reading from the connection tells why.
                        let _ = next.connection.send_frame(0, hello);
                    }
                    ConnectionAction::Switch => {
                        let next = self.next.take().expect("it was dialled");
                        state.set_connection(Some((next.connection, next.cut)));
                        self.inbox = Some(next.inbox);
                    }
                    ConnectionAction::Disconnect => {
                        state.set_connection(None);
                        self.inbox = None;
                    }
                }
            }
        });
    }
}

/// However the task ends, even with its runtime, nobody is left waiting.
impl Drop for Driver {
    fn drop(&mut self) {
        let closed = Closed::new(CloseReason::Unspecified, "the client has stopped");
        self.state.change(|state| state.close(closed));
    }
}

async fn recv(inbox: Option<&mut Inbox>) -> Result<Inbound, Closed> {
    match inbox {
        Some(inbox) => inbox.recv().await,
        None => pending().await,
    }
}
