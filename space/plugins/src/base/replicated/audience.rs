//! Who may see what.

use std::{marker::PhantomData, sync::Arc};

use bevy_ecs::{prelude::*, world::EntityRef};

/// Who sees a component. What a client may not see never leaves the server.
///
/// As a component, it decides who sees its whole entity: those outside see nothing of it, and
/// for those inside it counts as in range. It can change at any time.
#[derive(Component, Clone, Copy, Debug)]
pub enum Audience {
    /// Those whose character is within the view radius. An entity without a `Position` is in nobody's range.
    InRange,
    /// Everyone in the world.
    Everyone,
    /// The entity's [`Owner`](crate::base::Owner), at any distance.
    Owner,
    /// The owner, and those [`InTeam`] with the entity or else with its owner, at any distance.
    Team,
    /// Those in range for whom `rule(viewer, subject)` holds. It is asked every tick, so keep it cheap.
    ///
    /// A viewer that is across a region's border is a copy, with the game's components and a few of Evershard's.
    Rule(fn(EntityRef<'_>, EntityRef<'_>) -> bool),
}

impl Audience {
    /// How it is told to another region.
    pub(crate) fn number(self) -> u32 {
        match self {
            Self::Rule(_) => 0,
            Self::InRange => 1,
            Self::Everyone => 2,
            Self::Owner => 3,
            Self::Team => 4,
        }
    }

    /// A rule's function cannot be sent, so it arrives as one that holds for nobody.
    pub(crate) fn from_number(number: u32) -> Self {
        let mut plain = [Self::InRange, Self::Everyone, Self::Owner, Self::Team].into_iter();
        (plain.find(|it| it.number() == number)).unwrap_or(Self::Rule(|_, _| false))
    }
}

/// Gives one entity's `C` another audience than `C` usually has.
#[derive(Component)]
pub struct AudienceOf<C: Component> {
    pub(super) audience: Audience,
    component: PhantomData<fn() -> C>,
}

impl<C: Component> AudienceOf<C> {
    /// It lasts until this is replaced or removed.
    pub fn new(audience: Audience) -> Self {
        Self {
            audience,
            component: PhantomData,
        }
    }
}

/// Reads and writes one component's [`AudienceOf`], with its Rust type erased.
pub(crate) struct AudienceEditor {
    /// The component's full name.
    pub name: String,
    pub get: fn(EntityRef) -> Option<Audience>,
    pub set: fn(&mut EntityWorldMut, Audience),
}

/// The team that [`Audience::Team`] and [`To::Team`](crate::base::To::Team) go by. It is not saved.
#[derive(Component, Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InTeam(Arc<str>);

impl InTeam {
    /// Those with an equal name are teammates.
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    /// The team's name.
    pub fn name(&self) -> &str {
        &self.0
    }
}

/// How urgent an entity's updates are when a client's budget is short: 2 is sent about twice as
/// often as the default of 1.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct Priority(pub f32);

/// Declared by the plugin that fills clients' views: finds the characters that had an entity in
/// view at the end of the last tick, of all or of just one.
pub(crate) struct FindViewers(pub fn(&World, Entity, Option<Entity>) -> Vec<Entity>);
