//! Compiles a game's .proto files for Evershard, from its build script.
