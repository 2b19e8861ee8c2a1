//! Sends tables to clients. Each is encoded once, and crosses the link to a gateway once a tick.

use bevy_ecs::prelude::*;
use evershard_kernel::connections::Connections;
use evershard_protocol::{proto::world::FromWorld, wire::BULK_LANE};

use super::TablesInUse;

/// For all of a world's clients. The others get theirs in the next ticks.
const TABLE_BYTES_PER_TICK: usize = 4 << 20;

pub(super) fn send(tables: Option<ResMut<TablesInUse>>, connections: ResMut<Connections>) {
    let Some(tables) = tables.map(ResMut::into_inner) else {
        return;
    };
    let generations = (tables.generation, connections.generation());
    if tables.all_sent == generations {
        return;
    }
    let (Connections { all, batches, .. }, mut bytes) = (connections.into_inner(), 0);
    tables.sent.resize(all.len(), None);
    for (connection, sent) in all.iter_mut().zip(&mut tables.sent) {
        let Some(connection) = connection.as_mut().filter(|it| it.entity.is_some()) else {
            *sent = None;
            continue;
        };
        if bytes >= TABLE_BYTES_PER_TICK {
            return;
        }
        let known = sent.filter(|(address, _)| *address == connection.address);
        let known = known.map_or(0, |(_, generation)| generation);
        let changed = tables.all.values().filter(|(_, changed)| *changed > known);
        for frame in (changed.map(|(table, _)| &table.rows.frame)).filter(|it| !it.is_empty()) {
            connection.send_with_schema(batches, BULK_LANE, FromWorld::default(), Some(frame));
            bytes += frame.len();
        }
        *sent = Some((connection.address, tables.generation));
    }
    tables.all_sent = generations;
}
