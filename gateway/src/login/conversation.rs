//! One client's requests, and which of them make sense when.

use std::sync::Arc;

use evershard_cluster::{calls::Caller, discovery::Gateways, node::Node};
use evershard_protocol::{
    ids::AccountId,
    proto::{
        game::CloseReason,
        login::{Done, Refusal, Refused, Reply, Request, SignedIn, reply, request},
        node::Role,
    },
};
use evershard_transport::{Closed, Inbound, Inbox, Source};
use prometheus_client::metrics::{counter::Counter, family::Family};
use prost::Message;
use tokio::time::{Instant, timeout_at};
use tracing::{Instrument, Span, debug, error_span, field};

use super::{
    Settings, accounts::Accounts, characters::Characters, handover::Handover, passwords::Hasher,
    queue::Queue, rations::Rations, refusal::refuse,
};
use crate::{
    StartError,
    door::{Labels, Visit, check_version},
};

/// Far more than a person at a character screen makes.
const MAX_REQUESTS: usize = 256;

/// What every conversation of one gateway uses.
pub struct Desk {
    accounts: Accounts,
    characters: Characters,
    handover: Handover,
    /// Apart, so that those who are signed in do not wait behind everyone's password.
    arrivals: Queue,
    signed_in: Queue,
    settings: Settings,
    refusals: Family<Labels<1>, Counter>,
}

#[derive(Clone, Copy)]
enum Stage {
    Ungreeted,
    Anonymous { failures: u32 },
    SignedIn(AccountId),
}

impl Desk {
    pub fn new(node: &Node, settings: Settings) -> Result<Self, StartError> {
        let store = Caller::new(node);
        Ok(Self {
            accounts: Accounts {
                store: store.clone(),
                hasher: Hasher::new(node, &settings)?,
                rations: Rations::new(node, &settings),
                random: node.random.clone(),
                service: settings
                    .service()
                    .map_err(|error| StartError::Accounts(error.into()))?,
                guests: settings.allows_guests(),
            },
            characters: Characters {
                store: store.clone(),
                max_characters: settings.max_characters,
                max_creation_bytes: settings.max_creation_bytes,
            },
            handover: Handover {
                node: node.clone(),
                store,
                token_lifetime: settings.token_lifetime,
                games: Gateways::new(node, Role::Game),
            },
            arrivals: Queue::new(node),
            signed_in: Queue::new(node),
            settings,
            refusals: node.metrics.register(
                "login_refusals",
                "Login requests that were refused",
                Family::default(),
            ),
        })
    }

    pub async fn serve(self: Arc<Self>, mut visit: Visit) -> Closed {
        let span = error_span!("session", session = %visit.id, account = field::Empty);
        let connection = visit.connection.clone();
        tokio::select! {
            biased;
            closed = visit.shutdown() => closed,
            // A client that has gone gives up its place in the queue for a hash.
            closed = connection.closed() => closed,
            closed = self.converse(&mut visit).instrument(span) => closed,
        }
    }

    async fn converse(&self, visit: &mut Visit) -> Closed {
        let mut stage = Stage::Ungreeted;
        let mut deadline = Instant::now() + self.settings.sign_in_timeout;
        for _ in 0..MAX_REQUESTS {
            let request = match next_request(&mut visit.inbox, deadline).await {
                Ok(request) => request,
                Err(closed) => return closed,
            };
            let (asked, queue) = (Instant::now(), self.queue(stage));
            let answer = self.answer(&mut stage, visit.connection.source(), request);
            let answer = match queue {
                Some(queue) => queue.serve(&visit.connection, answer).await,
                None => answer.await,
            };
            // The wait was not the client's doing.
            deadline += asked.elapsed();
            let last_word = answer.as_ref().err().and_then(ends_conversation);
            let kind = Some(answer.unwrap_or_else(|refused| self.count(refused)));
            // If this fails the connection has ended, which the next read reports.
            let _ = visit
                .connection
                .send_frame(0, Reply { kind }.encode_to_vec().into());
            if let Some(closed) = last_word {
                return closed;
            }
            if let Stage::SignedIn(_) = stage {
                deadline = Instant::now() + self.settings.idle_timeout;
            }
        }
        Closed::new(CloseReason::Flooding, "too many requests on one connection")
    }

