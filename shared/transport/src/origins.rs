//! Which web pages may connect. A browser names a page's origin; other clients name none.

use std::{str::FromStr, sync::Arc, time::Duration};

use http::{HeaderValue, Uri};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

const WARNING_INTERVAL: Duration = Duration::from_secs(60);
const MAX_ORIGIN_BYTES: usize = 300;

/// Text that is not an [`Origin`].
#[derive(Debug, thiserror::Error)]
#[error(
    "expected an origin with no path, such as https://play.example.com, http://localhost:* or *"
)]
pub struct BadOrigin;

/// `SCHEME://HOST`, `SCHEME://HOST:PORT`, `SCHEME://HOST:*` for any port, or `*` for any page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin(Pattern);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Pattern {
    Any,
    AnyPort(Site),
    Exact(Site),
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Site {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl FromStr for Origin {
    type Err = BadOrigin;

    fn from_str(text: &str) -> Result<Self, BadOrigin> {
        let text = text.trim();
        let text = text.strip_suffix('/').unwrap_or(text);
        let pattern = match text.strip_suffix(":*") {
            _ if text == "*" => Some(Pattern::Any),
            Some(site) => Site::parse(&format!("{site}:1")).map(Pattern::AnyPort),
            None => Site::parse(text).map(Pattern::Exact),
        };
        pattern.map(Self).ok_or(BadOrigin)
    }
}

impl Site {
    fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let uri: Uri = text.parse().ok()?;
        let (scheme, host) = (uri.scheme_str()?, uri.host()?);
        let port = match text.strip_prefix(&format!("{scheme}://{host}"))? {
            "" if scheme == "http" => Some(80),
            "" if scheme == "https" => Some(443),
            "" => None,
            rest => Some(rest.strip_prefix(':')?.parse().ok()?),
        };
        (!host.is_empty() && !host.contains('*')).then(|| Self {
            scheme: scheme.to_owned(),
            host: host.to_owned(),
            port,
        })
    }
}

/// The pages that may connect. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Origins {
    allowed: Arc<[Origin]>,
    warned: Arc<Mutex<Option<Instant>>>,
}

impl Origins {
    /// These, and no others.
    pub fn new(allowed: impl IntoIterator<Item = Origin>) -> Self {
        Self {
            allowed: allowed.into_iter().collect(),
            warned: Arc::default(),
        }
    }

    /// Whether a request with this `Origin` header is served. A browser hides the reason for a
    /// refusal from its page, so one a minute is logged.
    pub fn admits(&self, origin: Option<&HeaderValue>) -> bool {
        let Some(origin) = origin else { return true };
        let origin =
            String::from_utf8_lossy(&origin.as_bytes()[..origin.len().min(MAX_ORIGIN_BYTES)]);
        let site = Site::parse(&origin);
        let admitted = self
            .allowed
            .iter()
            .any(|allowed| match (&allowed.0, &site) {
                (Pattern::Any, _) => true,
                (Pattern::Exact(own), Some(site)) => own == site,
                (Pattern::AnyPort(own), Some(site)) => {
                    own.scheme == site.scheme && own.host == site.host
                }
                (_, None) => false,
            });
        if !admitted && self.is_time_to_warn() {
            warn!(?origin, "a page was refused: see --allowed-origins");
        }
        admitted
    }

    fn is_time_to_warn(&self) -> bool {
        let mut warned = self.warned.lock();
        let is_time = warned.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL);
        if is_time {
            *warned = Some(Instant::now());
        }
        is_time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(allowed: &str, origin: &'static str) -> bool {
        Origins::new([allowed.parse().unwrap()]).admits(Some(&HeaderValue::from_static(origin)))
    }

    #[test]
    fn scheme_host_and_port_must_all_match() {
        for (allowed, origin) in [
            ("https://Play.example:443/", "https://play.example"),
            ("http://localhost:*", "http://localhost:5173"),
            ("http://localhost:*", "http://localhost"),
            ("http://[::1]:*", "http://[::1]:7450"),
            ("capacitor://localhost", "capacitor://localhost"),
            ("*", "null"),
        ] {
            assert!(admits(allowed, origin), "{allowed} refuses {origin}");
        }
        for (allowed, origin) in [
            ("https://play.example", "http://play.example"),
            ("https://play.example", "https://play.example:8443"),
            ("https://play.example", "https://play.example.test"),
            ("https://play.example", "https://play.example@other.test"),
            ("http://localhost:*", "http://localhost.test:80"),
            ("http://localhost:*", "https://localhost:80"),
            ("http://localhost:*", "null"),
            ("http://localhost:*", ""),
        ] {
            assert!(!admits(allowed, origin), "{allowed} admits {origin}");
        }
    }

    #[test]
    fn what_could_never_match_is_an_error() {
        let bad =
            "play.example https://a/game https://*.a http://a:b http://a:1:* http://u@a null ";
        for text in bad.split(' ') {
            assert!(text.parse::<Origin>().is_err(), "{text}");
        }
    }
}
