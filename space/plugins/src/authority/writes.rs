//! A primary's writes, and the server's own.

use std::{collections::BTreeMap, time::Duration};

use evershard_protocol::proto::authority::Update;

use super::{
    Change, Proposal,
    delegable::Apply,
    holding::{Known, Term},
    transfer::Delegated,
};
use crate::prelude::*;

impl Delegated<'_> {
    /// Takes this tick's updates of the entity, oldest first. Of each component only the last
    /// value counts, so that sending more often gains nothing.
    pub fn write(&mut self, updates: &[(Entity, &Update)]) {
        let tick = self.info().tick();
        let Some(holder) = &mut self.holding.holder else {
            return;
        };
        let mut values = BTreeMap::new();
        for &(writer, update) in updates {
            if holder.is(writer, update.term) {
                holder.heard = tick;
                let named = update.values.iter();
                values.extend(named.map(|value| (value.component.as_str(), &value.data[..])));
            }
        }
        let (holder, writer) = (*holder, holder.character);
        let validate = |(name, bytes)| self.validate(writer, name, bytes);
        match values.into_iter().map(validate).collect() {
            Ok(writes) => self.apply(writes),
            Err(Rejection(reason)) => {
                self.tell(writer, Change::Corrected(reason.clone()));
                self.renew(holder, reason);
            }
        }
    }

    /// Renews the term if the server has written, or if another connection has the character.
    pub fn notice_overrides(&mut self, holder: Term) {
        let mut is_overridden = false;
        for (now, known) in self.read_fields().into_iter().zip(&mut self.holding.known) {
            if now.bytes != known.bytes {
                (*known, is_overridden) = (now, true);
            }
        }
        if is_overridden {
            self.renew(holder, "the server has changed it".into());
        } else if self.pass.resumed.contains(&holder.character) {
            self.renew(holder, "the client has a fresh view".into());
        }
    }

    pub fn read_fields(&self) -> Vec<Known> {
        let (entity, tick) = (self.world.entity(self.entity), self.info().tick());
        let values = (self.rules.fields.iter()).map(|(field, _)| field.read(entity));
        values.map(|bytes| Known { bytes, tick }).collect()
    }

    fn validate(
        &self,
        writer: Entity,
        name: &str,
        bytes: &[u8],
    ) -> Result<(usize, Apply), Rejection> {
        let fields = &self.rules.fields;
        let index = fields.iter().position(|(field, _)| field.name() == name);
        let index = index.ok_or_else(|| format!("{name:.64} is not delegated"))?;
        let ticks = (self.info().tick() - self.holding.known[index].tick).max(1);
        let writer = self.world.get_entity(writer);
        let write = Proposal {
            new: &(),
            old: &(),
            elapsed: Duration::from_secs(ticks) / self.info().tick_hz(),
            entity: self.world.entity(self.entity),
            writer: writer.map_err(|_| "the character has left")?,
            world: self.world,
        };
        Ok((index, fields[index].0.validate(write, bytes)?))
    }

    fn apply(&mut self, writes: Vec<(usize, Apply)>) {
        let tick = self.info().tick();
        let mut entity = self.world.entity_mut(self.entity);
        for (index, apply) in writes {
            apply(&mut entity);
            let bytes = self.rules.fields[index].0.read(entity.as_readonly());
            self.holding.known[index] = Known { bytes, tick };
        }
    }
}
