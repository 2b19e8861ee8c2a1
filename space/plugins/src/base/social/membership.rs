//! A character's side of a group. It asks to join only while it is in no group of that kind, and
//! numbers each joining. The group tells it by letter how things stand with that number.

use evershard_kernel::prelude::*;
use evershard_protocol::{
    actors::Actor,
    proto::social_state::{
        GroupNotice, GroupRequest, Invitation, Membership, group_request::Action,
    },
};

use super::{Progress, Relations, Social, relations::kind_of};
use crate::base::{
    actors::KnownTo,
    mail::{Letter, LetterOrigin, ReturnCause},
};

/// The oldest makes way for a new one.
const MAX_INVITATIONS_HELD: usize = 20;

/// A party or a guild has admitted a character, which is saved with this tick.
#[derive(Message, Clone, Debug, PartialEq, Eq)]
pub struct JoinedGroup {
    /// The character.
    pub entity: Entity,
    /// The group's actor, whose kind is `party` or `guild`.
    pub group: Actor,
    /// A guild's name. A player chose it, so treat it as text.
    pub name: String,
}

type Outcome = Result<Progress, Rejection>;

impl Social<'_, '_> {
    /// `action` founds the group or joins it.
    pub fn join(&mut self, entity: Entity, group: Actor, id: u32, action: Action) -> Outcome {
        let ((character, relations), kind) = (self.read(entity)?, group.kind().to_owned());
        if relations.memberships.contains_key(&kind) {
            return Err(format!("you are in a {kind} already").into());
        }
        let (serial, action) = (relations.serial + 1, Some(action));
        let request = GroupRequest {
            character,
            serial,
            id,
            action,
        };
        self.mail
            .send(entity, group.clone(), request)
            .map_err(Rejection::new)?;
        let relations = self.change(entity)?;
        let membership = Membership {
            group: group.to_string(),
            serial: relations.next_serial(),
            ..Membership::default()
        };
        relations
            .0
            .invitations
            .retain(|it| it.group != membership.group);
        relations.0.memberships.insert(kind, membership);
        let mut character = self.commands.entity(entity);
        character
            .entry::<KnownTo>()
            .or_default()
            .and_modify(|mut it| it.insert(group));
        Ok(Progress::Pending)
    }

    /// Passes a request on to the character's group, which answers it.
    pub fn ask_group(&mut self, entity: Entity, kind: &str, id: u32, action: Action) -> Outcome {
        let (group, request) = self.write_request(entity, kind, id, action)?;
        self.mail
            .send(entity, group, request)
            .map_err(Rejection::new)?;
        Ok(Progress::Pending)
    }

    pub fn leave(&mut self, entity: Entity, kind: &str) -> Outcome {
        self.ask_group(entity, kind, 0, Action::Leave(true))?;
        self.end_membership(entity, kind)?;
        Ok(Progress::Done)
    }

    pub fn decline(&mut self, entity: Entity, is_it: impl Fn(&Invitation) -> bool) -> Outcome {
        match self
            .change(entity)?
            .0
            .invitations
            .extract_if(.., |it| is_it(it))
            .count()
        {
            0 => Err("you have no such invitation".into()),
            _ => Ok(Progress::Done),
        }
    }

    /// The address of the group that has admitted the character.
    pub fn group(&self, entity: Entity, kind: &str) -> Result<String, Rejection> {
        let membership = self.read(entity)?.1.member_of(kind);
        Ok(membership
            .ok_or_else(|| format!("you are in no {kind}"))?
            .group
            .clone())
    }

    fn write_request(
        &self,
        entity: Entity,
        kind: &str,
        id: u32,
        action: Action,
    ) -> Result<(Actor, GroupRequest), Rejection> {
        let (character, relations) = self.read(entity)?;
        let membership = relations.memberships.get(kind);
        let membership = membership.ok_or_else(|| format!("you are in no {kind}"))?;
        let (serial, action) = (membership.serial, Some(action));
        let group = membership.group.parse().map_err(Rejection::new)?;
        Ok((
            group,
            GroupRequest {
                character,
                serial,
                id,
                action,
            },
        ))
    }

