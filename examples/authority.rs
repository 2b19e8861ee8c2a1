//! A ball that is simulated by whichever client has it, within the server's rules.
//!
//! ```sh
//! cargo run --example authority           # hosts on loopback, and has two clients play
//! cargo run --example authority -- dev    # any of a game's commands, for a client of your own
//! ```

use std::{process::ExitCode, time::Duration};

use anyhow::anyhow;
use evershard::{
    HostOptions,
    authority::{AuthorityChanged, AuthorityPlugin, Delegation, Handover, Proposal},
    client::{
        Account, Client, Connector, NetId, View,
        authority::{self, AuthorityTerm, Grant},
    },
    prelude::*,
};

const TICK: Duration = Duration::from_millis(50);
/// In tiles a second.
const TOP_SPEED: f32 = 10.0;

fn main() -> anyhow::Result<ExitCode> {
    let game = Game::new("authority")
        .plugin("authority", AuthorityPlugin)
        .plugin_spec(PluginSpec::new("ball", ball).needs("authority"));
    if std::env::args().len() > 1 {
        return Ok(game.run());
    }
    tokio::runtime::Runtime::new()?.block_on(play(game))?;
    Ok(ExitCode::SUCCESS)
}

// The server's side.

fn ball(app: &mut App) {
    app.add_systems(Startup, spawn_ball)
        .add_systems(Update, narrate);
}

fn spawn_ball(mut commands: Commands) {
    let delegation = Delegation::new()
        .component(check_speed)
        .component::<Name>(|write| match write.new.name.ends_with("ball") {
            true => Ok(()),
            false => Err("it is still a ball".into()),
        })
        .check_handover(check_reach)
        .on_request()
        .or_nearest()
        .timeout(Duration::from_secs(10));
    let name = "the ball".to_owned();
    commands.spawn((Name { name }, Position::new(1.0, 1.0), delegation));
}

fn check_speed(write: &Proposal<Position>) -> Result<(), String> {
    // A quarter of a second of slack, for packets that bunch up.
    let reach = TOP_SPEED * (write.elapsed.as_secs_f32() + 0.25);
    if write.old.distance(*write.new) > reach {
        return Err("too fast".into());
    }
    Ok(())
}

fn check_reach(handover: &Handover) -> Result<(), String> {
    match (handover.entity.get::<Position>(), handover.to.get()) {
        (Some(ball), Some(&player)) if ball.distance(player) <= 10.0 => Ok(()),
        _ => Err("out of reach".into()),
    }
}

fn narrate(mut changes: MessageReader<AuthorityChanged>, names: Query<&Name>) {
    for changed in changes.read() {
        let name = names.get(changed.character).map_or("?", |it| &it.name);
        eprintln!("  server: {name}: {:?}", changed.change);
    }
}

// The clients' side.

async fn play(game: Game) -> anyhow::Result<()> {
    let host = game.host(HostOptions::new()).await?;
    let connector = Connector::new(host.url())?;
    let ada = connector.play(Account::guest(), Some("ada")).await?;
    let bob = connector.play(Account::guest(), Some("bob")).await?;
    ada.wait_until(|view| find_ball(view).is_some()).await?;
    let ball = ada.view(find_ball).ok_or(anyhow!("the ball has gone"))?;

    println!("Ada asks for the ball and rolls it, and Bob sees that.");
    ada.call(&authority::request(ball))?;
    let grant = roll(&ada, 4.0).await?;
    bob.wait_until(|view| x_of(view, ball) == Some(4.0)).await?;

    println!("She tries to put it far away, and is set back.");
    let correction = loop {
        ada.write([grant.update().position(900.0, 0.0, 1.0)])?;
        let term = tokio::time::timeout(TICK, ada.next_rpc::<AuthorityTerm>()).await;
        if let Some(correction) = term.ok().transpose()?.and_then(|term| term.correction) {
            break correction;
        }
    };
    println!("  ada: {correction:?}");

    println!("Bob takes it and rolls it on.");
    bob.call(&authority::request(ball))?;
    roll(&bob, 7.0).await?;

    println!("He hangs up, so it is offered to Ada, who rolls it home and lets it go.");
    drop(bob);
    (ada.wait_until(|view| !authority::offers(view).is_empty())).await?;
    for offer in ada.offers() {
        ada.call(&offer.accept())?;
    }
    let grant = roll(&ada, 1.0).await?;
    let name = "Ada's ball".to_owned();
    let release = ada.call(&grant.update().set(&Name { name }).into_release())?;
    ada.outcome(release).await?;
    Ok(host.stop().await?)
}

/// Simulates the ball, once the client has it, until the server has it at `goal`.
async fn roll(client: &Client, goal: f32) -> anyhow::Result<Grant> {
    let (mut term, mut x) = (None, 0.0);
    loop {
        tokio::time::sleep(TICK).await;
        anyhow::ensure!(!client.is_closed(), "the connection has ended");
        let Some(grant) = client.grants().pop() else {
            continue;
        };
        let shown = client.view(|view| x_of(view, grant.entity));
        if shown == Some(goal) {
            return Ok(grant);
        }
        if term.replace(grant.term) != Some(grant.term) {
            x = shown.ok_or(anyhow!("the ball has gone"))?;
        }
        x += (goal - x).clamp(-0.25, 0.25);
        client.write([grant.update().position(x, 0.0, 1.0)])?;
    }
}

fn find_ball(view: &View) -> Option<NetId> {
    let (ball, _) = view.all::<Name>().find(|(_, it)| it.name == "the ball")?;
    Some(ball.id())
}

fn x_of(view: &View, entity: NetId) -> Option<f32> {
    Some(view.entity(entity)?.pose()?.x)
}
