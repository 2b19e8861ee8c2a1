//! The limits' flags, and a store that is full or damaged.

use std::{fs, io::Write, net::TcpStream};

use serde_json::Value;

use super::{restart, start_dev, state_at_login};
use crate::support::{Server, Terminal, credits, dev, run, wait_for, wait_until};

/// Opens a gateway's WebSocket as a proxy on this machine would for `client`.
fn open_for(gateway: &Value, client: &str) -> TcpStream {
    let url = gateway["websocket"].as_str().unwrap();
    let mut stream = TcpStream::connect(url[5..].trim_end_matches('/')).unwrap();
    let request = format!(
        "GET / HTTP/1.1\r\nHost: gateway\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\
         X-Forwarded-For: {client}\r\n\r\n"
    );
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

#[test]
fn websocket_clients_behind_a_proxy_are_limited_by_their_own_addresses() {
    let data = tempfile::tempdir().unwrap();
    let flags = "--connections-per-address 1 --exempt-addresses 198.51.100.0/24,2001:db8::/32";
    let mut server = Server::start(dev(data.path()).args(flags.split(' ')));

    for role in ["login", "game"] {
        let clients = "192.0.2.1 192.0.2.1 192.0.2.2 198.51.100.7 198.51.100.7".split(' ');
        let gateway: Value = serde_json::from_str(&server.get(&format!("/{role}")).1).unwrap();
        let _open: Vec<_> = clients.map(|client| open_for(&gateway, client)).collect();

        for count in [
            format!(r#"accepted_total{{role="{role}",transport="websocket"}} 4"#),
            format!(r#"limited_total{{role="{role}",limit="connections"}} 1"#),
        ] {
            wait_for(&count, || server.get("/metrics").1.find(&count));
        }
    }
    assert!(server.process.log_line("met a limit").contains("192.0.2.1"));
}

#[cfg(target_os = "linux")]
#[test]
fn while_nothing_can_be_written_play_goes_on_and_nothing_is_called_saved() {
    // A full disk sends no signal.
    let (data, mut server) = super::start_dev_in_shell(r#"trap '' XFSZ; exec "$0" "$@""#);
    let [mut ada, _bob] = ["ada", "bob"].map(|name| Terminal::join(&server.url, name));

    server.process.limit_file_size(Some(0));
    ada.say(r#"call Give {"to":"bob","credits":7}"#);
    server.process.log_line("the disk is full");
    wait_until("the payment", || {
        ada.say("state");
        let line = (ada.process).json_line("a state", |line| line["event"] != "entered");
        assert_eq!(line["event"], "state");
        credits(&line, "ada") == Some(93)
    });
    server.process.limit_file_size(None);
    assert_eq!(ada.event("rpc")["name"], "Gave");

    let state = state_at_login(&restart(server, &data, &[]), "ada");
    assert_eq!(credits(&state, "ada"), Some(93));
}

#[test]
fn dev_does_not_start_on_a_damaged_database_and_leaves_it_alone() {
    let (data, mut server) = start_dev();
    Terminal::join(&server.url, "ada").quit();
    server.process.kill();
    let files = ["evershard.db", "evershard.db-wal"].map(|name| data.path().join(name));
    let contents = || files.each_ref().map(|file| fs::read(file).unwrap());
    fs::write(&files[0], "").unwrap();
    let before = contents();

    run(&mut dev(data.path())).assert_failed_with("evershard.db: the database is damaged");

    assert!(contents() == before);
}
