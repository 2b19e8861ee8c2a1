//! Saved characters, when the maps were edited while the server was down.

use std::{fs, path::Path};

use serde_json::json;
use tempfile::TempDir;

use super::state_at_login;
use crate::support::{Server, Terminal, component, dev, position};

const START: &str = "name,kind,map,spawn_x,spawn_z\nyard,public,yard.tmj,0.5,0.5\n";
const CAVE: &str = "заброшенная-пещера-за-северным-перевалом";

/// Starts on `worlds`, with a yard that is one row of these cells.
fn start(folder: &Path, worlds: &str, cells: &[u8]) -> Server {
    let width = cells.len();
    let layer = json!({
        "type": "tilelayer", "name": "collision", "width": width, "height": 1, "data": cells,
    });
    let yard = json!({
        "orientation": "orthogonal", "width": width, "height": 1, "tilewidth": 8, "tileheight": 8,
        "layers": [layer],
    });
    fs::write(folder.join("yard.tmj"), yard.to_string()).unwrap();
    fs::write(folder.join("worlds.csv"), worlds).unwrap();
    Server::start(dev(&folder.join("data")).arg("--assets").arg(folder))
}

fn walk(server: &Server, name: &str, x: f64) -> Terminal {
    let mut player = Terminal::join(&server.url, name);
    player.walk(name, (x, 0.5));
    player
}

#[test]
fn a_position_that_is_walled_in_or_cut_off_moves_to_the_nearest_free_tile() {
    let folder = TempDir::new().unwrap();
    let mut server = start(folder.path(), START, &[0; 10]);
    walk(&server, "ada", 2.5).quit();
    // These two are still held by the world when it stops.
    let (mut bob, _cy) = (walk(&server, "bob", 4.5), walk(&server, "cy", 9.5));
    bob.pay("cy");
    server.process.kill();

    let server = start(folder.path(), START, &[0, 0, 1, 1, 1, 0, 0]);

    for (name, x) in [("ada", 1.5), ("bob", 5.5), ("cy", 6.5)] {
        let state = state_at_login(&server, name);
        assert_eq!(position(&state, name), Some((x, 0.5)), "{name}");
    }
}

#[test]
fn a_removed_map_sends_its_players_to_the_start_with_what_they_had() {
    let folder = TempDir::new().unwrap();
    let worlds = format!("{START}field,public,,20.5,20.5\n{CAVE},dungeon,,30.5,30.5\n");
    let mut server = start(folder.path(), &worlds, &[0; 4]);
    let [mut ada, mut bob, mut cy] = ["ada", "bob", "cy"].map(|name| {
        let mut player = Terminal::join(&server.url, name);
        player.enter("field");
        player
    });
    ada.pay("bob");
    bob.pay("cy");
    ada.pay("cy");
    // She has logged out there, he is still held by it, and the third has gone on from it.
    ada.quit();
    cy.enter(CAVE);
    server.process.kill();

    let server = start(folder.path(), START, &[0; 4]);

    for (name, credits) in [("ada", 98), ("bob", 100), ("cy", 102)] {
        let state = state_at_login(&server, name);
        assert_eq!(state["map"], "yard");
        assert_eq!(position(&state, name), Some((0.5, 0.5)), "{name}");
        assert_eq!(component(&state, name, "Wallet")["credits"], credits);
    }
}
