//! Finding gateways.

use std::{error::Error, sync::Arc, time::Duration};

use async_trait::async_trait;
use evershard_protocol::proto::login::Gateway;
use evershard_transport::http_client::{HttpClient, PlainHttp, read_body, root_cause};
use parking_lot::Mutex;
use serde::Deserialize;

use super::race::first_success;
use crate::{DiscoveryError, UrlError};

const TIMEOUT: Duration = Duration::from_secs(5);
/// How long one URL may take before the next is asked as well.
const HEAD_START: Duration = Duration::from_millis(500);
const MAX_ANSWER_BYTES: usize = 64 << 10;

/// Says where to log in, and where to resume.
#[async_trait]
pub trait Discovery: Send + Sync {
    /// The login gateways to use now, the best first.
    async fn login_gateways(&self) -> Result<Vec<Gateway>, DiscoveryError>;
    /// The game gateways to use now, the best first.
    async fn game_gateways(&self) -> Result<Vec<Gateway>, DiscoveryError>;
    /// Where a player's host takes successors.
    async fn succession_ports(&self) -> Result<Vec<Gateway>, DiscoveryError> {
        Ok(Vec::new())
    }
    /// The game has moved to the player's host at `url`, which is to be asked from now on.
    fn follow(&self, _url: &str) {}
}

/// A simulation's fixed login gateway.
#[async_trait]
impl Discovery for Gateway {
    async fn login_gateways(&self) -> Result<Vec<Gateway>, DiscoveryError> {
        Ok(vec![self.clone()])
    }

    async fn game_gateways(&self) -> Result<Vec<Gateway>, DiscoveryError> {
        Ok(Vec::new())
    }
}

/// Asks `GET /login` or `GET /game` of each server in turn.
pub(crate) struct HttpDiscovery(Mutex<Arc<[HttpClient]>>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Found {
        #[serde(flatten)]
        best: Listed,
        #[serde(default)]
        alternatives: Vec<Listed>,
    },
    Failed {
        error: String,
    },
}

#[derive(Deserialize)]
struct Listed {
    address: String,
    certificate_hashes: Vec<String>,
    #[serde(default)]
    websocket: String,
}

impl Listed {
    fn into_gateway(self) -> Result<Gateway, &'static str> {
        let hashes = self.certificate_hashes.iter();
        Ok(Gateway {
            certificate_hashes: (hashes.map(|hash| hex::decode(hash).map(Into::into)))
                .collect::<Result<_, _>>()
                .map_err(|_| "a certificate hash is not hexadecimal")?,
            address: self.address,
            websocket: self.websocket,
        })
    }
}

impl HttpDiscovery {
    pub fn new(urls: &str) -> Result<Self, UrlError> {
        let sources = urls.split(',').map(str::trim).map(|url| {
            // Whoever can forge an answer can name their own gateway, and so read a password.
            let builder = reqwest::Client::builder().timeout(TIMEOUT);
            HttpClient::new(url, PlainHttp::PrivateNetwork, builder).map_err(|cause| UrlError {
                url: url.to_owned(),
                cause: cause.to_string(),
            })
        });
        Ok(Self(Mutex::new(sources.collect::<Result<_, _>>()?)))
    }

    /// Whether any of its servers is asked over HTTPS.
    pub fn is_encrypted(&self) -> bool {
        (self.0.lock().iter()).any(|source| source.url.scheme() == "https")
    }

    async fn ask(&self, path: &str) -> Result<Vec<Gateway>, DiscoveryError> {
        let sources = self.0.lock().clone();
        let attempts = sources.iter().map(|source| async move {
            get(source, path).await.map_err(|error| {
                let origin = source.url.origin().ascii_serialization();
                let cause = root_cause(&*error);
                format!("{origin}: {cause}{}", advice(cause))
            })
        });
        let found = first_success(attempts.collect(), HEAD_START).await;
        found.map_err(|failures| DiscoveryError(failures.join("; ")))
    }
}

#[async_trait]
impl Discovery for HttpDiscovery {
    async fn login_gateways(&self) -> Result<Vec<Gateway>, DiscoveryError> {
        self.ask("login").await
    }

