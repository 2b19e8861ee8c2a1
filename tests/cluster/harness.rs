//! Starts a cluster, and plays on it.
//!
//! Starting and stopping processes blocks, so a test with clients needs a multi-threaded runtime.

use std::{process::Command, sync::Arc, time::Duration};

use evershard_client::{Account, CallOutcome, Client, Connector, Event};
use evershard_test_servers::{Postgres, Redis};
use serde_json::{Value, json};

use crate::support::{ADMIN_TOKEN, PASSWORD, Server, TIMEOUT, evershard, wait_for};

pub const SECRET: &str = "3f9c1b7e5a20d846c7e1f03b9a5d2648";

/// What a cluster's processes are told to use.
pub struct Backing {
    pub redis: String,
    pub database: String,
}

impl Backing {
    /// A role's command on free ports, to which more flags can be added.
    pub fn command(&self, role: &str) -> Command {
        let mut command = evershard(&[role, "--redis", &self.redis]);
        command
            .env("EVERSHARD_HTTP", "127.0.0.1:0")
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
    _postgres: Arc<Postgres>,
}

impl Cluster {
    pub fn start() -> Self {
        let (redis, postgres) = (Redis::start(), Postgres::shared());
        let backing = Backing {
            redis: redis.url(),
            database: postgres.create_database(),
        };
        let start = |role| Server::start(&mut backing.command(role));
        let cluster = Self {
            space: start("space"),
            appmgr: start("appmgr"),
            dbmgr: start("dbmgr"),
            backing,
            redis,
            _postgres: postgres,
        };
        await_status(&cluster.dbmgr, "/readyz", 200);
        cluster
    }

    /// Starts a node, and waits until it can serve. A login cannot without a game.
    pub fn add(&self, role: &str, flags: &[&str]) -> Server {
        let server = Server::start(self.backing.command(role).args(flags));
        await_status(&server, "/readyz", 200);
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
