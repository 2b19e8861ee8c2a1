//! Keeps the files of `deploy/` in step with the command line.

use clap::{Command, CommandFactory};
use evershard_transport::WebSocketUrl;

use super::{Cli, SERVERS, settings};

const IMAGE: &str = include_str!("../../deploy/Dockerfile");
const COMPOSE: &str = include_str!("../../deploy/compose.yaml");
const PUBLIC_COMPOSE: &str = include_str!("../../deploy/compose.public.yaml");
const KUBERNETES: &str = include_str!("../../deploy/kubernetes.yaml");
const AGONES: &str = include_str!("../../deploy/agones.yaml");

fn command() -> Command {
    settings::apply(Cli::command(), SERVERS, &settings::File::default()).unwrap()
}

#[test]
fn every_role_is_deployed_with_a_command_line_that_is_accepted() {
    let all = &["dbmgr", "appmgr", "space", "login", "game"][..];
    for (file, key, expected) in [
        (COMPOSE, "command: ", all),
        (KUBERNETES, "args: ", all),
        (AGONES, "args: ", &["space", "game"]),
    ] {
        let lines = file
            .lines()
            .filter_map(|line| line.trim().strip_prefix(key));
        let mut roles = Vec::new();
        for line in lines.filter(|line| line.starts_with('[')) {
            let variables = ["${PUBLIC_HOST:-127.0.0.1}", "$(POD_IP)", "$(HOST_IP)"];
            let expand = |line: String, variable| line.replace(variable, "192.0.2.1");
            let line = variables.into_iter().fold(line.to_owned(), expand);
            let mut words: Vec<&str> = serde_json::from_str(&line).unwrap();
            roles.push(words[0].to_owned());
            // The files give these as variables.
            words.push("--redis=redis://redis");
            words.extend((words[0] == "dbmgr").then_some("--database=postgres://store"));
            let parsed = command().try_get_matches_from(["evershard"].iter().chain(&words));
            parsed.unwrap_or_else(|error| panic!("{line}: {error}"));
        }
        roles.dedup();
        assert_eq!(roles, expected);
    }
}

#[test]
fn every_variable_is_a_setting() {
    let command = command();
    let flags = command.get_subcommands().flat_map(Command::get_arguments);
    let flags = flags.chain(command.get_arguments());
    let known: Vec<_> = flags.filter_map(|flag| flag.get_env()?.to_str()).collect();
    for file in [IMAGE, COMPOSE, PUBLIC_COMPOSE, KUBERNETES, AGONES] {
        let words = file.split(|c: char| !c.is_ascii_uppercase() && c != '_');
        let used: Vec<_> = words
            .filter(|word| word.starts_with("EVERSHARD_"))
            .collect();
        assert!(!used.is_empty());
        assert_eq!(used.iter().find(|name| !known.contains(name)), None);
    }
}

#[test]
fn compose_builds_its_image_once_and_publishes_nothing_in_clear() {
    // A key that is in an anchor would be in each service that uses it.
    let (anchors, services) = COMPOSE.split_once("\nservices:").unwrap();
    assert!(!anchors.contains("build:"));
    assert_eq!(services.matches("build:").count(), 1);

    let values = |file: &'static str, key: &'static str| {
        let lines = file.lines();
        lines.filter_map(move |line| line.trim().strip_prefix(key))
    };
    for ports in values(COMPOSE, "ports: ") {
        let ports: Vec<&str> = serde_json::from_str(ports).unwrap();
        assert!(
            ports.iter().all(|port| port.starts_with("127.0.0.1:")),
            "{ports:?}"
        );
    }
    for file in [COMPOSE, PUBLIC_COMPOSE] {
        let urls = values(file, "EVERSHARD_WEBSOCKET_URL: ");
        let urls = urls.map(|url| url.replace("${PUBLIC_HOST}", "play.example"));
        assert_eq!(
            urls.filter(|url| url.parse::<WebSocketUrl>().is_ok())
                .count(),
            4
        );
    }
}

#[test]
fn the_ingress_serves_discovery_and_the_page_and_nothing_private() {
    let routes = KUBERNETES.split("- path: ").skip(1).map(|route| {
        let service = route.split_once("name: evershard-").unwrap().1;
        let (path, service) = (route.lines().next(), service.split(',').next());
        format!("{} {}", path.unwrap(), service.unwrap())
    });
    let (private, public): (Vec<_>, Vec<_>) = routes.partition(|route| route.ends_with("nowhere"));
    assert_eq!(public, ["/login discovery", "/game discovery", "/ pages"]);
    let paths = [
        "admin",
        "autoscale",
        "console",
        "healthz",
        "metrics",
        "readyz",
    ];
    assert_eq!(private, paths.map(|path| format!("/{path} nowhere")));
}
