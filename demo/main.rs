//! The `evershard` command, with the sample game.

mod game;

fn main() -> std::process::ExitCode {
    game::ships().run()
}
