//! The three ways to sign in.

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

use super::{
    names::Name,
    passwords::{Hasher, Password},
    refusal::{refuse, try_again},
};

const MAX_NAME_CHARACTERS: usize = 64;
const GUEST_PREFIX: &str = "guest:";

pub struct Accounts {
    pub store: Caller,
    pub hasher: Hasher,
    pub random: Random,
}

impl Accounts {
    pub async fn register(&self, credentials: Credentials) -> Result<SignedIn, Refused> {
        let (name, password) = parse(&credentials)?;
        let request = CreateAccount {
            key: name.key,
            name: name.shown,
            password_hash: self.hasher.hash(password).await.map_err(try_again)?,
        };
        let created = self.store.call(&request).await.map_err(try_again)?;
        let taken = || refuse(Refusal::AccountTaken, "that account name is taken");
        Ok(signed_in(&created.account.ok_or_else(taken)?, Bytes::new()))
    }

    pub async fn sign_in(&self, credentials: Credentials) -> Result<SignedIn, Refused> {
        let (name, password) = parse(&credentials)?;
        let account = self.find(name.key).await?.unwrap_or_default();
        if !self.hasher.verify(password, &account.password_hash).await {
            let message = "the account name or the password is wrong";
            return Err(refuse(Refusal::WrongCredentials, message));
        }
        Ok(signed_in(&account, Bytes::new()))
    }

    pub async fn guest(&self, Guest { key }: Guest) -> Result<SignedIn, Refused> {
        if key.is_empty() {
            return self.new_guest().await;
        }
        let account = self.find(guest_account_key(&key)).await?;
        let unknown = || refuse(Refusal::WrongCredentials, "no guest has that key");
        Ok(signed_in(&account.ok_or_else(unknown)?, key))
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
        Ok(signed_in(&created.account.ok_or_else(taken)?, key))
    }

    async fn find(&self, key: String) -> Result<Option<Account>, Refused> {
        let found = self.store.call(&FindAccount { key }).await;
        Ok(found.map_err(try_again)?.account)
    }
}

fn parse(credentials: &Credentials) -> Result<(Name, Password), Refused> {
    let name = Name::parse(&credentials.account, MAX_NAME_CHARACTERS)
        .map_err(|error| refuse(Refusal::BadAccountName, error.to_string()))?;
    if name.key.starts_with(GUEST_PREFIX) {
        let message = format!("an account name cannot start with {GUEST_PREFIX:?}");
        return Err(refuse(Refusal::BadAccountName, message));
    }
    Ok((name, Password::parse(&credentials.password)?))
}

/// Hashed, so that reading the store does not let one play as its guests.
fn guest_account_key(guest_key: &[u8]) -> String {
    format!("{GUEST_PREFIX}{}", hex::encode(digest(&SHA256, guest_key)))
}

fn signed_in(account: &Account, guest_key: Bytes) -> SignedIn {
    SignedIn {
        account: account.id,
        guest_key,
    }
}
