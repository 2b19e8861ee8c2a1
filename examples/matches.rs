//! One player opens a duel, a second finds it, and a third comes too late.
//!
//! ```sh
//! cargo run --example matches
//! ```

use evershard::{
    HostOptions,
    client::{Account, Connector},
    embed_assets,
    matches::*,
    prelude::*,
};

/// Locks a match once it is full, so that nobody takes the seat of a player who gives up.
fn begin(mut terms: If<ResMut<Match>>, players: Query<&Character>) -> Result {
    if terms.seats() > 0 && players.count() == terms.seats() as usize {
        terms.set_seats(0);
        terms.set_attribute("state", "playing")?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let game = Game::new("matches-example")
        .assets(embed_assets!("$CARGO_MANIFEST_DIR/assets"))
        .plugin("matches", MatchesPlugin::on_maps(["wreck"]))
        .plugin("duel", |app: &mut App| _ = app.add_systems(Update, begin));
    let host = game.host(HostOptions::new()).await?;
    let connector = Connector::new(host.url())?;
    let play = || connector.play(Account::guest(), None);
    let (ada, bob, cy) = (play().await?, play().await?, play().await?);

    let duel = CreateMatch::on("wreck")
        .seats(2)
        .listed()
        .attribute("mode", "duel");
    ada.create_match(&duel).await?;
    let code = ada.next_rpc::<MatchInfo>().await?.code;
    println!("ada has opened a match with the code {code}");

    bob.call(&SearchMatches::all().attribute("mode", "duel").open_seats(1))?;
    for MatchInfo {
        world, open_seats, ..
    } in bob.next_rpc::<MatchList>().await?.matches
    {
        println!("bob finds world {world}, with {open_seats} open seat");
        bob.join_match(&JoinMatch::by_id(world)).await?;
    }
    println!(
        "ada is told {:?}",
        ada.next_rpc::<MatchInfo>().await?.attributes
    );

    if let Err(error) = cy.join_match(&JoinMatch::by_code(code)).await {
        println!("cy is told: {error}");
    }
    Ok(host.stop().await?)
}
