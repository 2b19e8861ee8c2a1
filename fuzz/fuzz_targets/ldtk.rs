//! Fuzzes `src/maps.rs`.
#![cfg_attr(fuzzing, no_main)]

evershard_fuzz::entry_point!(LDTK);
