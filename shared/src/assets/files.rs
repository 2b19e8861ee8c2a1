use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::AssetError;

const MAX_FILE_BYTES: u64 = 256 << 20;

/// A game's files: a folder, or bytes built into the binary. Cheap to clone.
///
/// Paths are relative to the top, with slashes or backslashes. They are the game's own and may lead
/// out of a folder with `..`, so never pass one that a client chose.
#[derive(Clone)]
pub struct Assets(Arc<Source>);

enum Source {
    Folder(PathBuf),
    Embedded(BTreeMap<String, &'static [u8]>),
}

impl Assets {
    /// The files under a folder, read when asked for.
    pub fn folder(path: impl AsRef<Path>) -> Self {
        Self(Arc::new(Source::Folder(path.as_ref().to_owned())))
    }

    /// Files built into the binary, each with its relative path.
    pub fn embedded(files: impl IntoIterator<Item = (String, &'static [u8])>) -> Self {
        let files = files
            .into_iter()
            .map(|(path, bytes)| (normalise(&path), bytes));
        Self(Arc::new(Source::Embedded(files.collect())))
    }

    /// The folder, unless the files are embedded.
    pub fn root(&self) -> Option<&Path> {
        match &*self.0 {
            Source::Folder(root) => Some(root),
            Source::Embedded(_) => None,
        }
    }

    /// A file's bytes.
    pub fn read(&self, relative_path: &str) -> Result<Cow<'static, [u8]>, AssetError> {
        let file = normalise(relative_path);
        match &*self.0 {
            Source::Embedded(files) => match files.get(&file) {
                Some(bytes) => Ok(Cow::Borrowed(bytes)),
                None => Err(AssetError::Missing { file }),
            },
            Source::Folder(root) => {
                let path = root.join(file);
                read_file(&path).map(Cow::Owned).map_err(|error| {
                    let file = path.display().to_string();
                    match error.kind() {
                        io::ErrorKind::NotFound => AssetError::Missing { file },
                        _ => AssetError::File {
                            file,
                            reason: error.to_string(),
                        },
                    }
                })
            }
        }
    }

    /// The files at any depth under `subfolder`, sorted, as paths that [`Assets::read`] takes. Empty
    /// if there is no such folder.
    pub fn list(&self, subfolder: &str) -> Vec<String> {
        let mut prefix = normalise(subfolder);
        if !prefix.is_empty() {
            prefix.push('/');
        }
        match &*self.0 {
            Source::Embedded(files) => files
                .keys()
                .filter(|path| path.starts_with(&prefix))
                .cloned()
                .collect(),
            Source::Folder(root) => {
                let mut paths = Vec::new();
                list_folder(root, &prefix, &mut paths);
                paths.sort();
                paths
            }
        }
    }
}

impl fmt::Debug for Assets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Source::Folder(root) => write!(f, "Assets({})", root.display()),
            Source::Embedded(files) => write!(f, "Assets({} embedded files)", files.len()),
        }
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "larger than {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    fs::read(path)
}

/// Links to folders are not followed, since they can form a loop.
fn list_folder(root: &Path, prefix: &str, paths: &mut Vec<String>) {
    for entry in fs::read_dir(root.join(prefix))
        .into_iter()
        .flatten()
        .flatten()
    {
        let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            list_folder(root, &format!("{path}/"), paths);
        } else if entry.path().is_file() {
            paths.push(path);
        }
    }
}

/// The path with slashes only, and `.` and `..` resolved.
pub(super) fn normalise(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|&last| last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let top = if path.starts_with('/') { "/" } else { "" };
    format!("{top}{}", parts.join("/"))
}
