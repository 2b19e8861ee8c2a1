//! The three ways to sign in.

use std::sync::Arc;

use bytes::Bytes;
use evershard_cluster::calls::Caller;
use evershard_protocol::{
    Random, names,
    names::GUEST_PREFIX,
    proto::{
        login::{Credentials, Guest, Refusal, Refused, SignedIn},
        store::{Account, CreateAccount, FindAccount, LinkAccount},
    },
};
use evershard_transport::Source;
use ring::digest::{SHA256, digest};
use tracing::warn;

use super::{
    names::Name,
    passwords::{Hasher, Password},
    rations::{Act, Rations},
    refusal::{banned, refuse, try_again},
    service::{AccountService, Verdict},
};

const MAX_NAME_CHARACTERS: usize = 64;
/// Before the id that an [`AccountService`] gave.
const EXTERNAL_PREFIX: &str = "external:";

pub struct Accounts {
    pub store: Caller,
    pub hasher: Hasher,
    pub rations: Rations,
    pub random: Random,
    pub service: Option<Arc<dyn AccountService>>,
    pub guests: bool,
}

impl Accounts {
    pub async fn register(
        &self,
        from: Option<Source>,
        credentials: Credentials,
    ) -> Result<SignedIn, Refused> {
        if self.service.is_some() {
            let message = "accounts are not made in the game";
            return Err(refuse(Refusal::NoRegistration, message));
        }
        let (name, password) = parse(&credentials)?;
        let taken = || {
            refuse(
                Refusal::AccountTaken,
                "that account name is taken, or looks like one that is",
            )
        };
        self.rations.take(from, Act::Attempt)?;
        if let Err(refused) = self.rations.take(from, Act::NewAccount) {
            // A client that registers only if it has to signs in when it hears this.
            return Err(self.find(name.key).await?.map_or(refused, |_| taken()));
        }
        let request = CreateAccount {
            key: name.key,
            name: name.shown,
            password_hash: self.hasher.hash(password).await.map_err(try_again)?,
        };
        signed_in(
            &self.create(from, request).await?.ok_or_else(taken)?,
            Bytes::new(),
        )
    }

    pub async fn sign_in(
        &self,
        from: Option<Source>,
        credentials: Credentials,
    ) -> Result<SignedIn, Refused> {
        let (name, password) = parse(&credentials)?;
        let key = name.key.clone();
        self.rations.take(from, Act::Attempt)?;
        self.rations.take(from, Act::Failure(&key))?;
        let account = match &self.service {
            Some(service) => match check_with(&**service, &credentials).await {
                Ok((id, formerly)) => self.external(&id, formerly, name, password).await,
                Err(refused) => Err(refused),
            },
            None => self.check(name, password).await,
        };
        if !matches!(&account, Err(refused) if refused.reason() == Refusal::WrongCredentials) {
            self.rations.give_back(from, Act::Failure(&key));
        }
        signed_in(&account?, Bytes::new())
    }

    pub async fn guest(
        &self,
        from: Option<Source>,
        Guest { key }: Guest,
    ) -> Result<SignedIn, Refused> {
        if !self.guests {
            return Err(refuse(Refusal::NoGuests, "this server takes no guests"));
        }
        self.rations.take(from, Act::Attempt)?;
        if key.is_empty() {
            return self.new_guest(from).await;
        }
        let account = self.find(guest_account_key(&key)).await?;
        let unknown = || refuse(Refusal::WrongCredentials, "no guest has that key");
        signed_in(&account.ok_or_else(unknown)?, key)
    }

    /// An unknown account costs the same look and the same hash as a wrong password.
    async fn check(&self, name: Name, password: Password) -> Result<Account, Refused> {
        let account = self.find(name.key).await?.unwrap_or_default();
        let is_right = self.hasher.verify(password, &account.password_hash).await;
        is_right.then_some(account).ok_or_else(wrong_credentials)
    }

    async fn new_guest(&self, from: Option<Source>) -> Result<SignedIn, Refused> {
        self.rations.take(from, Act::NewAccount)?;
        let key = Bytes::copy_from_slice(&self.random.bytes::<32>());
        let request = CreateAccount {
            key: guest_account_key(&key),
            name: "guest".into(),
            password_hash: String::new(),
        };
        let taken = || try_again("a new guest's key is taken");
        signed_in(&self.create(from, request).await?.ok_or_else(taken)?, key)
    }

    /// Gives back the ration of an account that was not made. `None` if its key is taken.
    async fn create(
        &self,
        from: Option<Source>,
        request: CreateAccount,
    ) -> Result<Option<Account>, Refused> {
        let created = self.store.call(&request).await.map(|reply| reply.account);
        if !matches!(created, Ok(Some(_))) {
            self.rations.give_back(from, Act::NewAccount);
        }
        created.map_err(try_again)
    }

    /// The store's account for the service's `id`, which is linked or made at its first sign-in.
    async fn external(
        &self,
        id: &str,
        formerly: Option<String>,
        name: Name,
        password: Password,
    ) -> Result<Account, Refused> {
        let key = format!("{EXTERNAL_PREFIX}{id}");
        if let Some(account) = self.find(key.clone()).await? {
            return Ok(account);
        }
        if let Some(own) = self.former(formerly, &name, password).await? {
            let (account, key) = (own.id, key.clone());
            let linked = self.store.call(&LinkAccount { account, key }).await;
            if let Some(account) = linked.map_err(try_again)?.account {
                return Ok(account);
            }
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

    /// The account that a player had before the service took over. The name alone proves nothing,
    /// since someone else may have taken it there: the service must say so, or the password match.
    async fn former(
        &self,
        formerly: Option<String>,
        typed: &Name,
        password: Password,
    ) -> Result<Option<Account>, Refused> {
        let key = formerly.as_deref().map_or(typed.key.clone(), names::key);
        let own = self.find(key).await?;
        let Some(own) = own.filter(|own| !own.password_hash.is_empty()) else {
            return Ok(None);
        };
        let is_proven =
            formerly.is_some() || self.hasher.verify(password, &own.password_hash).await;
        Ok(is_proven.then_some(own))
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

/// The account's id at the service, and its former name in the store.
async fn check_with(
    service: &dyn AccountService,
    typed: &Credentials,
) -> Result<(String, Option<String>), Refused> {
    match service.check(&typed.account, &typed.password).await {
        Ok(Verdict::Known { id, formerly }) => Ok((id, formerly)),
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
