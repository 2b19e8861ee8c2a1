use std::{
    fs::{self, File, OpenOptions, TryLockError},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use evershard_shared::node::Random;

/// Where `dev` keeps its database and its secrets. It serves one process at a time.
pub(super) struct DataFolder {
    path: PathBuf,
    /// The system releases it when the process ends, however that happens.
    _lock: File,
}

impl DataFolder {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let context = || format!("cannot use the data folder {}", path.display());
        fs::create_dir_all(path).with_context(context)?;
        let lock = File::create(path.join("lock")).with_context(context)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self {
                path: path.to_owned(),
                _lock: lock,
            }),
            Err(TryLockError::WouldBlock) => bail!(
                "another process is using the data folder {}; stop it, or use another folder",
                path.display()
            ),
            Err(TryLockError::Error(error)) => Err(error).with_context(context),
        }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// The secret in this file, which is made if it is missing. Only its owner can read it.
    pub fn secret(&self, name: &str) -> anyhow::Result<String> {
        let path = self.file(name);
        let kept = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            kept => kept.with_context(|| path.display().to_string())?,
        };
        if !kept.trim().is_empty() {
            return Ok(kept.trim().to_owned());
        }
        let secret = new_secret();
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let written = options
            .write(true)
            .create(true)
            .truncate(true)
            .open(&path)
            .and_then(|mut file| writeln!(file, "{secret}"));
        written.with_context(|| path.display().to_string())?;
        Ok(secret)
    }
}

pub(super) fn new_secret() -> String {
    hex::encode(Random::from_system().bytes::<32>())
}
