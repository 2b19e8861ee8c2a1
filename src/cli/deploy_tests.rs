//! Keeps the files of `deploy/` in step with the command line.

use clap::{Command, CommandFactory};

use super::{Cli, SERVERS, settings};

const IMAGE: &str = include_str!("../../deploy/Dockerfile");
const COMPOSE: &str = include_str!("../../deploy/compose.yaml");
const KUBERNETES: &str = include_str!("../../deploy/kubernetes.yaml");

fn command() -> Command {
    settings::apply(Cli::command(), SERVERS, &settings::File::default()).unwrap()
}

#[test]
fn every_role_is_deployed_with_a_command_line_that_is_accepted() {
    for (file, key) in [(COMPOSE, "command: "), (KUBERNETES, "args: ")] {
        let lines = file
            .lines()
            .filter_map(|line| line.trim().strip_prefix(key));
        let mut roles = Vec::new();
        for line in lines.filter(|line| line.starts_with('[')) {
            let mut words: Vec<&str> = serde_json::from_str(line).unwrap();
            roles.push(words[0]);
            // The files give these as variables.
            words.push("--redis=redis://redis");
            words.extend((words[0] == "dbmgr").then_some("--database=postgres://store"));
            let parsed = command().try_get_matches_from(["evershard"].iter().chain(&words));
            parsed.unwrap_or_else(|error| panic!("{line}: {error}"));
        }
        roles.dedup();
        assert_eq!(roles, ["dbmgr", "appmgr", "space", "login", "game"]);
    }
}

#[test]
fn every_variable_is_a_setting() {
    let command = command();
    let flags = command.get_subcommands().flat_map(Command::get_arguments);
    let flags = flags.chain(command.get_arguments());
    let known: Vec<_> = flags.filter_map(|flag| flag.get_env()?.to_str()).collect();
    for file in [IMAGE, COMPOSE, KUBERNETES] {
        let words = file.split(|c: char| !c.is_ascii_uppercase() && c != '_');
        let used: Vec<_> = words
            .filter(|word| word.starts_with("EVERSHARD_"))
            .collect();
        assert!(!used.is_empty());
        assert_eq!(used.iter().find(|name| !known.contains(name)), None);
    }
}
