use evershard_protocol::proto::{
    social::{PartyRequest, chat_line::Scope, party_request::Action},
    social_state::{
        Invitation,
        group_request::{Action as GroupAction, Found, Promote},
    },
};

use crate::{
    base::{actors::Actor, social::*},
    prelude::*,
};

pub(super) const LEADER: &str = "leader";

impl SocialRequest for PartyRequest {
    fn id(&self) -> u32 {
        self.id
    }

    fn name(&self) -> Option<&str> {
        use Action::*;
        match self.action.as_ref()? {
            Invite(name) | Accept(name) | Decline(name) | Kick(name) | Promote(name) => Some(name),
            Leave(_) | Say(_) => None,
        }
    }
}

pub(super) fn handle(
    mut queue: ResMut<RequestQueue<PartyRequest>>,
    parties: Query<&Companions>,
    (mut social, mut chat): (Social, Chat),
) {
    for request in queue.take_ready() {
        let is_alone = (parties.get(request.character)).is_ok_and(|it| it.members.len() == 1);
        let outcome = carry_out(&request, is_alone, &mut social, &mut chat);
        social.answer(request.character, request.message.id, outcome);
    }
}

fn carry_out(
    request: &ReadyRequest<PartyRequest>,
    is_alone: bool,
    social: &mut Social,
    chat: &mut Chat,
) -> Result<Progress, Rejection> {
    let (entity, id) = (request.character, request.message.id);
    let (me, relations) = social.read(entity)?;
    let invitation = || {
        let (from, mut all) = (request.named()?.id, relations.invitations_to(PARTY));
        let found = all.rfind(|it| it.from == from).cloned();
        found.ok_or_else(|| Rejection::from("you have no such invitation"))
    };
    match request
        .message
        .action
        .as_ref()
        .ok_or("it asks for nothing")?
    {
        Action::Invite(_) => {
            let (other, profile) = (request.addressee()?, request.named()?);
            if other == me {
                return Err("you cannot invite yourself".into());
            }
            if profile.world == 0 && profile.destination == 0 {
                return Err(format!("{} is offline", profile.name).into());
            }
            if !relations.memberships.contains_key(PARTY) {
                let party = Actor::at(PARTY, format!("{me}-{}", relations.serial + 1));
                social.join(entity, party, 0, GroupAction::Found(Found::default()))?;
            }
            social.ask_group(entity, PARTY, id, GroupAction::Invite(other))
        }
        Action::Accept(_) => {
            let party = invitation()?.group.parse().map_err(Rejection::new)?;
            // As after an invitation of its own that nobody took.
            if is_alone {
                social.leave(entity, PARTY)?;
            }
            social.join(entity, party, id, GroupAction::Join(true))
        }
        Action::Decline(_) => {
            let Invitation { group, .. } = invitation()?;
            social.decline(entity, |it| it.group == group)
        }
        Action::Leave(_) => social.leave(entity, PARTY),
        Action::Kick(_) => {
            social.ask_group(entity, PARTY, id, GroupAction::Kick(request.named()?.id))
        }
        Action::Promote(_) => {
            let (character, rank) = (request.addressee()?, LEADER.into());
            social.ask_group(
                entity,
                PARTY,
                id,
                GroupAction::Promote(Promote { character, rank }),
            )
        }
        Action::Say(text) => chat.say(entity, Scope::Party, social.group(entity, PARTY)?, text),
    }
}
