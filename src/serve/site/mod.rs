//! What `dev` and an appmgr serve to browsers and operators.
//!
//! | port | serves |
//! |---|---|
//! | `--http` | Discovery, the game's pages and the admin API. `/console/` leads to the other port. |
//! | `--console-port` | The console and the admin API. A port of its own makes it another origin, out of reach of the game's scripts. |
//!
//! Both take HTTPS and plain HTTP. [`policy`] says what may be asked in plain.

mod certificate;
mod policy;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Context;
use axum::{Router, middleware::from_fn_with_state, response::Redirect, routing::get};
use clap::Args;
use evershard_cluster::node::Node;
use evershard_transport::{AddressLimits, Identity, TlsAcceptor, http_client::pinned_url};
use tokio::net::TcpListener;

use self::policy::{Policy, Port};
use super::{certificate_files::Files, data_folder::DataFolder, http::Http, http_connections};

const USUAL_HTTP_PORT: u16 = 7450;
const USUAL_CONSOLE_PORT: u16 = 7440;

#[derive(Args, Clone, Debug, Default)]
pub(super) struct SiteFlags {
    /// The console's TCP port, on loopback and at the address of --http [default: 7440 if that is
    /// free and --http has port 7450, else a free one]
    #[arg(long, value_name = "PORT")]
    console_port: Option<u16>,
    /// The certificate chain for HTTPS at --http and the console, in PEM; reloaded when it changes
    /// [default: a self-signed one]
    #[arg(long, value_name = "FILE")]
    http_cert: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE")]
    http_key: Option<PathBuf>,
}

/// Who is in front of a [`Site`].
pub(super) struct Front {
    /// For its trusted proxies.
    pub addresses: AddressLimits,
    /// The host names that are the console's alone.
    pub console_hosts: Vec<String>,
    /// Whether a browser that asks for a page in plain across a network is sent to HTTPS.
    pub upgrades_pages: bool,
}

/// The certificate and the console's port, before anything is served.
pub(super) struct Site {
    identity: Arc<Identity>,
    /// The certificate's files, if it has any.
    files: Option<Files>,
    https_url: String,
    /// The first is on loopback, or on every address. A build without the console has none.
    console: Vec<TcpListener>,
    console_address: Option<SocketAddr>,
}

impl Site {
    /// Has `http` take HTTPS too. A self-signed certificate is kept in `data`, so that a browser
    /// is asked about it only once.
    pub async fn bind(
        flags: SiteFlags,
        http: &mut Http,
        data: Option<&DataFolder>,
    ) -> anyhow::Result<Self> {
        let https_url = http.url.replacen("http", "https", 1);
        let (certificate, files) = match (flags.http_cert, flags.http_key) {
            (Some(chain), Some(key)) => {
                let (files, certificate) = Files::open(chain, key)?;
                (certificate, Some(files))
            }
            (None, None) => {
                let data = data.filter(|_| !http.address.ip().is_loopback());
                (certificate::self_signed(&https_url, data)?, None)
            }
            _ => anyhow::bail!("--http-cert and --http-key go together"),
        };
        let identity = Identity::new(certificate);
        http.tls = Some(TlsAcceptor::new(identity.clone()));
        let console = match cfg!(feature = "web") {
            true => bind_console(http.address, flags.console_port).await?,
            false => Vec::new(),
        };
        Ok(Self {
            identity,
            files,
            https_url,
            console_address: console.first().map(TcpListener::local_addr).transpose()?,
            console,
        })
    }

    pub fn identity(&self) -> Arc<Identity> {
        self.identity.clone()
    }

    /// For `ctl` and native clients: with the certificate's fingerprint, unless an authority
    /// vouches for it.
    pub fn https_url(&self) -> String {
        match self.identity.pins().first() {
            Some(hash) => pinned_url(&self.https_url, hash),
            None => self.https_url.clone(),
        }
    }

    /// For a browser on this machine.
    pub fn console_url(&self) -> Option<String> {
        let mut address = self.console_address?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Some(format!("http://{address}/console/"))
    }

    /// Serves the console's port from `appmgr`, and returns `routes` as `--http` must serve them.
    pub fn serve(self, node: &Node, front: Front, appmgr: Router, routes: Router) -> Router {
        if let Some(files) = self.files {
            files.follow(node, self.identity.clone());
        }
        let console_port = self.console_address.map(|address| address.port());
        let policy = Arc::new(Policy {
            front,
            console_port,
        });
        let guarded = |routes: Router, port| {
            routes.layer(from_fn_with_state((policy.clone(), port), policy::apply))
        };
        let console = appmgr.route("/", get(async || Redirect::temporary("console/")));
        let (console, tls) = (
            guarded(console, Port::Console),
            TlsAcceptor::new(self.identity),
        );
        for listener in self.console {
            node.spawn(http_connections::serve(
                listener,
                Some(tls.clone()),
                console.clone(),
            ));
        }
        guarded(routes, Port::Http)
    }
}

async fn bind_console(http: SocketAddr, port: Option<u16>) -> anyhow::Result<Vec<TcpListener>> {
    let ip = http.ip();
    if port.is_none()
        && http.port() == USUAL_HTTP_PORT
        && let Ok(listeners) = bind_with_loopback(ip, USUAL_CONSOLE_PORT).await
    {
        return Ok(listeners);
    }
    let bound = bind_with_loopback(ip, port.unwrap_or(0)).await;
    bound.context("cannot serve the console (see --console-port)")
}

async fn bind_with_loopback(ip: IpAddr, port: u16) -> std::io::Result<Vec<TcpListener>> {
    if ip.is_loopback() || ip.is_unspecified() {
        return Ok(vec![TcpListener::bind((ip, port)).await?]);
    }
    let loopback = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let network = TcpListener::bind((ip, loopback.local_addr()?.port())).await?;
    Ok(vec![loopback, network])
}
