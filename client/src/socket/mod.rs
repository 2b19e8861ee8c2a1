//! What lies beneath a connection.

mod fallback;
mod impaired;
mod line;

pub(crate) use fallback::Fallback;
pub(crate) use impaired::ImpairedSockets;
pub(crate) use line::Line;
