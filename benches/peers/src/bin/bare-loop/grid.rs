//! A uniform grid, rebuilt every tick by counting sort.

use peers::{Point, Walker};

pub struct Grid {
    cells_per_metre: f32,
    columns: usize,
    /// Where each cell begins in `sorted`, and then the end.
    starts: Vec<u32>,
    sorted: Vec<(Point, u16)>,
}

impl Grid {
    pub fn new(side: f32, cell: f32, entities: usize) -> Self {
        let columns = (side / cell) as usize + 1;
        Self {
            cells_per_metre: cell.recip(),
            columns,
            starts: vec![0; columns * columns + 1],
            sorted: vec![Default::default(); entities],
        }
    }

    fn line(&self, coordinate: f32) -> usize {
        ((coordinate * self.cells_per_metre) as u32 as usize).min(self.columns - 1)
    }

    fn cell(&self, at: Point) -> usize {
        self.line(at.z) * self.columns + self.line(at.x)
    }

    pub fn rebuild(&mut self, walkers: &[Walker]) {
        self.starts.fill(0);
        for walker in walkers {
            let cell = self.cell(walker.pose.at);
            self.starts[cell] += 1;
        }
        let mut end = 0;
        for count in &mut self.starts {
            end += *count;
            *count = end;
        }
        // Filling each cell from its end leaves the beginnings.
        for (entity, walker) in (0..).zip(walkers) {
            let cell = self.cell(walker.pose.at);
            self.starts[cell] -= 1;
            self.sorted[self.starts[cell] as usize] = (walker.pose.at, entity);
        }
    }

    /// The entities in the cells that the circle's bounding square touches, a slice a row.
    pub fn around(&self, centre: Point, radius: f32) -> impl Iterator<Item = &[(Point, u16)]> {
        let (left, right) = (self.line(centre.x - radius), self.line(centre.x + radius));
        (self.line(centre.z - radius)..=self.line(centre.z + radius)).map(move |row| {
            let starts = &self.starts[row * self.columns..];
            &self.sorted[starts[left] as usize..starts[right + 1] as usize]
        })
    }
}
