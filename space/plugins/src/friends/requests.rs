use evershard_protocol::proto::{
    social::{FriendRequest, chat_line::Scope, friend_request::Action},
    social_state::{FriendNotice, friend_notice::Kind, friendship::State},
};

use super::friendship::{self, Step};
use crate::{
    base::{mail::Letter, social::*},
    prelude::*,
};

/// Requests to others count as friends.
const MAX_FRIENDS: usize = 200;
const MAX_INCOMING_REQUESTS: usize = 50;
const MAX_BLOCKED: usize = 200;

impl SocialRequest for FriendRequest {
    fn id(&self) -> u32 {
        self.id
    }

    fn name(&self) -> Option<&str> {
        use Action::*;
        match self.action.as_ref()? {
            Add(name) | Remove(name) | Block(name) | Unblock(name) => Some(name),
            Whisper(whisper) => Some(&whisper.name),
        }
    }
}

pub(super) fn handle(
    mut queue: ResMut<RequestQueue<FriendRequest>>,
    mut social: Social,
    mut chat: Chat,
) {
    for request in queue.take_ready() {
        let outcome = carry_out(&request, &mut social, &mut chat);
        social.answer(request.character, request.message.id, outcome);
    }
}

fn carry_out(
    request: &ReadyRequest<FriendRequest>,
    social: &mut Social,
    chat: &mut Chat,
) -> Result<Progress, Rejection> {
    let (entity, action) = (request.character, request.message.action.as_ref());
    let (action, profile) = (action.ok_or("it asks for nothing")?, request.named()?);
    let ((me, relations), other, name) = (social.read(entity)?, profile.id, &profile.name);
    let (own, is_blocked) = (
        relations.friendships.get(&other).copied(),
        relations.blocks(other),
    );
    match action {
        _ if other == me => return Err("that is you".into()),
        Action::Add(_) | Action::Whisper(_) if is_blocked => {
            return Err(format!("you have blocked {name}").into());
        }
        Action::Add(_) => {
            let is_counted = own.is_some_and(|it| it.state() != State::Incoming);
            if !is_counted && relations.friendships.len() - incoming(relations) >= MAX_FRIENDS {
                return Err(format!(
                    "you can have {MAX_FRIENDS} friends, those you have asked included"
                )
                .into());
            }
            if own.is_none() {
                request.addressee()?;
            }
            // The last bit keeps the two sides' serials apart.
            let serial = social.change(entity)?.next_serial() * 2 + u64::from(me < other);
            take_step(social, entity, other, friendship::add(own, serial))?;
        }
        Action::Remove(_) if own.is_none() => {
            return Err(format!("{name} is not on your list").into());
        }
        Action::Remove(_) => take_step(social, entity, other, friendship::remove(own))?,
        Action::Block(_) if is_blocked => {}
        Action::Block(_) if relations.blocked.len() >= MAX_BLOCKED => {
            return Err(format!("you can block {MAX_BLOCKED} characters").into());
        }
        Action::Block(_) => {
            take_step(social, entity, other, friendship::remove(own))?;
            let Relations(relations) = social.change(entity)?;
            relations.invitations.retain(|it| it.from != other);
            relations
                .blocked
                .insert(relations.blocked.partition_point(|&it| it < other), other);
        }
        Action::Unblock(_) => social.change(entity)?.0.blocked.retain(|&it| it != other),
        Action::Whisper(_) if profile.world == 0 => return Err(format!("{name} is offline").into()),
        Action::Whisper(whisper) => return chat.say(entity, Scope::Whisper, other, &whisper.text),
    }
    Ok(Progress::Done)
}

fn incoming(relations: &Relations) -> usize {
    let all = relations.friendships.values();
    all.filter(|it| it.state() == State::Incoming).count()
}

fn take_step(
    social: &mut Social,
    entity: Entity,
    other: u64,
    (own, told): Step,
) -> Result<(), Rejection> {
    if let Some((kind, serial)) = told {
        let (kind, from) = (kind.into(), social.read(entity)?.0);
        // From the server, so that a full mailbox cannot leave the two sides at odds.
        let sent = social
            .mail
            .send_from_server(CharacterId(other), FriendNotice { kind, from, serial });
        sent.map_err(Rejection::new)?;
    }
    let friendships = &mut social.change(entity)?.0.friendships;
    match own {
        Some(own) => friendships.insert(other, own),
        None => friendships.remove(&other),
    };
    Ok(())
}

pub(super) fn read_notices(
    mut notices: MessageReader<Letter<FriendNotice>>,
    mut social: Social,
) -> Result {
    for notice in notices.read() {
        let (me, relations) = social.read(notice.reader)?;
        let own = relations.friendships.get(&notice.from).copied();
        let is_new_request = own.is_none() && notice.kind() == Kind::Ask;
        // Whoever is blocked sees what looks like a refusal.
        let is_unwanted =
            relations.blocks(notice.from) || incoming(relations) >= MAX_INCOMING_REQUESTS;
        let step = match is_new_request && is_unwanted {
            true => (None, Some((Kind::Remove, notice.serial))),
            false => friendship::receive(own, me, notice),
        };
        take_step(&mut social, notice.reader, notice.from, step)?;
    }
    Ok(())
}
