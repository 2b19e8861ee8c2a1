//! `completions`: a shell's script for the command line.

use anyhow::ensure;
use clap::{Args, Command};
use clap_complete::Shell;
use serde_json::json;

use super::output;

#[derive(Args)]
pub(super) struct Options {
    /// The shell that will read it
    shell: Shell,
}

pub(super) fn run(
    mut command: Command,
    binary: &str,
    options: &Options,
    json: bool,
) -> anyhow::Result<()> {
    // The scripts have the name unquoted.
    ensure!(
        (binary.chars()).all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.')),
        "cannot complete a command named {binary:?}: the binary's name may have only letters, \
         digits, `-`, `_` and `.`"
    );
    // With a `-` in the name, clap_complete's script for bash completes nothing after a command.
    let name = match options.shell {
        Shell::Bash => binary.replace('-', "_"),
        _ => binary.to_owned(),
    };
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut command, &name, &mut script);
    let registered = |name: &str| format!(" -o default {name}\n");
    let script = String::from_utf8(script)?.replace(&registered(&name), &registered(binary));
    output::either(json, json!({ "script": script }), script.trim_end())
}
