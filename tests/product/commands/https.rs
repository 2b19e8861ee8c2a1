//! `dev`'s HTTPS, and what is refused because it would cross a network in clear.

use evershard_test_servers::certificates::{self, AUTHORITY, CERTIFICATE, KEY};

use super::start_dev;
use crate::support::{Finished, Server, Terminal, ctl, dev, run};

fn ctl_nodes(url: &str, variables: &[(&str, &str)]) -> Finished {
    run(ctl(url, "nodes").envs(variables.iter().copied()))
}

#[test]
fn a_self_signed_certificate_is_trusted_by_its_fingerprint_alone() {
    let (_data, server) = start_dev();
    let url = server.ready["https_url"].as_str().unwrap();
    assert!(ctl_nodes(url, &[]).json().is_array());
    Terminal::join(url, "ada").quit();

    let bare = url.split_once('#').unwrap().0;
    ctl_nodes(bare, &[]).assert_failed_with("certificate");
    let other = format!("{bare}#sha256={}", "0".repeat(64));
    ctl_nodes(&other, &[]).assert_failed_with("the certificate is not the one");
}

#[test]
fn an_authoritys_certificate_is_trusted_by_those_who_know_the_authority() {
    let folder = tempfile::tempdir().unwrap();
    certificates::write(folder.path());
    let file = |name| folder.path().join(name).display().to_string();
    let files = ["--http-cert", &file(CERTIFICATE), "--http-key", &file(KEY)];
    let server = Server::start(dev(&folder.path().join("data")).args(files));
    let url = server.ready["https_url"].as_str().unwrap();
    assert!(!url.contains('#'), "{url}");

    let trusting = ctl_nodes(url, &[("SSL_CERT_FILE", &file(AUTHORITY))]);
    assert!(trusting.json().is_array());
    ctl_nodes(url, &[]).assert_failed_with("certificate");
}

#[test]
fn a_proxy_without_tls_is_refused_at_the_start() {
    let data = tempfile::tempdir().unwrap();
    let plain = ["--websocket-url", "ws://play.example/ws"];
    run(dev(data.path()).args(plain)).assert_failed_with("in clear");
}
