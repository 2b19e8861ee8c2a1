//! Credits. A payment changes two characters in one tick, so it is saved whole or not at all.

use evershard::prelude::*;

use super::protos::{Gave, Give, Spent, Wallet};

pub const FIRST_CREDITS: u64 = 100;

pub struct WalletPlugin;

impl Plugin for WalletPlugin {
    fn build(&self, app: &mut App) {
        app.replicate::<Wallet>(Audience::Owner)
            .persist::<Wallet>("wallet")
            .persist::<Spent>("spent")
            .accept::<Give>()
            .add_systems(Update, (open_wallets, give).chain());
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
    mut rpcs: Rpcs,
    mut commands: Commands,
) {
    for call in calls.read() {
        let to = call.to.to_lowercase();
        let Some((receiver, name)) = names
            .iter()
            .find(|(_, name)| name.name.to_lowercase() == to)
        else {
            rpcs.refuse(call, "nobody of that name is in this world");
            continue;
        };
        match wallets.get_many_mut([call.caller, receiver]) {
            Ok([mut from, mut to]) if (1..=from.credits).contains(&call.credits) => {
                from.credits -= call.credits;
                to.credits += call.credits;
                let credits = call.credits;
                (commands.entity(call.caller).entry::<Spent>().or_default())
                    .and_modify(move |mut spent| spent.credits += credits);
                rpcs.send_durable(
                    call.caller,
                    Gave {
                        to: name.name.clone(),
                        credits: call.credits,
                    },
                );
            }
            Ok([from, _]) => rpcs.refuse(
                call,
                format!("you can give 1 credit or more, and have {}", from.credits),
            ),
            Err(_) => rpcs.refuse(call, "you cannot pay yourself"),
        }
    }
}
