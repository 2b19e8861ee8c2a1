//! Finds and parses a folder's `.proto` files.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use prost_types::FileDescriptorSet;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use crate::Error;

const STABLE_ID: &str = "evershard/stable_id.proto";

/// The descriptors of the folder's files and their imports, and the names of the former.
pub fn parse(folder: &Path) -> Result<(FileDescriptorSet, Vec<String>), Error> {
    let mut names = Vec::new();
    find(folder, "", &mut names).map_err(|error| Error::Io(folder.to_owned(), error))?;
    if names.is_empty() {
        return Err(Error::NoFiles(folder.to_owned()));
    }
    names.sort();
    let mut resolver = ChainFileResolver::new();
    resolver.add(GameFiles(folder.to_owned()));
    resolver.add(OwnFiles);
    resolver.add(GoogleFileResolver::new());
    let mut compiler = protox::Compiler::with_file_resolver(resolver);
    compiler.include_imports(true).include_source_info(true);
    compiler.open_files(&names)?;
    Ok((compiler.file_descriptor_set(), names))
}

fn find(folder: &Path, prefix: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.path().is_dir() {
            find(&entry.path(), &format!("{name}/"), names)?;
        } else if name.ends_with(".proto") {
            names.push(name);
        }
    }
    Ok(())
}

/// The files under a folder.
struct GameFiles(PathBuf);

impl FileResolver for GameFiles {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let path = self.0.join(name);
        // protox reads UTF-8 only, and refuses the byte-order mark that editors on Windows write.
        let bytes = fs::read(&path).ok();
        match bytes.as_deref().map(|it| encoding_rs::UTF_8.decode(it)) {
            Some((source, _, false)) => File::from_source(name, &source),
            // This fails with protox's own error, by which it recognises a missing file.
            _ => File::open(name, &path),
        }
    }
}

/// What Evershard offers for import.
struct OwnFiles;

impl FileResolver for OwnFiles {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        match name {
            STABLE_ID => {
                File::from_source(name, include_str!("../proto/evershard/stable_id.proto"))
            }
            _ => Err(protox::Error::file_not_found(name)),
        }
    }
}
