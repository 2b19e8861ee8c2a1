use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use evershard_protocol::Random;

/// Where `dev` keeps its database and its secrets, for their owner only. It serves one process at
/// a time.
pub(crate) struct DataFolder {
    path: PathBuf,
    /// The system releases it when the process ends, however that happens.
    _lock: File,
}

impl DataFolder {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let context = || format!("cannot use the data folder {}", path.display());
        if path.is_file() {
            bail!(
                "{}: it is a file; `store copy FILE FOLDER` makes a data folder of a backup",
                context()
            );
        }
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(path).with_context(context)?;
        let lock = create_private(&path.join("lock")).with_context(context)?;
        #[cfg(unix)]
        if let Err(error) = restrict(path) {
            tracing::warn!(%error, "cannot keep other users out of {}", path.display());
        }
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
        let written = create_private(&path).and_then(|mut file| writeln!(file, "{secret}"));
        written.with_context(|| path.display().to_string())?;
        Ok(secret)
    }
}

/// An empty file that only its owner can read.
pub(super) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}

/// Takes away what others may do with our files, and with the folder unless it has other uses, as
/// a home folder or `/tmp` has.
#[cfg(unix)]
fn restrict(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    /// Up to the first dot, so that a database's logs and a file's draft count.
    const NAMES: [&str; 5] = [
        "lock",
        "admin-token",
        "cluster-secret",
        "https",
        "script-files",
    ];
    const STICKY: u32 = 0o1000;
    let mode = |path: &Path| fs::metadata(path).map(|it| it.permissions().mode());
    let keep_to_owner = |path: &Path| match mode(path)? {
        mode if mode & 0o077 == 0 => Ok(()),
        mode => fs::set_permissions(path, fs::Permissions::from_mode(mode & !0o077)),
    };
    let mut has_other_uses = mode(folder)? & STICKY != 0;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_ours = name.starts_with(super::standalone::DATABASE_FILE)
            || NAMES.contains(&name.split('.').next().unwrap_or_default());
        match is_ours && entry.file_type()?.is_file() {
            true => keep_to_owner(&entry.path())?,
            false => has_other_uses = true,
        }
    }
    if has_other_uses {
        Ok(())
    } else {
        keep_to_owner(folder)
    }
}

pub(super) fn new_secret() -> String {
    hex::encode(Random::from_system().bytes::<32>())
}
