//! One client's requests, and which of them make sense when.

use std::sync::Arc;

use evershard_cluster::{calls::Caller, discovery::Gateways, node::Node};
use evershard_protocol::{
    ids::AccountId,
    proto::{
        game::CloseReason,
        login::{Done, Refusal, Refused, Reply, Request, reply, request},
        node::Role,
    },
};
use evershard_transport::{Closed, Connection, Inbound, Inbox, Source};
use prometheus_client::metrics::{counter::Counter, family::Family};
use prost::Message;
use tokio::time::{Instant, timeout_at};
use tracing::{Span, debug};

use super::{Settings, accounts::Accounts, characters::Characters, queue::Queue, refusal::refuse};
use crate::{
    StartError,
    metrics::{Labels, PortMetrics},
    port::{ClientConnection, check_version, shutting_down},
};

/// Far more than a person at a character screen makes.
const MAX_REQUESTS: usize = 256;

/// Serves the connections of one login gateway.
pub struct LoginSessions {
    settings: Arc<Settings>,
    accounts: Accounts,
    characters: Characters,
    /// Two queues, so that those who are signed in do not wait for others' password hashes.
    anonymous_queue: Queue,
    signed_in_queue: Queue,
    refusals: Family<Labels<1>, Counter>,
}

#[derive(Clone, Copy)]
enum LoginState {
    AwaitingHello,
    Anonymous { failures: u32 },
    SignedIn(AccountId),
}

impl LoginSessions {
    pub fn new(
        node: &Node,
        settings: Settings,
        metrics: &Arc<PortMetrics>,
    ) -> Result<Self, StartError> {
        let (store, settings) = (Caller::new(node), Arc::new(settings));
        let help = "Login requests that were refused";
        Ok(Self {
            accounts: Accounts::new(node, store.clone(), &settings, metrics)?,
            characters: Characters {
                node: node.clone(),
                store,
                games: Gateways::new(node, Role::Game),
                settings: settings.clone(),
            },
            settings,
            anonymous_queue: Queue::new(node),
            signed_in_queue: Queue::new(node),
            refusals: (node.metrics).register("login_refusals", help, Family::default()),
        })
    }

    /// Serves a connection, and returns why it ends.
    pub async fn serve(self: Arc<Self>, mut client: ClientConnection) -> Closed {
        let (connection, inbox) = (&client.connection, &mut client.inbox);
        tokio::select! {
            biased;
            () = client.closing.cancelled() => shutting_down(),
            // A client that has gone gives up its place in the queue for a hash.
            closed = connection.closed() => closed,
            Err(closed) = self.answer_all(connection, inbox) => closed,
        }
    }

    async fn answer_all(&self, connection: &Connection, inbox: &mut Inbox) -> Result<(), Closed> {
        let mut state = LoginState::AwaitingHello;
        let mut deadline = Instant::now() + self.settings.sign_in_timeout;
        for _ in 0..MAX_REQUESTS {
            let request = next_request(inbox, deadline).await?;
            let (asked, before) = (Instant::now(), state);
            let answer = self.answer(&mut state, connection.source, request);
            let answer = match before {
                LoginState::AwaitingHello => answer.await,
                LoginState::Anonymous { .. } => self.anonymous_queue.run(connection, answer).await,
                LoginState::SignedIn(_) => self.signed_in_queue.run(connection, answer).await,
            };
            let fatal = answer.as_ref().err().and_then(as_close);
            let kind = Some(answer.unwrap_or_else(|refused| self.count(refused)));
            // If this fails the connection has ended, which the next read reports.
            let _ = connection.send_frame(0, Reply { kind }.encode_to_vec().into());
            if let Some(closed) = fatal {
                return Err(closed);
            }
            deadline = match state {
                LoginState::SignedIn(_) => Instant::now() + self.settings.idle_timeout,
                // The time that the answer took is not held against the client.
                _ => deadline + asked.elapsed(),
            };
        }
        let message = "too many requests on one connection";
        Err(Closed::new(CloseReason::Flooding, message))
    }

    async fn answer(
        &self,
        state: &mut LoginState,
        from: Option<Source>,
        request: request::Kind,
    ) -> Result<reply::Kind, Refused> {
        use request::Kind::*;
        let (accounts, characters) = (&self.accounts, &self.characters);
        let out_of_order = |message| Err(refuse(Refusal::OutOfOrder, message));
        match *state {
            LoginState::AwaitingHello => {
                let Hello(hello) = request else {
                    return out_of_order("say hello first");
                };
                check_version(hello.protocol_version)
                    .map_err(|closed| refuse(Refusal::ProtocolVersion, closed))?;
                *state = LoginState::Anonymous { failures: 0 };
                Ok(reply::Kind::Done(Done {}))
            }
            LoginState::Anonymous { failures } if failures >= self.settings.max_attempts => {
                Err(refuse(Refusal::TooManyAttempts, "too many failed attempts"))
            }
            LoginState::Anonymous { failures } => {
                let outcome = match request {
                    Register(credentials) => accounts.register(from, credentials).await,
                    SignIn(credentials) => accounts.sign_in(from, credentials).await,
                    Guest(guest) => accounts.guest(from, guest).await,
                    _ => return out_of_order("sign in first"),
                };
                match outcome.as_ref().map_err(Refused::reason) {
                    Ok(signed_in) => {
                        Span::current().record("account", signed_in.account);
                        debug!("signed in");
                        *state = LoginState::SignedIn(AccountId(signed_in.account));
                    }
                    // These are the server's fault.
                    Err(Refusal::TryAgain | Refusal::AccountsUnavailable) => {}
                    Err(_) => {
                        let failures = failures + 1;
                        *state = LoginState::Anonymous { failures };
                    }
                }
                outcome.map(reply::Kind::SignedIn)
            }
            LoginState::SignedIn(account) => Ok(match request {
                List(_) => reply::Kind::Characters(characters.list(account).await?),
                Create(wanted) => reply::Kind::Created(characters.create(account, wanted).await?),
                Select(it) => {
                    reply::Kind::Selected(characters.select(account, it.character).await?)
                }
                Delete(it) => {
                    characters.delete(account, it.character).await?;
                    reply::Kind::Done(Done {})
                }
                _ => return out_of_order("already signed in"),
            }),
        }
    }

    fn count(&self, refused: Refused) -> reply::Kind {
        let reason = refused.reason().as_str_name();
        debug!(reason, "refused");
        self.refusals.get_or_create(&[("reason", reason)]).inc();
        reply::Kind::Refused(refused)
    }
}

async fn next_request(inbox: &mut Inbox, deadline: Instant) -> Result<request::Kind, Closed> {
    let silent = |_| Closed::new(CloseReason::TimedOut, "no request came in time");
    let request = match timeout_at(deadline, inbox.recv()).await.map_err(silent)?? {
        Inbound::Frame(frame) => Request::decode(frame).ok().and_then(|request| request.kind),
        Inbound::Datagram(_) => None,
    };
    request.ok_or_else(|| Closed::violation("that is not a login request"))
}

/// The close that follows a refusal, if one does.
fn as_close(refused: &Refused) -> Option<Closed> {
    let reason = match refused.reason() {
        Refusal::ProtocolVersion => CloseReason::ProtocolVersion,
        Refusal::TooManyAttempts => CloseReason::Flooding,
        _ => return None,
    };
    Some(Closed::new(reason, &refused.message))
}
