//! The usual way from an account to a character: which request follows each reply.

use std::ops::ControlFlow;

use evershard_protocol::{
    names,
    proto::login::{
        CreateCharacter, Credentials, Guest, IdentityToken, ListCharacters, SelectCharacter,
        request::Kind,
    },
};

use super::LoginReply;
use crate::{AccountId, GuestKey, LoginError, Pass, Refusal};

/// Whom [`Connector::play`](crate::Connector::play) signs in as.
#[derive(Clone, Debug)]
pub struct Account {
    /// Its `Debug` shows no password or key.
    pub(crate) first_request: Kind,
    creation: Vec<u8>,
}

impl Account {
    /// An account with a name and a password.
    pub fn named(name: impl Into<String>, password: impl Into<String>) -> Self {
        let (account, password) = (name.into(), password.into());
        Self::new(Kind::SignIn(Credentials { account, password }))
    }

    /// A new guest account.
    pub fn guest() -> Self {
        Self::new(Kind::Guest(Guest::default()))
    }

    /// The guest account that [`Login::guest`](crate::Login::guest) gave this key for.
    pub fn returning_guest(GuestKey(key): GuestKey) -> Self {
        Self::new(Kind::Guest(Guest { key }))
    }

    /// The account that a JWT from the studio's identity provider stands for. It is made at its
    /// first sign-in.
    pub fn token(jwt: impl Into<String>) -> Self {
        Self::new(Kind::Token(IdentityToken { jwt: jwt.into() }))
    }

    /// Creates a named account if there is none of that name.
    pub fn register_if_missing(mut self) -> Self {
        // Registering comes first, since a failed sign-in counts against the player.
        if let Kind::SignIn(credentials) = self.first_request {
            self.first_request = Kind::Register(credentials);
        }
        self
    }

    /// The game's own choices, such as a class, for a character that has to be created.
    pub fn with_creation(mut self, creation: impl Into<Vec<u8>>) -> Self {
        self.creation = creation.into();
        self
    }

    fn new(first_request: Kind) -> Self {
        Self {
            first_request,
            creation: Vec::new(),
        }
    }

    /// The request that follows the `reply` to `asked`, or at the end, the pass. `wanted` is the
    /// character's name, if the player gave one.
    pub(crate) fn next_step(
        &self,
        wanted: Option<&str>,
        signed_in: Option<AccountId>,
        asked: Kind,
        reply: Result<LoginReply, LoginError>,
    ) -> Result<ControlFlow<Pass, Kind>, LoginError> {
        let select = |character| Kind::Select(SelectCharacter { character });
        Ok(ControlFlow::Continue(match (asked, reply) {
            (Kind::Register(credentials), Err(error)) if may_exist(&error) => {
                Kind::SignIn(credentials)
            }
            (_, Err(error)) => return Err(error),
            (_, Ok(LoginReply::Done | LoginReply::SignedIn(_) | LoginReply::Exported(_))) => {
                Kind::List(ListCharacters {})
            }
            (_, Ok(LoginReply::Characters(characters))) => {
                let name = match (wanted, &self.first_request) {
                    (Some(name), _) => name.to_owned(),
                    (None, Kind::SignIn(it) | Kind::Register(it)) => it.account.clone(),
                    (None, Kind::Token(_)) => unique_name("player", signed_in),
                    (None, _) => unique_name("guest", signed_in),
                };
                let named = characters
                    .iter()
                    .find(|it| names::are_same(&it.name, &name));
                let creation = self.creation.clone().into();
                match named.or(characters.first().filter(|_| wanted.is_none())) {
                    Some(found) => select(found.id.0),
                    None => Kind::Create(CreateCharacter { name, creation }),
                }
            }
            (_, Ok(LoginReply::Created(character))) => select(character.id.0),
            (_, Ok(LoginReply::Selected(pass))) => return Ok(ControlFlow::Break(pass)),
        }))
    }
}

fn may_exist(registration: &LoginError) -> bool {
    matches!(
        registration.refusal(),
        Some(Refusal::AccountTaken | Refusal::NoRegistration | Refusal::TooManyAttempts)
    )
}

/// A character name that no other account is given: `prefix`, then the account's id in base 36.
pub(crate) fn unique_name(prefix: &str, account: Option<AccountId>) -> String {
    let mut name = prefix.to_owned();
    let mut rest = account.map_or(0, |account| account.0);
    while rest > 0 {
        let digit = char::from_digit((rest % 36) as u32, 36).expect("it is below the base");
        name.insert(prefix.len(), digit);
        rest /= 36;
    }
    name
}
