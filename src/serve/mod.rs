//! Wires roles to the outside: sockets, signals, HTTP and the data folder.

mod accounts;
mod announcer;
mod browsers;
mod certificate_files;
pub(crate) mod data_folder;
pub(crate) mod dev;
mod flags;
pub(crate) mod host;
mod http;
mod http_connections;
mod limits;
pub(crate) mod local;
#[cfg(any(test, not(feature = "web")))]
mod no_pages;
#[cfg(feature = "web")]
mod pages;
mod readiness;
pub(crate) mod roles;
mod script_watch;
mod signals;
mod site;
pub(crate) mod standalone;
mod stopping;

use std::time::Duration;

#[cfg(not(feature = "web"))]
use self::no_pages as pages;

/// Parses a flag that is given in seconds.
pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.0..=1e8).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "expected a number of seconds".into())
}

/// Parses a flag's `ADDR`.
pub(crate) fn address(text: &str) -> Result<std::net::SocketAddr, &'static str> {
    let expected = "expected an IP address and a port, such as 127.0.0.1:8000, or 0.0.0.0:8000 for every interface";
    text.parse().map_err(|_| expected)
}
