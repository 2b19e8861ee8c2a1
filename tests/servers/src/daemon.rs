use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{port::Port, waiting::comes_true};

const LOG: &str = "server.log";

/// A server's process, with its folder and its port.
pub struct Daemon<Kind> {
    /// What only this kind of server has.
    pub(crate) kind: Kind,
    command: Command,
    /// The signal that ends it at once, and its children with it.
    fatal: Signal,
    /// Whether the log of its latest start says that it is ready.
    is_ready: fn(&str) -> bool,
    child: Option<Child>,
    folder: TempDir,
    port: Port,
}

impl<Kind> Daemon<Kind> {
    pub(crate) fn launch(
        kind: Kind,
        (folder, port): (TempDir, Port),
        mut command: Command,
        fatal: Signal,
        is_ready: fn(&str) -> bool,
    ) -> Self {
        command.current_dir(&folder).stdin(Stdio::null());
        let mut daemon = Self {
            kind,
            command,
            fatal,
            is_ready,
            child: None,
            folder,
            port,
        };
        daemon.restart();
        daemon
    }

    /// Ends it as a crash would, even if it is frozen, and waits until it is gone.
    pub fn kill(&mut self) {
        // A child that was waited for has given up its id.
        if self.has_exited() {
            return;
        }
        self.thaw();
        let _ = kill_process(self.pid(), self.fatal);
        if !comes_true(|| self.has_exited()) {
            self.signal_family(Signal::KILL);
            comes_true(|| self.has_exited());
        }
    }

    /// Kills it if it runs, and starts it on the same port: Redis empty, PostgreSQL with its data.
    pub fn restart(&mut self) {
        self.kill();
        let log = File::create(self.folder().join(LOG)).unwrap();
        self.command.stdout(log.try_clone().unwrap()).stderr(log);
        self.child = Some(self.command.spawn().unwrap());
        let settled = comes_true(|| self.has_exited() || (self.is_ready)(&self.log()));
        let (is_up, log) = (settled && !self.has_exited(), self.log());
        assert!(is_up, "{:?} did not start:\n{log}", self.command);
    }

    /// Sends SIGSTOP to it and its children. Its connections stay open, and nothing answers.
    pub fn freeze(&self) {
        self.signal_family(Signal::STOP);
    }

    /// Undoes [`Self::freeze`].
    pub fn thaw(&self) {
        self.signal_family(Signal::CONT);
    }

    /// What it has printed since it last started.
    pub fn log(&self) -> String {
        let log = fs::read(self.folder().join(LOG)).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// The authority that signed its certificate, if it has TLS.
    pub fn ca_file(&self) -> PathBuf {
        self.folder().join(crate::certificates::AUTHORITY)
    }

    /// Its temporary folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn pid(&self) -> Pid {
        Pid::from_child(self.child.as_ref().expect("the server was killed"))
    }

    fn has_exited(&mut self) -> bool {
        self.child
            .take_if(|child| !matches!(child.try_wait(), Ok(None)));
        self.child.is_none()
    }

    /// PostgreSQL's children leave its process group, so they are found by their parent.
    fn signal_family(&self, signal: Signal) {
        let parent = self.pid();
        let _ = kill_process(parent, signal);
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let pid = entry.file_name().to_str().and_then(parse_pid);
            if let Some(pid) = pid.filter(|_| parent_of(&entry.path()) == Some(parent)) {
                let _ = kill_process(pid, signal);
            }
        }
    }
}

impl<Kind> Drop for Daemon<Kind> {
    fn drop(&mut self) {
        self.kill();
    }
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.trim().parse().ok()?)
}

fn parent_of(process: &Path) -> Option<Pid> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    parse_pid(status.lines().find_map(|line| line.strip_prefix("PPid:"))?)
}

/// Looks for a program on the `PATH`, then in `elsewhere`.
pub(crate) fn find_program(name: &str, package: &str, elsewhere: &[PathBuf]) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(elsewhere.iter().cloned());
    let found = folders
        .map(|folder| folder.join(name))
        .find(|f| f.is_file());
    found.unwrap_or_else(|| panic!("this test needs {name}: install the Debian package {package}"))
}

/// Runs a command to its end, and returns what it printed.
pub(crate) fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{complaint}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

pub(crate) fn new_folder() -> TempDir {
    TempDir::with_prefix("evershard-server-").unwrap()
}

#[cfg(test)]
mod tests {
    use std::{
        net::{Ipv4Addr, TcpStream},
        sync::mpsc,
    };

    use super::*;
    use crate::Postgres;

    #[test]
    #[should_panic = "install the Debian package its-package"]
    fn a_missing_program_names_its_package() {
        find_program("no-such-server", "its-package", &[]);
    }

    #[test]
    fn a_test_that_panics_leaves_nothing_of_a_frozen_server() {
        let (sender, started) = mpsc::channel();
        let test = std::thread::spawn(move || {
            let postgres = Postgres::start();
            postgres.freeze();
            let traces = (postgres.folder().to_owned(), postgres.port());
            sender.send(traces).unwrap();
            panic!("the test failed");
        });
        assert!(test.join().is_err());
        let (folder, port) = started.recv().unwrap();
        assert!(!folder.exists());
        assert!(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err());
    }
}
