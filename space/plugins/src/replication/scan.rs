//! Brings one client's slots up to date with this tick: who came, who went, and what changed.

use super::{
    hot::{CHANGED, FAR, GONE, MOVED, RELOCATED, RULED, SCAN_TICKS, UNDER_WAY, UNSETTLED},
    interest::Viewpoint,
    records::{Far, ones},
    slots::{Block, Mark, slots_in},
    view::ClientView,
};
use crate::prelude::*;

/// With more unsettled entities than this, the grid is the quicker way to find those nearby.
const FEW_UNSETTLED: usize = 64;
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// Whose range is checked in a scan.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Depth {
    Unsettled,
    /// The viewer has stood still, so only those that moved can have come or gone.
    Relocated,
    All,
    /// And what the viewer may see of each is worked out again.
    Afresh,
}

/// Scratch space, and the result of a scan of one client's view.
#[derive(Default)]
pub(super) struct Scan {
    /// By record: the last scan that found it in view.
    stamps: Vec<u32>,
    stamp: u32,
    /// Slots to despawn.
    pub lost: Vec<u32>,
    /// Whether something in view is following a course, so that the client needs the tick.
    pub under_way: bool,
}

/// A bit for each slot of a block.
#[derive(Default)]
struct Changes {
    moved: u64,
    relocated: u64,
    /// More than its motion needs a look.
    eventful: u64,
    under_way: u64,
}

impl Scan {
    /// `frame` is the one that will carry the despawns.
    pub fn run(&mut self, view: &mut ClientView, from: &Viewpoint, frame: u64, has_calls: bool) {
        let hot = &from.records.hot;
        self.begin(hot.flags.len());
        let depth = depth(view, from, has_calls);
        for index in 0..view.slots.blocks.len() {
            let block = &mut view.slots.blocks[index];
            let watched = if from.any_woke {
                Mark::Used
            } else {
                Mark::Active
            };
            let changes = Changes::of(block, block[watched], &hot.flags);
            block[Mark::Stale] |= changes.moved;
            block[Mark::Active] =
                changes.moved | changes.relocated | changes.eventful | changes.under_way;
            self.under_way |= changes.under_way != 0;
            let crossing = match depth {
                Depth::Unsettled => 0,
                Depth::Relocated => self.find_crossings(block, changes.relocated, from),
                Depth::All => self.find_crossings(block, block[Mark::Used], from),
                Depth::Afresh => block[Mark::Used],
            };
            for slot in slots_in(index, changes.eventful | crossing) {
                self.review(view, from, slot, frame, depth == Depth::Afresh);
            }
        }
        self.discover_all(view, from, depth);
    }

    fn begin(&mut self, records: usize) {
        if self.stamp == u32::MAX {
            (self.stamp, self.stamps) = (0, Vec::new());
        }
        self.stamp += 1;
        self.stamps.resize(records, 0);
        self.under_way = false;
    }

    /// Those of `slots` that have come into range or left it.
    fn find_crossings(&mut self, block: &Block, slots: u64, from: &Viewpoint) -> u64 {
        let (points, was_in_range) = (&from.records.hot.points[..], block[Mark::InRange]);
        let (stamps, mut in_range) = (&mut self.stamps[..], 0);
        for offset in ones(slots) {
            let record = block.records[offset] as usize;
            stamps[record] = self.stamp;
            let reaches = from.reaches(points[record], was_in_range >> offset & 1 == 1);
            in_range |= u64::from(reaches) << offset;
        }
        (in_range ^ was_in_range) & slots
    }

    fn review(
        &mut self,
        view: &mut ClientView,
        from: &Viewpoint,
        slot: u32,
        frame: u64,
        afresh: bool,
    ) {
        let (slots, hot) = (&mut view.slots, &from.records.hot);
        let record = slots.record(slot);
        self.stamps[record as usize] = self.stamp;
        let was_in_range = slots.has(slot, Mark::InRange);
        let in_range = from.is_in_range(record, was_in_range);
        let (before, mut shown) = (slots.pairs[slot as usize].shown, None);
        if afresh || in_range != was_in_range || hot.is(record, UNSETTLED | RULED) {
            shown = Some(from.parts(record, in_range));
        }
        let shown = shown.unwrap_or(before);
        if shown == 0 || hot.is(record, GONE) {
            return self.lost.extend(view.remove(slot, frame).then_some(slot));
        }
        let spawned = slots.has(slot, Mark::Spawned);
        let pair = &mut slots.pairs[slot as usize];
        // What it lost before its spawn went out, the client has never heard of.
        pair.told = if spawned { pair.told | shown } else { shown };
        pair.shown = shown;
        let changed = match hot.is(record, CHANGED) {
            true => from.records.records[record as usize].changed,
            false => 0,
        };
        slots.set(slot, Mark::InRange, in_range);
        slots.mark_dirty(slot, (shown ^ before) | changed & shown);
        view.bases.forget(slot, before & !shown);
    }

