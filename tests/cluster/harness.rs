//! Starts a cluster, and plays on it.
//!
//! Starting and stopping processes blocks, so a test with clients needs a multi-threaded runtime.

use std::{process::Command, sync::Arc, time::Duration};

use evershard_client::{Account, CallOutcome, Client, Connector, Event};
use evershard_test_servers::{Postgres, Redis};
use serde_json::{Value, json};

use crate::support::{ADMIN_TOKEN, PASSWORD, Server, TIMEOUT, evershard, wait_for};

pub const SECRET: &str = "3f9c1b7e5a20d846c7e1f03b9a5d2648";

/// In an order in which each can become ready.
pub const ROLES: [&str; 5] = ["dbmgr", "appmgr", "space", "game", "login"];

/// What a cluster's processes are told to use.
pub struct Backing {
    pub redis: String,
    pub database: String,
}

impl Backing {
    /// With a new database on `postgres`.
    pub fn new(redis: String, postgres: &Postgres) -> Self {
        let database = postgres.create_database();
        Self { redis, database }
    }

    /// Starts a node, and does not wait until it can serve.
    pub fn start(&self, role: &str, flags: &[&str]) -> Server {
        Server::start(self.command(role).args(flags))
    }

    /// Starts one of each role, in the order of [`ROLES`], and waits until all can serve.
    pub fn start_all(&self, drain_timeout: &str) -> [Server; 5] {
        let start = |role| {
            Server::start(
                self.command(role)
                    .env("EVERSHARD_DRAIN_TIMEOUT", drain_timeout),
            )
        };
        let servers = ROLES.map(start);
        servers.iter().for_each(await_ready);
        servers
    }

    /// Runs SQL on the store.
    pub fn sql(&self, query: &str) -> String {
        Postgres::query(&self.database, query)
    }

    /// A role's command on free ports, to which more flags can be added.
    pub fn command(&self, role: &str) -> Command {
        let mut command = evershard(&[role, "--redis", &self.redis]);
        command
            .env("EVERSHARD_HTTP", "127.0.0.1:0")
            // On a busy machine every tick seems slow, and worlds would move under the tests.
            .env("EVERSHARD_REBALANCE", "false")
            .env("EVERSHARD_SECRET", SECRET)
            .env("EVERSHARD_ADMIN_TOKEN", ADMIN_TOKEN)
            .env("EVERSHARD_DATABASE", &self.database);
        command
    }
}

/// A space, an appmgr and a dbmgr. A test adds the gateways, and whatever else it needs.
pub struct Cluster {
    pub space: Server,
    pub appmgr: Server,
    pub dbmgr: Server,
    pub backing: Backing,
    pub redis: Redis,
    gateways: Vec<Server>,
    _postgres: Arc<Postgres>,
}

impl Cluster {
    pub fn start() -> Self {
        let (redis, postgres) = (Redis::start(), Postgres::shared());
        let backing = Backing::new(redis.url(), &postgres);
        let start = |role| backing.start(role, &[]);
        let cluster = Self {
            space: start("space"),
            appmgr: start("appmgr"),
            dbmgr: start("dbmgr"),
            backing,
            redis,
            gateways: Vec::new(),
            _postgres: postgres,
        };
        await_ready(&cluster.dbmgr);
        cluster
    }

    /// With a game and a login too.
    pub fn with_gateways() -> Self {
        let mut cluster = Self::start();
        cluster.gateways = vec![cluster.add("game", &[]), cluster.add("login", &[])];
        cluster
    }

    /// Starts a node, and waits until it can serve. A login cannot without a game.
    pub fn add(&self, role: &str, flags: &[&str]) -> Server {
        let server = self.backing.start(role, flags);
        await_ready(&server);
        server
    }

    /// Registers or signs in, through the appmgr's discovery.
    pub async fn join(&self, name: &str) -> Client {
        join(&self.appmgr.url, name).await
    }
}

pub async fn join(url: &str, name: &str) -> Client {
    let account = Account::named(name, PASSWORD).register_if_missing();
    let connector = Connector::new(url).unwrap();
    soon(connector.play(account, None)).await.unwrap()
}

/// Joins as a player would after a fault: when told to try again, it does.
pub async fn keep_joining(url: &str, name: &str) -> Client {
    let account = Account::named(name, PASSWORD).register_if_missing();
    let connector = Connector::new(url).unwrap();
    soon(async {
        loop {
            match connector.play(account.clone(), None).await {
                Ok(client) => return client,
                Err(error) => eprintln!("{name} tries again: {error}"),
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    })
    .await
}

#[track_caller]
pub fn await_ready(server: &Server) {
    await_status(server, "/readyz", 200);
}

/// Waits until a `GET` has this status, and returns its body.
#[track_caller]
pub fn await_status(server: &Server, path: &str, status: u16) -> String {
    wait_for(&format!("{status} from {path}"), || {
        let (answered, body) = server.get(path);
        (answered == status).then_some(body)
    })
}

/// What discovery says at `path`.
#[track_caller]
pub fn discover(server: &Server, path: &str) -> Value {
    serde_json::from_str(&await_status(server, path, 200)).unwrap()
}

/// One series of a server's metrics, as `name{labels}` without the prefix.
pub fn metric(server: &Server, series: &str) -> Option<f64> {
    let (start, (_, text)) = (format!("evershard_{series} "), server.get("/metrics"));
    (text.lines()).find_map(|line| line.strip_prefix(&start)?.parse().ok())
}

#[track_caller]
pub fn soon<T>(future: impl Future<Output = T>) -> impl Future<Output = T> {
    let caller = std::panic::Location::caller();
    async move {
        let done = tokio::time::timeout(TIMEOUT, future).await;
        done.unwrap_or_else(|_| panic!("{caller}: it did not happen in time"))
    }
}

/// Skips to this event.
pub async fn expect_event(client: &Client, event: Event) {
    soon(async { while client.next_event().await.expect("it is connected") != event {} }).await;
}

/// Makes a harmless call, and returns what became of it.
pub async fn ping(client: &Client) -> CallOutcome {
    let call = client.call_json("Stop", &json!({})).unwrap();
    soon(client.outcome(call)).await.unwrap()
}
