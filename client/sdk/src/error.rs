use std::{io, path::PathBuf};

/// Why a client was not written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A message has a field of a kind that the clients do not read.
    #[error("the field {0} is a group, which clients do not read; make it a nested message")]
    Group(String),
    /// Writing there could replace someone's own files.
    #[error("{0} is not empty, and does not hold this client; give a new or empty folder")]
    NotEmpty(PathBuf),
    /// A file could not be read, written or removed.
    #[error("cannot write {0}: {1}")]
    Io(PathBuf, io::Error),
}
