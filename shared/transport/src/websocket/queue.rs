use std::collections::VecDeque;

use bytes::Bytes;

use crate::{Inbound, LANES};

/// What an entry counts for beyond its bytes, so that empty ones are bounded too.
const OVERHEAD: usize = size_of::<Bytes>();

/// Messages that wait. Frames and datagrams take turns, and lower lanes go first.
#[derive(Default)]
pub struct Queue {
    lanes: [VecDeque<Bytes>; LANES as usize],
    frame_bytes: usize,
    datagrams: VecDeque<Bytes>,
    datagram_bytes: usize,
    datagram_first: bool,
}

impl Queue {
    pub fn frame_bytes(&self) -> usize {
        self.frame_bytes
    }

    pub fn push_frame(&mut self, lane: u8, frame: Bytes) {
        self.frame_bytes += cost(&frame);
        self.lanes[usize::from(lane)].push_back(frame);
    }

    /// Drops the oldest datagrams until the rest are within `limit` bytes.
    pub fn push_datagram(&mut self, datagram: Bytes, limit: usize) {
        self.datagram_bytes += cost(&datagram);
        self.datagrams.push_back(datagram);
        while self.datagram_bytes > limit {
            self.pop_datagram();
        }
    }

    pub fn pop(&mut self) -> Option<Inbound> {
        let next = if self.datagram_first {
            self.pop_datagram().or_else(|| self.pop_frame())
        } else {
            self.pop_frame().or_else(|| self.pop_datagram())
        };
        self.datagram_first = matches!(next, Some(Inbound::Frame(_)));
        next
    }

    fn pop_frame(&mut self) -> Option<Inbound> {
        let frame = self.lanes.iter_mut().find_map(VecDeque::pop_front)?;
        self.frame_bytes -= cost(&frame);
        Some(Inbound::Frame(frame))
    }

    fn pop_datagram(&mut self) -> Option<Inbound> {
        let datagram = self.datagrams.pop_front()?;
        self.datagram_bytes -= cost(&datagram);
        Some(Inbound::Datagram(datagram))
    }
}

fn cost(message: &Bytes) -> usize {
    message.len() + OVERHEAD
}
