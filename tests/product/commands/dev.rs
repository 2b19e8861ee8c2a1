//! `dev`'s data folder, settings and HTTP side.

use std::fs;

use super::{column, start_dev};
use crate::support::{Server, Terminal, ctl, dev, run, wait_for};

#[test]
fn a_data_folder_serves_one_process_at_a_time() {
    let (data, first) = start_dev();

    run(&mut dev(data.path())).assert_failed_with("another process is using the data folder");

    Terminal::join(&first.url, "ada").quit();
}

#[test]
fn probes_and_metrics_answer() {
    let (_data, dev) = start_dev();
    assert_eq!([dev.get("/healthz").0, dev.get("/readyz").0], [200; 2]);

    let _ada = Terminal::join(&dev.url, "ada");

    let metrics = wait_for("ada to be counted", || {
        Some(dev.get("/metrics").1).filter(|text| text.contains("\nevershard_space_players 1\n"))
    });
    assert!(metrics.ends_with("# EOF\n"), "{metrics}");
}

#[test]
fn without_an_admin_token_dev_makes_one_and_keeps_it_out_of_the_log() {
    let data = tempfile::tempdir().unwrap();
    let start = || Server::start(dev(data.path()).env_remove("EVERSHARD_ADMIN_TOKEN"));
    let mut first = start();
    let token = fs::read_to_string(data.path().join("admin-token")).unwrap();
    first.process.kill();
    assert!(!first.process.finish().stderr.contains(token.trim()));

    let second = start();

    let nodes = run(ctl(&second.url, "nodes").env("EVERSHARD_ADMIN_TOKEN", token));
    assert!(nodes.json().is_array());
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file_which_beats_the_default() {
    let folder = tempfile::tempdir().unwrap();
    let spaces = |variable: Option<&str>, flags: &[&str]| {
        let mut command = dev(&folder.path().join("data"));
        command.envs(variable.map(|count| ("EVERSHARD_SPACES", count)));
        let server = Server::start(command.current_dir(&folder).args(flags));
        let roles = column(&server.ctl("nodes").json(), "role");
        roles.iter().filter(|&role| role == "space").count()
    };
    assert_eq!(spaces(None, &[]), 1);

    fs::write(folder.path().join("evershard.toml"), "spaces = 2").unwrap();

    assert_eq!(spaces(None, &[]), 2);
    assert_eq!(spaces(Some("3"), &[]), 3);
    assert_eq!(spaces(Some("3"), &["--spaces", "4"]), 4);
}

#[test]
fn a_bad_setting_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let dev = || dev(&folder.path().join("data"));
    run(dev().env("EVERSHARD_SPACES", "many")).assert_failed_with("many");
    run(dev().args(["--assets", "nowhere"])).assert_failed_with("nowhere");

    fs::write(folder.path().join("evershard.toml"), "spcaes = 2").unwrap();
    run(dev().current_dir(&folder)).assert_failed_with("the nearest is `spaces`");
    let help = run(dev().current_dir(&folder).arg("--help"));
    assert!(help.status.success() && help.stdout.concat().contains("--spaces"));
    fs::write(folder.path().join("evershard.toml"), "http = 8000").unwrap();
    run(dev().current_dir(&folder)).assert_failed_with("such as 127.0.0.1:8000");
    fs::write(folder.path().join("evershard.toml"), "[Dev]\nSpaces = 0").unwrap();
    run(dev().current_dir(&folder)).assert_failed_with("evershard.toml: `Spaces`: ");
}
