//! The directory of a cluster. Its keys, after the prefix and a colon:
//!
//! | key | value |
//! |---|---|
//! | `leases:ROLE` | a hash from node id to `EXPIRY:`, a stamp and a `Lease`; milliseconds, by Redis's clock |
//! | `token:SHA256` | a `Grant` |
//! | `presence:ACCOUNT` | a rank (login, attempt) and a `Presence` |
//! | `route:WORLD` | a rank (epoch, 0) and a `Route` |
//!
//! A rank is two 64-bit big-endian numbers. Lua's numbers are doubles, so it compares bytes. A
//! stamp is eight bytes that tell one cluster secret from another.

mod connection;
mod connector;
#[cfg(test)]
mod tests;
mod url;

use std::{fmt::Display, time::Duration};

use async_trait::async_trait;
use connection::Connection;
use connector::Connector;
use parking_lot::Mutex;
use prost::Message;
use redis::{Cmd, cmd};
use ring::{
    digest::{SHA256, digest},
    hmac,
};
use tokio::time::Instant;
use tracing::warn;
pub use url::RedisUrlError;

use super::{Directory, DirectoryError, Result};
use crate::{
    ids::{AccountId, WorldId},
    node::ClusterSecret,
    proto::node::{Grant, Lease, Presence, Role, Route},
};

const RANK_BYTES: usize = 16;
const STAMP_BYTES: usize = 8;
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// Arguments: the node, the lease, its lifetime.
const PUT_LEASE: &str = "
local time = redis.call('TIME')
local expiry = time[1] * 1000 + math.floor(time[2] / 1000) + ARGV[3]
redis.call('HSET', KEYS[1], ARGV[1], string.format('%.0f:', expiry) .. ARGV[2])
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[3]) then
  redis.call('PEXPIRE', KEYS[1], ARGV[3])
end";

/// Returns the live leases, and deletes the others.
const LIVE_LEASES: &str = "
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local fields, live = redis.call('HGETALL', KEYS[1]), {}
for i = 1, #fields, 2 do
  local expiry = string.match(fields[i + 1], '^%d+')
  if tonumber(expiry) > now then
    live[#live + 1] = string.sub(fields[i + 1], #expiry + 2)
  else
    redis.call('HDEL', KEYS[1], fields[i])
  end
end
return live";

/// Arguments: the ranked value, its lifetime.
const PUT_UNLESS_OUTRANKED: &str = "
local known = redis.call('GET', KEYS[1])
for i = 1, known and 16 or 0 do
  local lead = string.byte(known, i) - string.byte(ARGV[1], i)
  if lead > 0 then return elseif lead < 0 then break end
end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])";

const DELETE_IF_EQUAL: &str = "
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end";

/// The directory on Redis 6.2 or later. It reconnects by itself, and follows a failover. A
/// command waits half a second at most, and fails at once while Redis is known to be away.
///
/// | URL | server |
/// |---|---|
/// | `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]` | one server |
/// | `redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT],HOST[:PORT]/MASTER[/DATABASE]` | the master that these Sentinels name |
///
/// `rediss` in place of `redis` turns on TLS, verified by the system's authorities or by those of
/// `?ca_file=PATH`. The user and password are the master's: Sentinels that have their own take
/// the parameters `sentinel_user` and `sentinel_password`.
pub struct RedisDirectory {
    connection: Connection,
    prefix: String,
    stamp: [u8; STAMP_BYTES],
    warned_of_strangers: Mutex<Option<Instant>>,
}

impl RedisDirectory {
    /// Checks the URL and reads its `ca_file`. It connects when first used, so Redis need not be
    /// up. Clusters with different prefixes can share a server.
    pub fn new(url: &str, key_prefix: &str) -> std::result::Result<Self, RedisUrlError> {
        let prefix = key_prefix.strip_suffix(':').unwrap_or(key_prefix);
        Ok(Self {
            connection: Connection::new(Connector::new(url)?, &format!("{prefix}:probe")),
            prefix: prefix.to_owned(),
            stamp: [0; STAMP_BYTES],
            warned_of_strangers: Mutex::default(),
        })
    }

    /// Lists only the nodes that have this secret. One that was given another by mistake can link
    /// to nobody, so it must get no players and no worlds.
    pub fn among_holders_of(mut self, secret: &ClusterSecret) -> Self {
        let tag = hmac::sign(&secret.key("lease stamp"), &[]);
        self.stamp.copy_from_slice(&tag.as_ref()[..STAMP_BYTES]);
        self
    }

