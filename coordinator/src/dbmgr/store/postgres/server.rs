//! Which PostgreSQL servers a URL names, and how each is reached.

use std::{env, fmt, net::IpAddr};

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tracing::warn;

use crate::dbmgr::store::errors::OpenError;

const MALFORMED: OpenError = OpenError::BadUrl(
    "is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE (in a password \
     or a parameter, percent-encode / ? # and @)",
);

/// One host of a URL. It displays with no password.
#[derive(Clone)]
pub struct Server(pub PgConnectOptions);

impl Server {
    /// The hosts of `postgres://USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE`: at least one.
    pub fn parse_all(url: &str) -> Result<Vec<Self>, OpenError> {
        let (scheme, rest) = url.split_once("://").ok_or(MALFORMED)?;
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // Otherwise part of a password could be taken for a host or a parameter, and be shown.
        if tail.contains('@') {
            return Err(MALFORMED);
        }
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let parse = |host| Self::parse(&format!("{scheme}://{login}{host}{tail}"));
        hosts.split(',').map(parse).collect()
    }

    fn parse(url: &str) -> Result<Self, OpenError> {
        let options: PgConnectOptions = url.parse().map_err(|_| MALFORMED)?;
        // PgBouncer refuses this parameter, and the store has no floats.
        let mut server = Self(options.extra_float_digits(None));
        if server.0.get_application_name().is_none() {
            server.0 = server.0.application_name("evershard");
        }
        if !server.is_local(url) {
            match server.0.get_ssl_mode() {
                PgSslMode::Disable => warn!(%server, "sslmode=disable: the link is not encrypted"),
                PgSslMode::VerifyCa | PgSslMode::VerifyFull => {}
                // These would give the password to whoever answers.
                PgSslMode::Allow | PgSslMode::Prefer | PgSslMode::Require => {
                    server.0 = server.0.ssl_mode(PgSslMode::VerifyFull);
                }
            }
        }
        Ok(server)
    }

    /// Whether what is sent to it stays on this machine.
    fn is_local(&self, url: &str) -> bool {
        if self.is_socket() {
            return true;
        }
        // `hostaddr` is dialled in place of the host, and sqlx does not show it.
        let query = url.split(['?', '#']).nth(1).unwrap_or_default();
        let given = url::form_urlencoded::parse(query.as_bytes());
        let dialled = (given.filter(|(key, _)| key == "hostaddr").last())
            .map(|(_, address)| address.into_owned())
            .or_else(|| env::var("PGHOSTADDR").ok().filter(|it| !it.is_empty()))
            .unwrap_or_else(|| self.0.get_host().to_owned());
        match dialled.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback(),
            Err(_) => dialled.eq_ignore_ascii_case("localhost"),
        }
    }

    pub fn is_socket(&self) -> bool {
        self.0.get_socket().is_some() || self.0.get_host().starts_with('/')
    }

    /// Whether the URL's `options` give this setting.
    pub fn sets(&self, setting: &str) -> bool {
        self.0.get_options().is_some_and(|it| it.contains(setting))
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (user, host, port) = (self.0.get_username(), self.0.get_host(), self.0.get_port());
        let database = self.0.get_database().unwrap_or(user);
        write!(f, "postgres://{user}@{host}:{port}/{database}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_on_this_machine_goes_unverified_unless_the_url_says_so() {
        for (place, modes) in [
            ("db.example/game", "VerifyFull"),
            ("10.0.0.7/game", "VerifyFull"),
            ("localhost.example/game", "VerifyFull"),
            ("db.example/game?sslmode=allow", "VerifyFull"),
            ("db.example/game?sslmode=prefer", "VerifyFull"),
            ("db.example/game?sslmode=require", "VerifyFull"),
            ("localhost/game?host=db.example", "VerifyFull"),
            ("localhost/game?hostaddr=10.0.0.7", "VerifyFull"),
            ("db.example/game?sslmode=verify-ca", "VerifyCa"),
            ("db.example/game?sslmode=disable", "Disable"),
            ("127.0.0.1/game", "Prefer"),
            ("[::1]:6432/game", "Prefer"),
            ("localhost/game?sslmode=verify-full", "VerifyFull"),
            ("%2Frun%2Fpostgresql/game", "Prefer"),
            ("postgres/game?host=/run/postgresql", "Prefer"),
            ("localhost:1,db.example:2/game", "Prefer VerifyFull"),
        ] {
            let servers = Server::parse_all(&format!("postgres://ada:a,b@{place}")).unwrap();
            let mode = |server: &Server| format!("{:?}", server.0.get_ssl_mode());
            let chosen: Vec<_> = servers.iter().map(mode).collect();
            assert_eq!(chosen.join(" "), modes, "{place}");
        }
    }
}
