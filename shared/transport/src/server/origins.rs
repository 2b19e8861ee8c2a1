//! Which web pages may connect. A browser names a page's origin; other clients name none.

use std::{fmt, str::FromStr, sync::Arc, time::Duration};

use http::HeaderValue;
use tracing::warn;
use url::{Position, Url};

use super::LogLimiter;

const MAX_ORIGIN_BYTES: usize = 300;

/// Text that is not an [`Origin`].
#[derive(Debug, thiserror::Error)]
#[error(
    "expected an origin with no path, such as https://play.example.com, http://localhost:* or *"
)]
pub struct BadOrigin;

/// `SCHEME://HOST`, `SCHEME://HOST:PORT`, `SCHEME://HOST:*` for any port, or `*` for any page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// `None` matches any page.
    site: Option<Site>,
    any_port: bool,
}

/// A scheme and a host, and then a port.
type Site = (String, Option<u16>);

impl FromStr for Origin {
    type Err = BadOrigin;

    fn from_str(text: &str) -> Result<Self, BadOrigin> {
        let text = text.trim();
        let text = text.strip_suffix('/').unwrap_or(text);
        let any_port = text.ends_with(":*");
        let site = match text {
            "*" => None,
            // Some port stands in for the star, so that the URL parses.
            _ if any_port => Some(parse_site(&text.replacen('*', "1", 1)).ok_or(BadOrigin)?),
            _ => Some(parse_site(text).ok_or(BadOrigin)?),
        };
        Ok(Self { site, any_port })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.site {
            None => f.write_str("*"),
            Some((host, _)) if self.any_port => write!(f, "{host}:*"),
            Some((host, Some(port))) => write!(f, "{host}:{port}"),
            Some((host, None)) => f.write_str(host),
        }
    }
}

impl Origin {
    fn matches(&self, page: Option<&Site>) -> bool {
        self.site.as_ref().is_none_or(|(host, port)| {
            page.is_some_and(|page| page.0 == *host && (self.any_port || page.1 == *port))
        })
    }
}

fn parse_site(text: &str) -> Option<Site> {
    let url = Url::parse(&text.to_ascii_lowercase()).ok()?;
    let is_bare = matches!(&url[Position::BeforePath..], "" | "/") && !text.contains(['@', '*']);
    let host = format!("{}://{}", url.scheme(), url.host_str()?);
    is_bare.then(|| (host, url.port_or_known_default()))
}

/// The pages that may connect. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Origins {
    allowed: Arc<[Origin]>,
    warnings: Arc<LogLimiter>,
}

impl Origins {
    /// These, and no others.
    pub fn new(allowed: impl IntoIterator<Item = Origin>) -> Self {
        Self {
            allowed: allowed.into_iter().collect(),
            warnings: Arc::new(LogLimiter::new(Duration::from_secs(60))),
        }
    }

    /// Those that it was made of.
    pub fn list(&self) -> &[Origin] {
        &self.allowed
    }

    /// Whether a request with this `Origin` header is served. A browser hides the reason for a
    /// refusal from its page, so one a minute is logged.
    pub fn admits(&self, origin: Option<&HeaderValue>) -> bool {
        let Some(origin) = origin else { return true };
        let origin =
            String::from_utf8_lossy(&origin.as_bytes()[..origin.len().min(MAX_ORIGIN_BYTES)]);
        let site = parse_site(&origin);
        let admitted = self.allowed.iter().any(|it| it.matches(site.as_ref()));
        if !admitted && self.warnings.allows() {
            warn!(?origin, "a page was refused: see --allowed-origins");
        }
        admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(allowed: &str, origin: &'static str) -> bool {
        let allowed: Origin = allowed.parse().unwrap();
        assert_eq!(allowed.to_string().parse::<Origin>().unwrap(), allowed);
        Origins::new([allowed]).admits(Some(&HeaderValue::from_static(origin)))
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
