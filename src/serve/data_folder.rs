use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};

pub(crate) const DATABASE_FILE: &str = "evershard.db";
pub(super) const ADMIN_TOKEN_FILE: &str = "admin-token";
pub(super) const CLUSTER_SECRET_FILE: &str = "cluster-secret";
pub(super) const CERTIFICATE_FILE: &str = "https.pem";
pub(super) const SCRIPTS_FILE: &str = "script-files.json";
pub(super) const SUCCESSORS_FILE: &str = "successors";
const LOCK_FILE: &str = "lock";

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
        let lock = create_private(&path.join(LOCK_FILE)).with_context(context)?;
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

    /// The secret in this file. If there is none yet, `make` gives one to keep there.
    pub fn secret(
        &self,
        name: &str,
        make: impl FnOnce() -> anyhow::Result<String>,
    ) -> anyhow::Result<String> {
        let path = self.file(name);
        let context = || path.display().to_string();
        let mut secret = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            kept => kept.with_context(context)?,
        };
        if secret.trim().is_empty() {
            secret = make()? + "\n";
            write_private(&path, secret.as_bytes()).with_context(context)?;
        }
        Ok(secret.trim().to_owned())
    }
}

/// Replaces a file in one step, so that a crash or a full disk leaves the old one whole.
pub(super) fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = create_private(&draft)?;
    file.write_all(contents)?;
    file.sync_all()?;
    fs::rename(draft, path)
}

/// An empty file that only its owner can read.
fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}

/// Makes our files private to their owner. The folder is made private too, unless it has other
/// uses, as a home folder or `/tmp` has.
#[cfg(unix)]
fn restrict(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    const FILES: [&str; 6] = [
        SUCCESSORS_FILE,
        LOCK_FILE,
        ADMIN_TOKEN_FILE,
        CLUSTER_SECRET_FILE,
        CERTIFICATE_FILE,
        SCRIPTS_FILE,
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
        // The database has logs beside it, and a crash may leave a file's draft.
        let is_same_stem = |ours: &&str| ours.split('.').next() == name.split('.').next();
        let is_ours = name.starts_with(DATABASE_FILE) || FILES.iter().any(is_same_stem);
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
