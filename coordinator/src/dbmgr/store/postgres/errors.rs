//! Which of PostgreSQL's errors are worth waiting out.

use std::io::ErrorKind;

use super::server::Server;
use crate::dbmgr::store::errors::{DatabaseError, explain};

const UNVERIFIED: &str = "a server on another machine must prove its name by TLS; for a private \
                          authority, add sslrootcert=PATH to the URL";

pub fn classify(server: &Server, error: sqlx::Error) -> DatabaseError {
    let is_transient = match &error {
        sqlx::Error::Tls(_) => {
            return DatabaseError::permanent(server, format!("{error} ({UNVERIFIED})"));
        }
        sqlx::Error::Io(cause) => match cause.kind() {
            // The certificate was refused.
            ErrorKind::InvalidData => {
                return DatabaseError::permanent(server, format!("{error} ({UNVERIFIED})"));
            }
            ErrorKind::PermissionDenied => false,
            // A socket appears when its server starts. A certificate's file does not.
            ErrorKind::NotFound => server.is_socket(),
            _ => true,
        },
        sqlx::Error::Database(error) => {
            // By SQLSTATE: the connection failed; the server lacks resources, or is starting
            // or stopping; it is read-only; a lock or an idle transaction timed out.
            let transient = ["08", "53", "57", "25006", "25P03", "55P03"];
            // PgBouncer gives 08P01 for everything.
            let mistakes = ["authentication failed", "no such", "unsupported startup"];
            let code = error.code().unwrap_or_default();
            transient.iter().any(|class| code.starts_with(class))
                && !mistakes.iter().any(|it| error.message().contains(it))
        }
        _ => false,
    };
    DatabaseError::new(server, explain(error).0, is_transient)
}
