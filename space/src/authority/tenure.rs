//! Who holds one entity, and how that changes.

use std::{any::TypeId, collections::BTreeSet};

use bevy_ecs::prelude::*;
use evershard_protocol::proto::authority::AuthorityTerm;

use super::{
    AuthorityChanged, Cause, Change, Handover,
    delegable::ask_game,
    delegation::{Rules, Wish},
    round::Round,
    writes::Known,
};
use crate::{
    basics::{Character, Facing, Name, Online, Position, WorldInfo, stable_id::IdRegistry},
    persistence::Transient,
    replication::{sees, viewers_of},
    world::sections::Sections,
};

/// A client's grants and offers together. Writing this many at 20 Hz is well within its rates.
const MAX_GRANTS: usize = 64;

#[derive(Default)]
pub(super) struct Tenure {
    pub holder: Option<Term>,
    pub offer: Option<Term>,
    /// For each field, while there is a holder.
    pub known: Vec<Known>,
    last_term: Option<u32>,
    /// While a successor is sought: who has had a turn.
    passed_over: BTreeSet<Entity>,
}

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub character: Entity,
    pub number: u32,
    /// The number that it had before any renewal.
    first: u32,
    /// The tick of its beginning, or of its latest write.
    pub heard: u64,
}

/// One delegated entity, while the plugin deals with it.
pub(super) struct Case<'a> {
    pub world: &'a mut World,
    pub round: &'a mut Round,
    pub entity: Entity,
    pub id: u64,
    pub rules: &'a Rules,
    pub tenure: &'a mut Tenure,
}

impl Term {
    pub fn is(&self, character: Entity, number: u32) -> bool {
        (self.character, self.number) == (character, number)
    }

    /// The same, or before a renewal that its client may not have heard of yet.
    fn was(&self, character: Entity, number: u32) -> bool {
        let age = |number: u32| number.wrapping_sub(self.first);
        self.character == character && age(number) <= age(self.number)
    }
}

