//! Luau scripts, through `ctl` and through `dev`'s assets folder.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{column, restart, start_dev};
use crate::support::{Finished, Server, Terminal, component, ctl, dev, run, wait_until};

/// A script that shows itself in every wallet.
fn paying(credits: u64) -> String {
    format!(
        "on.tick(function()
            for _, player in world.all('Wallet') do
                world.set(player, 'Wallet', {{ credits = {credits} }})
            end
        end)\n"
    )
}

/// As Windows PowerShell's `>` writes it.
fn from_windows(source: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[track_caller]
fn expect_credits(ada: &mut Terminal, credits: u64) {
    ada.state_when(&format!("{credits} credits"), |state| {
        component(state, "ada", "Wallet")["credits"] == credits
    });
}

/// The script's row of `plugin list`, or null.
fn listed(dev: &Server) -> Value {
    let rows = dev.ctl("plugin list").json();
    let mut rows = rows.as_array().unwrap().iter();
    let row = rows.find(|row| row["name"] == "pay");
    row.cloned().unwrap_or_default()
}

fn load(dev: &Server, source: impl AsRef<[u8]>) -> Finished {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("Pay.luau");
    fs::write(&file, source).unwrap();
    run(ctl(&dev.url, "plugin load").arg(file))
}

/// An assets folder with one open plane, and a data folder.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let assets = folder.path().join("assets");
        fs::create_dir_all(assets.join("scripts")).unwrap();
        fs::write(assets.join("worlds.csv"), "name,kind\nplane,public\n").unwrap();
        fs::write(assets.join("scripts/types.d.luau"), "declare x: number").unwrap();
        Self(folder)
    }

    fn script(&self) -> PathBuf {
        self.0.path().join("assets/scripts/pay.luau")
    }

    /// In one step, so that a slow machine cannot show `dev` an empty file.
    fn save(&self, source: impl AsRef<[u8]>) {
        let draft = self.0.path().join("draft");
        fs::write(&draft, source).unwrap();
        fs::rename(draft, self.script()).unwrap();
    }

    fn command(&self) -> std::process::Command {
        let mut command = dev(&self.0.path().join("data"));
        command.arg("--assets").arg(self.0.path().join("assets"));
        command
    }

    fn play(&self) -> (Server, Terminal) {
        let server = Server::start(&mut self.command());
        let ada = Terminal::join(&server.url, "ada");
        (server, ada)
    }
}

#[test]
fn a_script_is_loaded_versioned_rolled_back_and_kept_through_a_kill() {
    let (data, server) = start_dev();
    let mut ada = Terminal::join(&server.url, "ada");
    for (version, source) in [(1, paying(1).into()), (2, from_windows(&paying(2)))] {
        let rows = load(&server, &source).json();
        assert_eq!(rows[0]["version"], version.to_string());
        expect_credits(&mut ada, version);
    }

    load(&server, "\u{feff}-- broken\r\n\r\nlocal = 1\r\n").assert_failed_with("pay.luau:3: ");
    load(&server, b"\n-- caf\xe9").assert_failed_with("Pay.luau: line 2 is in an unknown encoding");
    assert_eq!(listed(&server)["version"], "2");
    let versions = server.ctl("plugin versions pay").json();
    assert_eq!(column(&versions, "source"), [paying(1), paying(2)]);

    server.ctl("plugin rollback pay").json();
    expect_credits(&mut ada, 1);
    (server.ctl("plugin rollback pay")).assert_failed_with("first version");
    (server.ctl("plugin rollback pay 9")).assert_failed_with("no version 9");

    let server = restart(server, &data, &[]);
    let mut ada = Terminal::join(&server.url, "ada");
    assert_eq!(listed(&server)["version"], "1");
    server.ctl("plugin rollback pay 2").json();
    expect_credits(&mut ada, 2);
}

#[test]
fn a_failing_call_is_listed_and_only_a_failing_start_fails_the_command() {
    let (_data, mut server) = start_dev();
    let failure = "pay.luau:2: out of coins";
    let cannot_start = |server: &Server| {
        load(server, "on.start(function()\nerror('no start')\nend)")
            .assert_failed_with("on.start failed: pay.luau:2: no start");
    };

    // With no world running, and with one.
    cannot_start(&server);
    let _ada = Terminal::join(&server.url, "ada");
    cannot_start(&server);
    load(&server, "on.join(function()\nerror('out of coins')\nend)").json();
    server.process.log_line(failure);
    let row = server.ctl("plugin add pay").json()[0].take();
    assert_eq!(
        ["running", "problem", "last_failure"].map(|key| &row[key]),
        [&json!(true), &Value::Null, &json!(failure)]
    );
    let fixed = load(&server, paying(1)).json();
    assert_eq!(fixed[0]["last_failure"], Value::Null);
}

#[test]
fn dev_follows_a_file_as_it_is_saved_broken_and_deleted() {
    let project = Project::new();
    let (mut server, mut ada) = project.play();
    for credits in [1, 2] {
        project.save(paying(credits));
        expect_credits(&mut ada, credits);
    }

    project.save("\nlocal = 1");
    server.process.log_line("pay.luau:2: ");
    project.save(b"-- caf\xe9");
    server.process.log_line("line 1 is in an unknown encoding");
    let row = listed(&server);
    assert!(row["version"] == "2" && row["running"] == true, "{row}");

    fs::remove_file(project.script()).unwrap();
    wait_until("it to go", || listed(&server).is_null());
    project.save(from_windows(&paying(3)));
    expect_credits(&mut ada, 3);
}

#[test]
fn dev_catches_up_with_a_file_at_its_start_unless_an_operator_overruled_it() {
    let project = Project::new();
    project.save(format!("\u{feff}{}", paying(1).replace('\n', "\r\n")));
    {
        let (server, mut ada) = project.play();
        expect_credits(&mut ada, 1);
        assert_eq!(listed(&server)["version"], "file");
        load(&server, paying(2)).json();
    }
    assert_eq!(listed(&project.play().0)["version"], "1");

    project.save("\nlocal = 1");
    run(&mut project.command()).assert_failed_with("pay.luau:2: ");
    project.save("-".repeat((256 << 10) + 1));
    run(&mut project.command()).assert_failed_with("pay.luau: the script has 262145 bytes");
    project.save(from_windows(&paying(3)));
    {
        let (_server, mut ada) = project.play();
        expect_credits(&mut ada, 3);
    }

    fs::remove_file(project.script()).unwrap();
    assert_eq!(listed(&project.play().0), Value::Null);
}
