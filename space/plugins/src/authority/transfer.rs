//! How one entity changes hands.

use std::{
    any::TypeId,
    collections::{BTreeMap, BTreeSet},
};

use evershard_protocol::proto::authority::AuthorityTerm;

use super::{
    AuthorityChanged, Cause, Change, Handover,
    delegable::ask_game,
    delegation::{Intent, Rules},
    holding::{Holding, Term},
};
use crate::prelude::*;

/// A client's grants and offers together. Writing this many at 20 Hz is well within its rates.
const MAX_GRANTS: usize = 64;

/// What one pass over the delegated entities knows, and has to say.
#[derive(Default)]
pub(super) struct Pass {
    pub entities: Vec<Entity>,
    /// The components that plugins persist.
    pub saved: Vec<TypeId>,
    /// How many grants and offers each character has.
    pub counts: BTreeMap<Entity, usize>,
    pub resumed: BTreeSet<Entity>,
    /// Each with the character that it is for, and the entity that it is about.
    pub notices: Vec<(Entity, Entity, AuthorityTerm)>,
}

/// One delegated entity, while the plugin deals with it.
pub(super) struct Delegated<'a> {
    pub world: &'a mut World,
    pub pass: &'a mut Pass,
    pub entity: Entity,
    pub id: u64,
    pub rules: &'a Rules,
    pub holding: &'a mut Holding,
}

