//! The conversation with a login gateway.

use std::{fmt, time::Duration};

use bytes::Bytes;
use evershard_protocol::proto::{
    PROTOCOL_VERSION, login,
    login::{Gateway, Reply, Request, reply, request},
};
use evershard_transport::{Connection, Inbound, Inbox, SendError};
use prost::Message;
use tokio::time::timeout;

use crate::{AccountId, CharacterId, CloseReason, Closed, ConnectError, DiscoveryError, Refusal};

/// How long the gateway may neither reply nor say that the request is still queued.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Why a step on the way into a world failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoginError {
    /// No login gateway was found.
    #[error(transparent)]
    Discovery(#[from] DiscoveryError),
    /// A gateway could not be reached.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The login gateway said no.
    #[error("{message}")]
    Refused {
        /// For programs.
        reason: Refusal,
        /// For people.
        message: String,
    },
    /// A gateway's connection ended.
    #[error(transparent)]
    Closed(#[from] Closed),
    /// What was to be sent is more than any gateway takes.
    #[error("{0} bytes are too many for a gateway")]
    TooLarge(usize),
}

impl LoginError {
    /// The reason, if this is a refusal.
    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            Self::Refused { reason, .. } => Some(*reason),
            _ => None,
        }
    }

    /// The reason, if a connection ended.
    pub fn close_reason(&self) -> Option<CloseReason> {
        match self {
            Self::Closed(closed) => Some(closed.reason),
            _ => None,
        }
    }
}

/// One of an account's characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Character {
    /// Also the id of its entity in a view.
    pub id: CharacterId,
    /// Unique on the server.
    pub name: String,
    /// What the game saved for this list, such as a level.
    pub summary: Bytes,
}

impl Character {
    fn from_wire(listed: login::Character) -> Self {
        Self {
            id: CharacterId(listed.id),
            name: listed.name,
            summary: listed.summary,
        }
    }
}

/// The secret with which a guest returns to its account.
#[derive(Clone, PartialEq, Eq)]
pub struct GuestKey(pub Bytes);

impl fmt::Debug for GuestKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GuestKey(..)")
    }
}

/// Lets one character into the game once, for a short time.
#[derive(Clone)]
pub struct Pass {
    #[doc(hidden)]
    pub token: Bytes,
    #[doc(hidden)]
    pub game: Gateway,
    pub(crate) alternatives: Vec<Gateway>,
}

impl Pass {
    #[doc(hidden)]
    pub fn from_parts(token: Bytes, game: Gateway) -> Self {
        Self {
            token,
            game,
            alternatives: Vec::new(),
        }
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pass = f.debug_struct("Pass");
        pass.field("game", &self.game.address)
            .finish_non_exhaustive()
    }
}

/// A connection to a login gateway, for a game with its own account and character screens.
///
/// ```no_run
/// # async fn choose(connector: crate::Connector) -> Result<(), crate::LoginError> {
/// let mut login = connector.log_in().await?;
/// login.sign_in("ada", "correct horse").await?;
/// let character = match login.characters().await?.pop() {
///     Some(character) => character,
///     None => login.create_character("Ada", b"pilot").await?,
/// };
/// let client = connector.enter(login.select(character.id).await?).await?;
/// # Ok(())
/// # }
/// ```
pub struct Login {
    connection: Connection,
    inbox: Inbox,
    /// More than one after a request was cancelled.
    replies_owed: usize,
    account: Option<AccountId>,
}

impl Login {
    pub(crate) async fn greet(connection: Connection, inbox: Inbox) -> Result<Self, LoginError> {
        let mut login = Self {
            connection,
            inbox,
            replies_owed: 0,
            account: None,
        };
        let hello = login::Hello {
            protocol_version: PROTOCOL_VERSION,
        };
        login.ask(request::Kind::Hello(hello)).await?;
        Ok(login)
    }

    /// The account that is signed in.
    pub fn account(&self) -> Option<AccountId> {
        self.account
    }

    /// Creates an account and signs in to it.
    pub async fn register(&mut self, account: &str, password: &str) -> Result<(), LoginError> {
        let request = request::Kind::Register(credentials(account, password));
        self.authenticate(request).await.map(drop)
    }

    /// Signs in to an account.
    pub async fn sign_in(&mut self, account: &str, password: &str) -> Result<(), LoginError> {
        let request = request::Kind::SignIn(credentials(account, password));
        self.authenticate(request).await.map(drop)
    }

    /// Creates an account without a name or password, and signs in to it.
    pub async fn guest(&mut self) -> Result<GuestKey, LoginError> {
        let request = request::Kind::Guest(login::Guest::default());
        self.authenticate(request).await
    }

