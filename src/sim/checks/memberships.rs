//! A character and the parties and guilds agree on what it is in, unless a letter is on its way.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Result, ensure};
use evershard_plugins::base::social::RELATIONS_SECTION;
use evershard_protocol::proto::social_state::{GroupNotice, GroupRequest, Relations, Roster};

use super::Observation;
use crate::sim::Saved;

pub fn check(observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
    let Observation::Stored(_) = observation else {
        return Ok(());
    };
    let mut unsettled =
        BTreeSet::from_iter(saved.in_flight::<GroupRequest>().map(|it| it.character));
    unsettled.extend(saved.letters::<GroupNotice>().map(|(reader, _)| reader.0));
    let rosters =
        ["party", "guild"].map(|kind| saved.in_actors::<Roster>(kind, "evershard.roster"));
    let rosters = Vec::from_iter(rosters.into_iter().flatten());
    for character in saved
        .characters()
        .filter(|it| !unsettled.contains(&it.id().0))
    {
        let (id, relations) = (
            character.id(),
            character.get::<Relations>(RELATIONS_SECTION),
        );
        let own = relations.unwrap_or_default().memberships.into_values();
        let own = BTreeSet::from_iter(own.map(|it| (it.group, it.rank)));
        let listed = BTreeSet::from_iter(rosters.iter().filter_map(|(group, roster)| {
            let member = roster.members.iter().find(|it| it.character == id.0)?;
            Some((group.to_string(), member.rank.clone()))
        }));
        ensure!(
            own == listed,
            "character {id} takes itself to be in {own:?}, and is listed in {listed:?}"
        );
    }
    Ok(())
}
