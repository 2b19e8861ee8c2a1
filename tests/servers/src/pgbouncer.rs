use std::{fs, process::Command};

use rustix::process::Signal;

use crate::{
    Daemon, PASSWORD,
    daemon::{find_program, new_folder},
    port::Port,
    postgres::{USER, hand_over, without_root},
};

/// A PgBouncer in transaction mode, with no setting that is special to Evershard.
pub type PgBouncer = Daemon<ServerPort>;

pub struct ServerPort(u16);

impl PgBouncer {
    /// In front of every database of the PostgreSQL on this port, which has no TLS. Its clients
    /// take turns on three connections to each.
    pub fn start(server_port: u16) -> Self {
        let (folder, port) = (new_folder(), Port::reserve());
        let home = folder.path();
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={server_port}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\n\
             auth_type = md5\nauth_file = users\npool_mode = transaction\n\
             default_pool_size = 3\nserver_round_robin = 1\nserver_login_retry = 1\n",
            port.number
        );
        fs::write(home.join("pgbouncer.ini"), config).unwrap();
        fs::write(home.join("users"), format!("\"{USER}\" \"{PASSWORD}\"\n")).unwrap();
        hand_over(home);
        let program = find_program("pgbouncer", "pgbouncer", &["/usr/sbin".into()]);
        let mut command = without_root(Command::new(program), home);
        command.arg("pgbouncer.ini");
        let (kind, is_ready) = (ServerPort(server_port), |log: &str| {
            log.contains("process up")
        });
        Self::launch(kind, (folder, port), command, Signal::KILL, is_ready)
    }

    /// The URL of a database of its server, changed to lead through it.
    pub fn url(&self, direct: &str) -> String {
        let at = |port| format!(":{port}/");
        direct.replace(&at(self.kind.0), &at(self.port()))
    }
}
