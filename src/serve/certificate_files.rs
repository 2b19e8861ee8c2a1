//! A gateway's certificate from files, which are read again while it runs.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use clap::Args;
use evershard_shared::{
    node::Node,
    quic::{Certificate, Identity, Server},
};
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

#[derive(Clone)]
struct Files {
    chain: PathBuf,
    key: PathBuf,
}

/// What the two files hold, or why they cannot be read. Contents are compared, since neither
/// times nor sizes tell of every way to replace a file.
type Contents = Result<(Vec<u8>, Vec<u8>), String>;

impl CertificateFlags {
    /// Has `server` follow the files, or if none were given make its own certificates, while
    /// `node` lives.
    pub fn apply(self, node: &Node, server: &Server) -> anyhow::Result<()> {
        let files = match (self.cert, self.key) {
            (Some(chain), Some(key)) => Files { chain, key },
            (None, None) => return renew_certificates(node, server),
            _ => anyhow::bail!("--cert and --key go together"),
        };
        let (contents, identity) = (files.read(), server.identity());
        identity.set(files.parse(&contents)?);
        node.spawn(files.follow(node.clone(), identity, contents));
        Ok(())
    }
}

impl Files {
    async fn follow(self, node: Node, identity: Arc<Identity>, mut judged: Contents) {
        let mut previous = judged.clone();
        loop {
            sleep(POLL).await;
            let files = self.clone();
            let contents = node.blocking.run(move || files.read()).await;
            // The two are not written at one instant, so they have to stand still first.
            let is_still = std::mem::replace(&mut previous, contents.clone()) == contents;
            if !is_still || contents == judged {
                continue;
            }
            judged = contents;
            match self.parse(&judged) {
                Ok(certificate) => {
                    identity.replace(certificate).await;
                    info!(file = %self.chain.display(), "presenting a new certificate");
                }
                Err(error) => warn!(error = describe(&error), "keeping the old certificate"),
            }
        }
    }

    fn read(&self) -> Contents {
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))
        };
        Ok((read(&self.chain)?, read(&self.key)?))
    }

    fn parse(&self, contents: &Contents) -> anyhow::Result<Certificate> {
        let (chain, key) = contents.clone().map_err(anyhow::Error::msg)?;
        Certificate::from_pem(&chain, &key)
            .with_context(|| format!("{} and {}", self.chain.display(), self.key.display()))
    }
}
