//! Fuzzes `src/worlds_csv.rs`.
#![cfg_attr(fuzzing, no_main)]

evershard_fuzz::entry_point!(WORLDS_CSV);
