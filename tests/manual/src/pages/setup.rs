use std::{process::ExitCode, time::Duration};

use evershard::{
    Host, HostOptions,
    actors::*,
    authority::*,
    bevy_ecs::system::RunSystemOnce,
    channels::*,
    client::{Account, Client, Connector},
    lockstep::*,
    mail::*,
    matches::*,
    prelude::*,
    prost::Message as _,
    services::*,
    sim::{Fault, Moment, TestCluster},
    testing::Player,
};

use crate::{manual_protos::*, protos::*, wallet::WalletPlugin};

fn game() -> Game {
    Game::new("my-game").plugin("wallet", WalletPlugin)
}

/// A test world with this plugin, and a player in it.
fn world_with(plugin: fn(&mut App)) -> (TestWorld, Player) {
    let mut world = TestWorld::new().with(plugin);
    let ada = world.join("ada");
    (world, ada)
}

/// Runs a system once, and then the ticks that save and send what it did.
fn run_system<M>(world: &mut TestWorld, system: impl IntoSystem<(), (), M>) {
    world.world_mut().run_system_once(system).unwrap();
    world.run_for(Duration::from_secs(2));
}

/// Hosts a game on loopback, and logs Cat and Bob in.
async fn play(game: Game, options: HostOptions) -> Result<(Host, Client, Client)> {
    let host = game.host(options).await?;
    let connector = Connector::new(host.url())?;
    let cat = connector.play(Account::guest(), Some("cat")).await?;
    let bob = connector.play(Account::guest(), Some("bob")).await?;
    Ok((host, cat, bob))
}

/// Repeats `step` once a tick, until it returns true.
async fn until(mut step: impl FnMut() -> Result<bool>) -> Result {
    let steps = async {
        while !step()? {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    };
    tokio::time::timeout(Duration::from_secs(60), steps).await?
}

/// The Luau blocks of a page.
fn scripts_of(page: &str) -> impl Iterator<Item = &str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix("luau\n"))
}
