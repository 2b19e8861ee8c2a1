//! What a test world has committed. It serves one world, so it has nothing to arbitrate.

use std::collections::BTreeMap;

use evershard_protocol::proto::store::{
    Commit, CommitAnswer, EntitySections, HeldCharacter, PluginRules, Section, Verdict,
    WorldLoaded, WorldRow, commit_answer, verdict,
};

use super::ledgers::Tables;

pub(super) const WORLD: u64 = 1;

#[derive(Default)]
pub(super) struct Disk {
    pub rules: PluginRules,
    /// By id, with whether the world holds it.
    pub characters: BTreeMap<u64, (HeldCharacter, bool)>,
    pub summaries: BTreeMap<u64, Vec<u8>>,
    /// While the store is down: the commit that waits for it, if any.
    pub outage: Option<Option<Commit>>,
    pub commits: u64,
    pub epoch: u64,
    pub tables: Tables,
    entities: BTreeMap<u64, Vec<Section>>,
}

impl Disk {
    pub fn load(&mut self, map: &str) -> WorldLoaded {
        self.epoch += 1;
        self.outage = self.outage.as_ref().map(|_| None);
        let entities = self
            .entities
            .iter()
            .map(|(&entity, sections)| EntitySections {
                entity,
                sections: sections.clone(),
            });
        let held = self.characters.values().filter(|(_, held)| *held);
        WorldLoaded {
            world: Some(WorldRow {
                id: WORLD,
                map: map.into(),
                epoch: self.epoch,
                instance: self.tables.instance(),
                terms: self.tables.terms.clone(),
                ..WorldRow::default()
            }),
            entities: entities.collect(),
            characters: held.map(|(character, _)| character.clone()).collect(),
            plugins: Some(self.rules.clone()),
            more_after: None,
        }
    }

    /// `None` while the store is down.
    pub fn commit(&mut self, commit: Commit) -> Option<CommitAnswer> {
        if let Some(waiting) = &mut self.outage {
            *waiting = Some(commit);
            return None;
        }
        self.commits += 1;
        for write in commit.character_writes {
            let character = &mut self.character(write.character).0;
            update(&mut character.sections, write.sections, &write.removed);
            if write.settled {
                (character.creation, character.arrival) = Default::default();
            }
            self.summaries.extend(
                write
                    .summary
                    .map(|summary| (write.character, summary.into())),
            );
        }
        for write in commit.entity_writes {
            if write.despawned {
                self.entities.remove(&write.entity);
            } else {
                update(
                    self.entities.entry(write.entity).or_default(),
                    write.sections,
                    &write.removed,
                );
            }
        }
        self.apply_ledger(commit.ledger.unwrap_or_default());
        let returned_letters = self.count_returned();
        for release in commit.releases {
            let (character, held) = self.character(release.character);
            (character.login, *held) = (character.login.max(release.lowest_login), false);
        }
        let verdicts = commit.claims.into_iter().map(|claim| {
            let has_open_seat = self.open_seats().is_none_or(|open| open > 0);
            let (character, held) = self.character(claim.character);
            let refuse = |result: verdict::Result| Verdict {
                result: result.into(),
                character: None,
            };
            if claim.login < character.login {
                return refuse(verdict::Result::StaleLogin);
            }
            if !*held && !has_open_seat {
                return refuse(verdict::Result::NoSeat);
            }
            (character.login, *held) = (claim.login, true);
            Verdict {
                result: verdict::Result::Granted.into(),
                character: Some(character.clone()),
            }
        });
        Some(CommitAnswer {
            result: commit_answer::Result::Applied.into(),
            verdicts: verdicts.collect(),
            letters: self.waiting_letters(&commit.collect),
            returned_letters,
        })
    }

    pub fn character(&mut self, id: u64) -> &mut (HeldCharacter, bool) {
        self.characters
            .get_mut(&id)
            .expect("only the test's own characters are claimed")
    }
}

pub(super) fn update(sections: &mut Vec<Section>, written: Vec<Section>, removed: &[String]) {
    sections.retain(|old| {
        !removed.contains(&old.name) && !written.iter().any(|new| new.name == old.name)
    });
    sections.extend(written);
}
