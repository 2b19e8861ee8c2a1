//! The directory of a cluster. Its keys, after the prefix and a colon:
//!
//! | key | value |
//! |---|---|
//! | `nodes:ROLE` | a set of the node ids that may have a lease |
//! | `lease:NODE` | a `Lease` |
//! | `token:SHA256` | a `Grant` |
//! | `presence:STAMP:ACCOUNT` | a sorted set of one member: a rank (login, attempt) and a `Presence` |
//! | `route:STAMP:WORLD` | the same with a rank (epoch, 0) and a `Route` |
//!
//! Every value ends in an HMAC of its key and itself, so Redis can withhold an entry but not make
//! one up. A rank is two 64-bit big-endian numbers, so members sort by it. The stamp tells one
//! cluster secret from another. No command needs a script, a transaction or a recent Redis.

mod connection;
mod connector;
mod subscription;
#[cfg(test)]
mod tests;
mod url;

use std::{fmt::Display, sync::Arc, time::Duration};

use async_trait::async_trait;
use connection::Connection;
use connector::Connector;
use evershard_protocol::{
    ids::{AccountId, WorldId},
    proto::node::{Grant, Lease, Presence, Role, Route},
};
use evershard_transport::LogLimiter;
use parking_lot::Mutex;
use prost::Message;
use redis::pipe;
use ring::{
    digest::{SHA256, SHA256_OUTPUT_LEN, digest},
    hmac,
};
use subscription::{Counts, Subscription};
use tracing::warn;
pub use url::RedisUrlError;

use super::{Directory, DirectoryError, Result};
use crate::secret::ClusterSecret;

const RANK_BYTES: usize = 16;
const STAMP_BYTES: usize = 4;
const WARNING_INTERVAL: Duration = Duration::from_secs(30);
/// A role's set outlives every lease in it.
const NODES_LIFETIME: Duration = Duration::from_secs(600);

/// The directory on Redis. It reconnects by itself, and follows a failover. A
/// command waits half a second at most, and fails at once while Redis is known to be away.
///
/// | URL | server |
/// |---|---|
/// | `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]` | one server |
/// | `redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT],HOST[:PORT]/MASTER[/DATABASE]` | the master that these Sentinels name |
///
/// `rediss` in place of `redis` turns on TLS, verified by the system's authorities or by those of
/// `?ca_file=PATH`. The user and password are the master's: Sentinels that have their own take
/// the parameters `sentinel_user` and `sentinel_password`. Without TLS, a password goes only to
/// loopback, unless the URL has `password_in_clear=true`.
pub struct RedisDirectory {
    connection: Connection,
    subscription: Arc<Subscription>,
    prefix: String,
    signing_key: hmac::Key,
    stamp: String,
    /// Why Redis refused this node's last lease. It then refuses the other nodes' too, so listing
    /// leases fails with this error, instead of saying that no node runs.
    lease_refusal: Mutex<Option<DirectoryError>>,
    warnings: LogLimiter,
}

/// A role's live leases.
#[derive(Default)]
struct Leases {
    signed: Vec<Lease>,
    unsigned: Vec<Lease>,
}

impl RedisDirectory {
    /// Checks the URL, reads its `ca_file`, and starts a task that connects, so Redis need not be
    /// up. Clusters with different prefixes can share a server.
    pub fn new(
        url: &str,
        key_prefix: &str,
        secret: &ClusterSecret,
    ) -> std::result::Result<Self, RedisUrlError> {
        let prefix = key_prefix.strip_suffix(':').unwrap_or(key_prefix);
        let stamp = hmac::sign(&secret.key("directory stamp"), &[]);
        let (probe, subscription) = (
            format!("{prefix}:probe"),
            Arc::new(Subscription::new(prefix)),
        );
        Ok(Self {
            connection: Connection::start(Connector::new(url)?, &probe, subscription.clone()),
            subscription,
            prefix: prefix.to_owned(),
            signing_key: secret.key("directory entry"),
            stamp: hex::encode(&stamp.as_ref()[..STAMP_BYTES]),
            lease_refusal: Mutex::default(),
            warnings: LogLimiter::new(WARNING_INTERVAL),
        })
    }

