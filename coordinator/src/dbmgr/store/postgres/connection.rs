//! One connection, and how each of its transactions begins.
//!
//! Nothing is set or checked for a whole connection. Behind a pooler every transaction may get
//! another one, and a server's settings can change under one that is open.

use std::{fmt::Write, time::Duration};

use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgConnection, Row, postgres::PgRow};
use tokio::time::timeout;

use super::{errors::classify, server::Server};
use crate::dbmgr::store::errors::DatabaseError;

/// How long connecting may take, and so may beginning or rolling back a transaction.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Each setting, its value while serving, and during a copy, one end of which waits for the other
/// for as long as a table takes. The URL's `options` override these.
const SETTINGS: [(&str, &str, &str); 6] = [
    // How long a frozen dbmgr can keep a world's row from the others.
    ("idle_in_transaction_session_timeout", "2s", "0"),
    // The same, if it froze in the middle of a long reply.
    ("tcp_user_timeout", "10s", "0"),
    ("lock_timeout", "10s", "10s"),
    // Compiling costs more than any of our statements.
    ("jit", "off", "off"),
    // Every statement has an index, but a plan that was kept from when its table was small would
    // go on reading all of it.
    ("enable_seqscan", "off", "on"),
    ("enable_bitmapscan", "off", "on"),
];

/// Only `remote_apply` is stronger than `on`. The others answer before the commit is on the disk
/// of the server, or of its synchronous standby.
const COMMIT_DURABLY: &str = "set_config('synchronous_commit',
    CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END,
    true)";

const SERVER_STATE: &str = "
    pg_is_in_recovery() AS standby,
    current_setting('default_transaction_read_only') = 'on' AS read_only,
    current_setting('fsync') = 'off' AND current_setting('synchronous_standby_names') = ''
        AS volatile,
    current_setting('server_encoding') AS encoding";

/// A server knows which settings came in the packet that opened its connection. A pooler opens
/// connections of its own, and passes ours on later, with `SET`.
const IS_DIRECT: &str = "SELECT bool_and(source = 'client') FROM pg_settings
                         WHERE name IN ('application_name', 'DateStyle', 'TimeZone')";

/// What a connection's transactions are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
    Migrate,
    CopyFrom,
    CopyTo,
}

pub struct Connection {
    pub raw: PgConnection,
    pub server: Server,
    /// Whether a prepared statement is still there in the next transaction.
    pub keeps_statements: bool,
    purpose: Purpose,
    begin: String,
}

impl Connection {
    pub async fn open(server: &Server, purpose: Purpose) -> Result<Self, DatabaseError> {
        let is_reused = matches!(purpose, Purpose::Read | Purpose::Write);
        let options = match is_reused {
            true => server.0.clone(),
            // These are expected to be slow, and sqlx's migrator would prepare its statements.
            false => (server.0.clone().disable_statement_logging()).statement_cache_capacity(0),
        };
        let mut raw = in_time(server, options.connect()).await?;
        let is_direct = async { raw.fetch_one(IS_DIRECT).await?.try_get::<bool, _>(0) };
        let is_direct = in_time(server, is_direct).await?;
        Ok(Self {
            keeps_statements: is_reused && is_direct,
            raw,
            server: server.clone(),
            purpose,
            begin: begin_statement(server, purpose),
        })
    }

    /// Begins a transaction, in one round trip. If the server is unsuitable, the connection is
    /// closed inside the transaction, which makes a pooler drop its own connection to it too.
    pub async fn begin(mut self) -> Result<Self, DatabaseError> {
        let begun = self.raw.fetch_one(AssertSqlSafe(self.begin.clone()));
        let row = in_time(&self.server, begun).await?;
        // A copy may read any server: it is how a game leaves an unsuitable one.
        if self.purpose == Purpose::CopyFrom {
            return Ok(self);
        }
        let problem = problem(&self.server, &row);
        (problem.map_err(|error| classify(&self.server, error))?).map_or(Ok(self), Err)
    }
}

fn begin_statement(server: &Server, purpose: Purpose) -> String {
    // Stated, because a database can have another default.
    let level = match purpose {
        Purpose::Read | Purpose::CopyFrom => "REPEATABLE READ READ ONLY",
        Purpose::Write | Purpose::Migrate | Purpose::CopyTo => "READ COMMITTED",
    };
    let mut text =
        format!("BEGIN ISOLATION LEVEL {level}; SELECT {SERVER_STATE}, {COMMIT_DURABLY}");
    let mut set = |name, value| {
        let _ = write!(text, ", set_config('{name}', '{value}', true)");
    };
    for (name, serving, copying) in SETTINGS {
        match purpose {
            _ if server.sets(name) => {}
            Purpose::CopyFrom | Purpose::CopyTo => set(name, copying),
            Purpose::Read | Purpose::Write | Purpose::Migrate => set(name, serving),
        }
    }
    if !matches!(purpose, Purpose::Read | Purpose::Write) {
        set("statement_timeout", "0");
        // Or every start would log that the table of migrations exists.
        set("client_min_messages", "warning");
    }
    text
}

/// Why the server must not be used. A server that takes no writes may be behind, so it is refused
/// for reads too.
fn problem(server: &Server, row: &PgRow) -> sqlx::Result<Option<DatabaseError>> {
    let encoding: &str = row.try_get("encoding")?;
    Ok(Some(if row.try_get("standby")? {
        DatabaseError::transient(server, "it is a read-only standby")
    } else if row.try_get("read_only")? {
        DatabaseError::transient(server, "it is read-only (default_transaction_read_only)")
    } else if row.try_get("volatile")? {
        let reason = "it runs with fsync=off, so a power cut would lose what players were told is \
                      saved; set fsync=on";
        DatabaseError::permanent(server, reason)
    // SQL_ASCII keeps whatever bytes it is given.
    } else if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        let reason = format!(
            "its encoding is {encoding}, which cannot hold all that players write; make a database \
             with `createdb --encoding=UTF8 --locale=C --template=template0 NAME`, and move a game \
             that is here into it with `store copy`"
        );
        DatabaseError::permanent(server, reason)
    } else {
        return Ok(None);
    }))
}

async fn in_time<T>(
    server: &Server,
    answer: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, DatabaseError> {
    let silent = |_| DatabaseError::transient(server, format!("no answer in {CONNECT_TIMEOUT:?}"));
    let answer = timeout(CONNECT_TIMEOUT, answer).await.map_err(silent)?;
    answer.map_err(|error| classify(server, error))
}
