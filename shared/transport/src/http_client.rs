//! HTTP clients that send nothing in clear further than it may go.
//!
//! | URL | the server is |
//! |---|---|
//! | `https://HOST` | Verified by the system's authorities. |
//! | `https://HOST#sha256=HEX` | Verified by the SHA-256 fingerprint of its certificate. |
//! | `http://HOST` | Dialled directly, and only at an address within the [`PlainHttp`] rule. |
//!
//! No redirect is followed, since it could lead anywhere.

use std::{
    error::Error,
    io,
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    sync::Arc,
};

use reqwest::{
    Client, ClientBuilder, Response, Url,
    dns::{Name, Resolve, Resolving},
    redirect::Policy,
};

use crate::trust;

const FINGERPRINT_PREFIX: &str = "sha256=";

/// How far a request may travel without TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlainHttp {
    /// To loopback and this machine's other addresses. For a request that holds a secret.
    ThisMachine,
    /// Also to addresses that the internet does not route. For one whose answer must not be forged.
    PrivateNetwork,
}

/// Why a URL is not dialled. It quotes no more than the host, since a URL may hold a key.
#[derive(Debug, thiserror::Error)]
pub enum HttpClientError {
    /// It has another scheme, or none.
    #[error("it does not start with http:// or https://")]
    Scheme,
    /// It does not parse.
    #[error("{0}")]
    Syntax(#[from] url::ParseError),
    /// What follows `#` is not a fingerprint, or the URL is not `https://`.
    #[error("a fingerprint is #sha256= and 64 hexadecimal digits, after an https:// URL")]
    Fingerprint,
    /// [`PlainHttp::ThisMachine`] forbids it.
    #[error("{0} is another machine, and http:// would send it secrets in clear: use https://")]
    OtherMachine(String),
    /// [`PlainHttp::PrivateNetwork`] forbids it.
    #[error(
        "{0} is not on a private network, and over http:// anyone on the way could stand in for it: use https://"
    )]
    PublicAddress(String),
    /// The host's name stands for no address.
    #[error("cannot resolve {0}: {1}")]
    Unresolved(String, io::Error),
    /// TLS could not be set up.
    #[error(transparent)]
    Client(#[from] reqwest::Error),
}

/// A URL, and a client for that server alone.
pub struct HttpClient {
    /// Without its fingerprint.
    pub url: Url,
    /// It checks the addresses of a host's name each time that it connects.
    pub http: Client,
}

impl HttpClient {
    /// Finishes `builder`, which has the caller's timeouts, for the server at `url`.
    pub fn new(
        url: &str,
        plain: PlainHttp,
        builder: ClientBuilder,
    ) -> Result<Self, HttpClientError> {
        let scheme = url.split_once("://").unwrap_or_default().0;
        let is_encrypted = scheme.eq_ignore_ascii_case("https");
        if !is_encrypted && !scheme.eq_ignore_ascii_case("http") {
            return Err(HttpClientError::Scheme);
        }
        let mut url = Url::parse(url)?;
        let host = url.host_str().unwrap_or_default();
        let mut builder = builder.redirect(Policy::none());
        // A proxy from the environment only tunnels HTTPS, but would read plain HTTP.
        if !is_encrypted || is_loopback(host) {
            builder = builder.no_proxy();
        }
        if let Some(fragment) = url.fragment() {
            let digits = fragment.strip_prefix(FINGERPRINT_PREFIX);
            let hash = digits.and_then(|digits| hex::decode(digits.replace(':', "")).ok());
            let hash = hash.filter(|hash| is_encrypted && hash.len() == 32);
            let hash = hash.ok_or(HttpClientError::Fingerprint)?;
            builder = builder.use_preconfigured_tls(trust::client_config(&[hash.into()]));
        }
        if !is_encrypted {
            let has_login = !url.username().is_empty() || url.password().is_some();
            let plain = if has_login {
                PlainHttp::ThisMachine
            } else {
                plain
            };
            // The resolver is not asked about a literal address.
            if address_of(host).is_some() {
                plain.resolve(host)?;
            }
            // Reading the system's authorities is slow.
            builder = (builder.dns_resolver(Arc::new(plain))).tls_built_in_root_certs(false);
        }
        url.set_fragment(None);
        let http = builder.build()?;
        Ok(Self { url, http })
    }
}

