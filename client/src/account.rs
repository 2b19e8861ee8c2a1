//! The usual way from an account to a character.

use std::fmt;

use evershard_protocol::names;

use crate::{AccountId, CharacterId, GuestKey, Login, LoginError, Refusal};

/// Whom [`Connector::play`](crate::Connector::play) signs in as.
#[derive(Clone)]
pub struct Account {
    proof: Proof,
    creation: Vec<u8>,
}

#[derive(Clone)]
enum Proof {
    Password {
        name: String,
        password: String,
        register: bool,
    },
    NewGuest,
    ReturningGuest(GuestKey),
}

impl Account {
    /// An account with a name and a password.
    pub fn named(name: impl Into<String>, password: impl Into<String>) -> Self {
        Self::new(Proof::Password {
            name: name.into(),
            password: password.into(),
            register: false,
        })
    }

    /// A new guest account.
    pub fn guest() -> Self {
        Self::new(Proof::NewGuest)
    }

    /// The guest account that [`Login::guest`] gave this key for.
    pub fn returning_guest(key: GuestKey) -> Self {
        Self::new(Proof::ReturningGuest(key))
    }

    /// Creates a named account if there is none of that name.
    pub fn register_if_missing(mut self) -> Self {
        if let Proof::Password { register, .. } = &mut self.proof {
            *register = true;
        }
        self
    }

    /// The game's own choices, such as a class, for a character that has to be created.
    pub fn with_creation(mut self, creation: impl Into<Vec<u8>>) -> Self {
        self.creation = creation.into();
        self
    }

    fn new(proof: Proof) -> Self {
        let creation = Vec::new();
        Self { proof, creation }
    }

    pub(crate) async fn sign_in(&self, login: &mut Login) -> Result<(), LoginError> {
        match &self.proof {
            Proof::NewGuest => login.guest().await.map(drop),
            Proof::ReturningGuest(key) => login.returning_guest(key).await,
            Proof::Password {
                name,
                password,
                register,
            } => {
                // Registering comes first, since a failed sign-in counts against the player.
                if *register {
                    match login.register(name, password).await {
                        Err(error) if may_exist(&error) => {}
                        result => return result,
                    }
                }
                login.sign_in(name, password).await
            }
        }
    }

    pub(crate) async fn find_or_create_character(
        &self,
        login: &mut Login,
        wanted: Option<&str>,
    ) -> Result<CharacterId, LoginError> {
        let name = match (wanted, self.name()) {
            (Some(name), _) | (None, Some(name)) => name.to_owned(),
            (None, None) => unique_name("guest", login.account()),
        };
        let characters = login.characters().await?;
        let found = (characters.iter())
            .find(|character| names::are_same(&character.name, &name))
            .or(characters.first().filter(|_| wanted.is_none()));
        match found {
            Some(character) => Ok(character.id),
            None => Ok(login.create_character(&name, &self.creation).await?.id),
        }
    }

    fn name(&self) -> Option<&str> {
        match &self.proof {
            Proof::Password { name, .. } => Some(name),
            _ => None,
        }
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut account = f.debug_struct("Account");
        account.field("name", &self.name()).finish_non_exhaustive()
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
