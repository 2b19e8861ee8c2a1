//! Accounts that the studio keeps, and checks over HTTP.
//!
//! The request is a `POST` of `{"account":"ada","password":"..."}`, both as they were typed.
//!
//! | answer | meaning |
//! |---|---|
//! | 200 and `{"id":"42"}` | The password is right. The id, a string or an integer, is the account's for good. |
//! | The same with `"formerly":"ada"` | It is also the account that had this name in the store. |
//! | 401 | The account is unknown, or the password is wrong. |
//! | 403 and `{"banned":"why"}` | The password is right, and the account may not play. |
//! | anything else, or nothing in time | The service is unavailable. |

use std::{fmt, time::Duration};

use async_trait::async_trait;
use evershard_transport::http_client::{HttpClient, PlainHttp, read_body, root_cause};
use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

const MAX_ANSWER_BYTES: usize = 16 << 10;
const MAX_ID_BYTES: usize = 128;

/// What an [`AccountService`] says of a name and a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// They are an account's.
    Known {
        /// Its id at the service.
        id: String,
        /// The account that it was in the store, before the service took over.
        formerly: Option<String>,
    },
    /// They are nobody's.
    Wrong,
    /// They are right, but the account may not play, for this reason.
    Banned(String),
}

/// An [`AccountService`] cannot be used, or gave no verdict. The text holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("the accounts service {0}")]
pub struct ServiceError(pub String);

/// Checks passwords in place of the store.
#[async_trait]
pub trait AccountService: fmt::Debug + Send + Sync {
    /// Judges what a player typed, within a time limit of its own.
    async fn check(&self, account: &str, password: &str) -> Result<Verdict, ServiceError>;
}

/// The studio's service: over HTTPS, or over HTTP on this machine.
pub struct HttpAccounts {
    http: reqwest::Client,
    url: Url,
    token: Option<String>,
}

impl HttpAccounts {
    /// Posts to `url`, with `token` as a bearer token, and waits for `timeout` at most.
    pub fn new(url: &str, token: Option<String>, timeout: Duration) -> Result<Self, ServiceError> {
        let refused = |error| ServiceError(format!("cannot be used: {error}"));
        let (plain, builder) = (PlainHttp::ThisMachine, reqwest::Client::builder());
        let client = HttpClient::new(url, plain, builder.timeout(timeout));
        let HttpClient { url, http } = client.map_err(refused)?;
        // So that a login refuses to start, rather than refuse each player.
        if url.scheme() == "http" {
            (plain.resolve(url.host_str().unwrap_or_default())).map_err(refused)?;
        }
        Ok(Self { http, url, token })
    }
}

#[async_trait]
impl AccountService for HttpAccounts {
    async fn check(&self, account: &str, password: &str) -> Result<Verdict, ServiceError> {
        let mut request = self.http.post(self.url.clone());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let request = request.json(&json!({ "account": account, "password": password }));
        let response = request.send().await.map_err(failed)?;
        let status = response.status();
        let body = read_body(response, MAX_ANSWER_BYTES).await;
        let body = serde_json::from_slice(&body.map_err(failed)?);
        verdict(status, &body.unwrap_or_default())
            .ok_or_else(|| ServiceError(format!("answered {status} with no verdict")))
    }
}

impl fmt::Debug for HttpAccounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpAccounts").finish_non_exhaustive()
    }
}

fn verdict(status: StatusCode, body: &Value) -> Option<Verdict> {
    match status {
        StatusCode::OK => {
            let id = match &body["id"] {
                Value::String(id) => id.clone(),
                Value::Number(id) if !id.is_f64() => id.to_string(),
                _ => return None,
            };
            let fits = (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains(char::is_control);
            let formerly = body["formerly"].as_str().map(str::to_owned);
            fits.then_some(Verdict::Known { id, formerly })
        }
        StatusCode::UNAUTHORIZED => Some(Verdict::Wrong),
        // A bare 403 is more likely a proxy's, or about our token.
        StatusCode::FORBIDDEN => Some(Verdict::Banned(body["banned"].as_str()?.to_owned())),
        _ => None,
    }
}

fn failed(error: reqwest::Error) -> ServiceError {
    // The URL may hold a key.
    ServiceError(format!("failed: {}", root_cause(&error.without_url())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_go_to_another_machine_only_over_https() {
        let service = |url| HttpAccounts::new(url, None, Duration::from_secs(5));
        let refusal = service("http://10.255.254.253/check?key=k3y").unwrap_err();
        assert!(refusal.0.contains("in clear") && !refusal.0.contains("k3y"));
        assert!(service("https://10.255.254.253/check").is_ok());
        assert!(service("http://localhost:8000/check").is_ok());
    }

    #[test]
    fn only_an_answer_of_the_contract_is_a_verdict() {
        let known = |id: &str| {
            Some(Verdict::Known {
                id: id.into(),
                formerly: None,
            })
        };
        let banned = Some(Verdict::Banned("".into()));
        for (status, body, expected) in [
            (200, json!({ "id": "a-1" }), known("a-1")),
            (200, json!({ "id": 42 }), known("42")),
            (200, json!({ "id": "" }), None),
            (200, json!({ "id": "a\0" }), None),
            (200, json!({ "id": 0.5 }), None),
            (200, json!("ok"), None),
            (401, Value::Null, Some(Verdict::Wrong)),
            (403, json!({ "banned": "" }), banned),
            (403, Value::Null, None),
            (302, json!({ "id": 42 }), None),
            (404, Value::Null, None),
        ] {
            let status = StatusCode::from_u16(status).unwrap();
            assert_eq!(verdict(status, &body), expected, "{status} {body}");
        }
    }
}
