//! Emptying a gateway. Clients move themselves, as `Relocate` in `game.proto` describes.

use std::{collections::BTreeMap, time::Duration};

use evershard_cluster::{
    discovery::{Choice, Gateways},
    node::{LEASE_RENEWAL, Node},
};
use evershard_protocol::proto::{
    game::{Relocate, from_game},
    node::Role,
};
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::{lobby::tell, players::Players};
use crate::door::Door;

const ROUND: Duration = Duration::from_millis(100);
/// 2,000 handshakes a second, which the other gateways can take beside their play.
const CLIENTS_PER_ROUND: usize = 200;
const REMINDER: Duration = Duration::from_secs(3);
/// By then the lease says that the gateway is draining, those who were sent here before have
/// arrived, and an emptied directory has refilled.
const SETTLING: Duration = LEASE_RENEWAL.saturating_mul(2);

/// Returns once every client has left, or there is no other gateway to send them to.
pub async fn send_everyone_away(node: &Node, door: &Door, players: &Players) {
    let (others, start) = (Gateways::new(node, Role::Game), Instant::now());
    let (mut told, mut last_hope) = (BTreeMap::new(), start);
    while door.connections() > 0 || start.elapsed() < SETTLING {
        let open = others.open().await;
        if !open.as_ref().is_ok_and(Vec::is_empty) {
            last_hope = Instant::now();
        } else if last_hope.elapsed() > SETTLING {
            return warn!("no other game gateway is running");
        }
        let open = open.unwrap_or_default();
        told.retain(|_, at: &mut Instant| at.elapsed() < REMINDER);
        let mut due = players.all();
        due.retain(|session, _| !told.contains_key(session));
        for (session, connection) in due.into_iter().take(CLIENTS_PER_ROUND) {
            if let Ok(Choice { best, alternatives }) = others.choose_among(&open) {
                let games = [vec![best], alternatives].concat();
                tell(&connection, from_game::Kind::Relocate(Relocate { games }));
                told.insert(session, Instant::now());
            }
        }
        sleep(ROUND).await;
    }
}
