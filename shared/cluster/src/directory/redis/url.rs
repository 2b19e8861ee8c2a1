//! Where Redis is. No error repeats any part of the URL, which may hold a password anywhere.

use std::path::PathBuf;

use evershard_transport::{
    host_port::{HostPort, ParseError},
    http_client::is_loopback,
};
use percent_encoding::percent_decode_str;
use redis::RedisConnectionInfo;

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

/// Why a Redis URL cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum RedisUrlError {
    /// It has none of the forms that [`super::RedisDirectory`] lists.
    #[error("the Redis URL {0} (in a password, percent-encode / ? & and %)")]
    Malformed(&'static str),
    /// Its `ca_file` cannot be read, or holds no certificate.
    #[error("cannot use the Redis URL's ca_file {}: {}", .0.display(), .1)]
    CaFile(PathBuf, String),
    /// It has a password, no TLS, and a host that is not loopback.
    #[error(
        "the Redis password would cross the network in clear: use rediss:// or, on a network that \
         is encrypted by other means, add ?password_in_clear=true"
    )]
    PasswordInClear,
}

pub struct RedisUrl {
    pub servers: Servers,
    /// The user, password and database of the server that holds the data.
    pub login: RedisConnectionInfo,
    pub tls: bool,
    pub ca_file: Option<PathBuf>,
    password_in_clear: bool,
}

pub enum Servers {
    One(Address),
    Sentinels(Sentinels),
}

pub struct Sentinels {
    pub addresses: Vec<Address>,
    pub login: RedisConnectionInfo,
    pub master_name: String,
}

#[derive(Clone)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl RedisUrl {
    /// Whether a password would cross a network in clear. Over such a network, anyone can also
    /// answer for a Sentinel, and so choose where the master's password goes.
    pub fn exposes_a_password(&self) -> bool {
        let is_remote = |server: &Address| !is_loopback(&server.host);
        match &self.servers {
            Servers::One(address) => self.needs_loopback(&self.login) && is_remote(address),
            Servers::Sentinels(all) => {
                (self.needs_loopback(&self.login) || self.needs_loopback(&all.login))
                    && all.addresses.iter().any(is_remote)
            }
        }
    }

    /// Whether this login may be sent only to loopback.
    pub fn needs_loopback(&self, login: &RedisConnectionInfo) -> bool {
        login.password().is_some() && !self.tls && !self.password_in_clear
    }

    /// URL libraries refuse a list of hosts, so this takes it apart itself.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let Some((scheme @ ("redis" | "rediss" | "redis+sentinel" | "rediss+sentinel"), rest)) =
            url.split_once("://")
        else {
            return Err(
                "must start with redis://, rediss://, redis+sentinel:// or rediss+sentinel://",
            );
        };
        let (tls, by_sentinel) = (scheme.starts_with("rediss"), scheme.ends_with("sentinel"));
        let (rest, query) = split(rest, '?');
        let (authority, path) = split(rest, '/');
        if path.contains('@') {
            return Err("has an @ after its host");
        }
        let (credentials, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (master_name, database) = if by_sentinel {
            split(path, '/')
        } else {
            ("", path)
        };

        let mut login = RedisConnectionInfo::default();
        match split(credentials, ':') {
            ("", "") => {}
            (_, "") => {
                return Err("has a user with no password: write :PASSWORD@ or USER:PASSWORD@");
            }
            ("", password) => login = login.set_password(decode(password)?),
            (user, password) => {
                login = login.set_username(decode(user)?);
                login = login.set_password(decode(password)?);
            }
        }
        if !database.is_empty() {
            let number: u32 = (database.parse()).or(Err("has a database that is not a number"))?;
            login = login.set_db(number.into());
        }

        let (mut ca_file, mut sentinel_login) = (None, RedisConnectionInfo::default());
        let mut password_in_clear = false;
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match split(parameter, '=') {
                ("ca_file", path) if tls => ca_file = Some(decode(path)?.into()),
                ("ca_file", _) => return Err("has a ca_file but no TLS: start it with rediss"),
                ("password_in_clear", "true") => password_in_clear = true,
                ("sentinel_user", user) if by_sentinel => {
                    sentinel_login = sentinel_login.set_username(decode(user)?);
                }
                ("sentinel_password", password) if by_sentinel => {
                    sentinel_login = sentinel_login.set_password(decode(password)?);
                }
                _ => {
                    return Err(
                        "has a parameter other than ca_file, password_in_clear=true and, \
                                with Sentinel, sentinel_user and sentinel_password",
                    );
                }
            }
        }

        let servers = if !by_sentinel {
            Servers::One(address(hosts, REDIS_PORT)?)
        } else if master_name.is_empty() {
            return Err("names no master: write redis+sentinel://HOST:PORT,HOST:PORT/MASTER");
        } else {
            let addresses = hosts.split(',').map(|host| address(host, SENTINEL_PORT));
            Servers::Sentinels(Sentinels {
                addresses: addresses.collect::<Result<_, _>>()?,
                login: sentinel_login,
                master_name: decode(master_name)?,
            })
        };
        Ok(Self {
            servers,
            login,
            tls,
            ca_file,
            password_in_clear,
        })
    }
}

