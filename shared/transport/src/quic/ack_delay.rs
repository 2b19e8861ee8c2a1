//! Lets acknowledgements wait for a packet that would be sent anyway.
//!
//! A gateway's cost is per packet, and a lone acknowledgement is one. quinn asks its peer to
//! acknowledge within a round trip, unless the peer's `min_ack_delay` transport parameter is
//! longer. It has no setting for that parameter, so a client edits it: its own as it sends it, and
//! the gateway's as it reads it. Browsers are not affected.

use std::{any::Any, sync::Arc, time::Duration};

use bytes::Buf;
use quinn_proto::{
    ConnectError, ConnectionId, Side, TransportError, VarInt,
    coding::Codec,
    crypto::{
        ClientConfig, ExportKeyingMaterialError, HeaderKey, KeyPair, Keys, PacketKey, Session,
    },
    transport_parameters::{Error, TransportParameters},
};

/// Longer than a client waits to acknowledge state packets, so that both go in one packet.
const CLIENT_ACK_DELAY: Duration = Duration::from_millis(200);
/// Longer than a tick at the default rate, so that the next state packet carries it.
const SERVER_ACK_DELAY: Duration = Duration::from_millis(60);
/// The parameters' ids. The first is in milliseconds, and the second in microseconds.
const MAX_ACK_DELAY: u32 = 0x0b;
const MIN_ACK_DELAY: u32 = 0xff04_de1b;

/// A client's TLS settings, or one session of them, with both parameters raised.
pub struct DelayedAcks<T>(pub T);

impl<T: ClientConfig + 'static> ClientConfig for DelayedAcks<Arc<T>> {
    fn start_session(
        self: Arc<Self>,
        version: u32,
        server_name: &str,
        parameters: &TransportParameters,
    ) -> Result<Box<dyn Session>, ConnectError> {
        let own = with_delay(parameters, Side::Server, CLIENT_ACK_DELAY);
        let own = own.expect("quinn reads what it has written");
        let session = self.0.clone().start_session(version, server_name, &own)?;
        Ok(Box::new(DelayedAcks(session)))
    }
}

/// `reader` is the side that the parameters are meant for.
fn with_delay(
    parameters: &TransportParameters,
    reader: Side,
    delay: Duration,
) -> Result<TransportParameters, Error> {
    let (mut written, mut edited) = (Vec::new(), Vec::new());
    parameters.write(&mut written);
    let mut rest = &written[..];
    while !rest.is_empty() {
        let entry = rest;
        let (id, length) = (VarInt::decode(&mut rest)?, VarInt::decode(&mut rest)?);
        rest.advance(length.into_inner() as usize);
        if id != MAX_ACK_DELAY.into() && id != MIN_ACK_DELAY.into() {
            edited.extend(&entry[..entry.len() - rest.len()]);
        }
    }
    for (id, value) in [
        (MAX_ACK_DELAY, delay.as_millis()),
        (MIN_ACK_DELAY, delay.as_micros()),
    ] {
        let mut bytes = Vec::new();
        VarInt::from_u32(value as u32).encode(&mut bytes);
        VarInt::from_u32(id).encode(&mut edited);
        VarInt::from_u32(bytes.len() as u32).encode(&mut edited);
        edited.extend(bytes);
    }
    TransportParameters::read(reader, &mut &edited[..])
}

impl Session for DelayedAcks<Box<dyn Session>> {
    fn transport_parameters(&self) -> Result<Option<TransportParameters>, TransportError> {
        let edit = |theirs| with_delay(&theirs, Side::Client, SERVER_ACK_DELAY);
        Ok(self.0.transport_parameters()?.map(edit).transpose()?)
    }

    fn initial_keys(&self, id: &ConnectionId, side: Side) -> Keys {
        self.0.initial_keys(id, side)
    }

    fn handshake_data(&self) -> Option<Box<dyn Any>> {
        self.0.handshake_data()
    }

    fn peer_identity(&self) -> Option<Box<dyn Any>> {
        self.0.peer_identity()
    }

    fn early_crypto(&self) -> Option<(Box<dyn HeaderKey>, Box<dyn PacketKey>)> {
        self.0.early_crypto()
    }

    fn early_data_accepted(&self) -> Option<bool> {
        self.0.early_data_accepted()
    }

    fn is_handshaking(&self) -> bool {
        self.0.is_handshaking()
    }

    fn read_handshake(&mut self, bytes: &[u8]) -> Result<bool, TransportError> {
        self.0.read_handshake(bytes)
    }

    fn write_handshake(&mut self, bytes: &mut Vec<u8>) -> Option<Keys> {
        self.0.write_handshake(bytes)
    }

    fn next_1rtt_keys(&mut self) -> Option<KeyPair<Box<dyn PacketKey>>> {
        self.0.next_1rtt_keys()
    }

    fn is_valid_retry(&self, id: &ConnectionId, header: &[u8], payload: &[u8]) -> bool {
        self.0.is_valid_retry(id, header, payload)
    }

    fn export_keying_material(
        &self,
        output: &mut [u8],
        label: &[u8],
        context: &[u8],
    ) -> Result<(), ExportKeyingMaterialError> {
        self.0.export_keying_material(output, label, context)
    }
}
