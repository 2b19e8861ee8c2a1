use bytes::Bytes;
use evershard::{
    client::{Closed, Pass},
    sim::Machine,
};
use evershard_protocol::proto::{
    PROTOCOL_VERSION,
    game::{FromGame, Hello, ToGame, from_game, hello::Proof, to_game},
    world::{FromWorld, ToWorld},
};
use evershard_transport::{Connection, Dialer, Inbound, Inbox};
use prost::Message;

use super::cluster::Cluster;

/// A connection to the game gateway that does only what it is told: it never resumes, and once
/// it has entered, it neither reads nor acknowledges.
pub struct BareClient {
    pub ticket: Bytes,
    connection: Connection,
    _inbox: Inbox,
    view: u32,
}

impl BareClient {
    pub async fn join(cluster: &Cluster, name: &str) -> Self {
        Self::enter(cluster, cluster.pass(name).await)
            .await
            .unwrap()
    }

    pub async fn enter(cluster: &Cluster, pass: Pass) -> Result<Self, Closed> {
        Self::greet(cluster, Proof::Token(pass.token), 0).await
    }

    pub async fn resume(cluster: &Cluster, ticket: &Bytes, attempt: u32) -> Result<Self, Closed> {
        Self::greet(cluster, Proof::Ticket(ticket.clone()), attempt).await
    }

    pub async fn log_out(&self) -> Closed {
        let request = ToWorld {
            view: self.view,
            log_out: true,
            ..ToWorld::default()
        };
        let bytes = request.encode_to_vec().into();
        send(&self.connection, to_game::Kind::World(bytes));
        self.closed().await
    }

    pub async fn closed(&self) -> Closed {
        self.connection.closed().await
    }

    /// Returns once a world has taken the connection.
    async fn greet(cluster: &Cluster, proof: Proof, attempt: u32) -> Result<Self, Closed> {
        let gateway = cluster.game.gateway();
        let sockets = cluster.sockets(cluster.new_machine(Machine::Player));
        let dialer = Dialer::bind(sockets, &cluster.dbmgr.node.random);
        let (connection, mut inbox) = dialer.connect(&gateway).await.unwrap();
        let hello = Hello {
            protocol_version: PROTOCOL_VERSION,
            proof: Some(proof),
            attempt,
        };
        send(&connection, to_game::Kind::Hello(hello));
        let mut ticket = Bytes::new();
        loop {
            let Inbound::Frame(frame) = inbox.recv().await? else {
                continue;
            };
            match FromGame::decode(frame).unwrap().kind {
                Some(from_game::Kind::Welcome(welcome)) => ticket = welcome.ticket,
                Some(from_game::Kind::World(frame)) => {
                    return Ok(Self {
                        ticket,
                        connection,
                        _inbox: inbox,
                        view: FromWorld::decode(frame).unwrap().view,
                    });
                }
                _ => {}
            }
        }
    }
}

fn send(connection: &Connection, kind: to_game::Kind) {
    let frame = ToGame { kind: Some(kind) }.encode_to_vec();
    connection.send_frame(0, frame.into()).unwrap();
}
