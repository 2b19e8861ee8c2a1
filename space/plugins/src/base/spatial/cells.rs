//! A uniform grid over points, rebuilt by counting sort.

use evershard_protocol::terrain::Point;

/// Finds the items near a point.
pub(crate) struct Cells<T> {
    /// In cell order, so a run of cells in one row is one slice.
    items: Vec<(Point, T)>,
    unsorted: Vec<(Point, T)>,
    /// Where each cell's items start, and then where the last one's end.
    starts: Vec<u32>,
    origin: Point,
    cells_per_unit: f32,
    columns: usize,
    rows: usize,
}

impl<T> Default for Cells<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            unsorted: Vec::new(),
            starts: Vec::new(),
            origin: Point::default(),
            cells_per_unit: 1.0,
            columns: 0,
            rows: 0,
        }
    }
}

impl<T: Copy> Cells<T> {
    /// Replaces the items. Cells are at least `cell_size` wide, and wider where the items are
    /// so spread out that there would be more cells than a few for each.
    pub fn rebuild(&mut self, cell_size: f32, items: impl Iterator<Item = (Point, T)>) {
        self.unsorted.clear();
        (self.unsorted).extend(items.filter(|(point, _)| point.is_finite()));
        let mut low = self.unsorted.first().map_or(Point::default(), |it| it.0);
        let mut high = low;
        for (point, _) in &self.unsorted {
            low = Point::new(low.x.min(point.x), low.z.min(point.z));
            high = Point::new(high.x.max(point.x), high.z.max(point.z));
        }
        let most_across = (self.unsorted.len() as f32).sqrt() * 2.0 + 1.0;
        let extent = (high.x - low.x).max(high.z - low.z).min(f32::MAX);
        self.origin = low;
        self.cells_per_unit = 1.0 / cell_size.max(extent / most_across).max(f32::MIN_POSITIVE);
        let across = |length: f32| (length * self.cells_per_unit).min(most_across) as usize + 1;
        (self.columns, self.rows) = (across(high.x - low.x), across(high.z - low.z));

        self.starts.clear();
        self.starts.resize(self.columns * self.rows + 1, 0);
        for index in 0..self.unsorted.len() {
            let cell = self.cell(self.unsorted[index].0);
            self.starts[cell] += 1;
        }
        let mut end = 0;
        for start in &mut self.starts {
            end += *start;
            *start = end;
        }
        self.items.clone_from(&self.unsorted);
        for index in (0..self.unsorted.len()).rev() {
            let cell = self.cell(self.unsorted[index].0);
            self.starts[cell] -= 1;
            self.items[self.starts[cell] as usize] = self.unsorted[index];
        }
    }

    /// Every item at most `radius` from `centre`, in an order that depends on the items alone.
    pub fn within(&self, centre: Point, radius: f32) -> impl Iterator<Item = (Point, T)> + '_ {
        let around = self.rows_around(centre, radius).flatten().copied();
        around.filter(move |(point, _)| squared_distance(*point, centre) <= radius * radius)
    }

    /// Those items and some more, in a few runs.
    pub fn rows_around(&self, centre: Point, radius: f32) -> impl Iterator<Item = &[(Point, T)]> {
        let (left, top) = self.column_and_row(Point::new(centre.x - radius, centre.z - radius));
        let (right, bottom) = self.column_and_row(Point::new(centre.x + radius, centre.z + radius));
        let rows = if self.items.is_empty() || radius.is_nan() || radius < 0.0 {
            0..0
        } else {
            top..bottom + 1
        };
        rows.map(move |row| {
            let cell = |column: usize| self.starts[row * self.columns + column] as usize;
            &self.items[cell(left.min(right))..cell(right + 1)]
        })
    }

    fn column_and_row(&self, point: Point) -> (usize, usize) {
        let index = |offset: f32, count: usize| {
            ((offset * self.cells_per_unit) as u32 as usize).min(count.saturating_sub(1))
        };
        (
            index(point.x - self.origin.x, self.columns),
            index(point.z - self.origin.z, self.rows),
        )
    }

    fn cell(&self, point: Point) -> usize {
        let (column, row) = self.column_and_row(point);
        row * self.columns + column
    }
}

#[inline]
pub(crate) fn squared_distance(a: Point, b: Point) -> f32 {
    (a.x - b.x) * (a.x - b.x) + (a.z - b.z) * (a.z - b.z)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::WorldRandom;

    #[test]
    fn it_finds_what_a_full_scan_finds() {
        let mut random = WorldRandom::new(1);
        let mut cells = Cells::default();
        for round in 0..200 {
            let spread = [1.0, 50.0, 1e5, 3e38][round % 4];
            let mut axis = || random.between(-1.0..1.0) * spread;
            let mut point = || Point::new(axis(), axis());
            let mut items: Vec<(Point, usize)> = (0..round).map(|index| (point(), index)).collect();
            items.push((Point::new(f32::NAN, 0.0), round));
            cells.rebuild(8.0, items.iter().copied());
            let (centre, radius) = (point(), spread.min(1e9) / 2.0);
            let mut found = Vec::from_iter(cells.within(centre, radius).map(|it| it.1));
            found.sort();
            items.retain(|(point, _)| squared_distance(*point, centre) <= radius * radius);
            assert_eq!(found, Vec::from_iter(items.iter().map(|it| it.1)));
        }
    }
}
