//! Two characters of one account lay mines. Each has its own rank and achievement, and the account
//! keeps the total.
//!
//! ```sh
//! cargo run --example services
//! ```

use evershard::{
    HostOptions,
    client::{Account, Connector},
    prelude::*,
    services::*,
};
use protos::{LayMine, Say, Spent};

mod protos {
    evershard::protos!();
}

const MINES_LAID: Leaderboard = Leaderboard::sum("mines_laid");
const SAPPER: Achievement = Achievement::new("sapper", 2);

fn count(
    mut calls: MessageReader<Call<LayMine>>,
    mut achievements: Query<&mut Achievements>,
    (mut boards, mut storage, mut rpcs): (Leaderboards, AccountStorage, Rpcs),
) -> Result {
    for &Call { caller, .. } in calls.read() {
        let mut spent = storage.get::<Spent>(caller, "mines")?.unwrap_or_default();
        spent.value.credits += 10;
        storage.put(caller, "mines", &spent.value, spent.version)?;
        boards.submit(&MINES_LAID, caller, 1);

        let mut text = format!("the account has spent {} on mines", spent.value.credits);
        if achievements.get_mut(caller)?.advance(SAPPER, 1) {
            text += ", and you are a sapper now";
        }
        rpcs.send_durable(caller, Say { text });
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let game = Game::new("services-example")
        .plugin("leaderboards", LeaderboardsPlugin::new([MINES_LAID]))
        .plugin("achievements", AchievementsPlugin::new([SAPPER]))
        .plugin("mines", |app: &mut App| {
            _ = app.accept::<LayMine>().add_systems(Update, count)
        });
    let host = game.host(HostOptions::new()).await?;
    let connector = Connector::new(host.url())?;

    for (name, mines) in [("ada", 1), ("grace", 2)] {
        let account = Account::named("ada", "secret").register_if_missing();
        let client = connector.play(account, Some(name)).await?;
        for _ in 0..mines {
            client.call(&LayMine {})?;
            println!("{name}: {}", client.next_rpc::<Say>().await?.text);
        }
        client.call(&ShowStandings::top("mines_laid"))?;
        for Standing {
            rank, name, score, ..
        } in client.next_rpc::<Standings>().await?.rows
        {
            println!("  {rank}. {name} {score}");
        }
        client.log_out().await?;
    }
    Ok(host.stop().await?)
}