fn split(text: &str, at: char) -> (&str, &str) {
    text.split_once(at).unwrap_or((text, ""))
}

fn decode(text: &str) -> Result<String, &'static str> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.or(Err("has an escape that is not UTF-8"))?.into())
}

fn address(text: &str, default_port: u16) -> Result<Address, &'static str> {
    if text.contains(',') {
        return Err("has several hosts, which needs redis+sentinel://");
    }
    match text.parse() {
        Ok(HostPort { host, port }) => Ok(Address {
            host: host.to_string().trim_matches(['[', ']']).into(),
            port: port.unwrap_or(default_port),
        }),
        Err(ParseError::InvalidPort) => Err("has a bad port"),
        Err(_) => Err("names no host"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentinel_url_gives_every_part() {
        let url = "rediss+sentinel://ada:p%2Fss@one:1,[::1],[::2]:3/main/4\
                   ?ca_file=/ca.pem&sentinel_password=other";
        let url = RedisUrl::parse(url).unwrap();
        let login = (url.login.username(), url.login.password(), url.login.db());
        assert_eq!(login, (Some("ada"), Some("p/ss"), 4));
        assert_eq!((url.tls, url.ca_file), (true, Some("/ca.pem".into())));
        let Servers::Sentinels(sentinels) = url.servers else {
            panic!("it names Sentinels");
        };
        let addresses: Vec<_> = (sentinels.addresses.iter().map(|a| (&*a.host, a.port))).collect();
        assert_eq!(addresses, [("one", 1), ("::1", 26379), ("::2", 3)]);
        assert_eq!(sentinels.master_name, "main");
        assert_eq!(sentinels.login.password(), Some("other"));
    }

    #[test]
    fn a_password_needs_tls_or_loopback() {
        for (url, exposed) in [
            ("redis://:word@redis.internal", true),
            ("redis+sentinel://one,two/main?sentinel_password=word", true),
            ("redis+sentinel://:word@one,two/main", true),
            ("redis://redis.internal", false),
            ("rediss://:word@redis.internal", false),
            ("redis://:word@[::1]", false),
            ("redis://:word@localhost", false),
            ("redis://:word@redis.internal?password_in_clear=true", false),
        ] {
            let parsed = RedisUrl::parse(url).unwrap();
            assert_eq!(parsed.exposes_a_password(), exposed, "{url}");
        }
    }

    #[test]
    fn a_bad_url_is_told_what_is_wrong() {
        for (url, problem) in [
            ("localhost:6379", "must start with"),
            ("redis://", "no host"),
            ("redis://host:70000", "bad port"),
            ("redis://one,two", "several hosts"),
            ("redis://host/main", "not a number"),
            ("redis://word@host", "no password"),
            ("redis://ada:12/34@host", "@ after its host"),
            ("redis://host?ca_file=ca.pem", "no TLS"),
            ("redis://host?password=word", "parameter other than"),
            ("redis+sentinel://one,two", "names no master"),
        ] {
            let error = RedisUrl::parse(url).err().unwrap();
            assert!(error.contains(problem), "{url}: {error}");
        }
    }
}
