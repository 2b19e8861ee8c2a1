//! Gathers blocked tiles from cells and shapes.

use evershard_protocol::terrain::{Grid, GridError, OVERLAP, Point};

use super::Area;

/// An outline, in tiles. It has at least one point.
pub(super) struct Shape {
    pub points: Vec<Point>,
    pub is_closed: bool,
}

impl Shape {
    pub fn rectangle(area: Area) -> Self {
        let (right, bottom) = (area.x + area.width, area.z + area.height);
        let corners = [
            (area.x, area.z),
            (right, area.z),
            (right, bottom),
            (area.x, bottom),
        ];
        Self {
            points: corners.map(|(x, z)| Point::new(x, z)).into(),
            is_closed: true,
        }
    }

    pub fn bounds(&self) -> Area {
        let (mut low, mut high) = (self.points[0], self.points[0]);
        for point in &self.points {
            low = Point::new(low.x.min(point.x), low.z.min(point.z));
            high = Point::new(high.x.max(point.x), high.z.max(point.z));
        }
        Area::new(low.x, low.z, high.x - low.x, high.z - low.z)
    }

    /// Whether its coordinates and its size are.
    pub fn is_finite(&self) -> bool {
        let Area { width, height, .. } = self.bounds();
        width.is_finite() && height.is_finite() && self.points.iter().all(|it| it.is_finite())
    }
}

pub(super) struct Walls {
    width: i32,
    height: i32,
    blocked: Vec<bool>,
}

impl Walls {
    pub fn new(width: u32, height: u32) -> Result<Self, GridError> {
        Grid::check_size(width, height)?;
        Ok(Self {
            width: width as i32,
            height: height as i32,
            blocked: vec![false; (width * height) as usize],
        })
    }

    pub fn into_grid(self) -> Grid {
        let width = self.width as u32;
        Grid::from_fn(width, self.height as u32, |i, j| {
            self.blocked[(j * width + i) as usize]
        })
    }

    /// Does nothing outside the map.
    pub fn block(&mut self, i: i32, j: i32) {
        if (0..self.width).contains(&i) && (0..self.height).contains(&j) {
            self.blocked[(j * self.width + i) as usize] = true;
        }
    }

    /// Blocks every tile that the shape overlaps. A line along the grid takes the tiles to its right
    /// or below it, so that it is still a wall.
    pub fn block_shape(&mut self, shape: &Shape) {
        let bounds = shape.bounds();
        let is_filled = shape.is_closed && bounds.width.min(bounds.height) > 2.0 * OVERLAP;
        let mut edges: Vec<_> = shape
            .points
            .windows(2)
            .map(|pair| (pair[0], pair[1]))
            .collect();
        if shape.is_closed || edges.is_empty() {
            edges.push((shape.points[shape.points.len() - 1], shape.points[0]));
        }
        let nudge = |a: f32, b: f32| {
            if !is_filled && (a - b).abs() < 2.0 * OVERLAP {
                2.0 * OVERLAP
            } else {
                0.0
            }
        };
        for &(from, to) in &edges {
            let (dx, dz) = (nudge(from.x, to.x), nudge(from.z, to.z));
            self.block_edge(
                Point::new(from.x + dx, from.z + dz),
                Point::new(to.x + dx, to.z + dz),
            );
        }
        if is_filled {
            for j in self.rows(bounds.z, bounds.z + bounds.height) {
                self.fill_row(j, &edges);
            }
        }
    }

    fn block_edge(&mut self, from: Point, to: Point) {
        let (top, bottom) = (from.z.min(to.z), from.z.max(to.z));
        for j in self.rows(top, bottom) {
            let (enters, leaves) = (
                top.max(j as f32 + OVERLAP),
                bottom.min((j + 1) as f32 - OVERLAP),
            );
            if enters > leaves {
                continue;
            }
            let (a, b) = if top == bottom {
                (from.x, to.x)
            } else {
                (x_at(from, to, enters), x_at(from, to, leaves))
            };
            self.block_run(
                j,
                (a.min(b) + OVERLAP).floor(),
                (a.max(b) - OVERLAP).floor(),
            );
        }
    }

    /// Blocks the tiles of a row whose centres are inside the edges.
    fn fill_row(&mut self, j: i32, edges: &[(Point, Point)]) {
        let z = j as f32 + 0.5;
        let crossing = edges
            .iter()
            .filter(|(from, to)| (from.z <= z) != (to.z <= z));
        let mut crossings: Vec<f32> = crossing.map(|&(from, to)| x_at(from, to, z)).collect();
        crossings.sort_by(f32::total_cmp);
        for [enters, leaves] in crossings.as_chunks().0 {
            self.block_run(j, (enters - 0.5).ceil(), (leaves - 0.5).floor());
        }
    }

    fn block_run(&mut self, j: i32, first: f32, last: f32) {
        for i in (first as i32).max(0)..=(last as i32).min(self.width - 1) {
            self.block(i, j);
        }
    }

    fn rows(&self, top: f32, bottom: f32) -> std::ops::RangeInclusive<i32> {
        (top as i32).max(0)..=(bottom as i32).min(self.height - 1)
    }
}

fn x_at(from: Point, to: Point, z: f32) -> f32 {
    from.x + (to.x - from.x) * ((z - from.z) / (to.z - from.z))
}
