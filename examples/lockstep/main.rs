//! A lockstep match on loopback: three bots play for gems over links that lose 20% of their
//! packets, and compare their hashes. The server runs the same simulation as referee.
//!
//! ```sh
//! cargo run --example lockstep
//! ```
//!
//! With `-- dev` it is a server for other clients, and starts the match once three are there.

mod arena;
mod bot;
mod rules;

use std::process::ExitCode;

use evershard::{
    Game, HostOptions,
    client::{Client, Connector},
    lockstep::{LockstepPlugin, Step},
};
use futures_util::future::try_join_all;

use self::{
    arena::Arena,
    bot::Bot,
    rules::{PLAYERS, RulesPlugin},
};

fn main() -> anyhow::Result<ExitCode> {
    let game = Game::new("pucks")
        .plugin("lockstep", LockstepPlugin::new().referee::<Arena>())
        .plugin("rules", RulesPlugin);
    if std::env::args().len() > 1 {
        return Ok(game.run());
    }
    tokio::runtime::Runtime::new()?.block_on(play_with_bots(game))?;
    Ok(ExitCode::SUCCESS)
}

async fn play_with_bots(game: Game) -> anyhow::Result<()> {
    let host = game.host(HostOptions::new()).await?;
    let connector = Connector::new(host.url())?;
    let logins = PLAYERS.iter().zip(1..);
    let logins = logins.map(|(name, seed)| bot::connect(connector.clone(), name, seed));
    let clients = try_join_all(logins).await?;

    let playing = clients.iter().zip(PLAYERS);
    let bots = try_join_all(playing.map(|(client, name)| play(client, name))).await?;

    let frames = bot::agreed_frames(&bots)?;
    println!("all clients agree on the hashes of {frames} frames");
    Ok(host.stop().await?)
}

async fn play(client: &Client, name: &str) -> anyhow::Result<Bot> {
    let mut bot = Bot::new(client);
    loop {
        let step = bot.step().await?;
        let pucks = bot.game.state().into_iter().flat_map(|arena| &arena.pucks);
        let score = pucks.map(|puck| format!("{} {}", puck.name, puck.gems));
        let score = score.collect::<Vec<_>>().join(", ");
        match step {
            Step::Ran { frame, hash } if frame % 40 == 0 => {
                println!("{name:>4} at frame {frame:>3}: hash {hash:016x}; {score}");
            }
            Step::Ended { frame, .. } => {
                println!("{name:>4} at frame {frame:>3}: the match is over; {score}");
                return Ok(bot);
            }
            _ => {}
        }
    }
}
