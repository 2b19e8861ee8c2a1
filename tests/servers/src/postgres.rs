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

use crate::{
    PASSWORD, Process,
    certificates::{self, AUTHORITY, CERTIFICATE, KEY},
    port::Port,
    process::{derefs_to_process, find_program, new_folder, output},
};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;
const USER: &str = "evershard";
/// Without fsync, what was committed survives a crash of the server, but not of the machine.
const SETTINGS: &str = "
    listen_addresses = '127.0.0.1'
    unix_socket_directories = ''
    fsync = off
    full_page_writes = off
    shared_buffers = 16MB
    dynamic_shared_memory_type = mmap
    max_connections = 200
    jit = off";

/// A PostgreSQL server, whose one user has [`PASSWORD`].
pub struct Postgres {
    process: Process,
    port: Port,
    tls: bool,
    databases: AtomicU32,
}

derefs_to_process!(Postgres);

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
        let mut settings = format!("{SETTINGS}\nport = {}\n", port.number);
        if tls {
            certificates::write(home);
            settings +=
                &format!("ssl = on\nssl_cert_file = '../{CERTIFICATE}'\nssl_key_file = '../{KEY}'");
        }
        if geteuid().is_root() {
            let files = fs::read_dir(home).unwrap().map(|file| file.unwrap().path());
            for path in files.chain([home.to_owned()]) {
                chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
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
        fs::write(home.join("data/postgresql.conf"), settings).unwrap();
        let access = format!("{connections} all all 127.0.0.1/32 {method}");
        fs::write(home.join("data/pg_hba.conf"), access).unwrap();
        let mut command = unprivileged("postgres", home);
        command.args(["-D", "data"]);
        // SIGQUIT is a crash too, and unlike SIGKILL it leaves no shared memory behind.
        let process = Process::start(folder, command, Signal::QUIT, |log| {
            log.contains("ready to accept connections")
        });
        Self {
            process,
            port,
            tls,
            databases: AtomicU32::new(0),
        }
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// The URL of its first database, with the password, and the authority if it has TLS.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// Makes another empty database, and returns its URL.
    pub fn create_database(&self) -> String {
        let name = format!("test_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        Self::query(&self.url(), &format!("CREATE DATABASE {name}"));
        self.url_of(&name)
    }

    /// The authority that signed its certificate, if it has TLS.
    pub fn ca_file(&self) -> PathBuf {
        self.folder().join(AUTHORITY)
    }

    /// Runs SQL with `psql`, and returns a line a row, with `|` between columns.
    pub fn query(url: &str, sql: &str) -> String {
        let mut psql = Command::new(program("psql"));
        output(psql.args(["-XAtq", "--dbname", url, "--command", sql]))
    }

    fn url_of(&self, database: &str) -> String {
        let tls = match self.tls {
            true => format!("verify-full&sslrootcert={}", self.ca_file().display()),
            false => "disable".into(),
        };
        let port = self.port();
        format!("postgres://{USER}:{PASSWORD}@127.0.0.1:{port}/{database}?sslmode={tls}")
    }
}

fn unprivileged(name: &str, home: &Path) -> Command {
    let mut command = Command::new(program(name));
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
