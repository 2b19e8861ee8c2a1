//! No new name may look like a stored one.
//!
//! Names are compared by their skeletons (Unicode TS #39), which are the same for text that looks
//! the same. Skeletons depend on letter case and names do not, so a name has three: as it is shown
//! (`BilI` and `Bill`), in lower case (`АDMIN` and `admin`), and in upper case (`Вob` and `BOB`).
//! Stored names that look alike all keep working, since they are found by their keys.

use std::collections::BTreeSet;

use evershard_protocol::names;
use unicode_security::skeleton;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Result, StoreError, Tables, records::NameOwner};

/// The hashes of one name's skeletons. They are stored, so how they are made must not change.
pub struct Skeletons(BTreeSet<u64>);

impl Skeletons {
    pub fn of_account(name: &str) -> Self {
        Self::new("account", name)
    }

    pub fn of_character(name: &str) -> Self {
        Self::new("character", name)
    }

    fn new(kind: &str, name: &str) -> Self {
        let (shown, key) = (name.replace(names::JOINERS, ""), names::key(name));
        let forms = [shown, key.to_uppercase(), key].into_iter().enumerate();
        let hashes = forms.map(|(form, text)| {
            let skeleton: String = skeleton(&text).collect();
            xxh3_64(format!("{kind} {form} {skeleton}").as_bytes())
        });
        Self(hashes.collect())
    }

    pub async fn are_taken(&self, tx: &mut dyn Tables) -> Result<bool> {
        Ok(!self.owners(tx).await?.is_empty())
    }

    /// Whose names look like this one.
    pub async fn owners(&self, tx: &mut dyn Tables) -> Result<Vec<NameOwner>> {
        tx.skeleton_owners(&self.0).await
    }

    /// Fails the transaction if another has taken one since [`Self::are_taken`].
    pub async fn take(&self, tx: &mut dyn Tables, owner: NameOwner) -> Result<()> {
        let rows = Vec::from_iter(self.0.iter().map(|&hash| (hash, owner)));
        let all_were_free = tx.insert_skeletons(&rows).await? == rows.len();
        (all_were_free.then_some(()))
            .ok_or_else(|| StoreError("a name that looks the same was taken just now".into()))
    }
}

/// Gives skeletons to names that an earlier release stored, and says to how many.
pub async fn add_skeletons(tx: &mut dyn Tables, limit: usize) -> Result<usize> {
    let names = tx.take_unindexed_names(limit).await?;
    let mut rows = Vec::new();
    for (owner, name) in &names {
        let Skeletons(hashes) = match owner {
            NameOwner::Account(_) => Skeletons::of_account(name),
            NameOwner::Character(_) => Skeletons::of_character(name),
        };
        rows.extend(hashes.into_iter().map(|hash| (hash, *owner)));
    }
    rows.sort_by_key(|(hash, _)| *hash);
    tx.insert_skeletons(&rows).await?;
    Ok(names.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn look_alike(one: &str, other: &str) -> bool {
        let [one, other] = [one, other].map(Skeletons::of_character);
        !one.0.is_disjoint(&other.0)
    }

    #[test]
    fn names_that_look_alike_in_any_letter_case_share_a_skeleton() {
        for (one, other) in [
            ("Admin", "\u{410}dmin"),
            ("admin", "\u{410}DMIN"),
            ("bob", "\u{412}ob"),
            ("Bill", "BilI"),
            ("Bob", "B0B"),
            ("modern", "rnodern"),
        ] {
            assert!(look_alike(one, other), "{one} {other}");
        }
        for (one, other) in [("Ian", "Lan"), ("Ali", "All"), ("Zoe", "Zoë"), ("a1", "a2")] {
            assert!(!look_alike(one, other), "{one} {other}");
        }
        assert!((Skeletons::of_account("ada").0).is_disjoint(&Skeletons::of_character("ada").0));
    }
}