    fn end_membership(&mut self, entity: Entity, kind: &str) -> Result<(), Rejection> {
        let ended = self.change(entity)?.0.memberships.remove(kind);
        if let Some(group) = ended.and_then(|it| it.group.parse::<Actor>().ok()) {
            let mut character = self.commands.entity(entity);
            character
                .entry::<KnownTo>()
                .and_modify(move |mut it| it.remove(&group));
        }
        Ok(())
    }

    /// Takes what a group says of a joining, unless the character has left since.
    /// Returns whether that admits it.
    fn update_membership(&mut self, entity: Entity, news: &Membership) -> Result<bool, Rejection> {
        let kind = kind_of(&news.group);
        let own = self.change(entity)?.0.memberships.get_mut(kind);
        match own.filter(|own| own.serial == news.serial) {
            None if news.rank.is_empty() => Ok(false),
            // Letters that had to wait can overtake each other, so its leaving may have come first.
            None => {
                let request = GroupRequest {
                    character: self.read(entity)?.0,
                    serial: news.serial,
                    id: 0,
                    action: Some(Action::Leave(true)),
                };
                let group: Actor = news.group.parse().map_err(Rejection::new)?;
                let sent = self.mail.send_from_server(group, request);
                sent.map(|()| false).map_err(Rejection::new)
            }
            Some(_) if news.rank.is_empty() => self.end_membership(entity, kind).map(|()| false),
            Some(own) => Ok(std::mem::replace(own, news.clone()).rank.is_empty()),
        }
    }
}

pub(super) fn read_notices(
    mut notices: MessageReader<Letter<GroupNotice>>,
    mut joined: MessageWriter<JoinedGroup>,
    mut social: Social,
) -> Result {
    for notice in notices.read() {
        let entity = notice.reader;
        if let Some(news) = &notice.membership
            && social.update_membership(entity, news)?
        {
            let (group, name) = (news.group.parse()?, news.name.clone());
            joined.write(JoinedGroup {
                entity,
                group,
                name,
            });
        }
        let relations = social.change(entity)?;
        if let Some(new) = notice
            .invitation
            .as_ref()
            .filter(|it| !relations.blocks(it.from))
        {
            let invitations = &mut relations.0.invitations;
            invitations.retain(|old| old.group != new.group);
            invitations.push(new.clone());
            invitations.drain(..invitations.len().saturating_sub(MAX_INVITATIONS_HELD));
        }
        let outcome = match notice.error.as_str() {
            "" => Ok(Progress::Done),
            error => Err(error.into()),
        };
        social.answer(entity, notice.id, outcome);
    }
    Ok(())
}

pub(super) fn read_returned(
    mut letters: MessageReader<Letter<GroupRequest>>,
    mut social: Social,
) -> Result {
    for letter in letters.read() {
        let LetterOrigin::Returned { to, cause } = &letter.origin else {
            continue;
        };
        match letter.action {
            // The character has left already. The server's letters fit a full mailbox.
            Some(Action::Leave(_)) if *cause == ReturnCause::MailboxFull => {
                social
                    .mail
                    .send_from_server(to.parse::<Actor>()?, GroupRequest::clone(letter))?;
                continue;
            }
            Some(Action::Leave(_)) => continue,
            Some(Action::Found(_) | Action::Join(_)) => {
                let (group, serial) = (to.clone(), letter.serial);
                social.update_membership(
                    letter.reader,
                    &Membership {
                        group,
                        serial,
                        ..Membership::default()
                    },
                )?;
            }
            _ => {}
        }
        let why = format!("the {} cannot be reached; try again", kind_of(to));
        social.answer(letter.reader, letter.id, Err(why.into()));
    }
    Ok(())
}

pub(super) fn expire_invitations(info: Res<WorldInfo>, mut characters: Query<&mut Relations>) {
    let is_open = |invitation: &Invitation| invitation.expires > info.clock.peek();
    for mut relations in &mut characters {
        if !relations.invitations.iter().all(is_open) {
            relations.0.invitations.retain(is_open);
        }
    }
}
