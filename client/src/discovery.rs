//! Finding a login gateway.

use std::{error::Error, net::IpAddr, time::Duration};

use async_trait::async_trait;
use evershard_shared::proto::login::Gateway;
use reqwest::{Url, redirect::Policy};
use serde::Deserialize;

/// How long one URL may take before the next is tried.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 64 << 10;

/// Says where to log in.
#[async_trait]
pub trait Discovery: Send + Sync {
    /// The login gateway to use now.
    async fn login_gateway(&self) -> Result<Gateway, DiscoveryError>;
}

/// A simulation's fixed gateway.
#[async_trait]
impl Discovery for Gateway {
    async fn login_gateway(&self) -> Result<Gateway, DiscoveryError> {
        Ok(self.clone())
    }
}

/// No server named a login gateway. The text has each one's failure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no login gateway was found: {0}")]
pub struct DiscoveryError(pub String);

/// A server's URL cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{url:?} is not a server's URL, such as http://127.0.0.1:7450: {cause}")]
pub struct UrlError {
    url: String,
    cause: String,
}

/// Asks `GET /login` of each server in turn.
pub(crate) struct HttpDiscovery(Vec<Source>);

struct Source {
    url: Url,
    http: reqwest::Client,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Found {
        address: String,
        certificate_hashes: Vec<String>,
    },
    Failed {
        error: String,
    },
}

impl HttpDiscovery {
    pub fn new(urls: &str) -> Result<Self, UrlError> {
        let sources = urls.split(',').map(str::trim).map(|url| {
            Source::new(url).map_err(|cause| UrlError {
                url: url.to_owned(),
                cause: cause.to_string(),
            })
        });
        sources.collect::<Result<_, _>>().map(Self)
    }
}

#[async_trait]
impl Discovery for HttpDiscovery {
    async fn login_gateway(&self) -> Result<Gateway, DiscoveryError> {
        let mut failures = Vec::new();
        for source in &self.0 {
            match source.ask().await {
                Ok(gateway) => return Ok(gateway),
                Err(error) => {
                    let origin = source.url.origin().ascii_serialization();
                    failures.push(format!("{origin}: {}", root_cause(&*error)));
                }
            }
        }
        Err(DiscoveryError(failures.join("; ")))
    }
}

impl Source {
    fn new(url: &str) -> Result<Self, Box<dyn Error>> {
        if !url.to_ascii_lowercase().starts_with("http://") {
            return Err("it does not start with http://".into());
        }
        let mut url = Url::parse(url)?;
        url.set_path(&format!("{}/login", url.path().trim_end_matches('/')));
        let mut http = reqwest::Client::builder()
            .timeout(PATIENCE)
            .redirect(Policy::none());
        if is_this_machine(&url) {
            http = http.no_proxy();
        }
        let http = http.build()?;
        Ok(Self { url, http })
    }

    async fn ask(&self) -> Result<Gateway, Box<dyn Error + Send + Sync>> {
        let mut response = self.http.get(self.url.clone()).send().await?;
        let mut body = Vec::new();
        while body.len() <= MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        match serde_json::from_slice(&body) {
            Ok(Answer::Found {
                address,
                certificate_hashes,
            }) => Ok(Gateway {
                address,
                certificate_hashes: (certificate_hashes.iter())
                    .map(|hash| hex::decode(hash).map(Into::into))
                    .collect::<Result<_, _>>()
                    .map_err(|_| "a certificate hash is not hexadecimal")?,
            }),
            Ok(Answer::Failed { error }) => Err(error.into()),
            Err(_) => Err(format!("its answer ({}) names no gateway", response.status()).into()),
        }
    }
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost",
    }
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    error.source().map_or(error, root_cause)
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
    };

    use super::*;

    /// The URL of a server that answers one `GET /login`.
    async fn serve(status: &'static str, body: &'static str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut lines = BufReader::new(&mut stream).lines();
            let request = lines.next_line().await.unwrap().unwrap();
            assert_eq!(request, "GET /login HTTP/1.1");
            while !lines.next_line().await.unwrap().unwrap().is_empty() {}
            let length = body.len();
            let response = format!("HTTP/1.1 {status}\r\ncontent-length: {length}\r\n\r\n{body}");
            stream.write_all(response.as_bytes()).await.unwrap();
        });
        url
    }

    #[tokio::test]
    async fn the_first_server_with_a_gateway_is_believed() {
        let busy = serve("503 Busy", r#"{"error":"none"}"#).await;
        let found = r#"{"address":"gate:7","certificate_hashes":["0aff"]}"#;
        let ready = serve("200 OK", found).await;
        let discovery = HttpDiscovery::new(&format!("{busy}, {ready}/")).unwrap();
        let gateway = discovery.login_gateway().await.unwrap();
        assert_eq!(gateway.address, "gate:7");
        assert_eq!(gateway.certificate_hashes, [&[0x0a, 0xff][..]]);
    }

    #[tokio::test]
    async fn a_failure_names_each_server_and_its_cause() {
        let busy = serve("503 Busy", r#"{"error":"no login is running"}"#).await;
        let other = serve("404 Not Found", "<html>").await;
        let discovery = HttpDiscovery::new(&format!("{busy},{other}")).unwrap();
        assert_eq!(
            discovery.login_gateway().await.unwrap_err().0,
            format!(
                "{busy}: no login is running; {other}: its answer (404 Not Found) names no gateway"
            )
        );
    }

    #[test]
    fn only_http_urls_are_taken() {
        for urls in ["", "localhost:7450", "https://a", "http://a,", "http://a:b"] {
            assert!(HttpDiscovery::new(urls).is_err(), "{urls}");
        }
    }
}
