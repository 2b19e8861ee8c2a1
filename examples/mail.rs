//! Mail and whispers between two worlds. The second letter waits for its reader to log in.
//!
//! ```sh
//! cargo run --example mail
//! ```

use evershard::{
    HostOptions,
    channels::{Channel, ChannelAppExt, Channels, Heard, Listening},
    client::{Account, Connector},
    embed_assets,
    mail::{Letter, Mail, MailAppExt},
    prelude::*,
};
use protos::{Gave, Give, Payment, Say, Wallet};

mod protos {
    evershard::protos!();
}

fn post(app: &mut App) {
    app.persist::<Wallet>("wallet")
        .accept::<Give>()
        .accept_letters::<Payment>()
        .hear::<Say>()
        .add_systems(Update, (welcome, give, cash, whisper).chain());
}

fn welcome(new: Query<(Entity, &Name), Added<Character>>, mut commands: Commands) {
    for (character, Name { name }) in &new {
        (commands.entity(character))
            .insert_if_new(Wallet { credits: 100 })
            .insert(Listening::to([Channel::character(name)]));
    }
}

fn give(
    mut calls: MessageReader<Call<Give>>,
    mut wallets: Query<&mut Wallet>,
    (mut mail, mut channels, mut rpcs): (Mail, Channels, Rpcs),
) -> Result {
    for call in calls.read() {
        let (mut wallet, Give { to, credits }) = (wallets.get_mut(call.caller)?, Give::clone(call));
        if credits > wallet.credits {
            rpcs.refuse(call, "you do not have that much");
        } else if let Err(error) = mail.send(call.caller, &*to, Payment { credits }) {
            rpcs.refuse(call, error.to_string());
        } else {
            wallet.credits -= credits;
            let text = format!("{credits} credits are on their way");
            // A whisper may be lost. The letter cannot be.
            let _ = channels.publish(&Channel::character(&to), Say { text });
            rpcs.send_durable(call.caller, Gave { to, credits });
        }
    }
    Ok(())
}

fn cash(
    mut letters: MessageReader<Letter<Payment>>,
    mut wallets: Query<&mut Wallet>,
    mut rpcs: Rpcs,
) {
    for letter in letters.read() {
        if let Ok(mut wallet) = wallets.get_mut(letter.reader) {
            wallet.credits += letter.credits;
            rpcs.send_durable(letter.reader, *wallet);
        }
    }
}

fn whisper(mut heard: MessageReader<Heard<Say>>, mut rpcs: Rpcs) {
    for line in heard.read() {
        for &listener in &line.listeners {
            rpcs.send(To::Player(listener), Say::clone(line));
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let game = Game::new("mail-example")
        .assets(embed_assets!("$CARGO_MANIFEST_DIR/assets"))
        .plugin("post", post)
        .allow_enter(|_, _| Ok(()));
    let host = game.host(HostOptions::new().spaces(2)).await?;
    let connector = Connector::new(host.url())?;
    let play = |name| connector.play(Account::named(name, "secret").register_if_missing(), None);
    let give = |credits| Give {
        to: "bob".into(),
        credits,
    };

    let (ada, bob) = (play("ada").await?, play("bob").await?);
    bob.enter("belt", "").await?;
    ada.call(&give(30))?;
    println!("bob hears: {}", bob.next_rpc::<Say>().await?.text);
    println!("bob has {}", bob.next_rpc::<Wallet>().await?.credits);

    bob.log_out().await?;
    ada.call(&give(5))?;
    while ada.next_rpc::<Gave>().await?.credits != 5 {}
    let bob = play("bob").await?;
    println!(
        "back again, bob has {}",
        bob.next_rpc::<Wallet>().await?.credits
    );
    Ok(host.stop().await?)
}
