//! Who is in a group, and who may change that.

use std::time::Duration;

use evershard_kernel::prelude::*;
use evershard_protocol::proto::social_state::{
    self as state, GroupNotice, GroupRequest, Invitation, Member, Membership,
    group_request::{Action, Found, Promote},
};

use crate::base::descriptors::wrap_message;

const MAX_INVITATIONS_SENT: usize = 100;

wrap_message! {
    #[derive(Resource)]
    pub(crate) struct Roster(state::Roster);
}

/// A rank in a guild.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rank {
    pub(crate) name: String,
    pub(crate) is_officer: bool,
}

impl Rank {
    /// One that may invite, and kick and rank those below it.
    pub fn officer(name: impl Into<String>) -> Self {
        let (name, is_officer) = (name.into(), true);
        Self { name, is_officer }
    }

    /// One that may not.
    pub fn member(name: impl Into<String>) -> Self {
        let (name, is_officer) = (name.into(), false);
        Self { name, is_officer }
    }
}

#[derive(Resource, Clone)]
pub(crate) struct GroupRules {
    /// The kind of actor, and what players call one.
    pub kind: &'static str,
    pub max_members: usize,
    /// Highest first, and at least two. The first is the leader's alone.
    pub ranks: Vec<Rank>,
    pub invitation_lifetime: Duration,
}

impl GroupRules {
    /// A member's place in `ranks`. A rank that the game no longer has counts as the lowest.
    pub fn level(&self, roster: &state::Roster, member: &Member) -> usize {
        let mut others = self.ranks.iter().skip(1);
        match member.character == roster.leader {
            true => 0,
            false => (others.position(|it| it.name == member.rank))
                .map_or(self.ranks.len() - 1, |it| it + 1),
        }
    }

    pub fn rank_name(&self, roster: &state::Roster, member: &Member) -> &str {
        &self.ranks[self.level(roster, member)].name
    }
}

/// Changes a roster, and collects the letters that tell of it.
pub(super) struct Editor<'a> {
    pub roster: &'a mut state::Roster,
    pub rules: &'a GroupRules,
    pub address: String,
    pub now: u64,
    /// The game keeps state of its own here, which a stranger must not inherit.
    pub has_game_state: bool,
    pub notices: Vec<(u64, GroupNotice)>,
}

