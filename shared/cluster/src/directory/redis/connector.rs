//! Finds the server that takes writes, and connects to it.
//!
//! It asks the Sentinels itself. The redis crate's Sentinel client sends the password to whatever
//! address they name, before that can be checked, and needs `ROLE`, which the manual's ACL lacks.

use std::{path::Path, time::Duration};

use evershard_transport::crypto_provider;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo,
    RedisResult, TlsCertificates, aio::MultiplexedConnection, cmd, io::tcp::TcpSettings,
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::url::{Address, RedisUrl, RedisUrlError, Sentinels, Servers};
use crate::directory::{DirectoryError, Result};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const REPLY_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Connector {
    url: RedisUrl,
    authorities: Option<Vec<u8>>,
    /// The Sentinel to ask. It is kept while it helps, so that two that disagree cause no flapping.
    sentinel_index: usize,
    sentinel: Option<MultiplexedConnection>,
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
            sentinel_index: 0,
            sentinel: None,
        })
    }

    /// The master's address: the URL's own, or what one Sentinel says.
    pub async fn master(&mut self) -> Result<Address> {
        let kept = self.sentinel.take();
        let sentinels = match &self.url.servers {
            Servers::One(address) => return Ok(address.clone()),
            Servers::Sentinels(sentinels) => sentinels,
        };
        let asked = &sentinels.addresses[self.sentinel_index % sentinels.addresses.len()];
        let problem = match self.ask(sentinels, asked, kept).await {
            Ok((connection, Some((host, port)))) => {
                self.sentinel = Some(connection);
                let master = Address { host, port };
                if self.url.exposes(&self.url.login, &master) {
                    let why = RedisUrlError::PasswordInClear;
                    return Err(DirectoryError::Unavailable(format!("{master}: {why}")));
                }
                return Ok(master);
            }
            Ok((_, None)) => format!("it knows no master named {:?}", sentinels.master_name),
            Err(error) => error.to_string(),
        };
        let error = DirectoryError::Unavailable(format!("the Sentinel at {asked}: {problem}"));
        self.try_next_sentinel();
        Err(error)
    }

    /// Makes the next question go to the next Sentinel.
    pub fn try_next_sentinel(&mut self) {
        self.sentinel_index = self.sentinel_index.wrapping_add(1);
        self.sentinel = None;
    }

    pub async fn connect(&self, master: &Address) -> RedisResult<MultiplexedConnection> {
        self.open(master, &self.url.login).await
    }

    async fn ask(
        &self,
        sentinels: &Sentinels,
        address: &Address,
        kept: Option<MultiplexedConnection>,
    ) -> RedisResult<(MultiplexedConnection, Option<(String, u16)>)> {
        let mut connection = match kept {
            Some(connection) => connection,
            None => self.open(address, &sentinels.login).await?,
        };
        let master = cmd("SENTINEL")
            .arg("GET-MASTER-ADDR-BY-NAME")
            .arg(&sentinels.master_name)
            .query_async(&mut connection)
            .await?;
        Ok((connection, master))
    }

    async fn open(
        &self,
        address: &Address,
        login: &RedisConnectionInfo,
    ) -> RedisResult<MultiplexedConnection> {
        let Address { host, port } = address.clone();
        let address = match self.url.tls {
            false => ConnectionAddr::Tcp(host, port),
            true => ConnectionAddr::TcpTls {
                host,
                port,
                insecure: false,
                tls_params: None,
            },
        };
        let server = (address.into_connection_info()?)
            .set_redis_settings(login.clone())
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = match self.authorities.clone() {
            None => Client::open(server)?,
            root_cert => {
                let certificates = TlsCertificates {
                    client_tls: None,
                    root_cert,
                };
                Client::build_with_tls(server, certificates)?
            }
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(REPLY_TIMEOUT));
        client
            .get_multiplexed_async_connection_with_config(&config)
            .await
    }
}

fn read_authorities(path: &Path) -> std::result::Result<Vec<u8>, RedisUrlError> {
    let unusable = |reason: String| RedisUrlError::CaFile(path.to_owned(), reason);
    let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    match CertificateDer::from_pem_slice(&pem) {
        Ok(_) => Ok(pem),
        Err(_) => Err(unusable("it holds no PEM certificate".into())),
    }
}
