use std::sync::Arc;

use argon2::{CustomizedPasswordHasher, Params, PasswordHash, PasswordVerifier};
use evershard_cluster::node::Node;
use evershard_protocol::proto::login::{Refusal, Refused};
use tokio::sync::Semaphore;
use unicode_normalization::UnicodeNormalization;

use super::{
    argon::Argon,
    refusal::refuse,
    settings::{PasswordCost, Settings},
};
use crate::StartError;

const MAX_PASSWORD_BYTES: usize = 1024;

/// A password in NFKC, so that it is the same from every keyboard.
#[derive(Clone)]
pub struct Password(String);

impl Password {
    pub fn parse(typed: &str) -> Result<Self, Refused> {
        if typed.is_empty() || typed.len() > MAX_PASSWORD_BYTES {
            let message = format!("a password has from 1 to {MAX_PASSWORD_BYTES} bytes");
            return Err(refuse(Refusal::BadPassword, message));
        }
        Ok(Self(typed.nfkc().collect()))
    }
}

/// Hashes passwords, a few at a time and off the I/O threads.
pub struct Hasher {
    node: Node,
    params: Params,
    permits: Arc<Semaphore>,
}

impl Hasher {
    pub fn new(node: &Node, settings: &Settings) -> Result<Self, StartError> {
        let PasswordCost { memory_kib, passes } = settings.password_cost;
        let params = Params::new(memory_kib, passes, 1, None).map_err(StartError::PasswordCost)?;
        Ok(Self {
            node: node.clone(),
            params,
            permits: Arc::new(Semaphore::new(settings.concurrent_hashes.max(1))),
        })
    }

    /// A PHC string, with a fresh salt.
    pub async fn hash(&self, password: Password) -> Result<String, argon2::password_hash::Error> {
        let salt = self.node.random.bytes::<16>();
        let params = self.params.clone();
        self.run(move || {
            let hash = Argon.hash_password_with_params(password.0.as_bytes(), &salt, params)?;
            Ok(hash.to_string())
        })
        .await
    }

    /// Whether `stored` is a hash of `password`. If it is no hash at all, as for an unknown
    /// account, the answer takes just as long.
    pub async fn verify(&self, password: Password, stored: &str) -> bool {
        let Ok(stored) = PasswordHash::new(stored) else {
            let _ = self.hash(password).await;
            return false;
        };
        let verify = move || Argon.verify_password(password.0.as_bytes(), &stored);
        self.run(verify).await.is_ok()
    }

    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let permit = self.permits.clone().acquire_owned().await;
        let work = move || {
            // Held by the work, which goes on even if its client hangs up.
            let _permit = permit;
            work()
        };
        self.node.blocking.run(work).await
    }
}

#[cfg(test)]
mod tests {
    use evershard_cluster::node::Environment;
    use evershard_protocol::proto::node::Role;
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_unknown_account_takes_a_turn_at_hashing_as_a_known_one_does() {
        let settings = Settings {
            password_cost: PasswordCost::LOWEST,
            concurrent_hashes: 1,
            ..Settings::default()
        };
        let node = Node::new(Role::Login, &Environment::simulated(1));
        let hasher = Hasher::new(&node, &settings).unwrap();
        let password = |text| Password::parse(text).unwrap();
        for stored in [hasher.hash(password("right")).await.unwrap(), String::new()] {
            let permit = hasher.permits.acquire().await;
            let mut verdict = Box::pin(hasher.verify(password("wrong"), &stored));
            assert_eq!((&mut verdict).now_or_never(), None);
            drop(permit);
            assert_eq!(hasher.permits.available_permits(), 0);
            assert!(!verdict.await);
        }
    }
}
