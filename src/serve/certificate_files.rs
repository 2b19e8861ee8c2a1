//! A certificate from files, which are read again when they change.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail};
use evershard_cluster::node::Node;
use evershard_transport::{Certificate, Identity};
use tracing::{info, warn};

use super::file_watch::FileWatch;
use crate::cli::output::describe;

pub(super) struct CertificateFiles {
    chain: PathBuf,
    key: PathBuf,
    /// What the two held when they were last read, if they could be.
    contents: Option<[Vec<u8>; 2]>,
}

impl CertificateFiles {
    /// Reads the files that two flags name, unless neither is given. `flags` is for the error.
    pub fn open(
        chain: Option<PathBuf>,
        key: Option<PathBuf>,
        flags: &str,
    ) -> anyhow::Result<Option<(Self, Certificate)>> {
        let contents = None;
        let mut files = match (chain, key) {
            (Some(chain), Some(key)) => Self {
                chain,
                key,
                contents,
            },
            (None, None) => return Ok(None),
            _ => bail!("{flags} go together"),
        };
        let certificate = files.read_if_changed()?;
        Ok(certificate.map(|certificate| (files, certificate)))
    }

    /// Gives `identity` each new certificate, while `node` lives.
    pub fn follow(mut self, node: &Node, identity: Arc<Identity>) {
        let blocking = node.blocking;
        node.spawn(async move {
            loop {
                let watch = FileWatch::new([self.chain.clone(), self.key.clone()]);
                let read;
                (read, self) = blocking.run(move || (self.read_if_changed(), self)).await;
                match read {
                    Ok(Some(certificate)) => {
                        identity.replace(certificate).await;
                        info!(file = %self.chain.display(), "presenting a new certificate");
                    }
                    Ok(None) => {}
                    Err(error) => warn!(error = describe(&error), "keeping the old certificate"),
                }
                watch.changed().await;
            }
        });
    }

    fn read_if_changed(&mut self) -> anyhow::Result<Option<Certificate>> {
        let read = |path: &Path| std::fs::read(path).with_context(|| path.display().to_string());
        let before = self.contents.take();
        let contents = self.contents.insert([read(&self.chain)?, read(&self.key)?]);
        if before.as_ref() == Some(contents) {
            return Ok(None);
        }
        let certificate = Certificate::from_pem(&contents[0], &contents[1]);
        let names = || format!("{} and {}", self.chain.display(), self.key.display());
        certificate.map(Some).with_context(names)
    }
}