    fn key(&self, kind: &str, id: impl Display) -> String {
        format!("{}:{kind}:{id}", self.prefix)
    }

    fn stamped_key(&self, kind: &str, id: impl Display) -> String {
        self.key(kind, format_args!("{}:{id}", self.stamp))
    }

    /// Hashed, so that a list of keys logs nobody in.
    fn token_key(&self, token: &[u8]) -> String {
        self.key("token", hex::encode(digest(&SHA256, token)))
    }

    fn sign(&self, key: &str, body: &[u8]) -> Vec<u8> {
        let tag = hmac::sign(&self.signing_key, &signed_bytes(key, body));
        [body, tag.as_ref()].concat()
    }

    /// The body of a value that a node of this cluster wrote under this key.
    fn verify<'a>(&self, key: &str, value: &'a [u8]) -> Option<&'a [u8]> {
        let (body, tag) = value.split_last_chunk::<SHA256_OUTPUT_LEN>()?;
        let verified = hmac::verify(&self.signing_key, &signed_bytes(key, body), tag);
        verified.is_ok().then_some(body)
    }

    async fn read_leases(&self, role: Role) -> Result<Leases> {
        if let Some(refusal) = self.lease_refusal.lock().clone() {
            return Err(refusal);
        }
        let (set, mut leases) = (self.key("nodes", role.name()), Leases::default());
        let (nodes,): (Vec<String>,) = self.connection.run(pipe().smembers(&set)).await?;
        if nodes.is_empty() {
            return Ok(leases);
        }
        let keys = Vec::from_iter(nodes.iter().map(|node| self.key("lease", node)));
        let (values,): (Vec<Option<Vec<u8>>>,) =
            self.connection.run(pipe().cmd("MGET").arg(&keys)).await?;
        let mut expired = Vec::new();
        for ((node, key), value) in nodes.iter().zip(&keys).zip(values) {
            let Some(value) = value else {
                expired.push(node);
                continue;
            };
            let body = &value[..value.len().saturating_sub(SHA256_OUTPUT_LEN)];
            let lease = Lease::decode(body).ok().filter(|it| it.role() == role);
            match self.verify(key, &value) {
                Some(_) => leases.signed.extend(lease),
                None => (leases.unsigned).extend(lease.map(|it| Lease {
                    subscription: 0,
                    ..it
                })),
            }
        }
        if !expired.is_empty() {
            self.connection.run::<()>(pipe().srem(set, expired)).await?;
        }
        Ok(leases)
    }

    /// Leaves out the leases whose process has lost its subscription.
    async fn drop_ended(&self, leases: &mut Vec<Lease>) {
        if leases.iter().all(|lease| lease.subscription == 0) {
            return;
        }
        let count = (self.subscription).count(leases.iter().map(|lease| lease.subscription));
        let (counts,): Counts = (self.connection.run_quietly(&count).await).unwrap_or_default();
        let mut counts = counts.into_iter().map(|(_, subscribers)| subscribers);
        leases.retain_mut(|lease| {
            let (id, subscribers) = (std::mem::take(&mut lease.subscription), counts.next());
            id == 0 || subscribers != Some(0)
        });
    }

    async fn highest(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let (mut members,): (Vec<Vec<u8>>,) =
            self.connection.run(pipe().zrange(key, -1, -1)).await?;
        Ok(members.pop())
    }

    /// It reads first, so that a lower rank does not keep a higher one from expiring. If two
    /// writers race, the set's order still leaves the higher.
    async fn put_ranked(&self, key: &str, ranked: &[u8], lifetime: Duration) -> Result<()> {
        let (member, mut put) = (self.sign(key, ranked), pipe());
        if let Some(known) = self.highest(key).await? {
            let rank = (self.verify(key, &known)).and_then(|body| body.get(..RANK_BYTES));
            if rank > ranked.get(..RANK_BYTES) {
                return Ok(());
            } else if known > member {
                put.zrem(key, known);
            }
        }
        put.zadd(key, member, 0).zremrangebyrank(key, 0, -2);
        (self.connection.run(put.pexpire(key, millis(lifetime)))).await
    }

    async fn get_ranked<M: Message + Default>(&self, key: &str) -> Result<Option<M>> {
        let member = self.highest(key).await?.unwrap_or_default();
        let body = self.verify(key, &member);
        Ok(body.and_then(|body| M::decode(body.get(RANK_BYTES..)?).ok()))
    }

    fn set(&self, key: &str, message: &impl Message, lifetime: Duration) -> redis::Pipeline {
        let (value, mut set) = (self.sign(key, &message.encode_to_vec()), pipe());
        set.cmd("SET").arg(key).arg(value);
        set.arg("PX").arg(millis(lifetime));
        set
    }
}

