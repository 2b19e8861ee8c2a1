//! The programs in `c/`, under the address and undefined-behaviour sanitizers.

use std::{path::PathBuf, process::Command, sync::LazyLock};

use evershard_sdk::Language;

use crate::{
    game, messages,
    programs::{
        ROOT, assert_passes, build, follow_a_migration, library_folder, play_the_sample_game,
        run_example, write_sources,
    },
    support::Process,
};

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = write_sources("c", Language::C);
    let out = folder.join("build");
    let source = format!("{ROOT}/tests/engines/c");
    build(
        (Command::new("cmake").args(["-S", &source, "-B"]).arg(&out))
            .arg(format!("-DWRITTEN={}", folder.display()))
            .arg(format!(
                "-DEVERSHARD_LIBRARY_DIR={}",
                library_folder().display()
            )),
    );
    build(Command::new("cmake").arg("--build").arg(&out));
    out
});

fn program(name: &str) -> Command {
    let mut command = Command::new(BUILT.join(name));
    let options = format!("suppressions={ROOT}/tests/engines/c/leaks.txt:print_suppressions=0");
    command.env("LSAN_OPTIONS", options);
    command
}

#[test]
fn c_registers_walks_trades_is_refused_and_resumes() {
    play_the_sample_game(program("play"));
}

#[test]
fn c_is_told_of_each_misuse() {
    assert_passes(Process::spawn(program("play").arg("misuse")));
}

#[test]
fn cpp_gets_replies_and_plays_a_lockstep_match() {
    game::play(program("cpp"));
}

#[test]
fn cpp_messages_round_trip_against_prost() {
    messages::assert_round_trips(program("cpp"));
}

#[test]
fn follows_a_game_to_its_next_host() {
    follow_a_migration(program("play"));
}

#[test]
fn the_manuals_example_buys_ore() {
    assert_eq!(run_example(&mut program("manual"))[0], "bought ore");
}
