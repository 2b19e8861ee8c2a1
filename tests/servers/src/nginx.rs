use std::{fs, process::Command};

use rustix::process::Signal;

use crate::{
    Daemon,
    daemon::{find_program, new_folder},
    port::Port,
};

/// An nginx with one worker.
pub type Nginx = Daemon<Proxy>;

pub struct Proxy;

impl Nginx {
    /// `http` is given the address to `listen` on, and returns the contents of the `http` block:
    /// what a file in `conf.d` would hold.
    pub fn start(http: impl FnOnce(&str) -> String) -> Self {
        let (folder, port) = (new_folder(), Port::reserve());
        let http = http(&format!("127.0.0.1:{}", port.number));
        let spools = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let spools = spools.map(|spool| format!("{spool}_temp_path {spool};"));
        // As root, the worker would become a user who cannot enter the folder.
        let is_root = rustix::process::geteuid().is_root();
        let user = if is_root { "user root;" } else { "" };
        let config = format!(
            "{user} daemon off; pid nginx.pid; error_log stderr notice; events {{}}
             http {{ access_log off; {}\n{http}\n}}",
            spools.concat()
        );
        fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let program = find_program("nginx", "nginx-light", &["/usr/sbin".into()]);
        let mut command = Command::new(program);
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]);
        command.arg(folder.path());
        let is_ready = |log: &str| log.contains("start worker process ");
        Self::launch(Proxy, (folder, port), command, Signal::TERM, is_ready)
    }

    /// Its URL, with no path.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{Write, read_to_string},
        net::{Ipv4Addr, TcpStream},
    };

    use super::*;

    #[test]
    fn it_serves_its_configuration_until_it_is_killed() {
        let mut nginx = Nginx::start(|at| format!("server {{ listen {at}; return 200 ahoy; }}"));
        let address = (Ipv4Addr::LOCALHOST, nginx.port());
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        assert!(read_to_string(stream).unwrap().ends_with("ahoy"));
        nginx.kill();
        assert!(TcpStream::connect(address).is_err());
    }

    #[test]
    #[should_panic = "unknown directive"]
    fn a_failed_start_shows_the_log() {
        Nginx::start(|_| "nonsense;".into());
    }
}
