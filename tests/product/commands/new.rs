//! `new`. The script `tests/new-game` builds and plays what it writes.

use std::{fs, path::Path};

use crate::support::{evershard, run};

fn manifest(folder: &Path) -> toml::Table {
    let text = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
    text.parse().unwrap()
}

#[test]
fn a_crate_is_named_after_its_folder_and_depends_on_this_copy_or_on_a_git_url() {
    let here = tempfile::Builder::new().prefix("game").tempdir().unwrap();
    let new =
        |arguments: &[&str]| run(evershard(arguments).arg("--json").current_dir(&here)).json();

    let name = here.path().file_name().unwrap().to_str().unwrap();
    assert_eq!(new(&["new", "."])["name"], name);
    let by_path = &manifest(here.path())["dependencies"]["evershard"];
    assert_eq!(by_path["path"].as_str(), Some(env!("CARGO_MANIFEST_DIR")));
    let types = here.path().join("assets/scripts/evershard.d.luau");
    assert!(types.is_file());

    let url = r#"file:///a "quoted" \ folder"#;
    new(&["new", "a/1 b", "--name", "star-fall", "--git", url]);
    let by_git = manifest(&here.path().join("a/1 b"));
    assert_eq!(by_git["package"]["name"].as_str(), Some("star-fall"));
    assert_eq!(
        by_git["dependencies"]["evershard"]["git"].as_str(),
        Some(url)
    );
    assert_eq!(
        by_git["build-dependencies"]["evershard-build"]["git"].as_str(),
        Some(url)
    );
}

#[test]
fn a_bad_name_or_url_or_a_used_folder_is_refused_and_nothing_is_written() {
    let here = tempfile::tempdir().unwrap();
    fs::write(here.path().join("notes"), "mine").unwrap();

    for (arguments, cause) in [
        (&["my game"][..], "cannot name a crate"),
        (&["3d"], "start with a letter"),
        (&["evershard"], "--name"),
        (&["game", "--git", "somewhere"], "takes a URL"),
        (&[".", "--name", "game"], "is not empty"),
        (&["notes"], "cannot use notes"),
    ] {
        run(evershard(&["new"]).args(arguments).current_dir(&here)).assert_failed_with(cause);
    }

    assert_eq!(fs::read_dir(&here).unwrap().count(), 1);
}
