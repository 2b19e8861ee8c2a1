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

use super::driver::{RelayDriver, send_frame};
use crate::port::ClientPort;

const ROUND: Duration = Duration::from_millis(100);
/// 2,000 handshakes a second, which the other gateways can take beside their play.
const CLIENTS_PER_ROUND: usize = 200;
const REMINDER_INTERVAL: Duration = Duration::from_secs(3);
/// By then the lease says that the gateway is draining, those who were sent here before have
/// arrived, and an emptied directory has refilled.
const PROPAGATION_DELAY: Duration = LEASE_RENEWAL.saturating_mul(2);

/// Returns once every client has left, or there is no other gateway to send them to.
pub async fn relocate_clients(node: &Node, port: &ClientPort, relay: &RelayDriver) {
    let (others, start) = (Gateways::new(node, Role::Game), Instant::now());
    let (mut told, mut others_seen) = (BTreeMap::new(), start);
    while port.connections() > 0 || start.elapsed() < PROPAGATION_DELAY {
        let open = others.open().await;
        if !open.as_ref().is_ok_and(Vec::is_empty) {
            others_seen = Instant::now();
        } else if others_seen.elapsed() > PROPAGATION_DELAY {
            return warn!("no other game gateway is running");
        }
        let open = open.unwrap_or_default();
        told.retain(|_, at: &mut Instant| at.elapsed() < REMINDER_INTERVAL);
        let mut due = relay.connections();
        due.retain(|(session, _)| !told.contains_key(session));
        for (session, connection) in due.into_iter().take(CLIENTS_PER_ROUND) {
            if let Ok(Choice { best, alternatives }) = others.choose_among(&open) {
                let games = [vec![best], alternatives].concat();
                send_frame(
                    &connection,
                    0,
                    from_game::Kind::Relocate(Relocate { games }),
                );
                told.insert(session, Instant::now());
            }
        }
        sleep(ROUND).await;
    }
}
