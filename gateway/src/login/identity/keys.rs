//! The keys that an identity provider publishes. They are fetched when a token needs them, one fetch
//! at a time and with a pause after each, however many tokens name unknown keys.

use std::{sync::Arc, time::Duration};

use evershard_transport::http_client::{
    HttpClient, HttpClientError, PlainHttp, read_body, root_cause,
};
use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey,
    jwk::{Jwk, PublicKeyUse},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;
use tracing::warn;

const MAX_ANSWER_BYTES: usize = 256 << 10;
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const FETCH_PAUSE: Duration = Duration::from_secs(5);
/// Keys of this age are fetched again, so that one which the provider has withdrawn stops working.
const REFRESH_AGE: Duration = Duration::from_secs(5 * 60);
/// While the provider does not answer, keys are used up to this age.
const MAX_AGE: Duration = Duration::from_secs(60 * 60);

#[derive(Clone)]
pub struct Key {
    pub key: DecodingKey,
    id: Option<String>,
    /// The only one that it is for, if the provider says so.
    algorithm: Option<Algorithm>,
}

impl Key {
    /// `None` for one that is not a public key for signatures.
    fn parse(published: &Value) -> Option<Self> {
        let jwk: Jwk = serde_json::from_value(published.clone()).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        let algorithm = published["alg"].as_str().map(str::parse).transpose().ok()?;
        let signs = matches!(
            jwk.common.public_key_use,
            None | Some(PublicKeyUse::Signature)
        );
        (signs && key.family() != AlgorithmFamily::Hmac).then_some(Self {
            key,
            id: jwk.common.key_id,
            algorithm,
        })
    }

    /// A token says which algorithm it has, and must not choose one that the key is not for.
    pub fn allows(&self, algorithm: Algorithm) -> bool {
        self.key.family().algorithms().contains(&algorithm)
            && self.algorithm.is_none_or(|own| own == algorithm)
    }
}

pub struct PublishedKeys(Arc<Shared>);

struct Shared {
    provider: HttpClient,
    /// With when they were fetched.
    known: Mutex<Option<(Instant, Vec<Key>)>>,
    /// When the last fetch ended. It is locked during a fetch.
    last_fetch: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error("{}", root_cause(.0))]
    Http(#[from] reqwest::Error),
    #[error("its answer is not a JSON Web Key Set with a public key for signatures")]
    NoKeys,
}

impl PublishedKeys {
    pub fn new(url: &str) -> Result<Self, HttpClientError> {
        let builder = reqwest::Client::builder().timeout(FETCH_TIMEOUT);
        Ok(Self(Arc::new(Shared {
            // Whoever can forge the keys can sign in as anyone.
            provider: HttpClient::new(url, PlainHttp::ThisMachine, builder)?,
            known: Mutex::default(),
            last_fetch: Arc::default(),
        })))
    }

    /// The keys with this id, or all of them for a token that names none. `None` if the provider's
    /// keys are not known.
    pub async fn named(&self, id: Option<&str>) -> Option<Vec<Key>> {
        if let Some(keys) = self.known(id, REFRESH_AGE).filter(|keys| !keys.is_empty()) {
            return Some(keys);
        }
        let mut last_fetch = self.0.last_fetch.clone().lock_owned().await;
        if last_fetch.is_none_or(|ended| ended.elapsed() >= FETCH_PAUSE) {
            let shared = self.0.clone();
            // In a task of its own, so that a client which hangs up does not cut it short.
            let fetch = tokio::spawn(async move {
                match fetch(&shared.provider).await {
                    Ok(keys) => *shared.known.lock() = Some((Instant::now(), keys)),
                    Err(cause) => warn!(%cause, "the identity provider's keys cannot be fetched"),
                }
                *last_fetch = Some(Instant::now());
            });
            let _ = fetch.await;
        }
        self.known(id, MAX_AGE)
    }

    fn known(&self, id: Option<&str>, max_age: Duration) -> Option<Vec<Key>> {
        let known = self.0.known.lock();
        let (_, keys) = known.as_ref().filter(|(at, _)| at.elapsed() < max_age)?;
        let named = (keys.iter()).filter(|key| id.is_none() || key.id.as_deref() == id);
        Some(named.cloned().collect())
    }
}

async fn fetch(HttpClient { url, http }: &HttpClient) -> Result<Vec<Key>, FetchError> {
    let body = async {
        let response = http.get(url.clone()).send().await?.error_for_status()?;
        read_body(response, MAX_ANSWER_BYTES).await
    };
    // The URL may hold a secret.
    let body = body.await.map_err(reqwest::Error::without_url)?;
    let set: Value = serde_json::from_slice(&body).unwrap_or_default();
    // A set may also have keys of kinds that are not known here.
    let published = set["keys"].as_array().into_iter().flatten();
    let keys: Vec<_> = published.filter_map(Key::parse).collect();
    (!keys.is_empty()).then_some(keys).ok_or(FetchError::NoKeys)
}
