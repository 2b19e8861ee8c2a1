//! A character's own section, and what a feature changes it with.

use bevy_ecs::system::SystemParam;
use evershard_kernel::prelude::*;
use evershard_protocol::proto::{
    social::SocialAnswer,
    social_state::{self as state, Invitation, Membership},
};

use crate::base::{Rpcs, To, descriptors::wrap_message, mail::Mail};

/// The section of a character's `Relations`.
pub const RELATIONS_SECTION: &str = "evershard.relations";

wrap_message! {
    #[derive(Component)]
    pub(crate) struct Relations(state::Relations);
}

impl Relations {
    pub fn blocks(&self, character: u64) -> bool {
        self.blocked.contains(&character)
    }

    /// The group of this kind that has admitted the character.
    pub fn member_of(&self, kind: &str) -> Option<&Membership> {
        self.memberships.get(kind).filter(|it| !it.rank.is_empty())
    }

    pub fn invitations_to(&self, kind: &str) -> impl DoubleEndedIterator<Item = &Invitation> {
        (self.invitations.iter()).filter(move |it| kind_of(&it.group) == kind)
    }

    pub fn next_serial(&mut self) -> u64 {
        self.0.serial += 1;
        self.serial
    }
}

pub(super) fn kind_of(address: &str) -> &str {
    address.split('/').next().unwrap_or(address)
}

/// What has become of a request that was not refused.
pub(crate) enum Progress {
    /// It is answered once this tick is saved.
    Done,
    /// There is nothing to save.
    Said,
    /// It will be answered from elsewhere.
    Pending,
}

#[derive(SystemParam)]
pub(crate) struct Social<'w, 's> {
    pub characters: Query<'w, 's, (&'static Character, &'static mut Relations)>,
    pub mail: Mail<'w, 's>,
    pub rpcs: Rpcs<'w>,
    pub commands: Commands<'w, 's>,
}

impl Social<'_, '_> {
    /// A character's id and its relations.
    pub fn read(&self, entity: Entity) -> Result<(u64, &Relations), Rejection> {
        let (character, relations) = self.characters.get(entity).map_err(Rejection::new)?;
        Ok((character.id().0, relations))
    }

    pub fn change(&mut self, entity: Entity) -> Result<&mut Relations, Rejection> {
        let (_, relations) = self.characters.get_mut(entity).map_err(Rejection::new)?;
        Ok(relations.into_inner())
    }

    pub fn answer(&mut self, entity: Entity, id: u32, outcome: Result<Progress, Rejection>) {
        let answer = |error| SocialAnswer {
            id,
            error,
            roster: None,
        };
        match outcome {
            Err(Rejection(why)) => self.rpcs.send(To::Player(entity), answer(why)),
            Ok(_) if id == 0 => {}
            Ok(Progress::Done) => self.rpcs.send_durable(entity, answer(String::new())),
            Ok(Progress::Said) => self.rpcs.send(To::Player(entity), answer(String::new())),
            Ok(Progress::Pending) => {}
        }
    }
}

/// Replaces a status. A character that has never had anything in one is spared it.
pub(crate) fn show<C: Component + Default + PartialEq>(
    commands: &mut Commands,
    entity: Entity,
    old: Option<&C>,
    new: C,
) {
    if *old.unwrap_or(&C::default()) != new {
        commands.entity(entity).insert(new);
    }
}

pub(super) fn add_missing(
    new: Query<Entity, (With<Character>, Without<Relations>)>,
    mut commands: Commands,
) {
    for entity in &new {
        commands.entity(entity).insert(Relations::default());
    }
}
