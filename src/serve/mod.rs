//! Wires roles to the outside: sockets, signals, HTTP and the data folder.

mod agones;
mod certificate_files;
mod clients;
pub(crate) mod data_folder;
pub(crate) mod dev;
mod file_watch;
pub(crate) mod flags;
mod health;
pub(crate) mod host;
mod http;
mod http_connections;
mod lan;
pub(crate) mod local;
mod migration;
#[cfg(any(test, not(feature = "web")))]
mod no_pages;
#[cfg(feature = "web")]
mod pages;
pub(crate) mod roles;
mod signals;
mod site;
mod source_watch;
mod standalone;
mod stopping;
pub(crate) mod successor;

#[cfg(not(feature = "web"))]
use self::no_pages as pages;