impl Editor<'_> {
    pub fn handle(&mut self, request: &GroupRequest) {
        let &GroupRequest {
            character,
            serial,
            id,
            ..
        } = request;
        let result = match &request.action {
            Some(Action::Leave(_)) if self.find(character).is_ok_and(|it| it.serial == serial) => {
                return self.remove(character);
            }
            Some(Action::Leave(_)) | None => return,
            Some(Action::Found(found)) => self.found(character, serial, found),
            Some(Action::Join(_)) => self.join(character, serial),
            Some(Action::Invite(other)) => self.invite(character, *other),
            Some(Action::Kick(other)) => self.kick(character, *other),
            Some(Action::Promote(promote)) => self.promote(character, promote),
            Some(Action::SetOpen(_)) if character != self.roster.leader => {
                Err("only the leader may do that".into())
            }
            Some(Action::SetOpen(open)) => {
                self.roster.open = *open;
                Ok(())
            }
        };
        let error = result.err().map(String::from).unwrap_or_default();
        let notice = GroupNotice {
            id,
            error,
            ..self.standing(character, serial)
        };
        self.notices.push((character, notice));
    }

    /// The highest of the others, and of those the earliest, follows a leader.
    pub fn remove(&mut self, character: u64) {
        self.roster.members.retain(|it| it.character != character);
        if character != self.roster.leader {
            return;
        }
        match (self.roster.members.iter()).min_by_key(|it| self.rules.level(self.roster, it)) {
            Some(heir) => self.set_level(heir.character, 0),
            None => {
                *self.roster = state::Roster {
                    name: std::mem::take(&mut self.roster.name),
                    last_member: character,
                    ..state::Roster::default()
                }
            }
        }
    }

    fn found(&mut self, leader: u64, serial: u64, found: &Found) -> Result<(), Rejection> {
        let is_kept = self.has_game_state && ![0, leader].contains(&self.roster.last_member);
        if !self.roster.members.is_empty() || is_kept {
            return Err(format!("there is a {} of that name already", self.rules.kind).into());
        }
        let rank = self.rules.ranks[0].name.clone();
        *self.roster = state::Roster {
            name: found.name.clone(),
            members: vec![Member {
                character: leader,
                serial,
                rank,
            }],
            leader,
            open: found.open,
            ..state::Roster::default()
        };
        Ok(())
    }

    fn join(&mut self, character: u64, serial: u64) -> Result<(), Rejection> {
        let is_invited = self.roster.invited.get(&character) > Some(&self.now);
        if self.find(character).is_ok_and(|it| it.serial > serial) {
            return Err("you have joined since".into());
        }
        // Its last leaving may still be on its way.
        self.remove(character);
        if self.roster.members.is_empty() {
            return Err(format!("there is no such {}", self.rules.kind).into());
        }
        if !is_invited && !self.roster.open {
            return Err("you need an invitation".into());
        }
        self.check_room()?;
        self.roster.invited.remove(&character);
        let rank = self.rules.ranks[self.rules.ranks.len() - 1].name.clone();
        self.roster.members.push(Member {
            character,
            serial,
            rank,
        });
        Ok(())
    }

    fn invite(&mut self, from: u64, other: u64) -> Result<(), Rejection> {
        self.officer(from)?;
        if self.find(other).is_ok() {
            return Err("that is a member already".into());
        }
        self.check_room()?;
        let (invited, now) = (&mut self.roster.invited, self.now);
        invited.retain(|&character, expires| *expires > now && character != other);
        if invited.len() >= MAX_INVITATIONS_SENT {
            return Err(format!("{MAX_INVITATIONS_SENT} invitations are open already").into());
        }
        let expires = now + self.rules.invitation_lifetime.as_millis() as u64;
        invited.insert(other, expires);
        let (group, name) = (self.address.clone(), self.roster.name.clone());
        let invitation = Some(Invitation {
            group,
            name,
            from,
            expires,
        });
        self.notices.push((
            other,
            GroupNotice {
                invitation,
                ..GroupNotice::default()
            },
        ));
        Ok(())
    }

    fn kick(&mut self, officer: u64, other: u64) -> Result<(), Rejection> {
        self.outranking(officer, other)?;
        let serial = self.find(other)?.serial;
        self.remove(other);
        self.notices.push((other, self.standing(other, serial)));
        Ok(())
    }

    fn promote(&mut self, officer: u64, promote: &Promote) -> Result<(), Rejection> {
        let (own, ranks) = (
            self.outranking(officer, promote.character)?,
            &self.rules.ranks,
        );
        let Some(level) = ranks.iter().position(|it| it.name == promote.rank) else {
            let names = Vec::from_iter(ranks.iter().map(|it| it.name.as_str()));
            return Err(format!("the ranks are {}", names.join(", ")).into());
        };
        if level <= own && own > 0 {
            return Err("you can give only ranks below your own".into());
        }
        self.set_level(promote.character, level);
        if level == 0 {
            self.set_level(officer, 1);
        }
        Ok(())
    }

    fn set_level(&mut self, character: u64, level: usize) {
        if level == 0 {
            self.roster.leader = character;
        }
        if let Some(member) = self
            .roster
            .members
            .iter_mut()
            .find(|it| it.character == character)
        {
            member.rank.clone_from(&self.rules.ranks[level].name);
            let serial = member.serial;
            self.notices
                .push((character, self.standing(character, serial)));
        }
    }

    fn standing(&self, character: u64, serial: u64) -> GroupNotice {
        let member = self.find(character).ok().filter(|it| it.serial == serial);
        let membership = Some(Membership {
            group: self.address.clone(),
            serial,
            name: self.roster.name.clone(),
            rank: member
                .map_or("", |it| self.rules.rank_name(self.roster, it))
                .into(),
        });
        GroupNotice {
            membership,
            ..GroupNotice::default()
        }
    }

    fn find(&self, character: u64) -> Result<&Member, Rejection> {
        let found = self
            .roster
            .members
            .iter()
            .find(|it| it.character == character);
        found.ok_or_else(|| format!("that is no member of the {}", self.rules.kind).into())
    }

    /// Returns the officer's level.
    fn officer(&self, character: u64) -> Result<usize, Rejection> {
        let level = self
            .find(character)
            .map(|it| self.rules.level(self.roster, it));
        let level = level
            .ok()
            .filter(|&it| it == 0 || self.rules.ranks[it].is_officer);
        level.ok_or_else(|| {
            format!("your rank in the {} does not allow that", self.rules.kind).into()
        })
    }

    fn outranking(&self, officer: u64, other: u64) -> Result<usize, Rejection> {
        let own = self.officer(officer)?;
        let is_higher = own < self.rules.level(self.roster, self.find(other)?);
        is_higher
            .then_some(own)
            .ok_or_else(|| "that member does not rank below you".into())
    }

    fn check_room(&self) -> Result<(), Rejection> {
        let GroupRules {
            kind, max_members, ..
        } = self.rules;
        let has_room = self.roster.members.len() < *max_members;
        has_room
            .then_some(())
            .ok_or_else(|| format!("the {kind} is full, with {max_members} members").into())
    }
}
