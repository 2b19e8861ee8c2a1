//! Carries the calls that distance does not limit to the regions that are no neighbours.

use std::time::Duration;

use bytes::Bytes;
use evershard_protocol::proto::placement::Broadcast;
use prost::Message;

use crate::prelude::*;

/// A neighbour that has stalled may deliver a call this late, to a character that has heard it here.
const MEMORY: Duration = Duration::from_secs(30);

#[derive(Clone, PartialEq, Message)]
struct Announcement {
    #[prost(message, required, tag = "1")]
    made: HeardUpTo,
    #[prost(bytes = "bytes", tag = "2")]
    replication: Bytes,
}

/// A game's channels begin otherwise.
fn channel(info: &WorldInfo) -> String {
    format!("~map/{}", info.row.map)
}

pub(super) fn subscribe(world: &mut World) {
    let channel = channel(world.resource());
    (world.resource_mut::<Broadcasts>().subscriptions).insert(channel, true);
}

pub(super) fn receive(world: &mut World, broadcast: &Broadcast) -> Option<()> {
    let info = world.resource::<WorldInfo>();
    let is_ours = broadcast.world == 0 && broadcast.channel == channel(info);
    let Announcement { made, replication } =
        Announcement::decode(is_ours.then(|| broadcast.payload.clone())?).ok()?;
    let (tick, mut borders) = (info.tick(), world.resource_mut::<Borders>());
    if made.region != borders.own && borders.index_of(made.region).is_none() {
        borders.afar.heard.insert(made.region, (tick, made.tick));
        borders.afar.received.push((made, replication));
    }
    Some(())
}

pub(super) fn send(
    info: Res<WorldInfo>,
    mut borders: ResMut<Borders>,
    mut broadcasts: ResMut<Broadcasts>,
) {
    let (region, tick, afar) = (borders.own, info.tick(), &mut borders.afar);
    afar.received.clear();
    (afar.heard).retain(|_, (at, _)| tick - *at <= info.ticks_in(MEMORY));
    if !afar.to_send.is_empty() {
        let announcement = Announcement {
            made: HeardUpTo { region, tick },
            replication: std::mem::take(&mut afar.to_send),
        };
        broadcasts.published.push(Broadcast {
            channel: channel(&info),
            payload: announcement.encode_to_vec().into(),
            ..Broadcast::default()
        });
    }
}