impl Delegated<'_> {
    /// Follows all that has happened, other than clients' calls.
    pub fn review(&mut self, intent: Option<Intent>) {
        if let Some(cause) = self.holding.offer.and_then(|offer| self.lapse(offer)) {
            self.end_offer(cause);
        }
        if let Some(holder) = self.holding.holder {
            let forbidden = self.check_saved().err();
            match self.lapse(holder).or(forbidden) {
                Some(cause) => self.end_grant(cause),
                None => self.notice_overrides(holder),
            }
        }
        match intent {
            Some(Intent::Offer(character)) => self.offer(character),
            Some(Intent::Reclaim) => self.reclaim(),
            None => {}
        }
    }

    pub fn reclaim(&mut self) {
        self.end_offer(Cause::Reclaimed);
        self.end_grant(Cause::Reclaimed);
        self.holding.passed_over.clear();
    }

    pub fn accept(&mut self, character: Entity, number: u32) -> Option<Result<(), Rejection>> {
        let offer = (self.holding.offer).filter(|offer| offer.is(character, number))?;
        if let Err(cause) = self.check_handover(character, false) {
            self.end_offer(cause.clone());
            return Some(Err(Rejection::new(cause)));
        }
        self.holding.offer = None;
        self.grant(offer);
        Some(Ok(()))
    }

    pub fn request(&mut self, character: Entity) -> Option<Result<(), Rejection>> {
        if !self.rules.on_request || self.viewers(Some(character)).is_empty() {
            return None;
        }
        Some(match (self.holding.holder, self.holding.offer) {
            (Some(holder), _) if holder.character == character => Ok(()),
            (_, Some(offer)) if offer.character == character => {
                self.accept(character, offer.number)?
            }
            (_, Some(_)) => Err("it is being offered to another player".into()),
            (_, None) => match self.admit(character, true) {
                Ok(()) => {
                    let term = self.open_term(character);
                    self.grant(term);
                    Ok(())
                }
                Err(cause) => Err(Rejection::new(cause)),
            },
        })
    }

    pub fn release(&mut self, character: Entity, number: u32) -> Option<Result<(), Rejection>> {
        let is_named = |term: Option<Term>| term.is_some_and(|term| term.was(character, number));
        if is_named(self.holding.offer) {
            self.end_offer(Cause::Released);
        } else if is_named(self.holding.holder) {
            self.end_grant(Cause::Released);
        } else {
            return None;
        }
        Some(Ok(()))
    }

    /// Offers an entity that has fallen to the server to the nearest client that has had no turn.
    pub fn seek_successor(&mut self) {
        let holding = &*self.holding;
        let is_vacant = holding.holder.is_none() && holding.offer.is_none();
        if !is_vacant || holding.passed_over.is_empty() {
            return;
        }
        let place = |entity| self.world.get::<Position>(entity).copied();
        let distance = |viewer| {
            let places = place(viewer).zip(place(self.entity));
            places.map_or(f32::INFINITY, |(viewer, own)| viewer.distance(own))
        };
        let mut viewers = self.viewers(None);
        viewers.retain(|viewer| !holding.passed_over.contains(viewer));
        viewers.sort_by(|&one, &other| distance(one).total_cmp(&distance(other)));
        match (viewers.into_iter()).find(|&viewer| self.admit(viewer, false).is_ok()) {
            Some(viewer) => self.holding.offer = Some(self.open_term(viewer)),
            None => self.holding.passed_over.clear(),
        }
    }

    /// Voids the holder's writes that are on their way, and has it go on from the server's values.
    pub fn renew(&mut self, holder: Term, correction: String) {
        let number = self.next_number();
        self.begin(Term { number, ..holder }, Some(correction));
    }

    pub fn tell(&mut self, character: Entity, change: Change) {
        self.world.write_message(AuthorityChanged {
            entity: self.entity,
            character,
            change,
        });
    }

    pub fn info(&self) -> &WorldInfo {
        self.world.resource()
    }

    /// The characters that had it in view at the end of the last tick, of all or of just one.
    fn viewers(&self, only: Option<Entity>) -> Vec<Entity> {
        let finders = self.world.resource::<Declarations>().iter();
        (finders.flat_map(|FindViewers(find)| find(self.world, self.entity, only))).collect()
    }

    fn offer(&mut self, character: Entity) {
        let is_its = |term: Option<Term>| term.is_some_and(|term| term.character == character);
        if is_its(self.holding.offer) {
            return;
        }
        self.end_offer(Cause::Moved);
        if is_its(self.holding.holder) {
            return;
        }
        match self.admit(character, false) {
            Ok(()) => self.holding.offer = Some(self.open_term(character)),
            Err(cause) => {
                self.pass_over(character);
                self.tell(character, Change::NotGranted(cause));
            }
        }
    }

    fn grant(&mut self, term: Term) {
        self.end_grant(Cause::Moved);
        self.holding.passed_over.clear();
        self.holding.known = self.read_fields();
        self.begin(term, None);
        self.tell(term.character, Change::Granted);
    }

    fn begin(&mut self, term: Term, correction: Option<String>) {
        let heard = self.info().tick();
        self.holding.holder = Some(Term { heard, ..term });
        let notice = AuthorityTerm {
            entity: self.id,
            term: term.number,
            correction,
        };
        (self.pass.notices).push((term.character, self.entity, notice));
    }

    fn end_offer(&mut self, cause: Cause) {
        if let Some(offer) = self.holding.offer.take() {
            self.close_term(offer);
            self.tell(offer.character, Change::NotGranted(cause));
        }
    }

    fn end_grant(&mut self, cause: Cause) {
        if let Some(holder) = self.holding.holder.take() {
            self.close_term(holder);
            self.tell(holder.character, Change::Lost(cause));
        }
    }

    fn open_term(&mut self, character: Entity) -> Term {
        *self.pass.counts.entry(character).or_default() += 1;
        let number = self.next_number();
        Term {
            character,
            number,
            first: number,
            heard: self.info().tick(),
        }
    }

    fn close_term(&mut self, Term { character, .. }: Term) {
        let count = self.pass.counts.entry(character).or_default();
        *count = count.saturating_sub(1);
        self.pass_over(character);
    }

    fn pass_over(&mut self, character: Entity) {
        if self.rules.or_nearest && self.holding.holder.is_none() {
            self.holding.passed_over.insert(character);
        }
    }

    /// The first is random, since a call can outlast a delegation, and even a load of the world.
    fn next_number(&mut self) -> u32 {
        let number = match self.holding.last_term {
            Some(last) => last.wrapping_add(1),
            None => self.world.resource_mut::<IdRegistry>().draw(),
        };
        *self.holding.last_term.insert(number)
    }

    fn lapse(&self, term: Term) -> Option<Cause> {
        if self.world.get::<Online>(term.character).is_none() {
            return Some(Cause::Gone);
        }
        let timeout = self.info().ticks_in(self.rules.timeout);
        (self.info().tick() - term.heard > timeout).then_some(Cause::TimedOut)
    }

    /// Whether a client may have one more grant or offer, and this one.
    pub fn admit(&self, character: Entity, requested: bool) -> Result<(), Cause> {
        if self.pass.counts.get(&character) >= Some(&MAX_GRANTS) {
            let why = format!("a client can be the primary of at most {MAX_GRANTS} entities");
            return Err(Cause::Refused(why));
        }
        self.check_handover(character, requested)
    }

    fn check_handover(&self, character: Entity, requested: bool) -> Result<(), Cause> {
        let find = |entity: Entity| self.world.get_entity(entity).ok();
        let to = find(character).filter(|to| to.contains::<Online>());
        let handover = Handover {
            entity: self.world.entity(self.entity),
            from: self
                .holding
                .holder
                .and_then(|holder| find(holder.character)),
            to: to.ok_or(Cause::Gone)?,
            requested,
            world: self.world,
        };
        self.check_saved()?;
        let check = self.rules.check.as_ref();
        (check.map_or(Ok(()), |check| ask_game(|| check(&handover))))
            .map_err(|why| Cause::Refused(why.0))
    }

    fn check_saved(&self) -> Result<(), Cause> {
        let (entity, saved) = (self.world.entity(self.entity), &self.pass.saved);
        if entity.contains::<Transient>() && !entity.contains::<Character>() {
            return Ok(());
        }
        // It gets its sections only at its first commit.
        let is_saved_entity = entity.contains::<Sections>()
            || (saved.iter()).any(|&component| entity.contains_type_id(component));
        let goes_along = [
            TypeId::of::<Position>(),
            TypeId::of::<Facing>(),
            TypeId::of::<Orientation>(),
            TypeId::of::<Name>(),
        ];
        for (field, may_be_saved) in &self.rules.fields {
            let component = field.component();
            let is_saved =
                saved.contains(&component) || (is_saved_entity && goes_along.contains(&component));
            if is_saved && !may_be_saved {
                let name = field.name();
                let why =
                    format!("its {name} is saved, and is not delegated as a `saved_component`");
                return Err(Cause::Refused(why));
            }
        }
        Ok(())
    }
}
