//! Data tables, through `check`, `ctl` and `dev`'s assets folder.

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Finished, Server, Terminal, component, ctl, dev, evershard, json_command, run, wait_until,
};

const FILE: &str = "assets/tables/goods.csv";

/// An assets folder with one open plane and the sample game's table, and a data folder.
struct Project(TempDir);

fn ore_at(price: u64) -> String {
    format!("name,price\nore,{price}\n")
}

impl Project {
    fn new() -> Self {
        let project = Self(TempDir::new().unwrap());
        fs::create_dir_all(project.path("assets/tables")).unwrap();
        project.save("assets/worlds.csv", "name,kind\nplane,public\n");
        project.save(FILE, ore_at(5));
        project
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    /// In one step, so that a slow machine cannot show `dev` an empty file.
    fn save(&self, file: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path("draft"), text).unwrap();
        fs::rename(self.path("draft"), self.path(file)).unwrap();
    }

    fn dev(&self) -> Command {
        let mut command = dev(&self.path("data"));
        command.arg("--assets").arg(self.path("assets"));
        command
    }

    fn play(&self) -> (Server, Terminal) {
        let server = Server::start(&mut self.dev());
        let ada = Terminal::join(&server.url, "ada");
        (server, ada)
    }

    fn load(&self, server: &Server, file: &str, text: impl AsRef<[u8]>) -> Finished {
        self.save(file, text);
        run(ctl(&server.url, "table load").arg(self.path(file)))
    }
}

#[track_caller]
fn expect_price(ada: &mut Terminal, price: u64) {
    wait_until(&format!("a price of {price}"), || {
        ada.say("table goods");
        ada.event("table")["rows"] == json!([{ "name": "ore", "price": price }])
    });
}

fn listed(server: &Server) -> [Value; 2] {
    let mut row = server.ctl("table list").json()[0].take();
    ["version", "file"].map(|key| row[key].take())
}

#[test]
fn check_counts_the_rows_and_names_a_bad_cell_which_also_stops_a_start() {
    let project = Project::new();
    let check = || run(evershard(&["--json", "check"]).arg(project.path("assets")));
    project.save("assets/tables/good.csv", b"caf\xe9");
    let checked = check().json();
    assert_eq!(checked["tables"], json!([{ "name": "goods", "rows": 1 }]));
    assert_eq!(
        checked["warnings"],
        json!(["tables/good.csv: no plugin uses this table"])
    );

    project.save(FILE, "name,price\nore,5\nice,free\n");
    check().assert_failed_with("tables/goods.csv, row 3, column price: \"free\"");
    run(&mut project.dev()).assert_failed_with("tables/goods.csv, row 3, column price");
}

#[test]
fn a_table_is_loaded_rolled_back_recorded_and_kept_through_a_restart() {
    let project = Project::new();
    let (server, mut ada) = project.play();
    let world = ada.entered["world"].as_str().unwrap().to_owned();
    assert_eq!(listed(&server), ["file", "same"]);
    let loaded = project.load(&server, "Goods.csv", ore_at(10)).json();
    let expected = json!([{
        "name": "goods", "version": "1", "versions": [1], "file": "differs", "worlds": 1, "problem": null,
    }]);
    assert_eq!(loaded, expected);
    server.ctl(&format!("record start {world}")).json();
    for (credits, next) in [(90, 20), (70, 30)] {
        ada.say(r#"call Buy {"good":"ore","count":1}"#);
        assert_eq!(ada.event("rpc")["name"], "Bought");
        ada.state_when("the payment", |it| {
            component(it, "ada", "Wallet")["credits"] == credits
        });
        project.load(&server, "goods.csv", ore_at(next)).json();
    }
    (project.load(&server, "goods.csv", "name,price\nore,1\nore,2"))
        .assert_failed_with("row 3, column name");
    (project.load(&server, "good.csv", ore_at(1))).assert_failed_with("uses the table \"good\"");
    (project.load(&server, "goods.xlsx", b"PK\x03\x04")).assert_failed_with("it is a workbook");
    expect_price(&mut ada, 30);
    server.ctl("table rollback goods").json();
    expect_price(&mut ada, 20);
    server
        .ctl("table rollback goods 9")
        .assert_failed_with("no version 9");
    assert!(
        !server
            .ctl("plugin catalog")
            .json()
            .to_string()
            .contains("goods")
    );

    server.ctl(&format!("record stop {world}")).json();
    run(ctl(&server.url, &format!("record fetch {world} rec")).current_dir(&project.0)).json();
    drop((server, ada));
    let replay = || run(json_command("replay rec --assets assets").current_dir(&project.0));
    assert_eq!(replay().json()["event"], "replayed");

    let (server, mut ada) = project.play();
    expect_price(&mut ada, 20);
    for (version, price) in [("1", 10), ("file", 5)] {
        assert_eq!(
            server.ctl("table rollback goods").json()[0]["version"],
            version
        );
        expect_price(&mut ada, price);
    }
    server
        .ctl("table rollback goods")
        .assert_failed_with("first version");
}

#[test]
fn dev_follows_a_file_as_it_is_saved_and_one_that_was_edited_while_it_was_down() {
    let project = Project::new();
    let (mut server, mut ada) = project.play();
    project.save(FILE, ore_at(6));
    expect_price(&mut ada, 6);
    project.save(FILE, "name;price\nore;six");
    server.process.log_line("goods.csv, row 2, column price");
    assert_eq!(listed(&server), ["1", "differs"]);
    drop((server, ada));

    project.save(FILE, ore_at(7));
    let (server, mut ada) = project.play();
    expect_price(&mut ada, 7);
    assert_eq!(listed(&server), ["file", "same"]);
}
