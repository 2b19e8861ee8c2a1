//! Keeps the admin token off the network, and the console out of the game's origin.
//!
//! The rules about plain HTTP only catch an operator's mistake, so they trust the `Host` header.
//! Access is controlled by the token.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, Uri, header::HOST, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use evershard_transport::{
    AddressLimits, AddressRange, TcpPeer, host_port::HostPort, http_client::is_loopback,
};
use serde_json::json;

const IN_CLEAR: &str = "the admin token must not cross a network in clear: use https://, \
    or a TLS proxy in --trusted-proxies. If this request held the token, change it";
const CONSOLE_ONLY: &str = "a name in --admin-hosts is the console's alone, \
    so the game's pages are not served under it";
const SERVICE_WORKER: &str = "a service worker in the top folder could stand in for /console/: \
    put it, and the page that it serves, in a folder below";

pub struct Policy {
    /// For its trusted proxies.
    addresses: AddressLimits,
    /// The host names that are the console's alone.
    console_hosts: Vec<String>,
    /// Whether a browser that asks for a page by plain HTTP across a network is sent to HTTPS.
    pub upgrades_pages: bool,
    pub console_port: Option<u16>,
}

/// Which port a request came to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Http,
    Console,
}

#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    Serve,
    Redirect(String),
    Refuse(&'static str),
}

pub async fn apply(
    State((policy, port)): State<(Arc<Policy>, Port)>,
    Extension(peer): Extension<TcpPeer>,
    request: Request,
    next: Next,
) -> Response {
    match policy.judge(port, peer, request.uri(), request.headers()) {
        Verdict::Serve => next.run(request).await,
        Verdict::Redirect(url) => Redirect::temporary(&url).into_response(),
        Verdict::Refuse(why) => {
            (StatusCode::FORBIDDEN, Json(json!({ "error": why }))).into_response()
        }
    }
}

impl Policy {
    /// Adds the advertised host to `admin_hosts`, so that the admin API answers under it. Players use
    /// that name too, so it is never the console's alone.
    pub fn new(
        proxies: Vec<AddressRange>,
        admin_hosts: &mut Vec<String>,
        advertise: Option<&HostPort>,
    ) -> Self {
        let mut console_hosts = admin_hosts.clone();
        if let Some(host) = advertise.map(|it| it.host.to_string()) {
            console_hosts.retain(|name| !name.eq_ignore_ascii_case(&host));
            admin_hosts.push(host);
        }
        Self {
            addresses: AddressLimits {
                proxies,
                ..AddressLimits::default()
            },
            console_hosts,
            upgrades_pages: false,
            console_port: None,
        }
    }

    fn judge(&self, port: Port, peer: TcpPeer, uri: &Uri, headers: &HeaderMap) -> Verdict {
        let authority = headers.get(HOST).map(|host| host.as_bytes());
        let authority = authority.and_then(|host| Authority::try_from(host).ok());
        let authority = authority.unwrap_or(Authority::from_static("localhost"));
        let host = authority.host();
        // A container's published port and a tunnel are dialled on loopback, but arrive from elsewhere.
        let is_on_loopback = is_loopback(host) && (peer.is_local || headers.contains_key(HOST));
        // What a browser counts as secure: a machine's own network address is not.
        let is_secure =
            peer.is_encrypted || is_on_loopback || self.addresses.is_proxy(peer.address);
        let is_console_host =
            (self.console_hosts.iter()).any(|name| name.eq_ignore_ascii_case(host));
        let target = uri.path_and_query().map_or("/", |target| target.as_str());
        let by_https = || Verdict::Redirect(format!("https://{authority}{target}"));
        let mut segments = uri.path().split('/').skip(1);

        match (segments.next().unwrap_or_default(), self.console_port) {
            ("admin", _) if is_secure || peer.is_local => Verdict::Serve,
            ("admin", _) => Verdict::Refuse(IN_CLEAR),
            ("console", Some(console)) if port == Port::Http && !is_console_host => {
                let is_plain = is_on_loopback && !peer.is_encrypted;
                let scheme = if is_plain { "http" } else { "https" };
                Verdict::Redirect(format!("{scheme}://{host}:{console}{target}"))
            }
            ("console", _) if is_secure => Verdict::Serve,
            // Sending it to HTTPS would only bring it back here.
            ("console", _) if is_forwarded(headers) => Verdict::Refuse(IN_CLEAR),
            ("console", _) => by_https(),
            ("login" | "game", _) if segments.clone().next().is_none() => Verdict::Serve,
            _ if port == Port::Console => Verdict::Serve,
            _ if is_console_host => Verdict::Refuse(CONSOLE_ONLY),
            _ if headers.contains_key("service-worker") && segments.next().is_none() => {
                Verdict::Refuse(SERVICE_WORKER)
            }
            _ if self.upgrades_pages && !is_secure && !is_forwarded(headers) => by_https(),
            _ => Verdict::Serve,
        }
    }
}

