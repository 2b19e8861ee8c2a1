//! What every client's loop reads of every entity in its view, in arrays small enough to stay
//! in the processor's cache. They go by the records' indices.

use crate::prelude::*;

/// Range is checked every so many ticks, at different ones for different clients. Despawns,
/// spawns, jumps and changes of audience take effect at once.
pub(super) const SCAN_TICKS: u8 = 4;
/// In nobody's range.
const NOWHERE: Point = Point::new(f32::NAN, f32::NAN);

/// Its motion record changed this tick.
pub(super) const MOVED: u8 = 1;
/// A component changed this tick.
pub(super) const CHANGED: u8 = 1 << 1;
/// Who sees what of it has to be worked out again.
pub(super) const UNSETTLED: u8 = 1 << 2;
/// A game's rule decides, so that is needed every tick.
pub(super) const RULED: u8 = 1 << 3;
/// Its motion has a course.
pub(super) const UNDER_WAY: u8 = 1 << 4;
/// Its place has changed since some client's last check of range.
pub(super) const RELOCATED: u8 = 1 << 5;
/// Some see it at any distance.
pub(super) const FAR: u8 = 1 << 6;
pub(super) const GONE: u8 = 1 << 7;
/// Without one of these, those who see it need not look at it.
const ACTIVE: u8 = MOVED | CHANGED | UNSETTLED | RULED | UNDER_WAY | RELOCATED;

/// A motion record's length, and its bytes if they fit.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct ShortMotion {
    pub bytes: [u8; Self::ROOM],
    pub len: u8,
}

impl ShortMotion {
    pub const ROOM: usize = 15;

    #[inline]
    pub fn new(record: &[u8]) -> Self {
        let mut bytes = [0; Self::ROOM];
        if let Some(start) = bytes.get_mut(..record.len()) {
            start.copy_from_slice(record);
        }
        let len = record.len() as u8;
        Self { bytes, len }
    }

    pub fn get(&self) -> Option<&[u8]> {
        self.bytes.get(..self.len.into())
    }
}

#[derive(Default)]
pub(super) struct HotData {
    pub flags: Vec<u8>,
    pub motions: Vec<ShortMotion>,
    /// No motion record is longer.
    pub longest_motion: u8,
    pub points: Vec<Point>,
    /// Whether each stands for an entity of another region.
    pub is_ghost: Vec<bool>,
    /// For how many more ticks each is relocated.
    relocated_for: Vec<u8>,
    /// Those that have moved since the last sorting, so that the others are not indexed each tick.
    pub loose: Cells<u32>,
    loose_list: Vec<u32>,
    is_loose: Vec<bool>,
    /// The others. It may still list one that has come loose, where it used to be.
    pub resting: Cells<u32>,
    stale_resting: usize,
    any_moved: bool,
    /// Whether each was active in the last tick.
    was_active: Vec<bool>,
}

impl HotData {
    /// Makes room for a record, or clears what a former one left.
    pub fn reset(&mut self, index: usize) {
        if index == self.flags.len() {
            self.flags.push(0);
            self.motions.push(ShortMotion::default());
            self.points.push(NOWHERE);
            self.relocated_for.push(0);
            self.is_loose.push(false);
            self.is_ghost.push(false);
            self.was_active.push(false);
        }
        (self.flags[index], self.points[index], self.is_ghost[index]) = (0, NOWHERE, false);
    }

    #[inline]
    pub fn is(&self, record: u32, flags: u8) -> bool {
        self.flags[record as usize] & flags != 0
    }

    #[inline]
    pub fn set(&mut self, record: u32, flag: u8, holds: bool) {
        let flags = &mut self.flags[record as usize];
        *flags = *flags & !flag | if holds { flag } else { 0 };
    }

    pub fn point(&self, record: u32) -> Option<Point> {
        Some(self.points[record as usize]).filter(|point| !point.x.is_nan())
    }

    pub fn was_placed_this_tick(&self, record: u32) -> bool {
        self.relocated_for[record as usize] == SCAN_TICKS
    }

    /// Returns where it was.
    #[inline]
    pub fn place(&mut self, record: u32, point: Option<Point>) -> Option<Point> {
        let (before, index) = (self.point(record), record as usize);
        if before != point {
            self.points[index] = point.unwrap_or(NOWHERE);
            self.flags[index] |= RELOCATED;
            (self.relocated_for[index], self.any_moved) = (SCAN_TICKS, true);
            if !std::mem::replace(&mut self.is_loose[index], true) {
                self.loose_list.push(record);
                self.stale_resting += usize::from(before.is_some());
            }
        }
        before
    }

    /// Brings the grids up to date.
    pub fn index(&mut self, cell_size: f32) {
        if !std::mem::take(&mut self.any_moved) {
            return;
        }
        let loose = self.loose_list.iter();
        let at_rest = loose.filter(|&&record| !self.is(record, RELOCATED)).count();
        let points = &self.points;
        let placed = |record: u32| (points[record as usize], record);
        if at_rest + self.stale_resting > points.len() / 8 + 16 {
            for (is_loose, relocated_for) in self.is_loose.iter_mut().zip(&self.relocated_for) {
                *is_loose = *relocated_for > 0;
            }
            let is_loose = &self.is_loose;
            self.loose_list.retain(|&record| is_loose[record as usize]);
            let resting = (0..points.len() as u32).filter(|&record| !is_loose[record as usize]);
            self.resting.rebuild(cell_size, resting.map(placed));
            self.stale_resting = 0;
        }
        let loose = self.loose_list.iter().copied();
        self.loose.rebuild(cell_size, loose.map(placed));
    }

    /// Whether none is active, or was in the last tick.
    pub fn is_still(&self) -> bool {
        let is_active = |(flags, was_active): (&u8, &bool)| (flags & ACTIVE != 0) | was_active;
        !(self.flags.iter().zip(&self.was_active)).any(is_active)
    }

    /// Whether any is active that was not in the last tick.
    pub fn any_woke(&self) -> bool {
        let woke = |(flags, was_active): (&u8, &bool)| (flags & ACTIVE != 0) & !was_active;
        (self.flags.iter().zip(&self.was_active)).fold(false, |any, each| any | woke(each))
    }

    pub fn finish_tick(&mut self, tick: u64) {
        for (was_active, flags) in self.was_active.iter_mut().zip(&self.flags) {
            *was_active = flags & ACTIVE != 0;
        }
        for (flags, relocated_for) in self.flags.iter_mut().zip(&mut self.relocated_for) {
            *relocated_for = relocated_for.saturating_sub(1);
            *flags &=
                !(MOVED | CHANGED | UNSETTLED | if *relocated_for == 0 { RELOCATED } else { 0 });
        }
        // Only now and then, since it is just a bound.
        if tick.is_multiple_of(64) {
            let lengths = self.motions.iter().map(|motion| motion.len);
            self.longest_motion = lengths.max().unwrap_or(0);
        }
    }
}
