//! Evershard.
