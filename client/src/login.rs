//! Drives a [`LoginSession`] over a connection.

use std::{fmt, time::Duration};

use evershard_protocol::proto::{
    PROTOCOL_VERSION,
    login::{self, request::Kind, upgrade_guest::To},
};
use evershard_transport::{Connection, Inbox};
use tokio::time::timeout;

use crate::{
    AccountId, Character, CharacterId, Client, CloseReason, Closed, GuestKey, LoginError, Pass,
    session::{LoginReply, LoginSession},
};

/// How long the gateway may neither reply nor say that the request is still queued.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

/// A connection to a login gateway, for a game with its own account and character screens.
///
/// ```no_run
/// # use evershard_client::{Connector, LoginError};
/// # async fn choose(connector: Connector) -> Result<(), LoginError> {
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
    session: LoginSession,
}

impl Login {
    pub(crate) async fn greet(connection: Connection, inbox: Inbox) -> Result<Self, LoginError> {
        let mut login = Self {
            connection,
            inbox,
            session: LoginSession::default(),
        };
        let protocol_version = PROTOCOL_VERSION;
        let hello = login::Hello { protocol_version };
        login.ask(Kind::Hello(hello)).await?;
        Ok(login)
    }

    /// The account that is signed in.
    pub fn account(&self) -> Option<AccountId> {
        self.session.account
    }

    /// That account's name.
    pub fn account_name(&self) -> Option<&str> {
        self.session.account_name.as_deref()
    }

    /// Creates an account and signs in to it. It is safe to repeat: given the name and password of
    /// an account that exists, it signs in.
    pub async fn register(&mut self, account: &str, password: &str) -> Result<(), LoginError> {
        let request = Kind::Register(credentials(account, password));
        self.ask(request).await.map(drop)
    }

    /// Signs in to an account.
    pub async fn sign_in(&mut self, account: &str, password: &str) -> Result<(), LoginError> {
        let request = Kind::SignIn(credentials(account, password));
        self.ask(request).await.map(drop)
    }

    /// Creates an account without a name or password, and signs in to it.
    pub async fn guest(&mut self) -> Result<GuestKey, LoginError> {
        match self.ask(Kind::Guest(login::Guest::default())).await? {
            LoginReply::SignedIn(key) => Ok(key),
            _ => unreachable!("the session checks that a reply fits"),
        }
    }

    /// Signs in as an earlier guest.
    pub async fn returning_guest(&mut self, key: &GuestKey) -> Result<(), LoginError> {
        let request = Kind::Guest(login::Guest { key: key.0.clone() });
        self.ask(request).await.map(drop)
    }

    /// Signs in with a JWT from the studio's identity provider.
    pub async fn sign_in_with_token(&mut self, jwt: &str) -> Result<(), LoginError> {
        let request = Kind::Token(login::IdentityToken { jwt: jwt.into() });
        self.ask(request).await.map(drop)
    }

    /// Gives the account of a reset code a new password, ends its logins, and signs in to it.
    pub async fn reset_password(&mut self, code: &str, password: &str) -> Result<(), LoginError> {
        let (code, password) = (code.into(), password.into());
        let request = Kind::ResetPassword(login::ResetPassword { code, password });
        self.ask(request).await.map(drop)
    }

    /// Changes the account's password, and ends its other logins. The client that is `playing`
    /// stays in its world, unless the account has chosen a character again since it entered.
    pub async fn change_password(
        &mut self,
        current: &str,
        password: &str,
        playing: Option<&Client>,
    ) -> Result<(), LoginError> {
        let request = Kind::ChangePassword(login::ChangePassword {
            current: current.into(),
            password: password.into(),
            keep_login: playing.map_or(0, |client| client.origin.login),
        });
        self.ask(request).await.map(drop)
    }

    /// Gives the guest that is signed in a name and a password, in place of its key. It keeps its
    /// characters, and one that is in a world plays on.
    pub async fn upgrade(&mut self, account: &str, password: &str) -> Result<(), LoginError> {
        self.upgrade_to(To::Credentials(credentials(account, password)))
            .await
    }

