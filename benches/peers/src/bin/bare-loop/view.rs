//! What the server keeps for one client: who is in view, what has been acknowledged, and priorities.

use std::cmp::Reverse;

use peers::{Plaza, Point, Walker};

use crate::{grid::Grid, record::Record};

/// An entity's record of this tick.
#[derive(Clone, Copy, Default)]
pub struct Encoded {
    pub record: Record,
    pub changed: bool,
}

/// An entity in one client's view.
struct Slot {
    entity: u16,
    /// Grows by `weight` each tick that it waits.
    priority: u8,
    weight: u8,
    /// Bit n is set if the packet of n ticks ago had its current record.
    carried: u16,
    /// The client is not known to have its current record.
    owed: bool,
}

impl Slot {
    fn age(&mut self, changed: bool, acknowledged: u16) {
        self.carried = if changed { 0 } else { self.carried << 1 };
        self.owed = (self.owed | changed) & (self.carried & acknowledged == 0);
    }

    fn mark_sent(&mut self) {
        self.carried |= 1;
        self.priority = 0;
    }
}

#[derive(Default)]
pub struct ClientView {
    slots: Vec<Slot>,
    /// Bit n is set if the packet of n ticks ago has arrived.
    acknowledged: u16,
    /// Those that left the view in this tick, for a reliable stream.
    pub departed: Vec<u16>,
}

impl ClientView {
    pub fn visible(&self) -> usize {
        self.slots.len()
    }

    /// Bit 0 is for the last packet that was sent.
    pub fn acknowledge(&mut self, packets: u16) {
        self.acknowledged |= packets;
    }

    /// `in_view` is scratch space, by entity: all false before and after.
    pub fn refresh_interest(
        &mut self,
        centre: Point,
        (plaza, walkers, grid): (&Plaza, &[Walker], &Grid),
        in_view: &mut [bool],
    ) {
        let (near, far) = (plaza.near.powi(2), plaza.far.powi(2));
        let weight = |distance: f32| 1 + u8::from(distance < near / 4.0);
        self.slots.retain_mut(|slot| {
            let entity = usize::from(slot.entity);
            let distance = walkers[entity].pose.at.distance_squared(centre);
            slot.weight = weight(distance);
            in_view[entity] = distance <= far;
            if distance > far {
                self.departed.push(slot.entity);
            }
            distance <= far
        });
        for row in grid.around(centre, plaza.near) {
            for &(at, entity) in row {
                // Either test alone is a branch that cannot be predicted; together they rarely hold.
                let limit = [near, -1.0][usize::from(in_view[usize::from(entity)])];
                let distance = at.distance_squared(centre);
                if distance <= limit {
                    self.slots.push(Slot {
                        entity,
                        priority: 0,
                        weight: weight(distance),
                        carried: 0,
                        owed: true,
                    });
                }
            }
        }
        for slot in &self.slots {
            in_view[usize::from(slot.entity)] = false;
        }
    }

    /// Copies what the client is owed, or the most urgent of it. Returns how many records that is.
    pub fn fill(&mut self, encoded: &[Encoded], packet: &mut [Record]) -> usize {
        self.acknowledged <<= 1;
        if self.slots.len() > packet.len() {
            return self.fill_by_priority(encoded, packet);
        }
        let mut count = 0;
        for slot in &mut self.slots {
            let entity = &encoded[usize::from(slot.entity)];
            slot.age(entity.changed, self.acknowledged);
            if slot.owed {
                slot.mark_sent();
                packet[count] = entity.record;
                count += 1;
            }
        }
        count
    }

    fn fill_by_priority(&mut self, encoded: &[Encoded], packet: &mut [Record]) -> usize {
        for slot in &mut self.slots {
            slot.age(encoded[usize::from(slot.entity)].changed, self.acknowledged);
            slot.priority = slot.priority.saturating_add(slot.weight) * u8::from(slot.owed);
        }
        let (urgent, ..) =
            (self.slots).select_nth_unstable_by_key(packet.len(), |slot| Reverse(slot.priority));
        let mut count = 0;
        for slot in urgent.iter_mut().filter(|slot| slot.owed) {
            slot.mark_sent();
            packet[count] = encoded[usize::from(slot.entity)].record;
            count += 1;
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A client that sees six entities, each of whose records is its number.
    fn seeing_six(changed: bool) -> (ClientView, Vec<Encoded>) {
        let (plaza, mut view) = (Plaza::new(6, 1), ClientView::default());
        let mut grid = Grid::new(plaza.side, plaza.near, 6);
        grid.rebuild(&plaza.starts);
        let scene = (&plaza, &plaza.starts[..], &grid);
        view.refresh_interest(Point::default(), scene, &mut [false; 6]);
        let records = (0..6).map(|entity| [entity; 9]);
        (
            view,
            records.map(|record| Encoded { record, changed }).collect(),
        )
    }

    #[test]
    fn a_record_is_repeated_until_it_is_acknowledged() {
        let ((mut view, encoded), mut packet) = (seeing_six(false), [Record::default(); 8]);
        assert_eq!(view.fill(&encoded, &mut packet), 6);
        assert_eq!(view.fill(&encoded, &mut packet), 6);
        view.acknowledge(0b10);
        assert!((0..40).all(|_| view.fill(&encoded, &mut packet) == 0));
    }

    #[test]
    fn a_small_packet_starves_nobody() {
        let ((mut view, encoded), mut packet) = (seeing_six(true), [Record::default(); 2]);
        let mut sent = [false; 6];
        for _ in 0..6 {
            assert_eq!(view.fill(&encoded, &mut packet), 2);
            (packet.iter()).for_each(|record| sent[usize::from(record[0])] = true);
        }
        assert_eq!(sent, [true; 6]);
    }
}
