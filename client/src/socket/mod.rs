//! What lies beneath QUIC.

mod impaired;
mod line;

pub(crate) use impaired::ImpairedSockets;
pub(crate) use line::Line;
