//! Writes a client over an earlier one, and touches no other file.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind},
    path::{Component, Path},
};

use crate::Error;

/// Texts by their paths, which have `/` between folders.
pub type Files = BTreeMap<String, String>;

/// Lists the files that were written, a line each.
const MANIFEST: &str = ".evershard-sdk";

pub fn write(dir: &Path, files: &Files) -> Result<(), Error> {
    let manifest = dir.join(MANIFEST);
    let listed = unless_missing(fs::read_to_string(&manifest), &manifest)?.unwrap_or_default();
    let (kept, stale): (Vec<_>, Vec<_>) = listed.lines().partition(|it| files.contains_key(*it));
    // The two clients have few files in common.
    let is_ours = kept.len() > stale.len();
    let mut entries = unless_missing(fs::read_dir(dir), dir)?
        .into_iter()
        .flatten();
    if !is_ours && entries.any(|entry| entry.is_ok_and(|it| it.file_name() != ".git")) {
        return Err(Error::NotEmpty(dir.to_owned()));
    }
    let is_inside = |path: &&Path| {
        path.components()
            .all(|it| matches!(it, Component::Normal(_)))
    };
    for path in stale.into_iter().map(Path::new).filter(is_inside) {
        unless_missing(fs::remove_file(dir.join(path)), path)?;
    }
    // First, so that a write which fails half way can be repeated.
    write_file(
        &manifest,
        &String::from_iter(files.keys().map(|it| format!("{it}\n"))),
    )?;
    (files.iter()).try_for_each(|(path, text)| write_file(&dir.join(path), text))
}

/// Leaves a file that is the same alone, so that an engine does not compile it again.
fn write_file(path: &Path, text: &str) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes()) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().expect("it is in the client's folder"))
        .and_then(|()| fs::write(path, text))
        .map_err(|error| Error::Io(path.to_owned(), error))
}

fn unless_missing<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => (result.map(Some)).map_err(|error| Error::Io(path.to_owned(), error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(paths: &[&str], text: &str) -> Files {
        paths.iter().map(|&it| (it.into(), text.into())).collect()
    }

    #[test]
    fn writing_again_replaces_its_own_files_and_no_others() {
        let dir = tempfile::tempdir().unwrap();
        let read = |path| fs::read_to_string(dir.path().join(path)).ok();
        write(dir.path(), &files(&["a", "b/c", "b/old"], "1")).unwrap();
        fs::write(dir.path().join("b/mine"), "mine").unwrap();
        write(dir.path(), &files(&["a", "b/c", "new"], "2")).unwrap();
        let expected = [Some("2"), None, Some("mine"), Some("2")].map(|it| it.map(String::from));
        assert_eq!(["b/c", "b/old", "b/mine", "new"].map(read), expected);

        let another_client = write(dir.path(), &files(&["a", "x", "y"], "3"));
        let someone_elses = write(&dir.path().join("b"), &files(&["mine"], "3"));
        for result in [another_client, someone_elses] {
            assert!(matches!(result, Err(Error::NotEmpty(_))));
        }
        assert_eq!(["b/c", "b/old", "b/mine", "new"].map(read), expected);
    }
}
