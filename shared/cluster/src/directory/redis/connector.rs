//! Finds the server that takes writes: the URL's own, or the master that the Sentinels name.

use std::{collections::BTreeMap, path::Path};

use evershard_transport::{crypto_provider, http_client::is_loopback};
use futures_util::future::join_all;
use redis::{
    Client, ConnectionAddr, ErrorKind, IntoConnectionInfo, RedisConnectionInfo, RedisError,
    RedisResult, TlsCertificates, TlsMode,
    io::tcp::TcpSettings,
    pipe,
    sentinel::{SentinelClient, SentinelClientBuilder, SentinelServerType},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::url::{Address, RedisUrl, RedisUrlError, Sentinels, Servers};
use crate::directory::{DirectoryError, Result};

pub struct Connector {
    url: RedisUrl,
    authorities: Option<TlsCertificates>,
    /// It keeps its connections to the Sentinels.
    sentinel_client: Option<SentinelClient>,
}

impl Connector {
    pub fn new(url: &str) -> std::result::Result<Self, RedisUrlError> {
        let url = RedisUrl::parse(url).map_err(RedisUrlError::Malformed)?;
        if url.exposes_a_password() {
            return Err(RedisUrlError::PasswordInClear);
        }
        if url.tls {
            // The redis crate uses the process's provider, and panics if none is the clear choice.
            let _ = (*crypto_provider()).clone().install_default();
        }
        Ok(Self {
            authorities: url.ca_file.as_deref().map(read_authorities).transpose()?,
            url,
            sentinel_client: None,
        })
    }

    pub async fn master(&mut self) -> Result<Client> {
        let sentinels = match &self.url.servers {
            Servers::Sentinels(sentinels) => sentinels,
            Servers::One(server) => {
                return (self.client(server, &self.url.login)).map_err(|it| failure("Redis", it));
            }
        };
        let failed = |it| failure(&format!("the Sentinels of {:?}", sentinels.master_name), it);
        let client = match self.sentinel_client.take() {
            _ if self.url.needs_loopback(&self.url.login) => {
                self.sentinel_client(sentinels, self.checked(sentinels).await?)
            }
            Some(client) => Ok(client),
            None => self.sentinel_client(sentinels, sentinels.addresses.iter().collect()),
        };
        let client = self.sentinel_client.insert(client.map_err(failed)?);
        client.async_get_client().await.map_err(failed)
    }

    /// The Sentinels that are known to name only servers on loopback. The redis crate logs in to
    /// whichever server one names, to ask its role.
    async fn checked<'a>(&self, sentinels: &'a Sentinels) -> Result<Vec<&'a Address>> {
        let answers = (sentinels.addresses.iter()).map(|it| self.hosts(sentinels, it));
        let (mut checked, mut problem) = (Vec::new(), None);
        for (sentinel, hosts) in sentinels.addresses.iter().zip(join_all(answers).await) {
            match hosts.map(|hosts| hosts.into_iter().find(|host| !is_loopback(host))) {
                Ok(None) => checked.push(sentinel),
                Ok(Some(host)) => {
                    let why = RedisUrlError::PasswordInClear;
                    return Err(DirectoryError::Unavailable(format!("{host}: {why}")));
                }
                Err(error) => {
                    let asked = format!("the Sentinel at {}", address(&self.url, sentinel));
                    problem = Some(failure(&asked, error));
                }
            }
        }
        problem
            .filter(|_| checked.is_empty())
            .map_or(Ok(checked), Err)
    }

    /// The master's host, and those of the replicas, one of which may be the master a moment later.
    async fn hosts(&self, sentinels: &Sentinels, asked: &Address) -> RedisResult<Vec<String>> {
        type Server = BTreeMap<String, String>;
        let client = self.client(asked, &sentinels.login)?;
        let (mut connection, mut questions) =
            (client.get_multiplexed_async_connection().await?, pipe());
        for about in ["MASTER", "SLAVES"] {
            (questions.cmd("SENTINEL").arg(about)).arg(&sentinels.master_name);
        }
        let (master, replicas): (Server, Vec<Server>) =
            questions.query_async(&mut connection).await?;
        let servers = [master].into_iter().chain(replicas);
        Ok(servers.filter_map(|mut it| it.remove("ip")).collect())
    }

    fn sentinel_client(
        &self,
        sentinels: &Sentinels,
        asked: Vec<&Address>,
    ) -> RedisResult<SentinelClient> {
        let (url, name) = (&self.url, &sentinels.master_name);
        let asked = asked.into_iter().map(|it| address(url, it));
        let mut builder = SentinelClientBuilder::new(asked, name, SentinelServerType::Master)?
            .set_client_to_redis_db(url.login.db())
            .set_client_to_redis_tcp_settings(TcpSettings::default().set_nodelay(true));
        if let Some(user) = url.login.username() {
            builder = builder.set_client_to_redis_username(user);
        }
        if let Some(password) = url.login.password() {
            builder = builder.set_client_to_redis_password(password);
        }
        if let Some(user) = sentinels.login.username() {
            builder = builder.set_client_to_sentinel_username(user);
        }
        if let Some(password) = sentinels.login.password() {
            builder = builder.set_client_to_sentinel_password(password);
        }
        if url.tls {
            builder = builder.set_client_to_redis_tls_mode(TlsMode::Secure);
        }
        if let Some(authorities) = &self.authorities {
            builder = (builder.set_client_to_redis_certificates(authorities.clone()))
                .set_client_to_sentinel_certificates(authorities.clone());
        }
        builder.build()
    }

    fn client(&self, server: &Address, login: &RedisConnectionInfo) -> RedisResult<Client> {
        let server = (address(&self.url, server).into_connection_info()?)
            .set_redis_settings(login.clone())
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        match self.authorities.clone() {
            None => Client::open(server),
            Some(authorities) => Client::build_with_tls(server, authorities),
        }
    }
}

fn address(url: &RedisUrl, server: &Address) -> ConnectionAddr {
    let Address { host, port } = server.clone();
    match url.tls {
        false => ConnectionAddr::Tcp(host, port),
        true => ConnectionAddr::TcpTls {
            host,
            port,
            insecure: false,
            tls_params: None,
        },
    }
}

fn read_authorities(path: &Path) -> std::result::Result<TlsCertificates, RedisUrlError> {
    let unusable = |reason: String| RedisUrlError::CaFile(path.to_owned(), reason);
    let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    match CertificateDer::from_pem_slice(&pem) {
        Ok(_) => Ok(TlsCertificates {
            client_tls: None,
            root_cert: Some(pem),
        }),
        Err(_) => Err(unusable("it holds no PEM certificate".into())),
    }
}

pub fn failure(server: &str, error: RedisError) -> DirectoryError {
    let detail = format!("{server}: {error}");
    if error.kind() == ErrorKind::AuthenticationFailed {
        return DirectoryError::Refused(detail);
    }
    let errors = error.into_server_errors().unwrap_or_default();
    match errors.first().map(|(_, error)| error.code()) {
        // These pass with a restart or a failover.
        None | Some("LOADING" | "READONLY" | "MASTERDOWN") => DirectoryError::Unavailable(detail),
        Some("OOM") => DirectoryError::Full(detail),
        Some(_) => DirectoryError::Refused(detail),
    }
}
