//! The sample game at default settings, with spaces that die, freeze, hang and are replaced.

mod closing;
mod deploys;
mod entering;
mod hangs;
mod moderation;
mod placement;
mod rollouts;
mod takeovers;

use evershard::{
    Map,
    client::{Client, Event},
    prelude::*,
};
use evershard_assets::maps::Maps;
use evershard_coordinator::appmgr;
use evershard_protocol::proto::store::WorldRow;
use evershard_space::GameSpec;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{game::protos::LayMine, scenario::*};

fn game_spec(game: Game) -> GameSpec {
    game.game_spec(None).unwrap()
}

fn ships() -> GameSpec {
    game_spec(crate::game::ships())
}

/// The sample game, with the maps that `edit` leaves.
fn ships_with(edit: impl FnOnce(&mut Vec<Map>)) -> GameSpec {
    let mut game_spec = ships();
    let mut maps = game_spec.maps.iter().map(|map| (**map).clone()).collect();
    edit(&mut maps);
    game_spec.maps = Maps::new(maps).unwrap();
    game_spec
}

fn ships_without(name: &str) -> GameSpec {
    ships_with(|maps| maps.retain(|map| map.row.name != name))
}

/// A newer build, whose catalog has one more plugin.
fn ships_with_beacon() -> GameSpec {
    let beacon = PluginSpec::new("beacon", |_: &mut App| {}).optional();
    game_spec(crate::game::ships().plugin_spec(beacon))
}

fn no_spaces(game_spec: GameSpec) -> Config {
    let linger = appmgr::Settings::default().empty_world_linger;
    Config {
        game_spec,
        linger,
        spaces: 0,
    }
}

/// Runs a test on a cluster whose appmgr has this game's maps.
fn without_spaces(game_spec: GameSpec, test: impl AsyncFnOnce(&Cluster)) {
    let test = async |cluster: &mut Cluster| test(cluster).await;
    let _ = run(default_run(), no_spaces(game_spec), test);
}

fn with_a_space(test: impl AsyncFnOnce(&Cluster, SpaceNode)) {
    without_spaces(ships(), async |cluster| {
        test(cluster, cluster.add_space(ships()).await).await;
    });
}

/// Runs a test with one space, and a [`party`] on it.
fn with_party(test: impl AsyncFnOnce(&Cluster, SpaceNode, Client, Client)) {
    with_a_space(async |cluster, space| {
        let (ada, bob) = party(cluster).await;
        test(cluster, space, ada, bob).await;
    });
}

/// Ada and Bob, in one dungeon, with no event unread.
async fn party(cluster: &Cluster) -> (Client, Client) {
    let (ada, bob) = cluster.ada_and_bob().await;
    for client in [&ada, &bob] {
        client.enter("wreck", "crew").await.unwrap();
        client.take_views();
    }
    (ada, bob)
}

/// The worlds' rows, without the count of commits.
async fn places(cluster: &Cluster) -> Vec<WorldRow> {
    let rows = cluster.worlds().await.into_iter();
    rows.map(|row| WorldRow { seq: 0, ..row }).collect()
}

/// The space of each open world.
async fn hosts(cluster: &Cluster) -> Vec<u64> {
    cluster.worlds().await.iter().map(|row| row.space).collect()
}

async fn dungeons(cluster: &Cluster) -> usize {
    let rows = cluster.worlds().await;
    rows.iter().filter(|row| row.dungeon).count()
}

/// Takes events until one matches.
#[track_caller]
fn event(client: &Client, matches: impl Fn(&Event) -> bool) -> impl Future<Output = ()> {
    let seen = async move || client.take_events().any(|it| matches(&it));
    eventually(seen, true)
}

/// Returns once the mine is saved. Bob must be in Ada's world.
async fn lay_mine(ada: &Client) {
    ada.call(&LayMine {}).unwrap();
    eventually(async || ada.mines(), 1).await;
    ada.give("bob", 1).await;
}