impl Case<'_> {
    /// Follows all that has happened, other than clients' calls.
    pub fn review(&mut self, wish: Option<Wish>) {
        if let Some(cause) = self.tenure.offer.and_then(|offer| self.lapse(offer)) {
            self.end_offer(cause);
        }
        if let Some(holder) = self.tenure.holder {
            let forbidden = self.check_saved().err().map(Cause::Refused);
            match self.lapse(holder).or(forbidden) {
                Some(cause) => self.end_grant(cause),
                None => self.notice_overrides(holder),
            }
        }
        match wish {
            Some(Wish::Offer(character)) => self.offer(character),
            Some(Wish::Reclaim) => self.reclaim(),
            None => {}
        }
    }

    pub fn reclaim(&mut self) {
        self.end_offer(Cause::Reclaimed);
        self.end_grant(Cause::Reclaimed);
        self.tenure.passed_over.clear();
    }

    pub fn accept(&mut self, character: Entity, number: u32) -> Option<Result<(), String>> {
        let offer = (self.tenure.offer).filter(|offer| offer.is(character, number))?;
        if let Err(cause) = self.check_handover(character, false) {
            self.end_offer(cause.clone());
            return Some(Err(cause.to_string()));
        }
        self.tenure.offer = None;
        self.grant(offer);
        Some(Ok(()))
    }

    pub fn request(&mut self, character: Entity) -> Option<Result<(), String>> {
        if !self.rules.on_request || !sees(self.world, character, self.entity) {
            return None;
        }
        Some(match (self.tenure.holder, self.tenure.offer) {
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
                Err(cause) => Err(cause.to_string()),
            },
        })
    }

    pub fn release(&mut self, character: Entity, number: u32) -> Option<Result<(), String>> {
        let is_named = |term: Option<Term>| term.is_some_and(|term| term.was(character, number));
        if is_named(self.tenure.offer) {
            self.end_offer(Cause::Released);
        } else if is_named(self.tenure.holder) {
            self.end_grant(Cause::Released);
        } else {
            return None;
        }
        Some(Ok(()))
    }

    /// Offers an entity that has fallen to the server to the nearest client that has had no turn.
    pub fn seek_successor(&mut self) {
        let tenure = &*self.tenure;
        let is_vacant = tenure.holder.is_none() && tenure.offer.is_none();
        if !is_vacant || tenure.passed_over.is_empty() {
            return;
        }
        let place = |entity| self.world.get::<Position>(entity).copied();
        let distance = |viewer| {
            let places = place(viewer).zip(place(self.entity));
            places.map_or(f32::INFINITY, |(viewer, own)| viewer.distance(own))
        };
        let mut viewers = viewers_of(self.world, self.entity);
        viewers.retain(|viewer| !tenure.passed_over.contains(viewer));
        viewers.sort_by(|&one, &other| distance(one).total_cmp(&distance(other)));
        match (viewers.into_iter()).find(|&viewer| self.admit(viewer, false).is_ok()) {
            Some(viewer) => self.tenure.offer = Some(self.open_term(viewer)),
            None => self.tenure.passed_over.clear(),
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

    fn offer(&mut self, character: Entity) {
        let is_its = |term: Option<Term>| term.is_some_and(|term| term.character == character);
        if is_its(self.tenure.offer) {
            return;
        }
        self.end_offer(Cause::Moved);
        if is_its(self.tenure.holder) {
            return;
        }
        match self.admit(character, false) {
            Ok(()) => self.tenure.offer = Some(self.open_term(character)),
            Err(cause) => {
                self.pass_over(character);
                self.tell(character, Change::NotGranted(cause));
            }
        }
    }

    fn grant(&mut self, term: Term) {
        self.end_grant(Cause::Moved);
        self.tenure.passed_over.clear();
        self.tenure.known = self.read_fields();
        self.begin(term, None);
        self.tell(term.character, Change::Granted);
    }

    fn begin(&mut self, term: Term, correction: Option<String>) {
        let heard = self.info().tick();
        self.tenure.holder = Some(Term { heard, ..term });
        let notice = AuthorityTerm {
            entity: self.id,
            term: term.number,
            correction,
        };
        (self.round.notices).push((term.character, self.entity, notice));
    }

    fn end_offer(&mut self, cause: Cause) {
        if let Some(offer) = self.tenure.offer.take() {
            self.close_term(offer);
            self.tell(offer.character, Change::NotGranted(cause));
        }
    }

    fn end_grant(&mut self, cause: Cause) {
        if let Some(holder) = self.tenure.holder.take() {
            self.close_term(holder);
            self.tell(holder.character, Change::Lost(cause));
        }
    }

    fn open_term(&mut self, character: Entity) -> Term {
        *self.round.counts.entry(character).or_default() += 1;
        let number = self.next_number();
        Term {
            character,
            number,
            first: number,
            heard: self.info().tick(),
        }
    }

    fn close_term(&mut self, Term { character, .. }: Term) {
        let count = self.round.counts.entry(character).or_default();
        *count = count.saturating_sub(1);
        self.pass_over(character);
    }

    fn pass_over(&mut self, character: Entity) {
        if self.rules.or_nearest && self.tenure.holder.is_none() {
            self.tenure.passed_over.insert(character);
        }
    }

    /// The first is random, since a call can outlast a delegation, and even a load of the world.
    fn next_number(&mut self) -> u32 {
        let number = match self.tenure.last_term {
            Some(last) => last.wrapping_add(1),
            None => self.world.resource_mut::<IdRegistry>().draw(),
        };
        *self.tenure.last_term.insert(number)
    }

    fn lapse(&self, term: Term) -> Option<Cause> {
        if self.world.get::<Online>(term.character).is_none() {
            return Some(Cause::Gone);
        }
        let timeout = self.info().ticks_in(self.rules.timeout);
        (self.info().tick() - term.heard > timeout).then_some(Cause::TimedOut)
    }

    /// Whether a client may have one more grant or offer, and this one.
    fn admit(&self, character: Entity, requested: bool) -> Result<(), Cause> {
        if self.round.counts.get(&character) >= Some(&MAX_GRANTS) {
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
            from: self.tenure.holder.and_then(|holder| find(holder.character)),
            to: to.ok_or(Cause::Gone)?,
            requested,
            world: self.world,
        };
        self.check_saved().map_err(Cause::Refused)?;
        let check = self.rules.check.as_ref();
        (check.map_or(Ok(()), |check| ask_game(|| check(&handover)))).map_err(Cause::Refused)
    }

    fn check_saved(&self) -> Result<(), String> {
        let (entity, saved) = (self.world.entity(self.entity), &self.round.saved);
        if entity.contains::<Transient>() && !entity.contains::<Character>() {
            return Ok(());
        }
        // It gets its sections only at its first commit.
        let is_saved_entity = entity.contains::<Sections>()
            || (saved.iter()).any(|&component| entity.contains_type_id(component));
        let goes_along = [
            TypeId::of::<Position>(),
            TypeId::of::<Facing>(),
            TypeId::of::<Name>(),
        ];
        for (field, may_be_saved) in &self.rules.fields {
            let component = field.component();
            let is_saved =
                saved.contains(&component) || (is_saved_entity && goes_along.contains(&component));
            if is_saved && !may_be_saved {
                return Err(format!(
                    "its {} is saved, and is not delegated as a `saved_component`",
                    field.name()
                ));
            }
        }
        Ok(())
    }
}