    fn queue(&self, stage: Stage) -> Option<&Queue> {
        match stage {
            Stage::Ungreeted => None,
            Stage::Anonymous { .. } => Some(&self.arrivals),
            Stage::SignedIn(_) => Some(&self.signed_in),
        }
    }

    async fn answer(
        &self,
        stage: &mut Stage,
        from: Option<Source>,
        request: request::Kind,
    ) -> Result<reply::Kind, Refused> {
        use request::Kind::*;
        match (*stage, request) {
            (Stage::Ungreeted, Hello(hello)) => {
                check_version(hello.protocol_version)
                    .map_err(|closed| refuse(Refusal::ProtocolVersion, closed.message))?;
                *stage = Stage::Anonymous { failures: 0 };
                Ok(reply::Kind::Done(Done {}))
            }
            (Stage::Ungreeted, _) => Err(refuse(Refusal::OutOfOrder, "say hello first")),

            (Stage::Anonymous { failures }, _) if failures >= self.settings.max_attempts => {
                Err(refuse(Refusal::TooManyAttempts, "too many failed attempts"))
            }
            (Stage::Anonymous { .. }, Register(credentials)) => {
                stage.attempt(self.accounts.register(from, credentials).await)
            }
            (Stage::Anonymous { .. }, SignIn(credentials)) => {
                stage.attempt(self.accounts.sign_in(from, credentials).await)
            }
            (Stage::Anonymous { .. }, Guest(guest)) => {
                stage.attempt(self.accounts.guest(from, guest).await)
            }
            (Stage::Anonymous { .. }, _) => Err(refuse(Refusal::OutOfOrder, "sign in first")),

            (Stage::SignedIn(account), List(_)) => {
                let characters = self.characters.list(account).await?;
                Ok(reply::Kind::Characters(characters))
            }
            (Stage::SignedIn(account), Create(wanted)) => {
                let character = self.characters.create(account, wanted).await?;
                Ok(reply::Kind::Created(character))
            }
            (Stage::SignedIn(account), Delete(delete)) => {
                self.characters.delete(account, delete.character).await?;
                Ok(reply::Kind::Done(Done {}))
            }
            (Stage::SignedIn(account), Select(select)) => {
                let selected = self.handover.select(account, select.character).await?;
                Ok(reply::Kind::Selected(selected))
            }
            (Stage::SignedIn(_), _) => Err(refuse(Refusal::OutOfOrder, "already signed in")),
        }
    }

    fn count(&self, refused: Refused) -> reply::Kind {
        let reason = refused.reason().as_str_name();
        debug!(reason, "refused");
        self.refusals.get_or_create(&[("reason", reason)]).inc();
        reply::Kind::Refused(refused)
    }
}

impl Stage {
    /// Moves on by the outcome of an attempt to sign in.
    fn attempt(&mut self, outcome: Result<SignedIn, Refused>) -> Result<reply::Kind, Refused> {
        match (&outcome, &mut *self) {
            (Ok(signed_in), _) => {
                Span::current().record("account", signed_in.account);
                debug!("signed in");
                *self = Self::SignedIn(AccountId(signed_in.account));
            }
            (Err(refused), Self::Anonymous { failures }) => {
                let is_our_fault = matches!(
                    refused.reason(),
                    Refusal::TryAgain | Refusal::AccountsUnavailable
                );
                *failures += u32::from(!is_our_fault);
            }
            (Err(_), _) => {}
        }
        outcome.map(reply::Kind::SignedIn)
    }
}

async fn next_request(inbox: &mut Inbox, deadline: Instant) -> Result<request::Kind, Closed> {
    let silent = |_| Closed::new(CloseReason::TimedOut, "no request came in time");
    let request = match timeout_at(deadline, inbox.recv()).await.map_err(silent)?? {
        Inbound::Frame(frame) => Request::decode(frame).ok().and_then(|request| request.kind),
        Inbound::Datagram(_) => None,
    };
    request.ok_or_else(|| {
        Closed::new(
            CloseReason::ProtocolViolation,
            "that is not a login request",
        )
    })
}

fn ends_conversation(refused: &Refused) -> Option<Closed> {
    let reason = match refused.reason() {
        Refusal::ProtocolVersion => CloseReason::ProtocolVersion,
        Refusal::TooManyAttempts => CloseReason::Flooding,
        _ => return None,
    };
    Some(Closed::new(reason, &refused.message))
}
