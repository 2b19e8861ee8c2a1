//! The three ways to sign in.

use std::sync::Arc;

use bytes::Bytes;
use evershard_cluster::{calls::Caller, node::Node};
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
    Settings,
    address_limit::HourlyLimit,
    names::Name,
    passwords::{Hasher, Password},
    refusal::{banned, refuse, refused, try_again},
    service::{AccountService, Verdict},
};
use crate::{StartError, metrics::PortMetrics};

const MAX_NAME_CHARACTERS: usize = 64;
/// Low, so that one player who keeps guessing does not use up the failures of their neighbours.
const FAILURES_PER_NAME: u32 = 20;
/// Before the id that an [`AccountService`] gave.
const EXTERNAL_PREFIX: &str = "external:";

pub struct Accounts {
    store: Caller,
    hasher: Hasher,
    random: Random,
    service: Option<Arc<dyn AccountService>>,
    guests: bool,
    sign_ins: HourlyLimit,
    failures: HourlyLimit,
    failures_by_name: HourlyLimit,
    new_accounts: HourlyLimit,
}

impl Accounts {
    pub fn new(
        node: &Node,
        store: Caller,
        settings: &Settings,
        metrics: &Arc<PortMetrics>,
    ) -> Result<Self, StartError> {
        let limit = |count, label, what| HourlyLimit::new(count, label, what, metrics.clone());
        let by_name = "failed sign-ins under this name";
        Ok(Self {
            store,
            hasher: Hasher::new(node, settings)?,
            random: node.random.clone(),
            service: settings.service()?,
            guests: settings.allows_guests(),
            sign_ins: limit(settings.sign_ins_per_address, "sign_ins", "sign-ins"),
            failures: limit(settings.failures_per_address, "failures", "failed sign-ins"),
            failures_by_name: limit(FAILURES_PER_NAME, "failures_by_name", by_name),
            new_accounts: limit(settings.accounts_per_address, "accounts", "new accounts"),
        })
    }

    pub async fn register(
        &self,
        from: Option<Source>,
        credentials: Credentials,
    ) -> Result<SignedIn, Refused> {
        if self.service.is_some() {
            return Err(refused(Refusal::NoRegistration));
        }
        let (name, password) = parse(&credentials)?;
        let taken = || refused(Refusal::AccountTaken);
        self.sign_ins.take(from, "")?;
        if let Err(too_many) = self.count_new_account(from) {
            // `AccountTaken` comes first, so that `register_if_missing` goes on to sign in.
            return Err(self.find(name.key).await?.map_or(too_many, |_| taken()));
        }
        let hash = self.hasher.hash(password).await.map_err(try_again)?;
        let account = self.create(from, name.key, name.shown, hash).await?;
        signed_in(&account.ok_or_else(taken)?, Bytes::new())
    }

    pub async fn sign_in(
        &self,
        from: Option<Source>,
        credentials: Credentials,
    ) -> Result<SignedIn, Refused> {
        let (name, password) = parse(&credentials)?;
        let key = name.key.clone();
        self.sign_ins.take(from, "")?;
        self.failures_by_name.take(from, &key)?;
        (self.failures.take(from, "")).inspect_err(|_| self.failures_by_name.refund(from, &key))?;
        let account = match &self.service {
            Some(service) => match check_with(&**service, &credentials).await {
                Ok((id, formerly)) => self.external(&id, formerly, name, password).await,
                Err(refused) => Err(refused),
            },
            None => self.check(name, password).await,
        };
        if !matches!(&account, Err(refused) if refused.reason() == Refusal::WrongCredentials) {
            self.failures_by_name.refund(from, &key);
            self.failures.refund(from, "");
        }
        signed_in(&account?, Bytes::new())
    }

    pub async fn guest(
        &self,
        from: Option<Source>,
        Guest { key }: Guest,
    ) -> Result<SignedIn, Refused> {
        if !self.guests {
            return Err(refused(Refusal::NoGuests));
        }
        self.sign_ins.take(from, "")?;
        if key.is_empty() {
            return self.new_guest(from).await;
        }
        let account = self.find(guest_account_key(&key)).await?;
        let unknown = || refuse(Refusal::WrongCredentials, "no guest has that key");
        signed_in(&account.ok_or_else(unknown)?, key)
    }

    /// An unknown account costs the same lookup and the same hash as a wrong password.
    async fn check(&self, name: Name, password: Password) -> Result<Account, Refused> {
        let account = self.find(name.key).await?.unwrap_or_default();
        let is_right = self.hasher.verify(password, &account.password_hash).await;
        (is_right.then_some(account)).ok_or_else(|| refused(Refusal::WrongCredentials))
    }

    async fn new_guest(&self, from: Option<Source>) -> Result<SignedIn, Refused> {
        self.count_new_account(from)?;
        let key = Bytes::copy_from_slice(&self.random.bytes::<32>());
        let account = self.create(from, guest_account_key(&key), "guest".into(), String::new());
        let taken = || try_again("a new guest's key is taken");
        signed_in(&account.await?.ok_or_else(taken)?, key)
    }

    fn count_new_account(&self, from: Option<Source>) -> Result<(), Refused> {
        let taken = self.new_accounts.take(from, "");
        taken.map_err(|too_many| refuse(Refusal::TooManyAccounts, too_many.message))
    }

    /// `None` if the key is taken. An account that is not made does not count against `from`.
    async fn create(
        &self,
        from: Option<Source>,
        key: String,
        name: String,
        password_hash: String,
    ) -> Result<Option<Account>, Refused> {
        let request = CreateAccount {
            key,
            name,
            password_hash,
        };
        let created = self.store.call(&request).await.map(|reply| reply.account);
        if !matches!(created, Ok(Some(_))) {
            self.new_accounts.refund(from, "");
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
        let created = self.create(None, key.clone(), name.shown, String::new());
        match created.await? {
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
        .map_err(|error| refuse(Refusal::BadAccountName, error))?;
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
        Ok(Verdict::Wrong) => Err(refused(Refusal::WrongCredentials)),
        Ok(Verdict::Banned(reason)) => Err(banned(&reason)),
        Err(cause) => {
            warn!(%cause, "an account could not be checked");
            Err(refused(Refusal::AccountsUnavailable))
        }
    }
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
