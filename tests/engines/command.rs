//! `sdk` itself.

use std::fs;

use crate::support::{evershard, run};

#[test]
fn the_csharp_folder_is_a_unity_package_with_one_project_and_the_messages_of_scripts() {
    let (assets, out) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    for folder in ["scripts", "tables"] {
        fs::create_dir(assets.path().join(folder)).unwrap();
    }
    let script = r#"define.component("Mana", { points = "unsigned" }, { audience = "owner" })"#;
    for (path, text) in [
        ("worlds.csv", "name,kind\nplane,public\n"),
        ("tables/goods.csv", "name,price\nore,5\n"),
        ("scripts/magic.luau", script),
    ] {
        fs::write(assets.path().join(path), text).unwrap();
    }
    let mut command = evershard(&[
        "sdk",
        "csharp",
        "--git",
        "file:///srv/evershard.git",
        "--assets",
    ]);
    let finished = run(command.arg(assets.path()).arg(out.path()));
    assert!(
        finished.stdout.concat().contains("cargo build"),
        "{finished:#?}"
    );

    let read = |path: &str| fs::read_to_string(out.path().join(path)).unwrap();
    let names = fs::read_dir(out.path())
        .unwrap()
        .map(|it| it.unwrap().path());
    assert_eq!(
        names
            .filter(|it| it.extension() == Some("csproj".as_ref()))
            .count(),
        1
    );
    let json = |path| serde_json::from_str::<serde_json::Value>(&read(path)).unwrap();
    assert_eq!(json("package.json")["version"], env!("CARGO_PKG_VERSION"));
    let core = json("Runtime/Evershard.asmdef");
    assert_eq!(
        json("Unity/Evershard.Unity.asmdef")["references"][0],
        core["name"]
    );
    assert!(
        read("Native~/Cargo.toml")
            .contains(r#"evershard-c = { git = "file:///srv/evershard.git" }"#)
    );
    let messages = read("Runtime/Messages.g.cs");
    assert!(messages.contains("\"luau.component.Mana\"") && messages.contains("\"ships.Wallet\""));
    assert!(!messages.contains("evershard.lockstep"));
}

#[test]
fn a_folder_with_other_files_is_left_alone() {
    let out = tempfile::tempdir().unwrap();
    let own = out.path().join("CMakeLists.txt");
    fs::write(&own, "mine").unwrap();
    run(evershard(&["sdk", "c"]).arg(out.path())).assert_failed_with("is not empty");
    assert_eq!(fs::read_to_string(own).unwrap(), "mine");
}
