//! The Rust client and load bots for Evershard servers.