    fn report_stranger(&self, role: Role) {
        let mut warned = self.warned_of_strangers.lock();
        if warned.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            *warned = Some(Instant::now());
            let role = role.name();
            warn!("ignoring a {role} that has a different cluster secret (EVERSHARD_SECRET)");
        }
    }

    fn key(&self, kind: &str, id: impl Display) -> String {
        format!("{}:{kind}:{id}", self.prefix)
    }

    /// Hashed, so that a list of keys logs nobody in.
    fn token_key(&self, token: &[u8]) -> String {
        self.key("token", hex::encode(digest(&SHA256, token)))
    }

    async fn put_ranked(&self, key: String, value: Vec<u8>, lifetime: Duration) -> Result<()> {
        let mut put = script(PUT_UNLESS_OUTRANKED, key);
        put.arg(value).arg(millis(lifetime));
        self.connection.run(&put).await
    }

    async fn get_ranked<M: Message + Default>(&self, key: String) -> Result<Option<M>> {
        let value: Option<Vec<u8>> = self.connection.run(cmd("GET").arg(key)).await?;
        let message = |value: Vec<u8>| decode(value.get(RANK_BYTES..).ok_or_else(foreign)?);
        value.map(message).transpose()
    }
}

#[async_trait]
impl Directory for RedisDirectory {
    async fn put_lease(&self, lease: Lease, lifetime: Duration) -> Result<()> {
        let mut put = script(PUT_LEASE, self.key("leases", lease.role().name()));
        let stamped = [&self.stamp[..], &lease.encode_to_vec()].concat();
        put.arg(lease.node).arg(stamped);
        self.connection.run(put.arg(millis(lifetime))).await
    }

    async fn leases(&self, role: Role) -> Result<Vec<Lease>> {
        let list = script(LIVE_LEASES, self.key("leases", role.name()));
        let live: Vec<Vec<u8>> = self.connection.run(&list).await?;
        let ours = live.iter().filter_map(|it| it.strip_prefix(&self.stamp));
        let mut leases = ours.map(decode).collect::<Result<Vec<Lease>>>()?;
        if leases.len() < live.len() {
            self.report_stranger(role);
        }
        leases.sort_by_key(|lease| lease.node);
        Ok(leases)
    }

    async fn put_token(&self, token: &[u8], grant: Grant, lifetime: Duration) -> Result<()> {
        let mut put = cmd("SET");
        put.arg(self.token_key(token)).arg(grant.encode_to_vec());
        put.arg("PX").arg(millis(lifetime));
        self.connection.run(&put).await
    }

    async fn take_token(&self, token: &[u8]) -> Result<Option<Grant>> {
        let key = self.token_key(token);
        let grant: Option<Vec<u8>> = self.connection.run(cmd("GETDEL").arg(key)).await?;
        grant.as_deref().map(decode).transpose()
    }

    async fn put_presence(
        &self,
        account: AccountId,
        presence: Presence,
        lifetime: Duration,
    ) -> Result<()> {
        let key = self.key("presence", account);
        self.put_ranked(key, ranked_presence(presence), lifetime)
            .await
    }

    async fn clear_presence(&self, account: AccountId, presence: Presence) -> Result<()> {
        let mut clear = script(DELETE_IF_EQUAL, self.key("presence", account));
        clear.arg(ranked_presence(presence));
        self.connection.run(&clear).await
    }

    async fn presence(&self, account: AccountId) -> Result<Option<Presence>> {
        self.get_ranked(self.key("presence", account)).await
    }

    async fn put_route(&self, route: Route, lifetime: Duration) -> Result<()> {
        let key = self.key("route", route.world);
        self.put_ranked(key, ranked([route.epoch, 0], &route), lifetime)
            .await
    }

    async fn route(&self, world: WorldId) -> Result<Option<Route>> {
        self.get_ranked(self.key("route", world.0)).await
    }
}

/// Scripts are sent whole: they are short, and a restarted server has forgotten them.
fn script(source: &str, key: String) -> Cmd {
    let mut eval = cmd("EVAL");
    eval.arg(source).arg(1).arg(key);
    eval
}

fn ranked(rank: [u64; 2], message: &impl Message) -> Vec<u8> {
    let mut value = rank.map(u64::to_be_bytes).concat();
    value.extend(message.encode_to_vec());
    value
}

fn ranked_presence(presence: Presence) -> Vec<u8> {
    ranked([presence.login, presence.attempt.into()], &presence)
}

/// Redis refuses a lifetime of 0.
fn millis(lifetime: Duration) -> u64 {
    lifetime.as_millis().clamp(1, u32::MAX.into()) as u64
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|_| foreign())
}

fn foreign() -> DirectoryError {
    DirectoryError("Redis holds a value that is not Evershard's: is the key prefix shared?".into())
}
