//! What a game says of an entity.

use std::{fmt, marker::PhantomData, sync::Arc, time::Duration};

use super::{
    delegable::{Delegable, Field, Proposal, Validated},
    holding::Holding,
};
use crate::prelude::*;

type Check = Arc<dyn Fn(&Handover<'_>) -> Result<(), String> + Send + Sync>;

/// Lets clients hold this entity's primary replica, for the components that it names.
///
/// The server is the primary until a client accepts an offer, and again once this is removed or
/// replaced. It is not saved, so insert it where it is missing.
#[derive(Component, Default)]
#[must_use]
pub struct Delegation {
    pub(super) rules: Arc<Rules>,
    pub(super) intent: Option<Intent>,
    pub(super) holding: Holding,
}

#[derive(Clone)]
pub(super) struct Rules {
    /// Each with whether the game lets it be a saved one.
    pub fields: Vec<(Arc<dyn Field>, bool)>,
    pub check: Option<Check>,
    pub on_request: bool,
    pub or_nearest: bool,
    pub timeout: Duration,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            fields: Vec::new(),
            check: None,
            on_request: false,
            or_nearest: false,
            timeout: Duration::from_secs(2),
        }
    }
}

/// What the game has asked for since the plugin last looked.
pub(super) enum Intent {
    Offer(Entity),
    Reclaim,
}

/// On an entity while a client is its primary. Systems that simulate it leave it alone meanwhile,
/// with `Without<Primary>`.
#[derive(Component, Debug, PartialEq, Eq)]
#[component(immutable)]
pub struct Primary(pub(super) Entity);

impl Primary {
    /// The character whose client it is.
    pub fn character(&self) -> Entity {
        self.0
    }
}

/// A client that would become a primary, for [`Delegation::check_handover`] to judge.
pub struct Handover<'a> {
    /// The entity that would be handed over.
    pub entity: EntityRef<'a>,
    /// The character whose client has it, or `None` if the server has.
    pub from: Option<EntityRef<'a>>,
    /// The character whose client would get it.
    pub to: EntityRef<'a>,
    /// Whether that client asked for it, and was not offered it.
    pub requested: bool,
    /// For anything else.
    pub world: &'a World,
}

impl Delegation {
    /// Of no component yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets the primary write `C`, if `validator` agrees. Its error is told to the client.
    ///
    /// No client gets the entity while its `C` is saved, as the `Position`, `Facing` and `Name` of a
    /// character or a saved entity are.
    pub fn component<C: Delegable>(
        self,
        validator: impl Fn(&Proposal<'_, C>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.field(Validated(validator, PhantomData), false)
    }

    /// As [`component`](Self::component), also if `C` is saved. What the validator lets through
    /// then lasts for good.
    pub fn saved_component<C: Delegable>(
        self,
        validator: impl Fn(&Proposal<'_, C>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.field(Validated(validator, PhantomData), true)
    }

    /// Lets the game refuse a handover. It is asked before an offer, again when that is accepted,
    /// and at a request.
    pub fn check_handover(
        self,
        check: impl Fn(&Handover<'_>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.with_rules(|rules| rules.check = Some(Arc::new(check)))
    }

    /// Lets any client that sees the entity take it, from the server or from another client,
    /// unless [`check_handover`](Self::check_handover) refuses.
    pub fn on_request(self) -> Self {
        self.with_rules(|rules| rules.on_request = true)
    }

    /// When a client leaves the entity to the server, or does not take it from there, offers it to
    /// the others who see it: the nearest first, until one accepts.
    pub fn or_nearest(self) -> Self {
        self.with_rules(|rules| rules.or_nearest = true)
    }

    /// How long an offer waits, and how long a primary may go without a write. The default is 2 s.
    /// With less, a frozen client stalls the entity less, and a slow one loses it more often.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with_rules(|rules| rules.timeout = timeout)
    }

    /// Begins with [`offer_to`](Self::offer_to).
    pub fn offered_to(mut self, character: Entity) -> Self {
        self.offer_to(character);
        self
    }

    /// Offers the entity to a character's client at the end of this tick, in place of any other
    /// offer. The present primary goes on until that one accepts. Repeating it changes nothing.
    pub fn offer_to(&mut self, character: Entity) {
        self.intent = Some(Intent::Offer(character));
    }

    /// Makes the server the primary at the end of this tick, and withdraws any offer. Of this and
    /// [`offer_to`](Self::offer_to), the last in a tick counts.
    pub fn reclaim(&mut self) {
        self.intent = Some(Intent::Reclaim);
    }

    /// The character whose client has yet to answer an offer.
    pub fn candidate(&self) -> Option<Entity> {
        self.holding.offer.map(|offer| offer.character)
    }

    fn field(self, field: impl Field + 'static, may_be_saved: bool) -> Self {
        self.with_rules(|rules| {
            (rules.fields).retain(|(other, _)| other.name() != field.name());
            rules.fields.push((Arc::new(field), may_be_saved));
        })
    }

    fn with_rules(mut self, change: impl FnOnce(&mut Rules)) -> Self {
        change(Arc::make_mut(&mut self.rules));
        // Whoever holds it agreed to other rules.
        self.holding = Holding::default();
        self
    }
}

impl fmt::Debug for Delegation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.rules.fields.iter();
        let names: Vec<_> = fields.map(|(field, _)| field.name()).collect();
        let mut delegation = f.debug_struct("Delegation");
        (delegation.field("components", &names)).finish_non_exhaustive()
    }
}
