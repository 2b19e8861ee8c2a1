//! What each binary in `fuzz_targets/` does.

use std::{env, fs, path::Path};

use crate::Target;

/// Under cargo-fuzz, libFuzzer's hooks. Otherwise a `main` that checks the files it is given.
#[macro_export]
macro_rules! entry_point {
    ($target:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(init: $crate::$target.write_seeds(), |input: &[u8]| {
            ($crate::$target.check)(input);
        });

        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
            match seed % 2 {
                0 => libfuzzer_sys::fuzzer_mutate(buffer, size, most),
                _ => $crate::$target.damage_within(buffer, size, most, seed),
            }
        });

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            $crate::$target.check_arguments()
        }
    };
}

impl Target {
    /// Adds the seeds to the folder that `EVERSHARD_FUZZ_CORPUS` names, if it is set.
    pub fn write_seeds(&self) {
        let Some(folder) = env::var_os("EVERSHARD_FUZZ_CORPUS") else {
            return;
        };
        for (number, seed) in (self.seeds)().iter().enumerate() {
            let file = Path::new(&folder).join(format!("seed-{number}"));
            fs::write(&file, seed).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        }
    }

    /// Damages the first `size` bytes of libFuzzer's buffer, and returns their new size.
    pub fn damage_within(&self, buffer: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
        let mut input = buffer[..size].to_vec();
        (self.damage)(&mut input, &mut fastrand::Rng::with_seed(seed.into()));
        input.truncate(most);
        buffer[..input.len()].copy_from_slice(&input);
        input.len()
    }

    /// Checks each file on the command line.
    pub fn check_arguments(&self) -> std::io::Result<()> {
        for file in env::args().skip(1) {
            match (self.check)(&fs::read(&file)?) {
                true => println!("{file}: accepted"),
                false => println!("{file}: refused"),
            }
        }
        Ok(())
    }
}
