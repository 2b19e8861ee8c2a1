//! What actors cost, on a `dev` process with two spaces and SQLite. It needs Linux.
//!
//! `cargo bench --bench actors [-- IDLE [STORED [LETTERS [CALLS]]]]` prints a line of JSON for each
//! figure. The server is this program again, with the game in `actors/game.rs`.

#[path = "actors/game.rs"]
mod game;
#[cfg(target_os = "linux")]
#[path = "actors/measuring.rs"]
mod measuring;
#[cfg(target_os = "linux")]
#[path = "../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

fn main() -> ExitCode {
    if std::env::args().any(|argument| argument == "dev") {
        return game::game().run();
    }
    #[cfg(target_os = "linux")]
    match measuring::run() {
        Ok(()) => return ExitCode::SUCCESS,
        Err(error) => eprintln!("{error:?}"),
    }
    ExitCode::FAILURE
}
