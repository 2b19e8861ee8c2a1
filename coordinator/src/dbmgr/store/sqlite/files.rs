//! The files of an SQLite database, which only their owner may read.

use std::{
    fs::{self, OpenOptions},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

/// What SQLite adds to a database's name for the files that it keeps beside it. They hold commits.
const LOGS: [&str; 2] = ["-wal", "-journal"];

/// The path with more at the end of its name.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Where a copy into a new file is written until it is whole.
pub fn draft(path: &Path) -> PathBuf {
    beside(path, ".partial")
}

/// A log with something in it, beside this path.
pub fn log_with_data(path: &Path) -> Option<PathBuf> {
    let has_data = |log: &PathBuf| fs::metadata(log).is_ok_and(|file| file.len() > 0);
    LOGS.map(|log| beside(path, log)).into_iter().find(has_data)
}

/// Makes an empty file if there is none. SQLite gives its logs the mode of this one.
pub fn create(path: &Path) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // An existing file is not opened: closing it would drop SQLite's locks on it.
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        created => created.map(drop),
    }
}

/// Takes away what others may do with a database and its logs.
#[cfg(unix)]
pub fn restrict(path: &Path) {
    use std::os::unix::fs::PermissionsExt;

    // The logs are beside the file that a link leads to.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    for suffix in LOGS.into_iter().chain(["", "-shm"]) {
        let path = beside(&path, suffix);
        let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file);
        if let Some(mode) = file.map(|file| file.permissions().mode())
            && mode & 0o077 != 0
            && let Err(error) = fs::set_permissions(&path, fs::Permissions::from_mode(mode & 0o700))
        {
            tracing::warn!(%error, "cannot keep other users out of {}", path.display());
        }
    }
}

/// Elsewhere a file has the access list of its folder.
#[cfg(not(unix))]
pub fn restrict(_: &Path) {}

/// Gives a finished draft its name, so that a power cut does not undo it.
pub fn publish_draft(path: &Path) -> io::Result<()> {
    fs::rename(draft(path), path)?;
    #[cfg(unix)]
    if let Some(folder) = path.canonicalize()?.parent() {
        fs::File::open(folder)?.sync_all()?;
    }
    Ok(())
}
