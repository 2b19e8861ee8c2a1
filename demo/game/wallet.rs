//! Credits. A payment changes the giver, and the receiver or the post, in one tick, so it is saved
//! whole or not at all.

use evershard::{
    mail::{Letter, LetterOrigin, Mail, MailAppExt},
    prelude::*,
};

use super::protos::{Gave, Give, Payment, Received, Spent, Wallet};

pub const FIRST_CREDITS: u64 = 100;
const MAX_NAME_BYTES: usize = 256;

pub struct WalletPlugin;

impl Plugin for WalletPlugin {
    fn build(&self, app: &mut App) {
        app.replicate::<Wallet>(Audience::Owner)
            .persist::<Wallet>("wallet")
            .persist::<Spent>("spent")
            .accept::<Give>()
            .accept_letters::<Payment>()
            .add_systems(Update, (open_wallets, cash_letters, give).chain());
    }
}

fn open_wallets(
    penniless: Query<Entity, (With<Character>, Without<Wallet>)>,
    mut commands: Commands,
) {
    for character in &penniless {
        commands.entity(character).insert(Wallet {
            credits: FIRST_CREDITS,
        });
    }
}

fn give(
    mut calls: MessageReader<Call<Give>>,
    names: Query<(Entity, &Name), With<Character>>,
    mut wallets: Query<&mut Wallet>,
    (mut mail, mut rpcs): (Mail, Rpcs),
    mut commands: Commands,
) {
    for call in calls.read() {
        let (to, credits) = (call.to.trim(), call.credits);
        if to.len() > MAX_NAME_BYTES {
            rpcs.refuse(call, "nobody has such a long name");
            continue;
        }
        let here = names.iter().find(|(_, name)| name.matches(to));
        let funds = wallets.get(call.caller).map_or(0, |wallet| wallet.credits);
        let paid = match here {
            Some((receiver, _)) if receiver == call.caller => Err("you cannot pay yourself".into()),
            _ if !(1..=funds).contains(&credits) => {
                Err(format!("you can give 1 credit or more, and have {funds}"))
            }
            Some((receiver, name)) => {
                deposit(&mut wallets, receiver, credits);
                Ok(name.name.clone())
            }
            None => match mail.send(call.caller, to, Payment { credits }) {
                Ok(()) => Ok(to.to_owned()),
                Err(error) => Err(error.to_string()),
            },
        };
        match paid {
            Ok(to) => {
                if let Ok(mut wallet) = wallets.get_mut(call.caller) {
                    wallet.credits -= credits;
                }
                (commands.entity(call.caller).entry::<Spent>().or_default()).and_modify(
                    move |mut spent| spent.credits = spent.credits.saturating_add(credits),
                );
                rpcs.send_durable(call.caller, Gave { to, credits });
            }
            Err(why) => rpcs.refuse(call, why),
        }
    }
}

fn cash_letters(
    mut letters: MessageReader<Letter<Payment>>,
    mut wallets: Query<&mut Wallet>,
    mut rpcs: Rpcs,
) {
    for letter in letters.read() {
        deposit(&mut wallets, letter.reader, letter.credits);
        let (from, returned) = match &letter.origin {
            LetterOrigin::Character { name, .. } => (name.clone(), false),
            LetterOrigin::Returned { to, .. } => (to.clone(), true),
            _ => (String::new(), false),
        };
        let credits = letter.credits;
        rpcs.send_durable(
            letter.reader,
            Received {
                from,
                credits,
                returned,
            },
        );
    }
}

fn deposit(wallets: &mut Query<&mut Wallet>, character: Entity, credits: u64) {
    if let Ok(mut wallet) = wallets.get_mut(character) {
        wallet.credits = wallet.credits.saturating_add(credits);
    }
}
