use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc, Mutex, PoisonError, Weak,
        atomic::{AtomicU32, Ordering},
    },
};

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::{
    Daemon, PASSWORD,
    certificates::{self, CERTIFICATE, KEY},
    daemon::{find_program, new_folder, output},
    port::Port,
    waiting::comes_true,
};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;
pub(crate) const USER: &str = "evershard";
const SETTINGS: &str = "
    listen_addresses = '127.0.0.1'
    full_page_writes = off
    shared_buffers = 16MB
    dynamic_shared_memory_type = mmap
    max_connections = 200
    jit = off";

/// A PostgreSQL server, whose one user has [`PASSWORD`].
pub type Postgres = Daemon<Databases>;

pub struct Databases {
    tls: bool,
    created: AtomicU32,
}

impl Postgres {
    /// Without TLS.
    pub fn start() -> Self {
        Self::start_with(false)
    }

    /// Over TLS only.
    pub fn start_with_tls() -> Self {
        Self::start_with(true)
    }

    /// One server for all the tests that hold it at once, which saves each a start. Each calls
    /// [`Self::create_database`], and none freezes it.
    pub fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        let server = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&server);
        server
    }

    fn start_with(tls: bool) -> Self {
        let (folder, port) = (new_folder(), Port::reserve());
        let home = folder.path();
        fs::write(home.join("password"), PASSWORD).unwrap();
        let mut settings = String::new();
        if tls {
            certificates::write(home);
            settings +=
                &format!("ssl = on\nssl_cert_file = '../{CERTIFICATE}'\nssl_key_file = '../{KEY}'");
        }
        hand_over(home);
        // SCRAM is slow in an unoptimised client, so only the server with TLS asks for it.
        let (connections, method) = match tls {
            true => ("hostssl", "scram-sha-256"),
            false => ("host", "md5"),
        };
        output(
            unprivileged("initdb", home)
                .args(["--pgdata=data", "--pwfile=password", "--no-sync"])
                .args(["--encoding=UTF8", "--no-locale"])
                .args(["--username", USER, "--auth", method]),
        );
        let access = format!(
            "{connections} all,replication all 127.0.0.1/32 {method}\nlocal all all {method}"
        );
        fs::write(home.join("data/pg_hba.conf"), access).unwrap();
        Self::run(folder, port, &settings, tls)
    }

    /// A standby of a server without TLS, for which that server's commits wait from now on.
    pub fn start_standby(&self) -> Self {
        let (folder, url) = (new_folder(), self.url());
        hand_over(folder.path());
        output(
            unprivileged("pg_basebackup", folder.path())
                .args(["--pgdata=data", "--checkpoint=fast", "--no-sync"])
                .args(["--write-recovery-conf", "--dbname", &url]),
        );
        let settings = "wal_retrieve_retry_interval = 100";
        let standby = Self::run(folder, Port::reserve(), settings, false);
        self.set("synchronous_standby_names", "*");
        let state = || Self::query(&url, "SELECT sync_state FROM pg_stat_replication");
        assert!(comes_true(|| state() == "sync"), "{}", standby.log());
        standby
    }

    /// Makes a standby a primary.
    pub fn promote(&self) {
        assert_eq!(Self::query(&self.url(), "SELECT pg_promote()"), "t");
    }

    /// Changes a setting of the whole server, while it runs.
    pub fn set(&self, name: &str, value: &str) {
        let query = |sql: &str| Self::query(&self.url(), sql);
        query(&format!("ALTER SYSTEM SET {name} = '{value}'"));
        query("SELECT pg_reload_conf()");
        assert!(comes_true(|| query(&format!("SHOW {name}")) == value));
    }

    /// Its Unix socket is in `folder`.
    fn run(folder: TempDir, port: Port, more_settings: &str, tls: bool) -> Self {
        let home = folder.path();
        let settings = format!(
            "{SETTINGS}\nport = {}\nunix_socket_directories = '{}'\n{more_settings}",
            port.number,
            home.display()
        );
        fs::write(home.join("data/postgresql.conf"), settings).unwrap();
        let mut command = unprivileged("postgres", home);
        command.args(["-D", "data"]);
        let created = AtomicU32::new(0);
        let is_ready = |log: &str| log.contains("database system is ready to accept");
        // SIGQUIT is a crash too, and unlike SIGKILL it leaves no shared memory behind.
        Self::launch(
            Databases { tls, created },
            (folder, port),
            command,
            Signal::QUIT,
            is_ready,
        )
    }

    /// The URL of its first database, with the password, and the authority if it has TLS.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// Makes another empty database, and returns its URL.
    pub fn create_database(&self) -> String {
        self.create_database_with("")
    }

    /// The same, with options of `CREATE DATABASE`.
    pub fn create_database_with(&self, options: &str) -> String {
        let name = format!("test_{}", self.kind.created.fetch_add(1, Ordering::Relaxed));
        Self::query(&self.url(), &format!("CREATE DATABASE {name} {options}"));
        self.url_of(&name)
    }

    /// Runs SQL with `psql`, and returns a line a row, with `|` between columns.
    pub fn query(url: &str, sql: &str) -> String {
        let mut psql = Command::new(program("psql"));
        output(psql.args(["-XAtq", "--dbname", url, "--command", sql]))
    }

    fn url_of(&self, database: &str) -> String {
        let tls = match self.kind.tls {
            true => format!("verify-full&sslrootcert={}", self.ca_file().display()),
            false => "disable".into(),
        };
        let port = self.port();
        format!("postgres://{USER}:{PASSWORD}@127.0.0.1:{port}/{database}?sslmode={tls}")
    }
}

/// Gives a folder and its files to the user who runs the server.
pub(crate) fn hand_over(home: &Path) {
    if geteuid().is_root() {
        let files = fs::read_dir(home).unwrap().map(|file| file.unwrap().path());
        for path in files.chain([home.to_owned()]) {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
}

fn unprivileged(name: &str, home: &Path) -> Command {
    without_root(Command::new(program(name)), home)
}

pub(crate) fn without_root(mut command: Command, home: &Path) -> Command {
    command.current_dir(home).env("LC_ALL", "C");
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Debian keeps each version's programs off the `PATH`, in a folder of its own.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let mut folders: Vec<_> = versions.flatten().map(|v| v.path().join("bin")).collect();
    folders.sort_by(|a, b| b.cmp(a));
    let initdb = find_program("initdb", "postgresql", &folders);
    initdb.canonicalize().unwrap().with_file_name(name)
}
