//! Guilds that anyone may join, each with a bank. Credits reach the bank, and leave it, by letter.

use evershard::{
    actors::{Actor, ActorAppExt, ThisActor, Watched, Watching},
    mail::{Letter, LetterOrigin, Mail, MailAppExt},
    prelude::*,
    social::{
        FoundGuild, GuildRequest, GuildStatus, JoinedGroup, RequestQueue, ThisGuild,
        guild_request::Action,
    },
};

use super::{
    protos::{
        CreateGuild, Deposit, Deposited, GuildBank, GuildFunds, InGuild, JoinGuild, Wallet,
        Withdraw, Withdrew,
    },
    wallet::pay_in,
};

const NO_GUILD: &str = "you are in no guild";

pub struct GuildsPlugin;

impl Plugin for GuildsPlugin {
    fn build(&self, app: &mut App) {
        app.replicate::<GuildBank>(Audience::Owner)
            .accept_with(RpcRules::<CreateGuild>::new().rate(2.0, 20))
            .accept_with(RpcRules::<JoinGuild>::new().rate(2.0, 20))
            .accept::<Deposit>()
            .accept::<Withdraw>()
            .accept_letters::<Deposit>()
            .accept_letters::<Deposited>()
            .accept_letters::<Withdraw>()
            .accept_letters::<Withdrew>()
            .watch::<GuildFunds>()
            .add_systems(
                Update,
                (join, show_bank, deposit, withdraw, read_answers).chain(),
            );
    }
}

fn join(
    (mut creations, mut joinings): (
        MessageReader<Call<CreateGuild>>,
        MessageReader<Call<JoinGuild>>,
    ),
    (mut joined, members): (MessageReader<JoinedGroup>, Query<&GuildStatus>),
    (mut requests, mut rpcs): (If<ResMut<RequestQueue<GuildRequest>>>, Rpcs),
) {
    let request = |action| GuildRequest {
        id: 0,
        action: Some(action),
    };
    let guild_of = |member| members.get(member).ok().filter(|it| it.actor().is_some());
    for call in creations.read() {
        let (name, open) = (call.name.clone(), true);
        match guild_of(call.caller) {
            Some(_) => rpcs.refuse(call, "you are in a guild already"),
            None => requests.submit(
                call.caller,
                request(Action::Create(FoundGuild { name, open })),
            ),
        }
    }
    for call in joinings.read() {
        match guild_of(call.caller) {
            // A client that has lost its answer asks again.
            Some(own) if own.actor() == Some(Actor::named("guild", &call.name)) => {
                let name = own.name.clone();
                rpcs.send_durable(call.caller, InGuild { name });
            }
            Some(_) => rpcs.refuse(call, "you are in a guild already"),
            None => requests.submit(call.caller, request(Action::Join(call.name.clone()))),
        }
    }
    for member in joined.read().filter(|it| it.group.kind() == "guild") {
        let name = member.name.clone();
        rpcs.send_durable(member.entity, InGuild { name });
    }
}

fn show_bank(
    mut balances: MessageReader<Watched<GuildFunds>>,
    members: Query<(Entity, Ref<GuildStatus>, Option<&Watching<GuildFunds>>)>,
    mut commands: Commands,
) {
    for balance in balances.read() {
        let credits = balance.value.map_or(0, |funds| funds.credits);
        for (member, status, _) in members.iter_many(&balance.watchers).flatten() {
            let guild = status.name.clone();
            commands.entity(member).insert(GuildBank { guild, credits });
        }
    }
    for (member, status, old) in members.iter().filter(|it| it.1.is_changed()) {
        let new = Watching::actors(status.actor());
        if old != Some(&new) {
            commands.entity(member).remove::<GuildBank>().insert(new);
        }
    }
}

fn deposit(
    mut calls: MessageReader<Call<Deposit>>,
    mut members: Query<(&GuildStatus, &mut Wallet)>,
    (mut mail, mut rpcs): (Mail, Rpcs),
) {
    for call in calls.read() {
        let mut pay = || {
            let (status, mut wallet) = members.get_mut(call.caller).map_err(|_| NO_GUILD)?;
            let (guild, funds) = (status.actor().ok_or(NO_GUILD)?, wallet.credits);
            if !(1..=funds).contains(&call.credits) {
                return Err(format!(
                    "you can deposit 1 credit or more, and have {funds}"
                ));
            }
            mail.send(call.caller, guild, **call)
                .map_err(|it| it.to_string())?;
            wallet.credits -= call.credits;
            Ok(())
        };
        pay().unwrap_or_else(|why: String| rpcs.refuse(call, why));
    }
}

