//! `store copy` between files and data folders, and who may read what `dev` and it write.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::ExitStatusExt},
    path::Path,
    process::Command,
};

use rustix::process::Signal;
use tempfile::TempDir;

use super::released::{assert_whole, write_sqlite_store};
use crate::support::{Finished, Server, Terminal, dev, evershard, run};

/// A folder with `old.db`, a backup that release 0.1.0 made.
async fn folder_with_backup() -> TempDir {
    let home = TempDir::new().unwrap();
    write_sqlite_store(&home.path().join("old.db")).await;
    set_mode(&home.path().join("old.db"), 0o644);
    home
}

fn copy(home: &TempDir, from: &str, to: &str) -> Finished {
    run(evershard(&["--json", "store", "copy", from, to]).current_dir(home))
}

/// The files that it writes cannot grow to the size of a store.
fn copy_with_little_room(home: &TempDir, to: &str, before: &str) -> Finished {
    let script = format!("{before} ulimit -c 0; ulimit -f 64; exec \"$0\" store copy old.db {to}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_evershard")]);
    run(shell.current_dir(home).env_clear())
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().flatten().map(name).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_private(folder: &Path) {
    assert_eq!(mode(folder), 0o700);
    for name in names_in(folder) {
        assert_eq!(mode(&folder.join(&name)), 0o600, "{name}");
    }
}

#[tokio::test]
async fn a_released_backup_restores_into_a_new_data_folder_and_is_backed_up_again() {
    let home = folder_with_backup().await;
    for (from, to) in [
        ("old.db", "evershard-data"),
        ("evershard-data", "backup.db"),
        ("backup.db", "games/v1.0/"),
    ] {
        assert_eq!(copy(&home, from, to).json()["rows"]["grants"], 1);
    }
    let left = ["backup.db", "evershard-data", "games", "old.db"];
    assert_eq!(names_in(home.path()), left);
    for backup in ["old.db", "backup.db"] {
        assert_eq!(mode(&home.path().join(backup)), 0o600);
    }
    assert_private(&home.path().join("evershard-data"));
    assert_whole(&home.path().join("games/v1.0")).await;
}

#[tokio::test]
async fn a_copy_that_is_killed_or_runs_out_of_room_leaves_no_game() {
    let home = folder_with_backup().await;
    // Past the limit a process is killed with no chance to tidy up, unless it ignores the signal.
    let killed = copy_with_little_room(&home, "killed.db", "");
    assert_eq!(killed.status.signal(), Some(Signal::XFSZ.as_raw()));
    copy_with_little_room(&home, "killed", "");
    for to in ["full.db", "full"] {
        copy_with_little_room(&home, to, "trap '' XFSZ;").assert_failed_with("the disk is full");
    }
    let draft = fs::metadata(home.path().join("full.db.partial")).unwrap();
    assert!(draft.len() <= 8192, "the room was not given back");
    for file in ["killed.db", "full.db"] {
        assert!(!home.path().join(file).exists());
        copy(&home, &format!("{file}.partial"), "new.db").assert_failed_with("did not finish");
    }
    for folder in ["killed", "full"] {
        run(&mut dev(&home.path().join(folder))).assert_failed_with("has not finished");
    }
    for target in ["killed.db", "full.db", "killed", "full"] {
        copy(&home, target, "new.db").assert_failed_with("has not finished");
        assert_eq!(copy(&home, "old.db", target).json()["rows"]["grants"], 1);
    }
    let left = ["full", "full.db", "killed", "killed.db", "old.db"];
    assert_eq!(names_in(home.path()), left);
    assert_whole(&home.path().join("killed")).await;
}

#[tokio::test]
async fn a_slip_is_named_and_changes_nothing() {
    let home = folder_with_backup().await;
    let at = |name| home.path().join(name);
    let notes = "not a database ".repeat(100);
    fs::write(at("notes.txt"), &notes).unwrap();
    fs::write(at("empty.db"), "").unwrap();
    let whole = fs::read(at("old.db")).unwrap();
    fs::write(at("half.db"), &whole[..whole.len() / 2]).unwrap();
    let _running = Server::start(&mut dev(&at("running")));
    let before = names_in(home.path());
    for (from, to, cause) in [
        ("typo.db", "data", "typo.db: No such file"),
        ("empty.db", "old.db", "the source comes first"),
        ("half.db", "data", "damaged"),
        ("notes.txt", "data", "damaged"),
        ("old.db", "old.db", "the target is not empty"),
        ("old.db", "notes.txt", "notes.txt"),
        ("old.db", "missing/backup.db", "No such file"),
        ("old.db", "running", "another process is using"),
        ("old.db", "postgress://ada:sesame@localhost/game", "URL"),
    ] {
        copy(&home, from, to).assert_failed_with(cause);
        assert_eq!(names_in(home.path()), before, "{from} {to}");
    }
    run(&mut dev(&at("old.db"))).assert_failed_with("store copy FILE FOLDER");
    assert!(fs::read(at("old.db")).unwrap() == whole);
    assert_eq!(fs::read_to_string(at("notes.txt")).unwrap(), notes);
}

#[test]
fn a_data_folder_is_for_its_owner_even_if_an_earlier_release_made_it() {
    let home = TempDir::new().unwrap();
    let data = home.path().join("data");
    let play_and_crash = || {
        let mut server = Server::start(&mut dev(&data));
        Terminal::join(&server.url, "ada").quit();
        server.process.kill();
    };
    let open_to_all = || {
        set_mode(&data, 0o755);
        for name in names_in(&data) {
            set_mode(&data.join(name), 0o644);
        }
    };
    play_and_crash();
    assert!(data.join("evershard.db-wal").exists() && data.join("evershard.db-shm").exists());
    assert_private(&data);
    open_to_all();
    play_and_crash();
    assert_private(&data);

    // A folder with other uses keeps its mode, and so do its other files.
    fs::write(data.join("notes.txt"), "").unwrap();
    open_to_all();
    play_and_crash();
    let modes = ["", "notes.txt", "evershard.db"].map(|name| mode(&data.join(name)));
    assert_eq!(modes, [0o755, 0o644, 0o600]);
}
