//! The REST interface of Agones's SDK server, which runs beside the process.

use std::{env::VarError, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use evershard_transport::host_port::HostPort;
use reqwest::{Client, Method};
use serde::Deserialize;
use serde_json::{Value, json};

const PORT_VARIABLE: &str = "AGONES_SDK_HTTP_PORT";
const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_QUOTED_CHARS: usize = 200;

#[derive(Clone)]
pub struct Sidecar {
    pub url: String,
    http: Client,
}

/// Part of a `GameServer`'s status. Protobuf's JSON may leave out whatever is empty.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub state: String,
    address: String,
    ports: Vec<Port>,
}

#[derive(Deserialize)]
struct Port {
    #[serde(default)]
    port: u16,
}

impl Sidecar {
    /// `None` unless Agones runs this process.
    pub fn from_environment() -> Result<Option<Self>> {
        let port: u16 = match std::env::var(PORT_VARIABLE) {
            Err(VarError::NotPresent) => return Ok(None),
            text => (text.ok().and_then(|text| text.trim().parse().ok()))
                .with_context(|| format!("{PORT_VARIABLE} is not a port number"))?,
        };
        Ok(Some(Self {
            url: format!("http://localhost:{port}"),
            http: Client::builder().no_proxy().timeout(TIMEOUT).build()?,
        }))
    }

    pub async fn status(&self) -> Result<Status> {
        let mut server = self.send(Method::GET, "/gameserver", None).await?;
        let status = server.get_mut("status").map(Value::take);
        serde_json::from_value(status.unwrap_or_default()).context("its GameServer is not valid")
    }

    /// One of `/ready`, `/allocate`, `/health` and `/shutdown`.
    pub async fn post(&self, path: &str) -> Result<()> {
        let sent = self.send(Method::POST, path, Some(json!({})));
        sent.await.map(drop)
    }

    pub async fn set_counter(&self, name: &str, count: usize) -> Result<()> {
        let (path, count) = (format!("/v1beta1/counters/{name}"), count.to_string());
        let sent = self.send(Method::PATCH, &path, Some(json!({ "count": count })));
        sent.await.map(drop)
    }

    async fn send(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        let mut request = self.http.request(method, format!("{}{path}", self.url));
        if let Some(body) = body {
            request = request.json(&body);
        }
        let explain = |error: reqwest::Error| match error {
            _ if error.is_timeout() => anyhow!("it does not answer within {TIMEOUT:?}"),
            _ if error.is_connect() => anyhow!("nothing listens there"),
            _ => anyhow!(error.without_url()),
        };
        let response = request.send().await.map_err(explain)?;
        let (status, text) = (response.status(), response.text().await.map_err(explain)?);
        if !status.is_success() {
            let text = String::from_iter(text.trim().chars().take(MAX_QUOTED_CHARS));
            bail!("it answers {path} with {status}: {text}");
        }
        serde_json::from_str(&text).with_context(|| format!("its answer to {path} is not JSON"))
    }
}

impl Status {
    /// The machine's public address, and the first of the ports that Agones has opened on it.
    pub fn public_address(&self) -> Result<HostPort> {
        ensure!(!self.address.is_empty(), "it has no address yet");
        let port = self.ports.first().filter(|it| it.port != 0);
        let port = port.context("the GameServer has no port")?;
        Ok(HostPort {
            port: Some(port.port),
            ..self.address.parse().context("its address is not valid")?
        })
    }
}