fn withdraw(
    mut calls: MessageReader<Call<Withdraw>>,
    members: Query<&GuildStatus>,
    (mut mail, mut rpcs): (Mail, Rpcs),
) {
    for call in calls.read() {
        match members.get(call.caller).ok().and_then(GuildStatus::actor) {
            Some(guild) => (mail.send(call.caller, guild, **call))
                .unwrap_or_else(|why| rpcs.refuse(call, why.to_string())),
            None => rpcs.refuse(call, NO_GUILD),
        }
    }
}

fn read_answers(
    (mut deposited, mut refunds): (
        MessageReader<Letter<Deposited>>,
        MessageReader<Letter<Deposit>>,
    ),
    (mut withdrew, mut refusals): (
        MessageReader<Letter<Withdrew>>,
        MessageReader<Letter<Withdraw>>,
    ),
    (mut rpcs, mut commands): (Rpcs, Commands),
) {
    for letter in deposited.read() {
        rpcs.send_durable(letter.reader, **letter);
    }
    for letter in refunds.read() {
        pay_in(&mut commands.entity(letter.reader), letter.credits);
        rpcs.send_durable(letter.reader, Deposited { credits: 0 });
    }
    for letter in withdrew.read() {
        pay_in(&mut commands.entity(letter.reader), letter.credits);
        rpcs.send_durable(letter.reader, **letter);
    }
    for letter in refusals.read() {
        rpcs.send_durable(letter.reader, Withdrew { credits: 0 });
    }
}

/// Runs in each guild's actor.
pub struct BankPlugin;

impl Plugin for BankPlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<GuildFunds>()
            .persist_resource::<GuildFunds>("funds")
            .publish::<GuildFunds>()
            .accept_letters::<Deposit>()
            .accept_letters::<Withdraw>()
            // These come back if their reader is deleted.
            .accept_letters::<Deposited>()
            .accept_letters::<Withdrew>()
            .add_systems(Update, (take_in, pay_out, close_down).chain());
    }
}

fn take_in(
    (mut deposits, mut unclaimed): (
        MessageReader<Letter<Deposit>>,
        MessageReader<Letter<Withdrew>>,
    ),
    (guild, mut funds, mut mail): (If<ThisGuild>, ResMut<GuildFunds>, Mail),
) -> Result {
    for letter in deposits.read() {
        let (credits, is_member) = (letter.credits, guild.rank_of(&letter.origin).is_some());
        match funds.credits.checked_add(credits).filter(|_| is_member) {
            Some(sum) => {
                mail.reply(letter, Deposited { credits })?;
                funds.credits = sum;
            }
            None => mail.send_back(letter)?,
        }
    }
    for letter in unclaimed
        .read()
        .filter(|it| matches!(it.origin, LetterOrigin::Returned { .. }))
    {
        funds.credits = funds
            .credits
            .checked_add(letter.credits)
            .ok_or("the bank is full")?;
    }
    Ok(())
}

fn pay_out(
    mut letters: MessageReader<Letter<Withdraw>>,
    (guild, mut funds, mut mail): (If<ThisGuild>, ResMut<GuildFunds>, Mail),
) -> Result {
    for letter in letters.read() {
        let may_have = guild.rank_of(&letter.origin).is_some() && letter.credits <= funds.credits;
        let credits = if may_have { letter.credits } else { 0 };
        mail.reply(letter, Withdrew { credits })?;
        funds.credits -= credits;
    }
    Ok(())
}

/// Whoever leaves last takes what is left.
fn close_down(
    guild: If<ThisGuild>,
    funds: Res<GuildFunds>,
    (mut actor, mut mail): (ThisActor, Mail),
) -> Result {
    if let Some(heir) = guild.last_member() {
        let credits = funds.credits;
        if credits > 0 {
            mail.send_from_server(heir, Withdrew { credits })?;
        }
        actor.delete();
    }
    Ok(())
}
