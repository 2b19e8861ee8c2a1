//! Evershard's space role: worlds, the plugin host and the built-in plugins.

pub mod maps;
