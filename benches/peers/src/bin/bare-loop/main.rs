//! The floor: the least that replicating the plaza takes. It has no ECS, components, calls,
//! framing or saving. Unlike the peers', its interest management is timed.

mod grid;
mod record;
mod view;

use anyhow::ensure;
use peers::{Contender, Plaza, Pose, Traffic, Walker};

use crate::{
    grid::Grid,
    record::Record,
    view::{ClientView, Encoded},
};

/// What two datagrams hold.
const RECORDS_PER_TICK: usize = 256;
const TICKS_BETWEEN_ACKS: usize = 4;

fn main() -> anyhow::Result<()> {
    peers::measure::<BareLoop>()
}

struct BareLoop {
    plaza: Plaza,
    random: fastrand::Rng,
    walkers: Vec<Walker>,
    grid: Grid,
    encoded: Vec<Encoded>,
    views: Vec<ClientView>,
    in_view: Vec<bool>,
    /// A client, and the packets that it acknowledges.
    inbox: Vec<(usize, u16)>,
    /// Every client's records, end to end.
    outbox: Vec<Record>,
    /// Where each client's records end.
    ends: Vec<usize>,
    /// What the first client has decoded, by entity.
    decoded: Vec<Option<Pose>>,
}

impl Contender for BareLoop {
    fn open(plaza: &Plaza) -> anyhow::Result<Self> {
        ensure!(
            plaza.side <= record::LONGEST_SIDE,
            "too many entities for 16-bit positions"
        );
        let entities = plaza.starts.len();
        Ok(Self {
            plaza: plaza.clone(),
            random: fastrand::Rng::with_seed(2),
            walkers: plaza.starts.clone(),
            grid: Grid::new(plaza.side, plaza.near / 2.0, entities),
            encoded: vec![Encoded::default(); entities],
            views: (0..plaza.clients).map(|_| ClientView::default()).collect(),
            in_view: vec![false; entities],
            inbox: Vec::new(),
            outbox: vec![Record::default(); plaza.clients * RECORDS_PER_TICK],
            ends: vec![0; plaza.clients],
            decoded: vec![None; entities],
        })
    }

    fn tick(&mut self, tick: usize) {
        for (client, packets) in self.inbox.drain(..) {
            self.views[client].acknowledge(packets);
        }
        for ((entity, walker), encoded) in (0..).zip(&mut self.walkers).zip(&mut self.encoded) {
            walker.step(self.plaza.side, &mut self.random);
            let record = record::encode(entity, walker.pose);
            let changed = record != encoded.record;
            *encoded = Encoded { record, changed };
        }
        self.grid.rebuild(&self.walkers);
        let mut end = 0;
        for (client, view) in self.views.iter_mut().enumerate() {
            view.departed.clear();
            if Plaza::checks_range(client, tick) {
                let scene = (&self.plaza, &self.walkers[..], &self.grid);
                view.refresh_interest(self.walkers[client].pose.at, scene, &mut self.in_view);
            }
            end += view.fill(&self.encoded, &mut self.outbox[end..end + RECORDS_PER_TICK]);
            self.ends[client] = end;
        }
    }

    fn answer(&mut self, tick: usize) -> anyhow::Result<Traffic> {
        for &entity in &self.views[0].departed {
            self.decoded[usize::from(entity)] = None;
        }
        for (entity, pose) in self.outbox[..self.ends[0]].iter().map(record::decode) {
            self.decoded[usize::from(entity)] = Some(pose);
        }
        let truth: Vec<_> = self.walkers.iter().map(|walker| walker.pose).collect();
        self.plaza.check_view(&truth, &self.decoded)?;

        let clients = 0..self.views.len();
        let due = clients.filter(|client| (client + tick).is_multiple_of(TICKS_BETWEEN_ACKS));
        self.inbox.extend(due.map(|client| (client, u16::MAX)));
        let records = &self.outbox[..self.ends[self.views.len() - 1]];
        let departures = self
            .views
            .iter()
            .map(|view| size_of_val(&view.departed[..]));
        Ok(Traffic {
            bytes: size_of_val(records) + departures.sum::<usize>(),
            visible: self.views.iter().map(ClientView::visible).sum(),
        })
    }
}
