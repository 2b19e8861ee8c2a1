use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use evershard_protocol::names;

use super::AssetError;

const MAX_FILE_BYTES: u64 = 256 << 20;

/// A game's files: a folder, or bytes built into the binary. Cheap to clone.
///
/// Paths are relative to the top, with slashes or backslashes. They are the game's own and may lead
/// out of a folder with `..`, so never pass one that a client chose.
///
/// A path that names no file exactly may differ from one in letter case or Unicode form, so that
/// what loads on Windows or macOS also loads on Linux.
#[derive(Clone)]
pub struct Assets(Arc<Source>);

enum Source {
    Folder(PathBuf),
    Embedded(BTreeMap<String, Cow<'static, [u8]>>),
}

impl Assets {
    /// The files under a folder, read when asked for.
    pub fn folder(path: impl AsRef<Path>) -> Self {
        Self(Arc::new(Source::Folder(path.as_ref().to_owned())))
    }

    /// Files built into the binary, each with its relative path.
    pub fn embedded(files: impl IntoIterator<Item = (String, &'static [u8])>) -> Self {
        Self::in_memory(files)
    }

    /// Files that are in no folder, each with its relative path.
    pub fn in_memory(
        files: impl IntoIterator<Item = (String, impl Into<Cow<'static, [u8]>>)>,
    ) -> Self {
        let files = files
            .into_iter()
            .map(|(path, bytes)| (normalise(&path), bytes.into()));
        Self(Arc::new(Source::Embedded(files.collect())))
    }

    /// The folder, unless the files are embedded.
    pub fn root(&self) -> Option<&Path> {
        match &*self.0 {
            Source::Folder(root) => Some(root),
            Source::Embedded(_) => None,
        }
    }

    /// Where a file or folder is on disk, or would be. `None` if the files are embedded.
    pub fn locate(&self, relative_path: &str) -> Option<PathBuf> {
        locate(self.root()?, &normalise(relative_path)).ok()
    }

    /// A file's bytes.
    pub fn read(&self, relative_path: &str) -> Result<Cow<'static, [u8]>, AssetError> {
        let file = normalise(relative_path);
        match &*self.0 {
            Source::Embedded(files) => {
                let found = match files.get(&file) {
                    Some(bytes) => Some(bytes),
                    None => lookalike(&file, files.keys().cloned())?.map(|path| &files[&path]),
                };
                found.cloned().ok_or(AssetError::Missing { file })
            }
            Source::Folder(root) => {
                let path = locate(root, &file)?;
                read_file(&path).map(Cow::Owned).map_err(|error| {
                    let file = path.display().to_string();
                    match error.kind() {
                        io::ErrorKind::NotFound => AssetError::Missing { file },
                        _ => AssetError::file(&file, error),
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
            Source::Embedded(files) => {
                let depth = prefix.matches('/').count();
                let within = files.keys().filter_map(|path| {
                    let rest = path.splitn(depth + 1, '/').nth(depth)?;
                    let folder = &path[..path.len() - rest.len()];
                    (names::key(folder) == names::key(&prefix)).then(|| format!("{prefix}{rest}"))
                });
                within.collect()
            }
            Source::Folder(root) => {
                let mut paths = Vec::new();
                if let Ok(folder) = locate(root, &prefix) {
                    list_folder(&folder, &prefix, &mut paths);
                }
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

/// Where `file` is under `root`, or else where it would be.
fn locate(root: &Path, file: &str) -> Result<PathBuf, AssetError> {
    let exact = root.join(file);
    if exact.exists() {
        return Ok(exact);
    }
    let mut path = root.to_owned();
    for part in Path::new(file) {
        if path.join(part).exists() {
            path.push(part);
            continue;
        }
        let entries = fs::read_dir(&path).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        match lookalike(&part.to_string_lossy(), names)? {
            Some(name) => path.push(name),
            None => return Ok(exact),
        }
    }
    Ok(path)
}

/// The one of `names` that differs from `wanted` only in letter case or Unicode form.
fn lookalike(
    wanted: &str,
    names: impl Iterator<Item = String>,
) -> Result<Option<String>, AssetError> {
    let key = names::key(wanted);
    let mut alike: Vec<String> = names.filter(|name| names::key(name) == key).collect();
    if alike.len() < 2 {
        return Ok(alike.pop());
    }
    alike.sort();
    let reason = format!("it is ambiguous: it could be {}", alike.join(" or "));
    Err(AssetError::file(wanted, reason))
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        let reason = format!("larger than {} MiB", MAX_FILE_BYTES >> 20);
        return Err(io::Error::other(reason));
    }
    fs::read(path)
}

/// Links to folders are not followed, since they can form a loop.
fn list_folder(folder: &Path, prefix: &str, paths: &mut Vec<String>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            list_folder(&entry.path(), &format!("{path}/"), paths);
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