/// Reads a body, and stops once it has more than `limit` bytes.
pub async fn read_body(mut response: Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The innermost cause of a failed request. It is the one that names the fault.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}

/// The URL by which an [`HttpClient`] trusts the certificate with this SHA-256 hash, and no other.
pub fn pinned_url(https_url: &str, hash: &[u8]) -> String {
    format!("{https_url}#{FINGERPRINT_PREFIX}{}", hex::encode(hash))
}

/// Whether the host of a URL is `localhost` or a loopback address.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address_of(host).is_some_and(|ip| ip.is_loopback())
}

fn address_of(host: &str) -> Option<IpAddr> {
    let address: IpAddr = host.trim_matches(['[', ']']).parse().ok()?;
    Some(address.to_canonical())
}

impl PlainHttp {
    /// Those addresses of `host` that may be dialled, which are at least one. It blocks while it
    /// looks up a name.
    pub fn resolve(self, host: &str) -> Result<Vec<SocketAddr>, HttpClientError> {
        let found = (host.trim_matches(['[', ']']), 0).to_socket_addrs();
        let found = found.map_err(|error| HttpClientError::Unresolved(host.to_owned(), error))?;
        let allowed: Vec<_> = found.filter(|address| self.allows(address.ip())).collect();
        match self {
            _ if !allowed.is_empty() => Ok(allowed),
            Self::ThisMachine => Err(HttpClientError::OtherMachine(host.to_owned())),
            Self::PrivateNetwork => Err(HttpClientError::PublicAddress(host.to_owned())),
        }
    }

    fn allows(self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        self == Self::PrivateNetwork && is_private(address) || is_own(address)
    }
}

impl Resolve for PlainHttp {
    fn resolve(&self, name: Name) -> Resolving {
        let plain = *self;
        let lookup = move || Self::resolve(plain, name.as_str());
        Box::pin(async move {
            let addresses = tokio::task::spawn_blocking(lookup).await??;
            Ok(Box::new(addresses.into_iter()) as _)
        })
    }
}

fn is_own(address: IpAddr) -> bool {
    let is_on = |interfaces: Vec<if_addrs::Interface>| interfaces.iter().any(|i| i.ip() == address);
    address.is_loopback() || address.is_unspecified() || if_addrs::get_if_addrs().is_ok_and(is_on)
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            // 100.64.0.0/10, which mesh VPNs use.
            let is_shared = matches!(address.octets(), [100, 64..128, ..]);
            address.is_private() || address.is_link_local() || is_shared
        }
        IpAddr::V6(address) => address.is_unique_local() || address.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Making a client sends nothing.
    fn is_taken(url: &str, plain: PlainHttp) -> bool {
        HttpClient::new(url, plain, Client::builder()).is_ok()
    }

    #[test]
    fn plain_http_goes_only_as_far_as_its_rule_however_the_address_is_written() {
        for (host, with_secret, without) in [
            ("127.0.0.1", true, true),
            ("[::1]", true, true),
            ("[::ffff:127.0.0.1]", true, true),
            ("10.255.254.253", false, true),
            ("192.168.254.253", false, true),
            ("100.127.254.253", false, true),
            ("[fd00:7::fffe]", false, true),
            ("ada:secret@10.255.254.253", false, false),
            ("203.0.113.9", false, false),
            ("0xcb.0.113.9", false, false),
            ("127.0.0.1@203.0.113.9", false, false),
            ("[::ffff:203.0.113.9]", false, false),
            ("[2001:db8::1]", false, false),
        ] {
            let url = format!("http://{host}:7450");
            assert_eq!(is_taken(&url, PlainHttp::ThisMachine), with_secret, "{url}");
            assert_eq!(is_taken(&url, PlainHttp::PrivateNetwork), without, "{url}");
        }
    }

    #[test]
    fn a_fingerprint_is_whole_and_follows_https() {
        let takes = |url: String| is_taken(&url, PlainHttp::ThisMachine);
        assert!(takes(pinned_url("https://127.0.0.1", &[7; 32])));
        let with_colons = ":CD".repeat(31);
        assert!(takes(format!("https://127.0.0.1#sha256=AB{with_colons}")));
        assert!(!takes(pinned_url("https://127.0.0.1", &[7; 31])));
        assert!(!takes(pinned_url("http://127.0.0.1", &[7; 32])));
    }
}
