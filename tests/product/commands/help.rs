//! `--version`, `--help` and `completions`, under the name of a game's own binary.

use std::{os::unix::process::CommandExt, process::Command};

use crate::support::{Finished, evershard, run};

fn named(binary: &str, arguments: &[&str]) -> Finished {
    run(evershard(arguments).arg0(format!("target/debug/{binary}")))
}

#[test]
fn the_version_is_the_crates() {
    let version = run(&mut evershard(&["--version"])).stdout.join("\n");
    assert_eq!(
        version.trim(),
        concat!("evershard ", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn examples_have_the_name_of_the_binary() {
    for (arguments, example) in [
        (&["--help"][..], "\n  star-fall dev\n"),
        (&["dev", "-h"], "\n  star-fall dev --assets assets"),
        (&["help", "store", "copy"], "\n  star-fall store copy "),
    ] {
        let help = named("star-fall", arguments).stdout.join("\n");
        assert!(help.contains(example), "{help}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    const PRESS_TAB: &str = r#"
        source "$1"
        COMP_WORDS=($2) && COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        function=$(complete -p "$COMP_WORDS" | sed "s/.*-F //; s/ .*//")
        $function "$COMP_WORDS" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
        echo "${COMPREPLY[@]}"
    "#;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("script");
    for binary in ["evershard", "star-fall", "star_fall"] {
        std::fs::write(
            &file,
            named(binary, &["completions", "bash"]).stdout.join("\n"),
        )
        .unwrap();
        for (typed, completed) in [
            ("rep", "replay"),
            ("dev --spa", "--spaces"),
            ("ctl URL plugin roll", "rollback"),
        ] {
            let mut bash = Command::new("bash");
            bash.args(["-c", PRESS_TAB, "bash"]).arg(&file);
            let offered = run(bash.arg(format!("{binary} {typed}"))).stdout.join("\n");
            assert_eq!(offered.trim(), completed, "{binary} {typed}");
        }
    }
}

#[test]
fn every_shell_has_a_script_and_what_cannot_have_one_is_refused() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let printed = named("star-fall", &["completions", shell, "--json"]).json();
        let script = printed["script"].as_str().unwrap();
        assert!(
            script.contains("star-fall") && script.contains("rollback"),
            "{shell}"
        );
    }
    named("star-fall", &["completions", "csh"]).assert_failed_with("possible values: bash");
    named("star fall", &["completions", "bash"]).assert_failed_with("cannot complete");
}