    /// Everything that this looks at was stamped above, if it is in view.
    fn discover_all(&mut self, view: &mut ClientView, from: &Viewpoint, depth: Depth) {
        let records = from.records;
        if depth < Depth::All {
            for &record in &records.unsettled {
                if records.hot.is(record, FAR) || from.is_in_range(record, false) {
                    self.discover(view, from, record);
                }
            }
        }
        if depth == Depth::Unsettled {
            return;
        }
        if let Some(centre) = from.point {
            let wanted = if depth < Depth::All { RELOCATED } else { 0 };
            self.discover_near(view, from, &records.hot.loose, centre, wanted);
            if depth >= Depth::All {
                self.discover_near(view, from, &records.hot.resting, centre, 0);
            }
        }
        // Distance makes no difference to these, and any other change unsettles them.
        if depth == Depth::Afresh || records.unsettled.len() > FEW_UNSETTLED {
            let team = from.team().cloned().map(Far::Team);
            let afar = [Some(Far::Everyone), Some(Far::Owner(from.id)), team];
            let afar = (afar.into_iter().flatten()).flat_map(|far| records.seen_from_afar(far));
            for record in from.own.into_iter().chain(afar) {
                self.discover(view, from, record);
            }
        } else if depth == Depth::All {
            for &record in &records.unsettled {
                self.discover(view, from, record);
            }
        }
    }

    /// Discovers those in range that have the `wanted` flags.
    fn discover_near(
        &mut self,
        view: &mut ClientView,
        from: &Viewpoint,
        cells: &Cells<u32>,
        centre: Point,
        wanted: u8,
    ) {
        let (flags, reach) = (&from.records.hot.flags, from.radius * from.radius);
        for row in cells.rows_around(centre, from.radius) {
            for &(point, record) in row {
                // One branch for both, since either alone is a toss-up.
                let is_new = self.stamps[record as usize] != self.stamp;
                if is_new & (squared_distance(point, centre) <= reach)
                    && flags[record as usize] & wanted == wanted
                {
                    self.discover(view, from, record);
                }
            }
        }
    }

    #[inline(never)]
    fn discover(&mut self, view: &mut ClientView, from: &Viewpoint, record: u32) {
        if std::mem::replace(&mut self.stamps[record as usize], self.stamp) == self.stamp
            || from.records.hot.is(record, GONE)
        {
            return;
        }
        let in_range = from.is_in_range(record, false);
        let shown = from.parts(record, in_range);
        if shown != 0 {
            view.slots.add(record, in_range, shown);
        }
    }
}

fn depth(view: &ClientView, from: &Viewpoint, has_calls: bool) -> Depth {
    let (records, turn) = (from.records, from.tick + view.character.0);
    let own_is = |flag| from.own.is_some_and(|own| records.hot.is(own, flag));
    // It is new, has jumped or has changed its team.
    if view.slots.blocks.is_empty() || own_is(UNSETTLED) || from.settings_changed {
        Depth::Afresh
    } else if records.unsettled.len() > FEW_UNSETTLED {
        Depth::All
    // A call may name an entity that has only just come into range.
    } else if !has_calls && !turn.is_multiple_of(SCAN_TICKS.into()) {
        Depth::Unsettled
    // A rule can let in one that has been near all along.
    } else if own_is(RELOCATED) || records.has_rules() {
        Depth::All
    } else {
        Depth::Relocated
    }
}

impl Changes {
    /// Of the `watched` slots, and of others in their groups of eight.
    #[inline]
    fn of(block: &Block, watched: u64, flags: &[u8]) -> Self {
        let mut changes = Self::default();
        let (groups, mut left) = (block.records.as_chunks::<8>().0, watched);
        while left != 0 {
            let index = left.trailing_zeros() as usize / 8 % 8;
            left &= !(0xff << (index * 8));
            let group = &groups[index];
            let gather = |all: u64, &record: &u32| all << 8 | u64::from(flags[record as usize]);
            let all = group.iter().rev().fold(0, gather);
            if all == 0 {
                continue;
            }
            let having = |flag: u8| all >> flag.trailing_zeros();
            // Moves the low bit of each byte into the top byte.
            let packed = |bytes: u64| {
                ((bytes & EACH_BYTE).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (index * 8)
            };
            changes.moved |= packed(having(MOVED));
            changes.relocated |= packed(having(RELOCATED));
            changes.eventful |= packed(having(CHANGED) | having(UNSETTLED) | having(RULED));
            changes.under_way |= packed(having(UNDER_WAY));
        }
        changes
    }
}
