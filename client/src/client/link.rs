//! One connection to a game gateway.

use evershard_protocol::proto::{
    PROTOCOL_VERSION,
    game::{FromGame, Hello, ToGame, from_game, hello::Proof, to_game},
    login::Gateway,
};
use evershard_transport::{Connection, Inbound, Inbox};
use prost::Message;

use crate::{CloseReason, Closed, ConnectError, LoginError, login::send_request, socket::Line};

pub(super) struct Link {
    pub connection: Connection,
    pub line: Line,
    pub gateway: Gateway,
    /// What its `Hello` said.
    pub attempt: u32,
    inbox: Inbox,
}

pub(super) enum Received {
    Frame(from_game::Kind),
    StatePacket(bytes::Bytes),
}

impl Link {
    /// Connects to the first of `gateways` that answers.
    pub async fn connect(line: Line, gateways: &[Gateway]) -> Result<Self, ConnectError> {
        let (gateway, connection, inbox) = line.connect(gateways).await?;
        Ok(Self {
            connection,
            line,
            gateway,
            attempt: 0,
            inbox,
        })
    }

    pub fn greet(&mut self, proof: Proof, attempt: u32) -> Result<(), LoginError> {
        self.attempt = attempt;
        let kind = Some(to_game::Kind::Hello(Hello {
            protocol_version: PROTOCOL_VERSION,
            proof: Some(proof),
            attempt,
        }));
        send_request(&self.connection, &ToGame { kind })
    }

    /// Cancel-safe. Frames of a kind that this client does not know are skipped.
    pub async fn recv(&mut self) -> Result<Received, Closed> {
        loop {
            let frame = match self.inbox.recv().await? {
                Inbound::Datagram(packet) => return Ok(Received::StatePacket(packet)),
                Inbound::Frame(frame) => FromGame::decode(frame),
            };
            let malformed = |error| {
                let message = format!("a malformed frame from the game gateway: {error}");
                Closed::new(CloseReason::ProtocolViolation, message)
            };
            if let Some(kind) = frame.map_err(malformed)?.kind {
                return Ok(Received::Frame(kind));
            }
        }
    }
}
