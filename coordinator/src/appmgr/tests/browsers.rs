//! What browsers are served, and which of their requests are refused.

use axum::http::HeaderMap;

use super::*;
use crate::appmgr::TOOL_HEADER;

const GUARDED: [&str; 3] = ["/console/", "/console/main.js", "/admin/nodes"];

impl Cluster {
    /// Always with the right token, so that only the other headers decide.
    async fn get_with(&self, path: &str, headers: &[(&str, &str)]) -> (u16, HeaderMap) {
        let request = Request::get(path).header("authorization", format!("Bearer {TOKEN}"));
        let request = (headers.iter()).fold(request, |all, &(name, value)| all.header(name, value));
        let request = request.body(Body::empty()).unwrap();
        let response = self.appmgr.http().oneshot(request).await.unwrap();
        (response.status().as_u16(), response.headers().clone())
    }

    async fn assert_guarded_status(&self, headers: &[(&str, &str)], expected: u16) {
        for path in GUARDED {
            let (status, _) = self.get_with(path, headers).await;
            assert_eq!(status, expected, "{path} with {headers:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn only_addresses_localhost_and_listed_names_are_hosts() {
    let cluster = Cluster::configured(|it| it.admin_hosts = vec!["ops.example".into()]).await;
    for (host, status) in [
        ("127.0.0.1:7450", 200),
        ("[::1]:7450", 200),
        ("localhost", 200),
        ("OPS.example:443", 200),
        ("rebound.example:7450", 403),
        ("127.0.0.1.rebound.example", 403),
        ("localhost.rebound.example", 403),
        ("www.ops.example", 403),
        ("rebound.example@localhost", 403),
        ("", 403),
    ] {
        (cluster.assert_guarded_status(&[("host", host)], status)).await;
    }
    let from_ctl = [("host", "appmgr.internal"), (TOOL_HEADER, "ctl")];
    cluster.assert_guarded_status(&from_ctl, 200).await;
    let discovery = cluster.get_with("/login", &[("host", "play.example")]);
    assert_eq!(discovery.await.0, 503);
}

#[tokio::test(start_paused = true)]
async fn another_site_may_link_here_and_do_nothing_else() {
    let cluster = Cluster::new().await;
    let host = ("host", "localhost:7450");
    for (origin, status) in [
        ("http://localhost:7450", 200),
        ("https://localhost:7450", 200),
        ("http://localhost:8080", 403),
        ("https://other.example", 403),
        ("null", 403),
    ] {
        (cluster.assert_guarded_status(&[host, ("origin", origin)], status)).await;
    }
    for (site, mode, destination, status) in [
        ("same-origin", "cors", "empty", 200),
        ("none", "navigate", "document", 200),
        ("cross-site", "navigate", "document", 200),
        ("cross-site", "navigate", "iframe", 403),
        ("cross-site", "no-cors", "script", 403),
        ("same-site", "no-cors", "image", 403),
    ] {
        let headers = [
            host,
            ("sec-fetch-site", site),
            ("sec-fetch-mode", mode),
            ("sec-fetch-dest", destination),
        ];
        cluster.assert_guarded_status(&headers, status).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_console_comes_with_a_strict_policy_and_nothing_is_cached() {
    let cluster = Cluster::new().await;
    let (_, page) = cluster.get_with("/console/", &[]).await;
    let policy = page["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
    assert!(!policy.contains("unsafe") && !policy.contains('*'));
    for path in GUARDED {
        let (_, headers) = cluster.get_with(path, &[]).await;
        assert_eq!(headers["cache-control"], "no-store");
        assert_eq!(headers["x-content-type-options"], "nosniff");
        assert!(!headers.contains_key("access-control-allow-origin"));
    }
    let (_, redirect) = cluster.get_with("/console", &[]).await;
    assert_eq!(redirect["location"], "console/");
    for path in ["/console/nothing.js", "/console/../console/main.js"] {
        assert_eq!(cluster.get_with(path, &[]).await.0, 404);
    }
}
