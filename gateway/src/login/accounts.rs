//! The three ways to sign in.

use std::sync::Arc;

use bytes::Bytes;
use evershard_shared::{
    calls::Caller,
    node::Random,
    proto::{
        login::{Credentials, Guest, Refusal, Refused, SignedIn},
        store::{Account, CreateAccount, FindAccount},
    },
};
use ring::digest::{SHA256, digest};
use tracing::warn;

use super::{
    names::Name,
    passwords::{Hasher, Password},
    refusal::{banned, refuse, try_again},
    service::{AccountService, Verdict},
};

const MAX_NAME_CHARACTERS: usize = 64;
const GUEST_PREFIX: &str = "guest:";
/// Before the id that an [`AccountService`] gave.
const EXTERNAL_PREFIX: &str = "external:";

pub struct Accounts {
    pub store: Caller,
    pub hasher: Hasher,
    pub random: Random,
    pub service: Option<Arc<dyn AccountService>>,
    pub guests: bool,
}

impl Accounts {
    pub async fn register(&self, credentials: Credentials) -> Result<SignedIn, Refused> {
        if self.service.is_some() {
            let message = "accounts are not made in the game";
            return Err(refuse(Refusal::NoRegistration, message));
        }
        let (name, password) = parse(&credentials)?;
        let request = CreateAccount {
            key: name.key,
            name: name.shown,
            password_hash: self.hasher.hash(password).await.map_err(try_again)?,
        };
        let created = self.store.call(&request).await.map_err(try_again)?;
        let taken = || refuse(Refusal::AccountTaken, "that account name is taken");
        signed_in(&created.account.ok_or_else(taken)?, Bytes::new())
    }

    pub async fn sign_in(&self, credentials: Credentials) -> Result<SignedIn, Refused> {
        let (name, password) = parse(&credentials)?;
        if let Some(service) = &self.service {
            let id = check_with(&**service, &credentials).await?;
            return signed_in(&self.external(&id, name).await?, Bytes::new());
        }
        let account = self.find(name.key).await?.unwrap_or_default();
        if !self.hasher.verify(password, &account.password_hash).await {
            return Err(wrong_credentials());
        }
        signed_in(&account, Bytes::new())
    }

    pub async fn guest(&self, Guest { key }: Guest) -> Result<SignedIn, Refused> {
        if !self.guests {
            return Err(refuse(Refusal::NoGuests, "this server takes no guests"));
        }
        if key.is_empty() {
            return self.new_guest().await;
        }
        let account = self.find(guest_account_key(&key)).await?;
        let unknown = || refuse(Refusal::WrongCredentials, "no guest has that key");
        signed_in(&account.ok_or_else(unknown)?, key)
    }

    async fn new_guest(&self) -> Result<SignedIn, Refused> {
        let key = Bytes::copy_from_slice(&self.random.bytes::<32>());
        let request = CreateAccount {
            key: guest_account_key(&key),
            name: "guest".into(),
            password_hash: String::new(),
        };
        let created = self.store.call(&request).await.map_err(try_again)?;
        let taken = || try_again("a new guest's key is taken");
        signed_in(&created.account.ok_or_else(taken)?, key)
    }

    /// The store's account for the service's `id`, which is made at its first sign-in.
    async fn external(&self, id: &str, name: Name) -> Result<Account, Refused> {
        let key = format!("{EXTERNAL_PREFIX}{id}");
        if let Some(account) = self.find(key.clone()).await? {
            return Ok(account);
        }
        let request = CreateAccount {
            key: key.clone(),
            name: name.shown,
            password_hash: String::new(),
        };
        match self.store.call(&request).await.map_err(try_again)?.account {
            Some(account) => Ok(account),
            // Another sign-in was first.
            None => (self.find(key).await?).ok_or_else(|| try_again("an account has vanished")),
        }
    }

    async fn find(&self, key: String) -> Result<Option<Account>, Refused> {
        let found = self.store.call(&FindAccount { key }).await;
        Ok(found.map_err(try_again)?.account)
    }
}

fn parse(credentials: &Credentials) -> Result<(Name, Password), Refused> {
    let name = Name::parse(&credentials.account, MAX_NAME_CHARACTERS)
        .map_err(|error| refuse(Refusal::BadAccountName, error.to_string()))?;
    let mut reserved = [GUEST_PREFIX, EXTERNAL_PREFIX].into_iter();
    if let Some(prefix) = reserved.find(|prefix| name.key.starts_with(prefix)) {
        let message = format!("an account name cannot start with {prefix:?}");
        return Err(refuse(Refusal::BadAccountName, message));
    }
    Ok((name, Password::parse(&credentials.password)?))
}

/// Hashed, so that reading the store does not let one play as its guests.
fn guest_account_key(guest_key: &[u8]) -> String {
    format!("{GUEST_PREFIX}{}", hex::encode(digest(&SHA256, guest_key)))
}

/// The account's id at the service.
async fn check_with(service: &dyn AccountService, typed: &Credentials) -> Result<String, Refused> {
    match service.check(&typed.account, &typed.password).await {
        Ok(Verdict::Known(id)) => Ok(id),
        Ok(Verdict::Wrong) => Err(wrong_credentials()),
        Ok(Verdict::Banned(reason)) => Err(banned(&reason)),
        Err(cause) => {
            warn!(%cause, "an account could not be checked");
            let message = "accounts cannot be checked just now; try again";
            Err(refuse(Refusal::AccountsUnavailable, message))
        }
    }
}

fn wrong_credentials() -> Refused {
    let message = "the account name or the password is wrong";
    refuse(Refusal::WrongCredentials, message)
}

/// For a client that has proved that `account` is its own.
fn signed_in(account: &Account, guest_key: Bytes) -> Result<SignedIn, Refused> {
    match &account.ban {
        Some(reason) => Err(banned(reason)),
        None => Ok(SignedIn {
            account: account.id,
            guest_key,
        }),
    }
}
