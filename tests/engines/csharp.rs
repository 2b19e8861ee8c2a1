//! The program in `csharp/Tests`, on .NET 8 and on Mono. Building it also runs the analyzers and the
//! formatter's rules, and compiles the Unity and Godot glue against stand-ins for those engines.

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
    let folder = write_sources("csharp", Language::CSharp);
    build(
        (Command::new(format!("{ROOT}/tests/dotnet")).args([
            "build",
            "--disable-build-servers",
            "-m:1",
        ]))
        .arg(format!("{ROOT}/tests/engines/csharp/All.proj"))
        .arg(format!("-p:Written={}", folder.display()))
        .arg(format!(
            "-p:EvershardLibraryDir={}",
            library_folder().display()
        )),
    );
    folder.join("Tests/bin/Tests.dll")
});

fn program(runtime: &str) -> Command {
    let mut command = Command::new(runtime);
    command.arg(&*BUILT).current_dir(ROOT);
    command
}

macro_rules! tests_on {
    ($name:ident, $runtime:expr) => {
        mod $name {
            use super::*;

            #[test]
            fn registers_walks_trades_is_refused_and_resumes() {
                play_the_sample_game(program($runtime));
            }

            #[test]
            fn manages_accounts_and_plays_matches_without_garbage() {
                game::play(program($runtime));
            }

            #[test]
            fn passes_the_wire_vectors_and_tells_of_each_misuse() {
                assert_passes(Process::spawn(program($runtime).arg("offline")));
            }

            #[test]
            fn messages_round_trip_against_prost() {
                messages::assert_round_trips(program($runtime));
            }
        }
    };
}

tests_on!(dotnet, &format!("{ROOT}/tests/dotnet"));
tests_on!(mono, "mono");

#[test]
fn follows_a_game_to_its_next_host() {
    follow_a_migration(program("mono"));
}

#[test]
fn the_manuals_example_buys_ore() {
    let lines = run_example(program("mono").arg("manual"));
    assert!(
        lines.contains(&r#"Bought { Good = "ore", Count = 2 }"#.into()),
        "{lines:?}"
    );
}
