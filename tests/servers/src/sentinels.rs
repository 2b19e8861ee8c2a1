use crate::{PASSWORD, Redis, redis::Access, waiting::comes_true};

const MASTER_NAME: &str = "evershard";

/// A Redis master and its replica, with [`PASSWORD`], watched by three Sentinels with none.
/// They promote the replica once the master has been killed or frozen for a second.
pub struct Sentinels {
    /// The Sentinels, in the order of the URL.
    pub sentinels: [Redis; 3],
    /// The first master and its replica.
    pub servers: [Redis; 2],
}

impl Sentinels {
    /// Returns once they are able to fail over.
    pub fn start() -> Self {
        let replicating = format!("masterauth {PASSWORD}");
        let master = Redis::start_with(Access::Password, &replicating, &[]);
        let address = format!("127.0.0.1 {}", master.port());
        let following = format!("{replicating}\nreplicaof {address}");
        let replica = Redis::start_with(Access::Password, &following, &[]);
        let in_step = || master.command(&["INFO"]).contains("state=online");
        assert!(comes_true(in_step), "no replica:\n{}", replica.log());
        let watching = format!(
            "sentinel monitor {MASTER_NAME} {address} 2
             sentinel auth-pass {MASTER_NAME} {PASSWORD}
             sentinel down-after-milliseconds {MASTER_NAME} 1000
             sentinel failover-timeout {MASTER_NAME} 3000"
        );
        let start = |()| Redis::start_with(Access::Open, &watching, &["--sentinel"]);
        let sentinels = [(); 3].map(start);
        for sentinel in &sentinels {
            let knows_all = || sentinel.command(&["INFO"]).contains("slaves=1,sentinels=3");
            assert!(comes_true(knows_all), "no quorum:\n{}", sentinel.log());
        }
        Self {
            sentinels,
            servers: [master, replica],
        }
    }

    /// The URL that names the Sentinels and their master.
    pub fn url(&self) -> String {
        let address = |sentinel: &Redis| format!("127.0.0.1:{}", sentinel.port());
        let addresses = self.sentinels.each_ref().map(address).join(",");
        format!("redis+sentinel://:{PASSWORD}@{addresses}/{MASTER_NAME}")
    }

    /// The server that the last Sentinel takes for the master.
    pub fn master(&mut self) -> &mut Redis {
        let question = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", MASTER_NAME];
        let address = self.sentinels[2].command(&question);
        let named = |server: &&mut Redis| address.ends_with(&server.port().to_string());
        let master = self.servers.iter_mut().find(named);
        master.unwrap_or_else(|| panic!("the Sentinel names {address}"))
    }

    /// Kills the master, and waits until the replica has taken its place.
    pub fn fail_over(&mut self) {
        let master = self.master();
        let old = master.port();
        master.kill();
        let promoted = comes_true(|| self.master().port() != old);
        assert!(promoted, "no failover:\n{}", self.sentinels[2].log());
    }
}
