//! Each test has an identity provider of its own, on loopback.

use std::{sync::Arc, time::Duration};

use axum::{Json, Router, routing::get};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use futures_util::future::join_all;
use jsonwebtoken::get_current_timestamp;
use parking_lot::Mutex;
use ring::{
    hmac,
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair},
};
use serde_json::json;
use tokio::{net::TcpListener, time};

use super::*;

const ISSUER: &str = "https://id.example";

struct Published {
    keys: Value,
    fetches: u32,
}

async fn start(keys: Value) -> (IdentityProvider, Arc<Mutex<Published>>) {
    let published = Arc::new(Mutex::new(Published { keys, fetches: 0 }));
    let served = published.clone();
    let answer = async move || {
        let mut served = served.lock();
        served.fetches += 1;
        Json(json!({ "keys": served.keys }))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = Settings {
        jwt_keys_url: Some(format!("http://{}/", listener.local_addr().unwrap())),
        jwt_issuer: Some(ISSUER.into()),
        jwt_audience: Some("ships".into()),
        ..Settings::default()
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/", get(answer))).into_future());
    (
        IdentityProvider::new(&settings).unwrap().unwrap(),
        published,
    )
}

struct Signer(&'static str, EcdsaKeyPair);

impl Signer {
    fn new(id: &'static str) -> Self {
        let random = SystemRandom::new();
        let secret = EcdsaKeyPair::generate_pkcs8(&ES256, &random).unwrap();
        Self(
            id,
            EcdsaKeyPair::from_pkcs8(&ES256, secret.as_ref(), &random).unwrap(),
        )
    }

    fn jwk(&self) -> Value {
        let (x, y) = self.1.public_key().as_ref()[1..].split_at(32);
        json!({ "kty": "EC", "crv": "P-256", "kid": self.0, "x": BASE64.encode(x), "y": BASE64.encode(y) })
    }

    /// A good token for `ada`, but for `changes`, in which null takes a claim out.
    fn token(&self, changes: Value) -> String {
        let message = unsigned(json!({ "alg": "ES256", "kid": self.0 }), changes);
        let signature = self.1.sign(&SystemRandom::new(), message.as_bytes());
        format!("{message}.{}", BASE64.encode(signature.unwrap()))
    }
}

fn unsigned(header: Value, changes: Value) -> String {
    let expiry = get_current_timestamp() + 3600;
    let mut claims =
        json!({ "iss": ISSUER, "aud": ["site", "ships"], "sub": "ada", "exp": expiry });
    let fields = claims.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    [header, claims]
        .map(|it| BASE64.encode(it.to_string()))
        .join(".")
}

/// Time stands still only while no request is under way.
async fn skip_minutes(minutes: u64) {
    time::pause();
    time::advance(Duration::from_secs(60 * minutes)).await;
    time::resume();
}

#[tokio::test]
async fn each_algorithm_is_verified_as_another_implementation_signs_it() {
    let vectors: Value = serde_json::from_str(include_str!("vectors.json")).unwrap();
    let (provider, _) = start(vectors["keys"].clone()).await;
    let tokens = vectors["tokens"].as_object().unwrap();
    assert_eq!(tokens.len(), 8);
    for (algorithm, token) in tokens {
        let token = token.as_str().unwrap();
        assert_eq!(provider.subject(token).await.as_ref(), Ok(algorithm));
        let [header, _, signature] = token.split('.').collect::<Vec<_>>()[..] else {
            panic!("a token has three parts");
        };
        let other = unsigned(json!({}), json!({}));
        let forged = [header, other.split_once('.').unwrap().1, signature].join(".");
        let refused = provider.subject(&forged).await.unwrap_err();
        assert_eq!(refused.message, "the token has a wrong signature");
    }
}

#[tokio::test]
async fn a_token_that_is_not_good_is_refused_with_the_cause() {
    let (signer, now) = (Signer::new("a"), get_current_timestamp());
    let shared = json!({ "kty": "oct", "kid": "a", "k": BASE64.encode("known to all") });
    let (provider, _) = start(json!([{ "kty": "newer" }, shared, signer.jwk()])).await;
    assert_eq!(
        provider.subject(&signer.token(json!({}))).await.unwrap(),
        "ada"
    );

    let with_secret = unsigned(json!({ "alg": "HS256", "kid": "a" }), json!({}));
    let secret = hmac::Key::new(hmac::HMAC_SHA256, b"known to all");
    let tag = BASE64.encode(hmac::sign(&secret, with_secret.as_bytes()));
    for (token, cause) in [
        (signer.token(json!({ "exp": now - 60 })), "has expired"),
        (
            signer.token(json!({ "nbf": now + 600 })),
            "is not valid yet",
        ),
        (
            signer.token(json!({ "iss": "https://other.example" })),
            "another issuer",
        ),
        (signer.token(json!({ "aud": "site" })), "another audience"),
        (signer.token(json!({ "exp": null })), "has no `exp`"),
        (signer.token(json!({ "exp": "never" })), "has no `exp`"),
        (signer.token(json!({ "iss": null })), "has no `iss`"),
        (signer.token(json!({ "aud": null })), "has no `aud`"),
        (signer.token(json!({ "sub": null })), "has no `sub`"),
        (signer.token(json!({ "sub": "" })), "cannot name an account"),
        (Signer::new("a").token(json!({})), "wrong signature"),
        (Signer::new("b").token(json!({})), "does not publish"),
        (format!("{with_secret}.{tag}"), "does not publish"),
        (
            unsigned(json!({ "alg": "none" }), json!({})) + ".",
            "is not a JWT",
        ),
        ("correct horse".into(), "is not a JWT"),
        ("a".repeat(MAX_TOKEN_BYTES + 1), "is longer than"),
    ] {
        let refused = provider.subject(&token).await.unwrap_err();
        assert_eq!(refused.reason(), Refusal::BadIdentityToken);
        assert!(refused.message.contains(cause), "{cause}: {refused:?}");
    }
}

#[tokio::test]
async fn keys_rotate_and_outlast_an_outage_and_unknown_ones_share_a_fetch() {
    let (old, new) = (Signer::new("old"), Signer::new("new"));
    let (provider, published) = start(json!([old.jwk()])).await;
    let reason = async |signer: &Signer| {
        let outcome = provider.subject(&signer.token(json!({}))).await;
        outcome.err().map(|refused| refused.reason())
    };
    let burst = join_all([(); 50].map(|()| reason(&new))).await;
    assert_eq!(burst, [Some(Refusal::BadIdentityToken); 50]);
    assert_eq!((reason(&old).await, published.lock().fetches), (None, 1));

    published.lock().keys = json!([old.jwk(), new.jwk()]);
    skip_minutes(1).await;
    assert_eq!((reason(&new).await, reason(&old).await), (None, None));
    published.lock().keys = json!([new.jwk()]);
    skip_minutes(5).await;
    assert_eq!(reason(&old).await, Some(Refusal::BadIdentityToken));

    published.lock().keys = Value::Null;
    skip_minutes(30).await;
    assert_eq!(reason(&new).await, None);
    skip_minutes(30).await;
    assert_eq!(reason(&new).await, Some(Refusal::AccountsUnavailable));
    assert_eq!(published.lock().fetches, 5);
}

#[test]
fn an_issuer_and_an_audience_are_required() {
    let settings = Settings {
        jwt_keys_url: Some("http://127.0.0.1:1/".into()),
        jwt_issuer: Some(ISSUER.into()),
        ..Settings::default()
    };
    let outcome = IdentityProvider::new(&settings);
    assert!(matches!(outcome, Err(StartError::IdentitySettings)));
}
