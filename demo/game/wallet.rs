//! Credits. A payment changes the giver, and the receiver or the post, in one tick, so it is saved
//! whole or not at all.

use std::collections::BTreeMap;

use evershard::{
    CharacterId, JobId,
    mail::{CharacterNamed, Letter, LetterOrigin, Mail, MailAppExt},
    prelude::*,
};

use super::{
    protos::{Gave, Give, Payment, Receipts, Received, Spent, Uncashed, Wallet, receipt::Kind},
    receipts::add_receipt,
};

pub const FIRST_CREDITS: u64 = 100;
const MAX_NAME_BYTES: usize = 256;

pub struct WalletPlugin;

impl Plugin for WalletPlugin {
    fn build(&self, app: &mut App) {
        app.replicate::<Wallet>(Audience::Owner)
            .replicate::<Uncashed>(Audience::Owner)
            .replicate::<Receipts>(Audience::Owner)
            .persist::<Wallet>("wallet")
            .persist::<Uncashed>("uncashed")
            .persist::<Receipts>("receipts")
            .persist::<Spent>("spent")
            .accept::<Give>()
            .accept_letters::<Payment>()
            .init_resource::<Unconfirmed>()
            .add_systems(
                Update,
                (open_wallets, cash_letters, confirm, give, refill_wallets).chain(),
            );
    }
}

/// Payments in the post and their givers, while the store is asked whether anyone has the name.
#[derive(Resource, Default)]
struct Unconfirmed(BTreeMap<JobId, (Entity, Gave)>);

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
    (mut wallets, ghosts): (Query<&mut Wallet>, Ghosts),
    (mut mail, mut rpcs, mut unconfirmed): (Mail, Rpcs, ResMut<Unconfirmed>),
    mut commands: Commands,
) {
    for call in calls.read() {
        let (to, credits) = (call.to.trim(), call.credits);
        if to.len() > MAX_NAME_BYTES {
            rpcs.refuse(call, "nobody has such a long name");
            continue;
        }
        let here = names.iter().find(|(_, name)| name.matches(to));
        let mut ships = ghosts.iter().take_while(|it| it.is_character());
        let across =
            ships.find_map(|it| Some((it.id, it.get::<Name>().filter(|it| it.matches(to))?)));
        let funds = wallets.get(call.caller).map_or(0, |wallet| wallet.credits);
        let paid = match here {
            Some((receiver, _)) if receiver == call.caller => Err("you cannot pay yourself".into()),
            _ if !(1..=funds).contains(&credits) => {
                Err(format!("you can give 1 credit or more, and have {funds}"))
            }
            Some((receiver, Name { name })) => match wallets.get_mut(receiver) {
                Ok(mut wallet) if credits <= room_in(&wallet) => {
                    wallet.credits += credits;
                    let from = names.get(call.caller).map_or("", |(_, it)| &it.name);
                    add_receipt(
                        &mut commands.entity(receiver),
                        Kind::Received,
                        from,
                        credits,
                    );
                    Ok((name.clone(), Kind::Gave, None))
                }
                _ => Err(format!("{name} has no room for that many credits")),
            },
            // Another region saves that wallet, so the credits go by letter.
            None if let Some((id, Name { name })) = across => {
                (mail.send(call.caller, CharacterId(id.id), Payment { credits }))
                    .map(|()| (name, Kind::Posted, None))
                    .map_err(|error| error.to_string())
            }
            None => (mail.look_up(to))
                .and_then(|lookup| {
                    mail.send(call.caller, to, Payment { credits })?;
                    Ok((to.to_owned(), Kind::Posted, Some(lookup)))
                })
                .map_err(|error| error.to_string()),
        };
        match paid {
            Ok((to, kind, lookup)) => {
                if let Ok(mut wallet) = wallets.get_mut(call.caller) {
                    wallet.credits -= credits;
                }
                let mut giver = commands.entity(call.caller);
                (giver.entry::<Spent>().or_default()).and_modify(move |mut spent| {
                    spent.credits = spent.credits.saturating_add(credits)
                });

                add_receipt(&mut giver, kind, &to, credits);
                let gave = Gave { to, credits };
                match lookup {
                    Some(lookup) => _ = unconfirmed.0.insert(lookup, (call.caller, gave)),
                    None => rpcs.send_durable(call.caller, gave),
                }
            }
            Err(why) => rpcs.refuse(call, why),
        }
    }
}

/// A payment to a name that nobody has is not confirmed: its letter comes back instead.
fn confirm(
    mut lookups: MessageReader<JobDone<CharacterNamed>>,
    (mut mail, mut rpcs, mut unconfirmed): (Mail, Rpcs, ResMut<Unconfirmed>),
) {
    for lookup in lookups.read() {
        let Some((giver, gave)) = unconfirmed.0.remove(&lookup.id) else {
            continue;
        };
        match &lookup.result {
            Ok(found) if found.id == 0 => {}
            Ok(_) => rpcs.send_durable(giver, gave),
            Err(_) => {
                let again = mail.look_up(&gave.to).ok();
                unconfirmed.0.extend(again.map(|id| (id, (giver, gave))));
            }
        }
    }
}

fn cash_letters(
    mut letters: MessageReader<Letter<Payment>>,
    mut rpcs: Rpcs,
    mut commands: Commands,
) {
    for letter in letters.read() {
        let (mut reader, credits) = (commands.entity(letter.reader), letter.credits);
        pay_in(&mut reader, credits);
        let (kind, from) = match &letter.origin {
            LetterOrigin::Character { name, .. } => (Kind::Received, name.clone()),
            LetterOrigin::Returned { to, .. } => (Kind::Returned, to.clone()),
            _ => (Kind::Received, String::new()),
        };
        add_receipt(&mut reader, kind, &from, credits);
        let received = Received {
            from,
            credits,
            returned: kind == Kind::Returned,
        };
        rpcs.send_durable(letter.reader, received);
    }
}

/// For credits that cannot be refused. What does not fit the wallet is kept for later.
pub fn pay_in(character: &mut EntityCommands, credits: u64) {
    character.queue(move |mut character: EntityWorldMut| {
        let wallet = character.get_mut::<Wallet>();
        let rest = wallet.map_or(credits, |mut wallet| fill(&mut wallet, credits));
        if rest > 0 {
            set_aside(
                &mut character.entry::<Uncashed>().or_default().get_mut(),
                rest,
            );
        }
    });
}

fn refill_wallets(mut owed: Query<(Entity, &mut Wallet, &mut Uncashed)>, mut commands: Commands) {
    for (character, mut wallet, mut uncashed) in &mut owed {
        while room_in(&wallet) > 0
            && let Some(credits) = uncashed.credits.pop()
        {
            let rest = fill(&mut wallet, credits);
            uncashed.credits.extend((rest > 0).then_some(rest));
        }
        if uncashed.credits.is_empty() {
            commands.entity(character).remove::<Uncashed>();
        }
    }
}

fn room_in(wallet: &Wallet) -> u64 {
    u64::MAX - wallet.credits
}

/// Returns the credits that did not fit.
fn fill(wallet: &mut Wallet, credits: u64) -> u64 {
    let fitting = credits.min(room_in(wallet));
    wallet.credits += fitting;
    credits - fitting
}

fn set_aside(uncashed: &mut Uncashed, credits: u64) {
    match uncashed.credits.last_mut() {
        Some(last) if last.checked_add(credits).is_some() => *last += credits,
        _ => uncashed.credits.push(credits),
    }
}
