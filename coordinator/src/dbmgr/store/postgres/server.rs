//! Which PostgreSQL database, and what it means when it cannot be opened.

use std::{fmt, io::ErrorKind, time::Duration};

use sqlx::{migrate::MigrateError, postgres::PgConnectOptions};

use crate::dbmgr::store::OpenError;

/// The URL's `options` override these.
const SETTINGS: [(&str, &str); 4] = [
    // How long a frozen dbmgr can keep a world's row from the others.
    ("idle_in_transaction_session_timeout", "2s"),
    // The same, if it froze in the middle of a long reply.
    ("tcp_user_timeout", "10s"),
    ("lock_timeout", "10s"),
    // Compiling costs more than any of our statements.
    ("jit", "off"),
];

/// It displays with no password.
pub struct Server(pub PgConnectOptions);

impl Server {
    pub fn parse(url: &str) -> Result<Self, OpenError> {
        let malformed = OpenError::BadUrl(
            "is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE (in a \
             password or a parameter, percent-encode / ? # and @)",
        );
        // Otherwise part of a password could be taken for a host or a parameter, and be shown.
        let rest = url.split_once("://").map(|(_, rest)| rest);
        let tail = rest.map(|rest| rest.split_once(['/', '?', '#']).unwrap_or_default().1);
        let (true, Ok(mut options)) = (
            tail.is_some_and(|tail| !tail.contains('@')),
            url.parse::<PgConnectOptions>(),
        ) else {
            return Err(malformed);
        };
        let given = options.get_options().unwrap_or_default().to_owned();
        options = options.options(
            SETTINGS
                .into_iter()
                .filter(|(name, _)| !given.contains(name)),
        );
        if options.get_application_name().is_none() {
            options = options.application_name("evershard");
        }
        Ok(Self(options))
    }

    pub fn failure(&self, error: sqlx::Error) -> OpenError {
        match self.may_pass(&error) {
            true => self.unreachable(error),
            false => OpenError::unusable(self, error),
        }
    }

    pub fn migration_failure(&self, error: MigrateError) -> OpenError {
        match error {
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                self.failure(error)
            }
            error => OpenError::of_migration(self, error),
        }
    }

    pub fn silence(&self, patience: Duration) -> OpenError {
        self.unreachable(format!("no answer in {patience:?}"))
    }

    fn unreachable(&self, reason: impl fmt::Display) -> OpenError {
        OpenError::Unreachable {
            store: self.to_string(),
            reason: reason.to_string(),
        }
    }

    fn may_pass(&self, error: &sqlx::Error) -> bool {
        match error {
            sqlx::Error::Io(error) => match error.kind() {
                // A certificate that is refused, or a file that cannot be read.
                ErrorKind::InvalidData | ErrorKind::PermissionDenied => false,
                // A socket appears when its server starts. A certificate's file does not.
                ErrorKind::NotFound => self.0.get_socket().is_some(),
                _ => true,
            },
            // By SQLSTATE: the connection failed; the server lacks resources, or is starting or
            // stopping; it is still a standby; a lock or an idle transaction timed out.
            sqlx::Error::Database(error) => error.code().is_some_and(|code| {
                let passing = ["08", "53", "57", "25006", "25P03", "55P03"];
                passing.iter().any(|class| code.starts_with(class))
            }),
            _ => false,
        }
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (user, host, port) = (self.0.get_username(), self.0.get_host(), self.0.get_port());
        let database = self.0.get_database().unwrap_or(user);
        write!(f, "postgres://{user}@{host}:{port}/{database}")
    }
}
