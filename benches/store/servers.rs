//! A dbmgr process with its Redis and PostgreSQL, and the CPU time that they have used.

use std::{
    env, fs,
    process::{Child, Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::ensure;
use evershard_cluster::{
    calls::Caller,
    directory::RedisDirectory,
    link::QuicNetwork,
    node::{ClusterSecret, Environment, Node},
};
use evershard_protocol::proto::{node::Role, store::ListWorlds};
use evershard_test_servers::{Postgres, Redis};
use evershard_transport::SystemSockets;

const SECRET: &str = "the cluster secret of the store benchmark";
const TIMEOUT: Duration = Duration::from_secs(60);
/// The unit of the times in /proc.
const CLOCK_TICKS_PER_SECOND: f64 = 100.0;

pub struct Servers {
    dbmgr: Child,
    postgres: Postgres,
    redis: Redis,
}

impl Servers {
    pub fn start() -> anyhow::Result<Self> {
        let (redis, mut postgres) = (Redis::start(), Postgres::start());
        // PostgreSQL's own default, which the tests' servers lower.
        Postgres::query(&postgres.url(), "ALTER SYSTEM SET shared_buffers = '128MB'");
        postgres.restart();
        let built = env!("CARGO_BIN_EXE_evershard");
        let dbmgr = Command::new(env::var_os("BENCH_BINARY").unwrap_or(built.into()))
            .args(["dbmgr", "--log", "warn", "--redis", &redis.url()])
            .args(["--database", &postgres.url()])
            .env_clear()
            .env("EVERSHARD_SECRET", SECRET)
            .current_dir(redis.folder())
            .stdout(Stdio::null())
            .spawn()?;
        Ok(Self {
            dbmgr,
            postgres,
            redis,
        })
    }

    /// Left until the accounts are made, which would take long otherwise.
    pub fn make_durable(&self) {
        for sql in [
            "ALTER SYSTEM SET fsync = on",
            "ALTER SYSTEM SET full_page_writes = on",
            "SELECT pg_reload_conf()",
        ] {
            Postgres::query(&self.postgres.url(), sql);
        }
    }

    /// Joins the cluster as a space, and waits until dbmgr answers.
    pub async fn caller(&self) -> anyhow::Result<Caller> {
        let secret = ClusterSecret::from_text(SECRET)?;
        let alone = Environment::in_process(secret.clone());
        let listen = ([127, 0, 0, 1], 0).into();
        let network = QuicNetwork::bind(&SystemSockets, listen, None, &secret, &alone.random)?;
        let directory = RedisDirectory::new(&self.redis.url(), "evershard", &secret)?;
        let environment = Environment {
            directory: Arc::new(directory),
            network: Arc::new(network),
            ..alone
        };
        let caller = Caller::new(&Node::new(Role::Space, &environment)).with_timeout(TIMEOUT);
        let start = Instant::now();
        while let Err(error) = caller.call(&ListWorlds::default()).await {
            ensure!(start.elapsed() < TIMEOUT, "dbmgr did not start: {error}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(caller)
    }

    /// dbmgr's and PostgreSQL's.
    pub fn cpu_seconds(&self) -> anyhow::Result<[f64; 2]> {
        let pid_file = fs::read_to_string(self.postgres.folder().join("data/postmaster.pid"))?;
        let postgres = pid_file.lines().next().unwrap_or_default();
        Ok([
            family_cpu(&self.dbmgr.id().to_string())?,
            family_cpu(postgres)?,
        ])
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        let _ = self.dbmgr.kill();
        let _ = self.dbmgr.wait();
    }
}

/// The seconds used by a process and its children, those that have ended included.
fn family_cpu(pid: &str) -> anyhow::Result<f64> {
    let mut ticks = 0;
    for entry in fs::read_dir("/proc")?.flatten() {
        let stat = fs::read_to_string(entry.path().join("stat")).unwrap_or_default();
        let Some((_, after_name)) = stat.rsplit_once(") ") else {
            continue;
        };
        let fields: Vec<_> = after_name.split(' ').collect();
        let (parent, times) = (fields[1], &fields[11..15]);
        if entry.file_name() == pid || parent == pid {
            for time in times {
                ticks += time.parse::<u64>()?;
            }
        }
    }
    Ok(ticks as f64 / CLOCK_TICKS_PER_SECOND)
}
