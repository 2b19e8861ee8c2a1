use std::{
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::Command,
};

use super::{Finished, Process, TIMEOUT, evershard, json_command, run};

pub const ADMIN_TOKEN: &str = "the admin token of the tests";

/// `dev` on this data folder and on free ports, to be given to [`Server::start`].
pub fn dev(data: &Path) -> Command {
    let mut command = evershard(&["dev", "--http", "127.0.0.1:0", "--listen", "127.0.0.1:0"]);
    command.arg("--data").arg(data);
    command.env("EVERSHARD_ADMIN_TOKEN", ADMIN_TOKEN);
    command
}

/// `ctl --json` with the tests' admin token. The arguments are separated by spaces.
pub fn ctl(url: &str, arguments: &str) -> Command {
    let mut command = json_command(&format!("ctl {url} {arguments}"));
    command.env("EVERSHARD_ADMIN_TOKEN", ADMIN_TOKEN);
    command
}

/// `dev`, or one role, that has said that it is ready.
pub struct Server {
    pub process: Process,
    pub node: String,
    pub url: String,
    /// The whole of its ready line.
    pub ready: serde_json::Value,
}

impl Server {
    /// Adds `--json` to the command.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command.arg("--json"));
        let ready = process.event("ready");
        let text = |key: &str| ready[key].as_str().expect("it is a string").to_owned();
        Self {
            process,
            node: text("node"),
            url: text("url"),
            ready,
        }
    }

    /// Runs `ctl --json` against it. The arguments are separated by spaces.
    #[track_caller]
    pub fn ctl(&self, arguments: &str) -> Finished {
        run(&mut ctl(&self.url, arguments))
    }

    /// The status and body of a `GET`.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        let request = format!("GET {path} HTTP/1.0\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        (status, body.to_owned())
    }
}
