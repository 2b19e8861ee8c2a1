//! A player whose network drops UDP, and who comes by WebSocket through nginx and TLS.

use std::net::{TcpListener, UdpSocket};

use evershard_test_servers::{
    Nginx,
    certificates::{self, AUTHORITY, CERTIFICATE, KEY},
};
use rustix::process::Signal;

use crate::{
    harness::{Cluster, metric},
    nginx::configuration,
    support::{PASSWORD, Server, Terminal, client},
};

/// No other test uses it, so a port that is found free there stays free.
const HOST: &str = "127.0.8.1";

fn by_websocket(gateway: &Server, role: &str) -> Option<f64> {
    let series = format!(r#"gateway_accepted_total{{role="{role}",transport="websocket"}}"#);
    metric(gateway, &series)
}

#[test]
fn a_client_falls_back_by_itself_and_follows_a_drain() {
    let (cluster, folder) = (Cluster::start(), tempfile::tempdir().unwrap());
    certificates::write(folder.path());
    let file = |name| folder.path().join(name).display().to_string();
    let free = [(); 3].map(|()| TcpListener::bind((HOST, 0)).unwrap());
    let [login_at, first_at, second_at] = free.map(|port| port.local_addr().unwrap().to_string());
    let nginx = Nginx::start(|address| {
        let tls = include_str!("../../deploy/nginx-tls.conf")
            .replace("listen 8443", address)
            .replace("/etc/nginx/tls/fullchain.pem", &file(CERTIFICATE))
            .replace("/etc/nginx/tls/privkey.pem", &file(KEY));
        // The most that many a proxy speaks.
        let listen = format!("{} ssl_protocols TLSv1.2", tls.split_once('\n').unwrap().1);
        let names = [
            // An appmgr answers discovery as a login does.
            ("login-1:7450", cluster.appmgr.url.as_str()),
            ("login-2:7450", &cluster.appmgr.url),
            ("login-1:7451", &login_at),
            ("game-1:7451", &first_at),
            ("game-2:7451", &second_at),
        ];
        configuration(&listen, &names)
    });
    let silence = UdpSocket::bind("127.0.0.1:0").unwrap();
    let silence = silence.local_addr().unwrap().to_string();
    let add = |role, name, listen| {
        let url = format!("wss://127.0.0.1:{}/ws/{name}", nginx.port());
        let mut flags = vec!["--advertise", &silence, "--websocket-url", &url];
        flags.extend(["--websocket-listen", listen]);
        cluster.add(role, &flags)
    };
    let first = add("game", "game-1", &first_at);
    let login = add("login", "login-1", &login_at);

    let url = format!("https://127.0.0.1:{}", nginx.port());
    let mut command = client(&url, "ada", PASSWORD);
    command.env("SSL_CERT_FILE", file(AUTHORITY));
    let mut ada = Terminal::start(command.arg("--register"));
    assert!(by_websocket(&login, "login") >= Some(1.0));
    assert!(by_websocket(&first, "game") >= Some(1.0));

    let second = add("game", "game-2", &second_at);
    first.process.signal(Signal::TERM);
    assert!(first.process.finish().status.success());
    ada.event("resumed");
    assert!(by_websocket(&second, "game") >= Some(1.0));
    ada.walk("ada", (20.5, 12.5));
    ada.quit();
}