    /// Signs in as an earlier guest.
    pub async fn returning_guest(&mut self, key: &GuestKey) -> Result<(), LoginError> {
        let request = request::Kind::Guest(login::Guest { key: key.0.clone() });
        self.authenticate(request).await.map(drop)
    }

    /// The account's characters.
    pub async fn characters(&mut self) -> Result<Vec<Character>, LoginError> {
        let request = request::Kind::List(login::ListCharacters {});
        match self.ask(request).await? {
            reply::Kind::Characters(list) => Ok(list
                .characters
                .into_iter()
                .map(Character::from_wire)
                .collect()),
            _ => Err(self.hang_up_confused()),
        }
    }

    /// Creates a character. `creation` holds the game's own choices, such as a class, which the
    /// game checks at first entry.
    pub async fn create_character(
        &mut self,
        name: &str,
        creation: &[u8],
    ) -> Result<Character, LoginError> {
        let request = request::Kind::Create(login::CreateCharacter {
            name: name.to_owned(),
            creation: Bytes::copy_from_slice(creation),
        });
        match self.ask(request).await? {
            reply::Kind::Created(character) => Ok(Character::from_wire(character)),
            _ => Err(self.hang_up_confused()),
        }
    }

    /// Deletes a character that is not in a world.
    pub async fn delete_character(&mut self, character: CharacterId) -> Result<(), LoginError> {
        let request = request::Kind::Delete(login::DeleteCharacter {
            character: character.0,
        });
        self.ask(request).await.map(drop)
    }

    /// Chooses the character to play. The pass is for [`Connector::enter`](crate::Connector::enter).
    pub async fn select(&mut self, character: CharacterId) -> Result<Pass, LoginError> {
        let request = request::Kind::Select(login::SelectCharacter {
            character: character.0,
        });
        match self.ask(request).await? {
            reply::Kind::Selected(login::Selected {
                token,
                game: Some(game),
                alternatives,
            }) => Ok(Pass {
                token,
                game,
                alternatives,
            }),
            _ => Err(self.hang_up_confused()),
        }
    }

    async fn authenticate(&mut self, request: request::Kind) -> Result<GuestKey, LoginError> {
        let reply::Kind::SignedIn(signed_in) = self.ask(request).await? else {
            return Err(self.hang_up_confused());
        };
        self.account = Some(AccountId(signed_in.account));
        Ok(GuestKey(signed_in.guest_key))
    }

    async fn ask(&mut self, request: request::Kind) -> Result<reply::Kind, LoginError> {
        let kind = Some(request);
        send_request(&self.connection, &Request { kind })?;
        self.replies_owed += 1;
        let frame = self.last_reply().await?;
        match Reply::decode(frame).ok().and_then(|reply| reply.kind) {
            Some(reply::Kind::Refused(refused)) => Err(LoginError::Refused {
                reason: refused.reason(),
                message: refused.message,
            }),
            Some(reply) => Ok(reply),
            None => Err(self.hang_up_confused()),
        }
    }

    async fn last_reply(&mut self) -> Result<Bytes, LoginError> {
        loop {
            let Ok(inbound) = timeout(TIMEOUT, self.inbox.recv()).await else {
                let message = "the login gateway did not answer";
                return Err(self.hang_up(CloseReason::TimedOut, message));
            };
            if let Inbound::Frame(frame) = inbound? {
                self.replies_owed -= 1;
                if self.replies_owed == 0 {
                    return Ok(frame);
                }
            }
        }
    }

    fn hang_up_confused(&self) -> LoginError {
        let message = "the login gateway's reply does not fit the request";
        self.hang_up(CloseReason::ProtocolViolation, message)
    }

    fn hang_up(&self, reason: CloseReason, message: &str) -> LoginError {
        let closed = Closed::new(reason, message);
        self.connection.close(closed.clone());
        closed.into()
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut login = f.debug_struct("Login");
        login
            .field("account", &self.account)
            .finish_non_exhaustive()
    }
}

/// Sends a frame on lane 0.
pub(crate) fn send_request(to: &Connection, request: &impl Message) -> Result<(), LoginError> {
    match to.send_frame(0, request.encode_to_vec().into()) {
        Ok(()) => Ok(()),
        Err(SendError::Closed(closed)) => Err(closed.into()),
        Err(_) => Err(LoginError::TooLarge(request.encoded_len())),
    }
}

fn credentials(account: &str, password: &str) -> login::Credentials {
    login::Credentials {
        account: account.to_owned(),
        password: password.to_owned(),
    }
}