#[async_trait]
impl Directory for RedisDirectory {
    async fn put_lease(&self, mut lease: Lease, lifetime: Duration) -> Result<()> {
        lease.subscription = self.subscription.id();
        let nodes = self.key("nodes", lease.role().name());
        let mut put = self.set(&self.key("lease", lease.node), &lease, lifetime);
        put.sadd(&nodes, lease.node);
        put.pexpire(&nodes, millis(lifetime.max(NODES_LIFETIME)));
        let written = self.connection.run(&put).await;
        let refusal = written.clone().err();
        *self.lease_refusal.lock() =
            refusal.filter(|error| !matches!(error, DirectoryError::Unavailable(_)));
        written
    }

    async fn leases(&self, role: Role) -> Result<Vec<Lease>> {
        let mut leases = self.read_leases(role).await?;
        if !leases.unsigned.is_empty() && self.warnings.allows() {
            let role = role.name();
            warn!("ignoring a {role} that has a different cluster secret (EVERSHARD_SECRET)");
        }
        self.drop_ended(&mut leases.signed).await;
        leases.signed.sort_by_key(|lease| lease.node);
        Ok(leases.signed)
    }

    async fn unsigned_leases(&self, role: Role) -> Result<Vec<Lease>> {
        Ok(self.read_leases(role).await?.unsigned)
    }

    async fn put_token(&self, token: &[u8], grant: Grant, lifetime: Duration) -> Result<()> {
        let put = self.set(&self.token_key(token), &grant, lifetime);
        self.connection.run(&put).await
    }

    async fn take_token(&self, token: &[u8]) -> Result<Option<Grant>> {
        let key = self.token_key(token);
        let (value, deleted): (Option<Vec<u8>>, bool) =
            self.connection.run(pipe().get(&key).del(&key)).await?;
        // Several may read it, but only one deletes it.
        let value = value.filter(|_| deleted).unwrap_or_default();
        Ok((self.verify(&key, &value)).and_then(|body| Grant::decode(body).ok()))
    }

    async fn put_presence(
        &self,
        account: AccountId,
        presence: Presence,
        lifetime: Duration,
    ) -> Result<()> {
        let key = self.stamped_key("presence", account);
        self.put_ranked(&key, &ranked_presence(presence), lifetime)
            .await
    }

    async fn clear_presence(&self, account: AccountId, presence: Presence) -> Result<()> {
        let key = self.stamped_key("presence", account);
        let member = self.sign(&key, &ranked_presence(presence));
        self.connection.run(pipe().zrem(key, member)).await
    }

    async fn presence(&self, account: AccountId) -> Result<Option<Presence>> {
        (self.get_ranked(&self.stamped_key("presence", account))).await
    }

    async fn put_route(&self, route: Route, lifetime: Duration) -> Result<()> {
        let key = self.stamped_key("route", route.world);
        self.put_ranked(&key, &ranked([route.epoch, 0], &route), lifetime)
            .await
    }

    async fn route(&self, world: WorldId) -> Result<Option<Route>> {
        self.get_ranked(&self.stamped_key("route", world)).await
    }
}

fn signed_bytes(key: &str, body: &[u8]) -> Vec<u8> {
    [&(key.len() as u64).to_be_bytes(), key.as_bytes(), body].concat()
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
fn millis(lifetime: Duration) -> i64 {
    lifetime.as_millis().clamp(1, u32::MAX.into()) as i64
}
