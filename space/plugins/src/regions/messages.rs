//! Takes messages to the region that has their entity.

use std::time::Duration;

use super::links::Links;
use crate::prelude::*;

/// How long a message follows an entity that is crossing.
const LIFETIME: Duration = Duration::from_secs(2);

/// After this tick's arrivals have their components.
pub(super) fn deliver(world: &mut World) {
    let all = std::mem::take(&mut world.resource_mut::<Borders>().envelopes);
    let rest = Vec::from_iter(all.into_iter().filter_map(|it| deliver_envelope(world, it)));
    world.resource_mut::<Borders>().envelopes = rest;
}

/// One for an entity that is between two regions waits here, and one for no known entity is dropped.
pub(super) fn forward(
    (info, ghosts): (Res<WorldInfo>, Option<Res<GhostTable>>),
    (mut borders, mut links): (ResMut<Borders>, ResMut<Links>),
) {
    for mut envelope in std::mem::take(&mut borders.envelopes) {
        envelope.age += 1;
        let id = StableId { id: envelope.to };
        let ghost = ghosts.as_ref().and_then(|it| it.get(id));
        let Some(ghost) = ghost.filter(|_| envelope.age <= info.ticks_in(LIFETIME)) else {
            continue;
        };
        match ghost
            .source
            .and_then(|(index, _)| links.report_to(borders.neighbours[index].region))
        {
            Some(report) => report.envelopes.push(envelope),
            None => borders.envelopes.push(envelope),
        }
    }
}
