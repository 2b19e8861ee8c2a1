//! The ways to sign in.

use std::sync::Arc;

use bytes::Bytes;
use evershard_cluster::{calls::Caller, node::Node};
use evershard_protocol::{
    Random,
    accounts::secret_hash,
    names::{self, EXTERNAL_PREFIX, GUEST_PREFIX},
    proto::{
        accounts::ReadAccount,
        login::{Credentials, Guest, IdentityToken, Refusal, Refused},
        store::{Account, CreateAccount, FindAccount, LinkAccount},
    },
    typed_name::{MAX_ACCOUNT_NAME, Name},
};
use evershard_transport::Source;
use tracing::warn;

use super::{
    Settings,
    address_limit::HourlyLimit,
    identity::IdentityProvider,
    passwords::{Hasher, Password},
    refusal::{banned, refuse, refused, try_again},
    service::{AccountService, Verdict},
};
use crate::{StartError, metrics::PortMetrics};

/// Low, so that one player who keeps guessing does not use up the failures of their neighbours.
const FAILURES_PER_NAME: u32 = 20;

pub struct Accounts {
    pub store: Caller,
    pub hasher: Hasher,
    pub service: Option<Arc<dyn AccountService>>,
    pub sign_ins: HourlyLimit,
    random: Random,
    provider: Option<IdentityProvider>,
    guests: bool,
    registration: bool,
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
        let (by_name, service) = ("failed sign-ins under this name", settings.service()?);
        Ok(Self {
            store,
            hasher: Hasher::new(node, settings)?,
            random: node.random.clone(),
            registration: service.is_none() && settings.registration != Some(false),
            service,
            provider: IdentityProvider::new(settings)?,
            guests: settings.allows_guests(),
            sign_ins: limit(settings.sign_ins_per_address, "sign_ins", "sign-ins"),
            failures: limit(settings.failures_per_address, "failures", "failed sign-ins"),
            failures_by_name: limit(FAILURES_PER_NAME, "failures_by_name", by_name),
            new_accounts: limit(settings.accounts_per_address, "accounts", "new accounts"),
        })
    }

    /// A repeat signs in, and so a wrong password for a name that is taken counts as a failure.
    pub async fn register(
        &self,
        from: Option<Source>,
        credentials: Credentials,
    ) -> Result<Account, Refused> {
        let (name, password) = self.parse_new(&credentials)?;
        let taken = || refused(Refusal::AccountTaken);
        self.sign_ins.take(from, "")?;
        let mut existing = self.find(name.key.clone()).await?;
        if existing.is_none() {
            self.count_new_account(from)?;
            let hash = self.hasher.hash(password.clone()).await;
            let created = self.create(from, name.key.clone(), name.shown, hash.map_err(try_again)?);
            if let Some(account) = created.await? {
                return Ok(account);
            }
            existing = self.find(name.key).await?;
        }
        let existing = existing.ok_or_else(taken)?;
        (self.verify(from, &existing, password).await).map_err(|_| taken())?;
        Ok(existing)
    }

    pub async fn sign_in(
        &self,
        from: Option<Source>,
        credentials: Credentials,
    ) -> Result<Account, Refused> {
        let (name, password) = parse(&credentials)?;
        let key = name.key.clone();
        self.sign_ins.take(from, "")?;
        let attempt = async {
            let Some(service) = &self.service else {
                return self.check(name, password).await;
            };
            let (key, formerly) = check_with(&**service, &credentials).await?;
            self.external(key, formerly, name, password).await
        };
        self.limit_failures(from, &key, attempt).await
    }

    /// Also returns the guest's key.
    pub async fn guest(
        &self,
        from: Option<Source>,
        Guest { key }: Guest,
    ) -> Result<(Account, Bytes), Refused> {
        if !self.guests {
            return Err(refused(Refusal::NoGuests));
        }
        self.sign_ins.take(from, "")?;
        if key.is_empty() {
            return self.new_guest(from).await;
        }
        let account = self.find(guest_account_key(&key)).await?;
        let unknown = || refuse(Refusal::WrongCredentials, "no guest has that key");
        Ok((account.ok_or_else(unknown)?, key))
    }

    pub async fn sign_in_with_token(
        &self,
        from: Option<Source>,
        token: IdentityToken,
    ) -> Result<Account, Refused> {
        self.sign_ins.take(from, "")?;
        let CreateAccount { key, name, .. } = self.identify(&token).await?;
        match self.find(key.clone()).await? {
            Some(account) => Ok(account),
            None => self.create_external(key, name).await,
        }
    }

    /// The account that a token stands for, whether or not it exists.
    pub async fn identify(&self, token: &IdentityToken) -> Result<CreateAccount, Refused> {
        let none = || {
            refuse(
                Refusal::BadIdentityToken,
                "this server has no identity provider",
            )
        };
        let provider = self.provider.as_ref().ok_or_else(none)?;
        let subject = provider.subject(&token.jwt).await?;
        Ok(CreateAccount {
            // Another provider's subjects are other people.
            key: format!("{EXTERNAL_PREFIX}{}#{subject}", provider.issuer),
            name: subject,
            password_hash: String::new(),
        })
    }

    /// The account as it is now, unless what the connection signed in with no longer counts.
    pub async fn current(&self, signed_in: &Account) -> Result<Account, Refused> {
        let account = signed_in.id;
        let found = self.store.call(&ReadAccount { account }).await;
        let account = (found.map_err(try_again)?.account)
            .filter(|account| account.password_version == signed_in.password_version);
        unless_banned(account.ok_or_else(|| refused(Refusal::SignedOut))?)
    }

    /// Checks the password of a known account, within the limits on failures.
    pub async fn verify(
        &self,
        from: Option<Source>,
        account: &Account,
        password: Password,
    ) -> Result<(), Refused> {
        let attempt = async {
            let is_right = self.hasher.verify(password, &account.password_hash).await;
            let wrong = || refuse(Refusal::WrongCredentials, "the password is wrong");
            is_right.then_some(()).ok_or_else(wrong)
        };
        (self.limit_failures(from, &names::key(&account.name), attempt)).await
    }

    /// Makes an attempt at the password of the account with this key, unless too many have failed.
    pub async fn limit_failures<T>(
        &self,
        from: Option<Source>,
        key: &str,
        attempt: impl Future<Output = Result<T, Refused>>,
    ) -> Result<T, Refused> {
        self.failures_by_name.take(from, key)?;
        (self.failures.take(from, "")).inspect_err(|_| self.failures_by_name.refund(from, key))?;
        let outcome = attempt.await;
        if !matches!(&outcome, Err(refused) if refused.reason() == Refusal::WrongCredentials) {
            self.failures_by_name.refund(from, key);
            self.failures.refund(from, "");
        }
        outcome
    }

    /// Reads the name and password of an account that is to be made here.
    pub fn parse_new(&self, credentials: &Credentials) -> Result<(Name, Password), Refused> {
        match self.registration {
            true => parse(credentials),
            false => Err(refused(Refusal::NoRegistration)),
        }
    }

    /// An unknown account costs the same lookup and the same hash as a wrong password.
    async fn check(&self, name: Name, password: Password) -> Result<Account, Refused> {
        let account = self.find(name.key).await?.unwrap_or_default();
        let is_right = self.hasher.verify(password, &account.password_hash).await;
        (is_right.then_some(account)).ok_or_else(|| refused(Refusal::WrongCredentials))
    }

    async fn new_guest(&self, from: Option<Source>) -> Result<(Account, Bytes), Refused> {
        self.count_new_account(from)?;
        let key = Bytes::copy_from_slice(&self.random.bytes::<32>());
        let account = self.create(from, guest_account_key(&key), "guest".into(), String::new());
        let taken = || try_again("a new guest's key is taken");
        Ok((account.await?.ok_or_else(taken)?, key))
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

    /// The store's account with a key of the service's, which is linked or made at its first sign-in.
    async fn external(
        &self,
        key: String,
        formerly: Option<String>,
        name: Name,
        password: Password,
    ) -> Result<Account, Refused> {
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
        self.create_external(key, name.shown).await
    }

    async fn create_external(&self, key: String, name: String) -> Result<Account, Refused> {
        let created = self.create(None, key.clone(), name, String::new());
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

    pub async fn find(&self, key: String) -> Result<Option<Account>, Refused> {
        let found = self.store.call(&FindAccount { key }).await;
        Ok(found.map_err(try_again)?.account)
    }
}

pub fn parse(credentials: &Credentials) -> Result<(Name, Password), Refused> {
    let name = Name::parse(&credentials.account, MAX_ACCOUNT_NAME)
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
    format!("{GUEST_PREFIX}{}", secret_hash(guest_key))
}

/// The key that the account has by its id at the service, and its former name in the store.
pub async fn check_with(
    service: &dyn AccountService,
    typed: &Credentials,
) -> Result<(String, Option<String>), Refused> {
    match service.check(&typed.account, &typed.password).await {
        Ok(Verdict::Known { id, formerly }) => Ok((format!("{EXTERNAL_PREFIX}{id}"), formerly)),
        Ok(Verdict::Wrong) => Err(refused(Refusal::WrongCredentials)),
        Ok(Verdict::Banned(reason)) => Err(banned(&reason)),
        Err(cause) => {
            warn!(%cause, "an account could not be checked");
            Err(refused(Refusal::AccountsUnavailable))
        }
    }
}

/// For a client that has proved that `account` is its own.
pub fn unless_banned(account: Account) -> Result<Account, Refused> {
    match &account.ban {
        Some(reason) => Err(banned(reason)),
        None => Ok(account),
    }
}
