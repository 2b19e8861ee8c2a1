//! Clients that only count what they are sent, and acknowledge it as often as real ones.

use evershard_kernel::{GatewayId, Input};
use evershard_protocol::{
    proto::{
        node::Grant,
        relay::{Attach, Batch, SessionEvent, dismissed::Next, session_event::Kind},
        world::{Ack, FromWorld, ToWorld},
    },
    wire::{
        MAIN_LANE,
        packet::{Header, UNNUMBERED},
    },
};
use prost::Message;

const TICKS_BETWEEN_ACKS: u64 = 4;

pub(super) struct Crowd {
    tick: u64,
    /// Client n has session, account and character n + 1.
    clients: Vec<AckingClient>,
}

#[derive(Clone, Default)]
struct AckingClient {
    /// 0 while it is in none of this process's.
    world: u64,
    view: u32,
    ack: Ack,
    owes_ack: bool,
    visible: u64,
}

impl Crowd {
    pub fn new(clients: u64) -> Self {
        Self {
            tick: 0,
            clients: vec![AckingClient::default(); clients as usize],
        }
    }

    pub fn len(&self) -> u64 {
        self.clients.iter().filter(|it| it.world != 0).count() as u64
    }

    pub fn visible(&self) -> u64 {
        self.clients.iter().map(|client| client.visible).sum()
    }

    /// A client that has had a view is crossing a border.
    pub fn attach(&mut self, session: u64, world: u64, last_view: u32) -> Input {
        let view = last_view + 1;
        self.clients[session as usize - 1] = AckingClient {
            world,
            view,
            ..AckingClient::default()
        };
        let attach = Attach {
            grant: Some(Grant {
                account: session,
                character: session,
                login: 1,
            }),
            view,
            crossing: last_view > 0,
            ..Attach::default()
        };
        event(world, session, Kind::Attach(attach))
    }

    pub fn receive(&mut self, batch: &Batch) -> anyhow::Result<()> {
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
        for dismissed in &batch.dismissed {
            let is_crossing = matches!(dismissed.next, Some(Next::Cross(_)));
            anyhow::ensure!(is_crossing, "a client was dropped");
            self.clients[dismissed.session as usize - 1] = AckingClient::default();
        }
        Ok(())
    }

    /// This tick's acknowledgements, each with its world.
    pub fn acknowledge(&mut self) -> Vec<(u64, Input)> {
        self.tick += 1;
        let mut acks = Vec::new();
        for (session, client) in (1..).zip(&mut self.clients) {
            if (self.tick + session).is_multiple_of(TICKS_BETWEEN_ACKS)
                && std::mem::take(&mut client.owes_ack)
            {
                let message = ToWorld {
                    view: client.view,
                    ack: Some(client.ack),
                    ..ToWorld::default()
                };
                let datagram = Kind::Datagram(message.encode_to_vec().into());
                acks.push((client.world, event(client.world, session, datagram)));
            }
        }
        acks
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
