//! Hosts a game inside this process, finds it as a player would, and joins.
//!
//! ```sh
//! cargo run --example lan            # both sides, on loopback
//! cargo run --example lan -- host    # host for the local network, until Ctrl-C
//! cargo run --example lan -- join    # on another machine: join the first host heard
//! ```

use anyhow::bail;
use evershard::{
    Game, HostOptions,
    client::{Account, Connector, Name, lan::Browser},
};

const GAME: &str = "lan-example";

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let game = Game::new(GAME);
    let options = HostOptions::new().announce("Ada's table");
    match std::env::args().nth(1).as_deref() {
        None => {
            let browser = Browser::at("127.0.0.1:0".parse()?)?;
            let host = game.host(options.announce_to(browser.address()?)).await?;
            join(browser).await?;
            host.stop().await?;
        }
        Some("host") => {
            let host = game.host(options.lan()).await?;
            println!("hosting at {}", host.url());
            tokio::signal::ctrl_c().await?;
            host.stop().await?;
        }
        Some("join") => join(Browser::new()?).await?,
        Some(other) => bail!("expected `host`, `join` or nothing, not `{other}`"),
    }
    Ok(())
}

async fn join(mut browser: Browser) -> anyhow::Result<()> {
    let host = loop {
        let host = browser.next().await?;
        if host.game == GAME && host.compatible {
            break host;
        }
    };
    println!("found {} at {}", host.name, host.url);

    // A guest has no password to give away to a stranger's machine.
    let connector = Connector::new(&host.url)?;
    let client = connector.play(Account::guest(), None).await?;
    let count = client.view(|view| view.all::<Name>().count());
    println!("joined; characters in sight: {count}");
    Ok(client.log_out().await?)
}
