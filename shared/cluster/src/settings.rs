//! What the roles' settings are declared with.
//!
//! Each role has one `Settings` struct, which derives [`clap::Args`]. A field with `#[arg(long)]`
//! is a flag, an `EVERSHARD_*` variable and a key of `evershard.toml`, for the role's command and
//! for `dev`. A field with `#[arg(skip = ...)]` is set only by code. Either way the attribute holds
//! the default, and [`defaults`] reads it from there.

use std::time::Duration;

use clap::{Args, Command, builder::RangedU64ValueParser};

/// The settings that an empty command line gives. It reads no variable and no file.
pub fn defaults<T: Args>() -> T {
    let matches = T::augment_args(Command::new("defaults")).try_get_matches_from(["defaults"]);
    let settings = matches.and_then(|matches| T::from_arg_matches(&matches));
    settings.expect("every setting has a valid default")
}

/// Parses a flag that is given in seconds.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    match text.parse() {
        Ok(seconds @ 0.0..=1e8) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("expected a number of seconds"),
    }
}

/// Parses a positive count. The upper bound lets a rate be multiplied by its burst within a `u32`.
pub fn count<T: TryFrom<u64> + Clone + Send + Sync>() -> RangedU64ValueParser<T> {
    (1..=100_000_000).into()
}
