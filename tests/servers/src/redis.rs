use std::{fs, process::Command};

use rustix::process::Signal;

use crate::{
    Daemon, PASSWORD,
    certificates::{self, CERTIFICATE, KEY},
    daemon::{find_program, new_folder, output},
    port::Port,
};

/// A `redis-server` that saves nothing.
pub type Redis = Daemon<Access>;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Open,
    Password,
    TlsAndPassword,
}

impl Redis {
    /// With no password and no TLS.
    pub fn start() -> Self {
        Self::start_with(Access::Open, "", &[])
    }

    /// Like [`Self::start`], with an ACL that allows only the commands that the manual names. They
    /// are all older than Redis 3, and none runs a script.
    pub fn start_with_few_commands() -> Self {
        let commands = "+get +mget +set +del +pexpire +sadd +srem +smembers +zadd +zrange +zrem \
                        +zremrangebyrank";
        let acl = format!("user default on nopass ~* -@all {commands}");
        Self::start_with(Access::Open, &acl, &[])
    }

    /// With [`PASSWORD`], over TLS only.
    pub fn start_with_tls() -> Self {
        Self::start_with(Access::TlsAndPassword, "", &[])
    }

    pub(crate) fn start_with(access: Access, settings: &str, arguments: &[&str]) -> Self {
        let (folder, port) = (new_folder(), Port::reserve());
        let mut config = format!("bind 127.0.0.1\n{settings}\n");
        if access == Access::TlsAndPassword {
            certificates::write(folder.path());
            config += &format!(
                "port 0\ntls-port {}\ntls-cert-file {CERTIFICATE}\ntls-key-file {KEY}\n\
                 tls-auth-clients no\n",
                port.number
            );
        } else {
            config += &format!("port {}\n", port.number);
        }
        if access != Access::Open {
            config += &format!("requirepass {PASSWORD}\n");
        }
        if !arguments.contains(&"--sentinel") {
            config += "save \"\"\nrepl-diskless-sync-delay 0\nrepl-diskless-load swapdb\n";
        }
        let file = folder.path().join("redis.conf");
        fs::write(&file, config).unwrap();
        let mut command = Command::new(find_program("redis-server", "redis-server", &[]));
        command.arg(file).args(arguments);
        Self::launch(access, (folder, port), command, Signal::KILL, |log| {
            log.contains("Ready to accept connections") || log.contains("+monitor")
        })
    }

    /// Its URL, with the password and the authority if it has them.
    pub fn url(&self) -> String {
        let address = format!("127.0.0.1:{}", self.port());
        match self.kind {
            Access::Open => format!("redis://{address}"),
            Access::Password => format!("redis://:{PASSWORD}@{address}"),
            Access::TlsAndPassword => {
                let authority = self.ca_file();
                let authority = authority.display();
                format!("rediss://:{PASSWORD}@{address}?ca_file={authority}")
            }
        }
    }

    /// Runs one command with `redis-cli`, and returns the reply, a line a value.
    pub fn command(&self, words: &[&str]) -> String {
        let mut cli = Command::new(find_program("redis-cli", "redis-tools", &[]));
        cli.args(["-h", "127.0.0.1", "-p", &self.port().to_string()]);
        if self.kind != Access::Open {
            cli.env("REDISCLI_AUTH", PASSWORD);
        }
        if self.kind == Access::TlsAndPassword {
            cli.args(["--tls", "--cacert"]).arg(self.ca_file());
        }
        match cli.args(words).output().unwrap() {
            done if done.status.success() => String::from_utf8_lossy(&done.stdout).trim().into(),
            // Sentinel closes a server's connections once, as it changes that server's role.
            _ => output(&mut cli),
        }
    }
}
