//! The frames of `game.proto`, as a client writes and reads them.

use bytes::Bytes;
use evershard_protocol::proto::{
    PROTOCOL_VERSION,
    game::{FromGame, Hello, ToGame, from_game, hello::Proof, to_game},
};
use evershard_transport::{Closed, Inbound};
use prost::Message;

pub(super) enum Received {
    Frame(from_game::Kind),
    StatePacket(Bytes),
}

/// `None` for a frame of a kind that this client does not know.
pub(super) fn decode(inbound: Inbound) -> Result<Option<Received>, Closed> {
    let malformed = |error| format!("a malformed frame from the game gateway: {error}");
    match inbound {
        Inbound::Datagram(packet) => Ok(Some(Received::StatePacket(packet))),
        Inbound::Frame(frame) => match FromGame::decode(frame) {
            Ok(frame) => Ok(frame.kind.map(Received::Frame)),
            Err(error) => Err(Closed::violation(malformed(error))),
        },
    }
}

pub(super) fn encode(kind: to_game::Kind) -> Bytes {
    ToGame { kind: Some(kind) }.encode_to_vec().into()
}

pub(super) fn hello(proof: Proof, attempt: u32) -> Bytes {
    encode(to_game::Kind::Hello(Hello {
        protocol_version: PROTOCOL_VERSION,
        proof: Some(proof),
        attempt,
    }))
}
