//! Real servers for tests, on Linux: [`Redis`], a set of [`Sentinels`], [`Postgres`], [`PgBouncer`]
//! and [`Nginx`].
//!
//! Each runs in a temporary folder on a loopback port of its own, is ready when its constructor
//! returns, and is gone, with its folder, when it is dropped. Every method blocks, and panics
//! with the server's log if it fails.

pub mod certificates;
mod daemon;
mod nginx;
mod pgbouncer;
mod port;
mod postgres;
mod redis;
mod sentinels;
mod waiting;

pub use daemon::Daemon;
pub use nginx::Nginx;
pub use pgbouncer::PgBouncer;
pub use postgres::Postgres;
pub use redis::Redis;
pub use sentinels::Sentinels;
pub use waiting::{TIMEOUT, wait_for, wait_until};

/// The password of every server that has one.
pub const PASSWORD: &str = "open-sesame";
