//! A certificate from files, which are read again while the server runs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use clap::Args;
use evershard_cluster::node::Node;
use evershard_transport::{Certificate, Identity, Server};
use tokio::time::sleep;
use tracing::{info, warn};

use super::browsers::renew_certificates;
use crate::cli::output::describe;

const POLL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub(super) struct CertificateFlags {
    /// The certificate chain, in PEM; reloaded when it changes [default: self-signed ones, renewed
    /// every six days]
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

pub(super) struct Files {
    chain: PathBuf,
    key: PathBuf,
    /// What they held when they were last parsed.
    judged: Contents,
}

/// What the two files hold, or why they cannot be read. Contents are compared, since neither
/// times nor sizes tell of every way to replace a file.
type Contents = Result<(Vec<u8>, Vec<u8>), String>;

impl CertificateFlags {
    /// Has `server` follow the files, or if none were given make its own certificates, while
    /// `node` lives.
    pub fn apply(self, node: &Node, server: &Server) -> anyhow::Result<()> {
        let (files, certificate) = match (self.cert, self.key) {
            (Some(chain), Some(key)) => Files::open(chain, key)?,
            (None, None) => return renew_certificates(node, server),
            _ => anyhow::bail!("--cert and --key go together"),
        };
        server.identity().set(certificate);
        files.follow(node, server.identity());
        Ok(())
    }
}

impl Files {
    pub fn open(chain: PathBuf, key: PathBuf) -> anyhow::Result<(Self, Certificate)> {
        let judged = read(&chain, &key);
        let files = Self { chain, key, judged };
        let certificate = files.parse()?;
        Ok((files, certificate))
    }

    /// Gives `identity` each new certificate, while `node` lives.
    pub fn follow(self, node: &Node, identity: Arc<Identity>) {
        node.spawn(self.watch(node.clone(), identity));
    }

    async fn watch(mut self, node: Node, identity: Arc<Identity>) {
        let mut previous = self.judged.clone();
        loop {
            sleep(POLL).await;
            let (chain, key) = (self.chain.clone(), self.key.clone());
            let contents = node.blocking.run(move || read(&chain, &key)).await;
            // The two are not written at one instant, so they have to stand still first.
            let is_still = std::mem::replace(&mut previous, contents.clone()) == contents;
            if !is_still || contents == self.judged {
                continue;
            }
            self.judged = contents;
            match self.parse() {
                Ok(certificate) => {
                    identity.replace(certificate).await;
                    info!(file = %self.chain.display(), "presenting a new certificate");
                }
                Err(error) => warn!(error = describe(&error), "keeping the old certificate"),
            }
        }
    }

    fn parse(&self) -> anyhow::Result<Certificate> {
        let (chain, key) = self.judged.clone().map_err(anyhow::Error::msg)?;
        Certificate::from_pem(&chain, &key)
            .with_context(|| format!("{} and {}", self.chain.display(), self.key.display()))
    }
}

fn read(chain: &Path, key: &Path) -> Contents {
    let read =
        |path: &Path| std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()));
    Ok((read(chain)?, read(key)?))
}
