use std::collections::BTreeMap;

use evershard_protocol::{
    proto::{
        actors::Question,
        social::{
            GuildMember, GuildRequest, GuildRoster, SocialAnswer, chat_line::Scope,
            guild_request::Action,
        },
        social_state::{
            self as state, Profiles, ReadProfiles, ReadRoster,
            group_request::{Action as GroupAction, Found, Promote},
        },
    },
    typed_name,
};
use prost::{Message as _, Name as _};

use crate::{
    base::{
        actors::{Actor, send_question},
        social::*,
    },
    prelude::*,
};

const MAX_NAME_CHARACTERS: usize = 32;

impl SocialRequest for GuildRequest {
    fn id(&self) -> u32 {
        self.id
    }

    fn name(&self) -> Option<&str> {
        match self.action.as_ref()? {
            Action::Invite(name) | Action::Kick(name) => Some(name),
            Action::SetRank(change) => Some(&change.member),
            _ => None,
        }
    }
}

pub(super) fn handle(
    (mut queue, requests): (ResMut<RequestQueue<GuildRequest>>, Res<Requests>),
    (mut social, mut chat): (Social, Chat),
) {
    for request in queue.take_ready() {
        let outcome = carry_out(&request, &requests, &mut social, &mut chat);
        social.answer(request.character, request.message.id, outcome);
    }
}

fn carry_out(
    request: &ReadyRequest<GuildRequest>,
    requests: &Requests,
    social: &mut Social,
    chat: &mut Chat,
) -> Result<Progress, Rejection> {
    let (entity, id) = (request.character, request.message.id);
    let action = match request
        .message
        .action
        .as_ref()
        .ok_or("it asks for nothing")?
    {
        Action::Create(new) => {
            let ((name, guild), open) = (parse(&new.name)?, new.open);
            return social.join(entity, guild, id, GroupAction::Found(Found { name, open }));
        }
        Action::Join(name) => {
            return social.join(entity, parse(name)?.1, id, GroupAction::Join(true));
        }
        Action::Decline(name) => {
            let address = parse(name)?.1.to_string();
            return social.decline(entity, |it| it.group == address);
        }
        Action::Leave(_) => return social.leave(entity, GUILD),
        Action::Say(text) => {
            return chat.say(entity, Scope::Guild, social.group(entity, GUILD)?, text);
        }
        Action::ShowRoster(_) => {
            return show_roster(requests, social.group(entity, GUILD)?, entity, id);
        }
        Action::Invite(_) => GroupAction::Invite(request.addressee()?),
        Action::Kick(_) => GroupAction::Kick(request.named()?.id),
        Action::SetRank(change) => {
            let (character, rank) = (request.addressee()?, change.rank.clone());
            GroupAction::Promote(Promote { character, rank })
        }
        Action::SetOpen(open) => GroupAction::SetOpen(*open),
    };
    social.ask_group(entity, GUILD, id, action)
}

/// A guild's name as it is shown, and its actor.
fn parse(typed: &str) -> Result<(String, Actor), Rejection> {
    let name = typed_name::Name::parse(typed, MAX_NAME_CHARACTERS).map_err(Rejection::new)?;
    let guild = Actor::named(GUILD, &name.shown);
    guild.check().map_err(|_| "that name is too long")?;
    Ok((name.shown, guild))
}

/// Asks the guild for its members, and then the store for their names.
fn show_roster(
    requests: &Requests,
    guild: String,
    entity: Entity,
    id: u32,
) -> Result<Progress, Rejection> {
    let question = Question {
        actor: guild,
        kind: ReadRoster::full_name(),
        ..Question::default()
    };
    let asked = send_question(requests, &question, move |world, _, reply| {
        let read = reply
            .map_err(|_| "the guild does not answer; try again".into())
            .and_then(|bytes| {
                let roster = state::Roster::decode(bytes).map_err(Rejection::new)?;
                let (ids, names) = (
                    roster.members.iter().map(|it| it.character).collect(),
                    Vec::new(),
                );
                read_store(
                    world.resource(),
                    &ReadProfiles { ids, names },
                    move |world, _, reply| {
                        let described =
                            reply.and_then(|profiles| describe(world, &roster, &profiles));
                        answer(world, entity, id, described);
                    },
                )
            });
        read.map_or_else(|why| answer(world, entity, id, Err(why)), drop);
    });
    asked.map(|_| Progress::Pending).map_err(Rejection::new)
}

fn describe(
    world: &World,
    roster: &state::Roster,
    found: &Profiles,
) -> Result<GuildRoster, Rejection> {
    let rules: &GroupRules = world
        .get_resource()
        .ok_or("guilds have been switched off")?;
    let profiles = BTreeMap::from_iter(found.profiles.iter().map(|it| (it.id, it)));
    let members = roster.members.iter().filter_map(|member| {
        let contact = Some(contact_of(profiles.get(&member.character)?));
        let rank = rules.rank_name(roster, member).to_owned();
        Some(GuildMember { contact, rank })
    });
    Ok(GuildRoster {
        members: members.collect(),
        ranks: rules.ranks.iter().map(|it| it.name.clone()).collect(),
        open: roster.open,
    })
}

fn answer(world: &mut World, entity: Entity, id: u32, result: Result<GuildRoster, Rejection>) {
    let (roster, error) = result.map_or_else(|why| (None, why.0), |it| (Some(it), String::new()));
    if world.get_entity(entity).is_ok() {
        let answer = SocialAnswer { id, error, roster };
        world
            .resource_mut::<Outgoing>()
            .send(To::Player(entity), &answer);
    }
}