fn is_forwarded(headers: &HeaderMap) -> bool {
    let names = ["forwarded", "x-forwarded-for", "x-forwarded-proto"];
    names.into_iter().any(|name| headers.contains_key(name))
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    const SERVER: &str = "10.0.0.1";
    const PROXY: &str = "10.0.0.2";
    const PLAYER: &str = "10.0.0.3";

    /// Port 7440 is the console's.
    fn judge(from: &str, url: &str, header: Option<&'static str>) -> Verdict {
        let (proxies, mut hosts) = (vec![PROXY.parse().unwrap()], vec!["ops.example".into()]);
        let policy = Policy {
            upgrades_pages: true,
            console_port: Some(7440),
            ..Policy::new(proxies, &mut hosts, None)
        };
        let uri: Uri = url.parse().unwrap();
        let peer = TcpPeer {
            address: from.parse().unwrap(),
            is_local: [SERVER, "127.0.0.1"].contains(&from),
            is_encrypted: url.starts_with("https"),
        };
        let mut headers = HeaderMap::new();
        headers.insert(HOST, uri.authority().unwrap().as_str().parse().unwrap());
        if let Some(name) = header {
            headers.insert(name, "1".parse().unwrap());
        }
        let port = match uri.port_u16() {
            Some(7440) => Port::Console,
            _ => Port::Http,
        };
        policy.judge(port, peer, &uri, &headers)
    }

    #[test]
    fn the_admin_api_is_plain_only_for_this_machine_and_trusted_proxies() {
        for (from, origin, expected) in [
            ("127.0.0.1", "http://127.0.0.1:7450", Serve),
            (SERVER, "http://10.0.0.1:7450", Serve),
            ("172.17.0.1", "http://127.0.0.1:7450", Serve),
            (PROXY, "http://ops.example", Serve),
            (PLAYER, "https://10.0.0.1:7450", Serve),
            (PLAYER, "http://10.0.0.1:7450", Refuse(IN_CLEAR)),
            (PLAYER, "http://10.0.0.1:7440", Refuse(IN_CLEAR)),
            (PLAYER, "http://ops.example", Refuse(IN_CLEAR)),
        ] {
            let url = format!("{origin}/admin/nodes");
            assert_eq!(judge(from, &url, None), expected, "{from} {url}");
        }
    }

    #[test]
    fn no_origin_has_both_the_console_and_the_games_pages() {
        let to = |url: &str| Redirect(url.to_owned());
        let on_loopback = judge("127.0.0.1", "http://[::1]:7450/console/", None);
        assert_eq!(on_loopback, to("http://[::1]:7440/console/"));
        for url in [
            "http://10.0.0.1:7450/console/",
            "http://10.0.0.1:7440/console/",
        ] {
            assert_eq!(
                judge(PLAYER, url, None),
                to("https://10.0.0.1:7440/console/")
            );
        }
        let bare = judge(PLAYER, "http://10.0.0.1:7450/console", None);
        assert_eq!(bare, to("https://10.0.0.1:7440/console"));
        for (from, url, expected) in [
            ("127.0.0.1", "http://localhost:7440/console/", Serve),
            (PROXY, "http://OPS.example/console/", Serve),
            (PROXY, "http://ops.example/", Refuse(CONSOLE_ONLY)),
            (PROXY, "http://ops.example/game/a.js", Refuse(CONSOLE_ONLY)),
            (PROXY, "http://ops.example/game", Serve),
        ] {
            assert_eq!(judge(from, url, None), expected, "{from} {url}");
        }
        let worker = |url| judge("127.0.0.1", url, Some("service-worker"));
        assert_eq!(worker("http://localhost/sw.js"), Refuse(SERVICE_WORKER));
        assert_eq!(worker("http://localhost/app/sw.js"), Serve);
    }

    #[test]
    fn a_page_is_sent_to_https_but_discovery_and_a_proxy_are_not() {
        for from in [PLAYER, SERVER] {
            let verdict = judge(from, "http://10.0.0.1:7450/viewer/?a=1", None);
            assert_eq!(
                verdict,
                Redirect("https://10.0.0.1:7450/viewer/?a=1".into())
            );
        }
        assert_eq!(judge(PLAYER, "http://10.0.0.1:7450/login", None), Serve);
        assert_eq!(
            judge(PLAYER, "http://play.example/", Some("x-forwarded-for")),
            Serve
        );
    }
}