    async fn game_gateways(&self) -> Result<Vec<Gateway>, DiscoveryError> {
        self.ask("game").await
    }

    async fn succession_ports(&self) -> Result<Vec<Gateway>, DiscoveryError> {
        self.ask("game/successors").await
    }

    fn follow(&self, url: &str) {
        if let Ok(Self(sources)) = Self::new(url) {
            *self.0.lock() = sources.into_inner();
        }
    }
}

async fn get(from: &HttpClient, path: &str) -> Result<Vec<Gateway>, Box<dyn Error + Send + Sync>> {
    let mut url = from.url.clone();
    url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
    let response = from.http.get(url).send().await?;
    let status = response.status();
    match serde_json::from_slice(&read_body(response, MAX_ANSWER_BYTES).await?) {
        Ok(Answer::Found { best, alternatives }) => {
            let listed = std::iter::once(best).chain(alternatives);
            Ok(listed.map(Listed::into_gateway).collect::<Result<_, _>>()?)
        }
        Ok(Answer::Failed { error }) => Err(error.into()),
        Err(_) => Err(format!("its answer ({status}) names no gateway").into()),
    }
}

fn advice(cause: &(dyn Error + 'static)) -> &'static str {
    let kind = cause.downcast_ref().map(std::io::Error::kind);
    if kind == Some(std::io::ErrorKind::ConnectionRefused) {
        "; is a server running there?"
    } else if cause.to_string().contains("InvalidContentType") {
        // rustls's word for an answer that is not TLS.
        "; it may serve only http://"
    } else {
        ""
    }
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

    async fn failure(urls: String) -> String {
        let discovery = HttpDiscovery::new(&urls).unwrap();
        discovery.login_gateways().await.unwrap_err().0
    }

    #[tokio::test]
    async fn the_first_server_with_a_gateway_is_believed() {
        let busy = serve("503 Busy", r#"{"error":"none"}"#).await;
        let found = r#"{"address":"gate:7","certificate_hashes":["0aff"]}"#;
        let ready = serve("200 OK", found).await;
        let discovery = HttpDiscovery::new(&format!("{busy}, {ready}/")).unwrap();
        let gateway = &discovery.login_gateways().await.unwrap()[0];
        assert_eq!(gateway.address, "gate:7");
        assert_eq!(gateway.certificate_hashes, [&[0x0a, 0xff][..]]);
    }

    #[tokio::test]
    async fn a_failure_names_each_server_and_its_cause() {
        let busy = serve("503 Busy", r#"{"error":"no login is running"}"#).await;
        let other = serve("404 Not Found", "<html>").await;
        let why = "its answer (404 Not Found) names no gateway";
        let expected = format!("{busy}: no login is running; {other}: {why}");
        assert_eq!(failure(format!("{busy},{other}")).await, expected);
    }

    #[tokio::test]
    async fn a_missing_server_and_a_wrong_scheme_get_advice() {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let address = socket.local_addr().unwrap();
        let refused = failure(format!("http://{address}")).await;
        assert!(refused.ends_with("is a server running there?"), "{refused}");

        let listener = socket.listen(1).unwrap();
        let answer_in_plain_text = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.write_all(b"HTTP/1.1 400 Bad\r\n\r\n").await.unwrap();
            stream
        };
        let (plain, _) = tokio::join!(failure(format!("https://{address}")), answer_in_plain_text);
        assert!(plain.ends_with("it may serve only http://"), "{plain}");
    }

    #[tokio::test]
    async fn a_redirect_is_not_followed() {
        let elsewhere = serve("200 OK", r#"{"address":"gate:7","certificate_hashes":[]}"#).await;
        let status = format!("307 Moved\r\nlocation: {elsewhere}/login").leak();
        let failure = failure(serve(status, "").await).await;
        assert!(failure.contains("307"), "{failure}");
    }

    #[test]
    fn only_http_urls_are_taken() {
        for urls in ["", "localhost:7450", "ftp://a", "http://a,", "http://a:b"] {
            assert!(HttpDiscovery::new(urls).is_err(), "{urls}");
        }
    }
}
