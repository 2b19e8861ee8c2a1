//! One client's requests, and which of them make sense when.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_cluster::{calls::Caller, discovery::Gateways, node::Node};
use evershard_protocol::{
    ids::AccountId,
    proto::{
        game::CloseReason,
        login::{Done, Refusal, Refused, Reply, Request, SignedIn, reply, request},
        node::Role,
        store::Account,
    },
};
use evershard_transport::{Closed, Connection, Inbound, Inbox, Source};
use prometheus_client::metrics::{counter::Counter, family::Family};
use prost::Message;
use tokio::time::{Instant, timeout_at};
use tracing::{Span, debug};

use super::{
    Settings,
    accounts::{Accounts, unless_banned},
    characters::Characters,
    credentials::CredentialChanges,
    personal_data::PersonalData,
    queue::Queue,
    refusal::refuse,
};
use crate::{
    StartError,
    metrics::{Labels, PortMetrics},
    port::{ClientConnection, check_version, shutting_down},
};

/// Far more than a person at a character screen makes.
const MAX_REQUESTS: usize = 256;
/// Longer than appmgr tries to take an account out of its world.
const APPMGR_TIMEOUT: Duration = Duration::from_secs(20);

/// Serves the connections of one login gateway.
pub struct LoginSessions {
    settings: Arc<Settings>,
    accounts: Arc<Accounts>,
    credentials: CredentialChanges,
    personal_data: PersonalData,
    characters: Characters,
    /// Two queues, so that those who are signed in do not wait for others' password hashes.
    anonymous_queue: Queue,
    signed_in_queue: Queue,
    refusals: Family<Labels<1>, Counter>,
}

enum LoginState {
    AwaitingHello,
    Anonymous {
        failures: u32,
    },
    /// With the account as it was then.
    SignedIn(Account),
}

impl LoginSessions {
    pub fn new(
        node: &Node,
        settings: Settings,
        metrics: &Arc<PortMetrics>,
    ) -> Result<Self, StartError> {
        let (store, settings) = (Caller::new(node), Arc::new(settings));
        let help = "Login requests that were refused";
        let accounts = Arc::new(Accounts::new(node, store.clone(), &settings, metrics)?);
        let appmgr = store.with_timeout(APPMGR_TIMEOUT);
        Ok(Self {
            personal_data: PersonalData::new(appmgr.clone(), accounts.clone(), metrics.clone()),
            credentials: CredentialChanges {
                node: node.clone(),
                appmgr,
                accounts: accounts.clone(),
            },
            accounts,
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
            let queue = match state {
                LoginState::AwaitingHello => None,
                LoginState::Anonymous { .. } => Some(&self.anonymous_queue),
                LoginState::SignedIn(_) => Some(&self.signed_in_queue),
            };
            let asked = Instant::now();
            // Boxed, so that an idle connection does not keep room for the largest request.
            let answer = Box::pin(self.answer(&mut state, connection.source, request));
            let answer = match queue {
                Some(queue) => queue.run(connection, answer).await,
                None => answer.await,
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
        let out_of_order = |message| Err(refuse(Refusal::OutOfOrder, message));
        let has_credentials = matches!(
            request,
            Register(_) | SignIn(_) | Token(_) | ResetPassword(_) | ChangePassword(_) | Upgrade(_)
        );
        if has_credentials && self.settings.guests_only {
            let message = "this host takes guests only, since other players may take it over";
            return Err(refuse(Refusal::NoRegistration, message));
        }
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
                let (accounts, mut guest_key) = (&self.accounts, Bytes::new());
                let outcome = match request {
                    Register(credentials) => accounts.register(from, credentials).await,
                    SignIn(credentials) => accounts.sign_in(from, credentials).await,
                    Guest(guest) => accounts.guest(from, guest).await.map(|(account, key)| {
                        guest_key = key;
                        account
                    }),
                    Token(token) => accounts.sign_in_with_token(from, token).await,
                    ResetPassword(reset) => self.credentials.reset_password(from, reset).await,
                    _ => return out_of_order("sign in first"),
                };
                let account = outcome.and_then(unless_banned).inspect_err(|refused| {
                    // These are the server's fault.
                    if !matches!(
                        refused.reason(),
                        Refusal::TryAgain | Refusal::AccountsUnavailable
                    ) {
                        let failures = failures + 1;
                        *state = LoginState::Anonymous { failures };
                    }
                })?;
                Span::current().record("account", account.id);
                debug!("signed in");
                let reply = signed_in(&account, guest_key);
                *state = LoginState::SignedIn(account);
                Ok(reply)
            }
            LoginState::SignedIn(ref mut account) => {
                self.answer_signed_in(account, from, request).await
            }
        }
    }

    async fn answer_signed_in(
        &self,
        account: &mut Account,
        from: Option<Source>,
        request: request::Kind,
    ) -> Result<reply::Kind, Refused> {
        use request::Kind::*;
        let (id, characters) = (AccountId(account.id), &self.characters);
        // Whatever changes the account or shows its data first checks that the sign-in still counts.
        let signed_in_as = account.clone();
        let current = self.accounts.current(&signed_in_as);
        Ok(match request {
            List(_) => reply::Kind::Characters(characters.list(id).await?),
            Select(it) => reply::Kind::Selected(characters.select(account, it.character).await?),
            Create(wanted) => {
                current.await?;
                reply::Kind::Created(characters.create(id, wanted).await?)
            }
            Delete(it) => {
                current.await?;
                characters.delete(id, it.character).await?;
                reply::Kind::Done(Done {})
            }
            ChangePassword(change) => {
                let current = current.await?;
                *account = (self.credentials.change_password(from, current, change)).await?;
                reply::Kind::Done(Done {})
            }
            Upgrade(to) => {
                let upgraded = self.credentials.upgrade(from, current.await?, to).await?;
                signed_in(&upgraded, Bytes::new())
            }
            Export(_) => {
                reply::Kind::Exported(self.personal_data.export(from, current.await?.id).await?)
            }
            Erase(erase) => {
                (self.personal_data.erase(from, current.await?, erase)).await?;
                reply::Kind::Done(Done {})
            }
            Hello(_) | Register(_) | SignIn(_) | Guest(_) | Token(_) | ResetPassword(_) => {
                return Err(refuse(Refusal::OutOfOrder, "already signed in"));
            }
        })
    }

    fn count(&self, refused: Refused) -> reply::Kind {
        let reason = refused.reason().as_str_name();
        debug!(reason, "refused");
        self.refusals.get_or_create(&[("reason", reason)]).inc();
        reply::Kind::Refused(refused)
    }
}

fn signed_in(account: &Account, guest_key: Bytes) -> reply::Kind {
    reply::Kind::SignedIn(SignedIn {
        account: account.id,
        name: account.name.clone(),
        guest_key,
    })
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
