//! The sessions that were welcomed, for what the gateway says to all of them.

use std::{collections::BTreeMap, sync::Arc};

use evershard_cluster::node::Node;
use evershard_protocol::{
    ids::SessionId,
    proto::game::{Announcement, from_game},
};
use evershard_transport::Connection;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;

use super::lobby::tell;

pub struct Players {
    connections: Mutex<BTreeMap<SessionId, Connection>>,
    gauge: Gauge,
}

/// Keeps a session among the players until it is dropped.
pub struct Listed {
    players: Arc<Players>,
    session: SessionId,
}

impl Players {
    pub fn new(node: &Node) -> Arc<Self> {
        let help = "Clients whose token or ticket was taken";
        Arc::new(Self {
            connections: Mutex::default(),
            gauge: node
                .metrics
                .register("game_players", help, Gauge::default()),
        })
    }

    pub fn list(self: &Arc<Self>, session: SessionId, connection: &Connection) -> Listed {
        self.connections.lock().insert(session, connection.clone());
        self.gauge.inc();
        let players = self.clone();
        Listed { players, session }
    }

    pub fn all(&self) -> BTreeMap<SessionId, Connection> {
        self.connections.lock().clone()
    }

    pub fn announce(&self, text: String) {
        let announcement = from_game::Kind::Announcement(Announcement { text });
        for connection in self.all().values() {
            tell(connection, announcement.clone());
        }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.players.connections.lock().remove(&self.session);
        self.players.gauge.dec();
    }
}
