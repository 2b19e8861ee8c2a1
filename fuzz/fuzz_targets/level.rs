//! Fuzzes `src/levels.rs`.
#![cfg_attr(fuzzing, no_main)]

evershard_fuzz::entry_point!(LEVEL);
