//! Clients that only count what they are sent, and acknowledge it as often as real ones.

use evershard_kernel::{GatewayId, Input};
use evershard_protocol::{
    proto::{
        node::Grant,
        relay::{Attach, Batch, SessionEvent, session_event::Kind},
        world::{Ack, FromWorld, ToWorld},
    },
    wire::{
        MAIN_LANE,
        packet::{Header, UNNUMBERED},
    },
};
use prost::Message;

const TICKS_BETWEEN_ACKS: u64 = 4;
const VIEW: u32 = 1;

pub(super) struct Crowd {
    world: u64,
    tick: u64,
    /// Client n has session, account and character n + 1.
    clients: Vec<AckingClient>,
}

#[derive(Clone, Default)]
struct AckingClient {
    ack: Ack,
    owes_ack: bool,
    visible: u64,
}

impl Crowd {
    pub fn new(world: u64, clients: u32) -> Self {
        Self {
            world,
            tick: 0,
            clients: vec![AckingClient::default(); clients as usize],
        }
    }

    pub fn len(&self) -> u64 {
        self.clients.len() as u64
    }

    pub fn visible(&self) -> u64 {
        self.clients.iter().map(|client| client.visible).sum()
    }

    pub fn attach(&self) -> Vec<Input> {
        let attach = |id| Attach {
            grant: Some(Grant {
                account: id,
                character: id,
                login: 1,
            }),
            view: VIEW,
            ..Attach::default()
        };
        let inputs = (1..=self.len()).map(|id| event(self.world, id, Kind::Attach(attach(id))));
        inputs.collect()
    }

    pub fn receive(&mut self, batch: &Batch) -> anyhow::Result<()> {
        anyhow::ensure!(batch.dismissed.is_empty(), "a client was dropped");
        for (session, lane, bytes) in batch.deliveries() {
            let client = &mut self.clients[session as usize - 1];
            if lane == Batch::DATAGRAM {
                let number = Header::decode(&mut &bytes[..])?.number;
                client.owes_ack |= number != UNNUMBERED;
                (client.ack.packet, client.ack.earlier) = (number.max(client.ack.packet), u64::MAX);
            } else if lane == u32::from(MAIN_LANE) {
                let frame = FromWorld::decode(bytes)?;
                client.owes_ack = true;
                client.ack.frames += 1;
                client.visible += frame.spawns.len() as u64;
                client.visible -= frame.despawns.len() as u64;
            }
        }
        Ok(())
    }

    pub fn acknowledge(&mut self, inbox: &mut Vec<Input>) {
        self.tick += 1;
        for (session, client) in (1..).zip(&mut self.clients) {
            if (self.tick + session).is_multiple_of(TICKS_BETWEEN_ACKS)
                && std::mem::take(&mut client.owes_ack)
            {
                let message = ToWorld {
                    view: VIEW,
                    ack: Some(client.ack),
                    ..ToWorld::default()
                };
                let datagram = Kind::Datagram(message.encode_to_vec().into());
                inbox.push(event(self.world, session, datagram));
            }
        }
    }
}

fn event(world: u64, session: u64, kind: Kind) -> Input {
    let event = SessionEvent {
        world,
        session,
        kind: Some(kind),
    };
    Input::Session(GatewayId(1), event)
}
