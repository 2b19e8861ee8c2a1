//! Fuzzes `src/recording.rs`.
#![cfg_attr(fuzzing, no_main)]

evershard_fuzz::entry_point!(RECORDING);
