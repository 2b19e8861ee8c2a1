//! What `dev` and an appmgr serve to browsers and operators.
//!
//! | port | serves |
//! |---|---|
//! | `--http` | Discovery, the game's pages and the admin API. `/console/` leads to the other port. |
//! | `--console-port` | The console and the admin API. A port of its own makes it another origin, out of reach of the game's scripts. |
//!
//! Both take HTTPS and plain HTTP. [`policy`] says which requests need HTTPS.

mod policy;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Context;
use axum::{Router, middleware::from_fn_with_state, response::Redirect, routing::get};
use clap::Args;
use evershard_cluster::{discovery, node::Node};
use evershard_coordinator::appmgr::Appmgr;
use evershard_transport::{
    Certificate, Identity, Origins, TlsAcceptor, host_port::Host, http_client::pinned_url,
};
use tokio::net::TcpListener;

pub(super) use self::policy::Policy;
use self::policy::Port;
use super::{
    certificate_files::CertificateFiles,
    data_folder::{CERTIFICATE_FILE, DataFolder},
    http::Http,
    http_connections,
    pages::Pages,
};

const USUAL_HTTP_PORT: u16 = 7450;
const USUAL_CONSOLE_PORT: u16 = 7440;

#[derive(Args, Clone)]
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

/// The certificate and the console's port, before anything is served.
pub(super) struct Site {
    pub identity: Arc<Identity>,
    /// The certificate's files, if it has any.
    files: Option<CertificateFiles>,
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
        let given = CertificateFiles::open(
            flags.http_cert,
            flags.http_key,
            "--http-cert and --http-key",
        )?;
        let (files, certificate) = given.unzip();
        let data = data.filter(|_| !http.address.ip().is_loopback());
        let certificate = certificate.map_or_else(|| self_signed(&http.host, data), Ok)?;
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

    /// Serves the console's port while `node` lives, and returns the routes for `--http`.
    pub fn serve(
        self,
        node: &Node,
        appmgr: &Appmgr,
        pages: Pages,
        origins: Origins,
        mut policy: Policy,
    ) -> Router {
        if let Some(files) = self.files {
            files.follow(node, self.identity.clone());
        }
        policy.console_port = self.console_address.map(|address| address.port());
        let policy = Arc::new(policy);
        let guard = |port| from_fn_with_state((policy.clone(), port), policy::apply);
        let to_console = get(async || Redirect::temporary("console/"));
        let console = (appmgr.http().route("/", to_console)).layer(guard(Port::Console));
        for listener in self.console {
            let tls = TlsAcceptor::new(self.identity.clone());
            node.spawn(http_connections::serve(
                listener,
                Some(tls),
                console.clone(),
            ));
        }
        let routes = discovery::share_with(origins, appmgr.http());
        pages.behind(routes).layer(guard(Port::Http))
    }
}

/// The certificate that `data` keeps, or else a new one for `host`.
fn self_signed(host: &Host, data: Option<&DataFolder>) -> anyhow::Result<Certificate> {
    let name = host.to_string().replace(['[', ']'], "");
    let generate = || Ok(Certificate::generate_pem(vec![name.clone()])?);
    let pem = data.map_or_else(generate, |data| data.secret(CERTIFICATE_FILE, generate))?;
    Certificate::from_pem(pem.as_bytes(), pem.as_bytes()).context(CERTIFICATE_FILE)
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