    /// The same with a JWT from the studio's identity provider, whose subject has no account yet.
    pub async fn upgrade_with_token(&mut self, jwt: &str) -> Result<(), LoginError> {
        self.upgrade_to(To::Token(login::IdentityToken { jwt: jwt.into() }))
            .await
    }

    async fn upgrade_to(&mut self, to: To) -> Result<(), LoginError> {
        let request = Kind::Upgrade(login::UpgradeGuest { to: Some(to) });
        self.ask(request).await.map(drop)
    }

    /// All that the server stores of the account, as JSON text.
    pub async fn export_account(&mut self) -> Result<String, LoginError> {
        match self.ask(Kind::Export(login::Export {})).await? {
            LoginReply::Exported(json) => Ok(json),
            _ => unreachable!("the session checks that a reply fits"),
        }
    }

    /// Deletes the account and all that is its own, for good. `password` is ignored for an account
    /// that has none, such as a guest's.
    pub async fn erase_account(&mut self, password: &str) -> Result<(), LoginError> {
        let request = Kind::Erase(login::Erase {
            password: password.into(),
        });
        self.ask(request).await.map(drop)
    }

    /// The account's characters.
    pub async fn characters(&mut self) -> Result<Vec<Character>, LoginError> {
        match self.ask(Kind::List(login::ListCharacters {})).await? {
            LoginReply::Characters(characters) => Ok(characters),
            _ => unreachable!("the session checks that a reply fits"),
        }
    }

    /// Creates a character. `creation` holds the game's own choices, such as a class, which the
    /// game checks at first entry. Until that entry it is safe to repeat, and gives the same character.
    pub async fn create_character(
        &mut self,
        name: &str,
        creation: &[u8],
    ) -> Result<Character, LoginError> {
        let (name, creation) = (name.to_owned(), creation.to_vec().into());
        let request = Kind::Create(login::CreateCharacter { name, creation });
        match self.ask(request).await? {
            LoginReply::Created(character) => Ok(character),
            _ => unreachable!("the session checks that a reply fits"),
        }
    }

    /// Deletes a character that is not in a world.
    pub async fn delete_character(&mut self, id: CharacterId) -> Result<(), LoginError> {
        let request = Kind::Delete(login::DeleteCharacter { character: id.0 });
        self.ask(request).await.map(drop)
    }

    /// Chooses the character to play. The pass is for [`Connector::enter`](crate::Connector::enter).
    pub async fn select(&mut self, id: CharacterId) -> Result<Pass, LoginError> {
        let request = Kind::Select(login::SelectCharacter { character: id.0 });
        match self.ask(request).await? {
            LoginReply::Selected(pass) => Ok(pass),
            _ => unreachable!("the session checks that a reply fits"),
        }
    }

    pub(crate) async fn ask(&mut self, request: Kind) -> Result<LoginReply, LoginError> {
        // If this fails the connection has ended, which the read reports.
        let _ = (self.connection).send_frame(0, self.session.request(request)?);
        self.read_reply().await.inspect_err(|error| {
            if let LoginError::Closed(closed) = error {
                self.connection.close(closed.clone());
            }
        })
    }

    async fn read_reply(&mut self) -> Result<LoginReply, LoginError> {
        let silent = |_| Closed::new(CloseReason::TimedOut, "the login gateway did not answer");
        loop {
            let inbound = timeout(REPLY_TIMEOUT, self.inbox.recv()).await;
            if let Some(reply) = self.session.handle_inbound(inbound.map_err(silent)??)? {
                return Ok(reply);
            }
        }
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut login = f.debug_struct("Login");
        login
            .field("account", &self.account())
            .finish_non_exhaustive()
    }
}

fn credentials(account: &str, password: &str) -> login::Credentials {
    let (account, password) = (account.to_owned(), password.to_owned());
    login::Credentials { account, password }
}
