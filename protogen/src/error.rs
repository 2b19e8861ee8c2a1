use std::{fmt, io, path::PathBuf};

/// Why the files could not be compiled.
#[derive(thiserror::Error)]
pub enum Error {
    /// `OUT_DIR` is not set.
    #[error("call this from a build script")]
    NotInBuildScript,
    /// A folder cannot be read or written.
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// There is nothing to compile.
    #[error("{} holds no .proto file", .0.display())]
    NoFiles(PathBuf),
    /// A file is not valid protobuf. Only protox's `Debug` gives the line and column.
    #[error("{0:?}")]
    Syntax(#[from] protox::Error),
    /// This file declares no package.
    #[error("{0} needs a package, such as `package game;`")]
    NoPackage(String),
    /// Two packages, and the name of a message that both have.
    #[error("packages {0} and {1} both have a message {2}, and clients go by short names")]
    SameName(String, String, String),
    /// A resource was named that is no message of the folder.
    #[error("no message in {} is named {}", .0.display(), .1)]
    UnknownResource(PathBuf, String),
}

/// The same as `Display`, since Cargo shows a build script's error with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
