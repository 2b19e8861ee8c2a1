//! What everything that walks asks, whatever its map is made of.

use super::{
    Grid, NavMesh, Obstacle, PathError, Point, Route, check_path, mesh::MeshSearch,
    path::check_destination, route::GridRouteFinder, steer_through,
};

/// Where a walker may be: a map's ground, and any obstacles that a world has laid over it.
///
/// A grid ignores heights, and a walker on it keeps its own. Clones are cheap.
#[derive(Clone, Debug)]
pub enum Terrain {
    /// A grid of tiles, or the open plane.
    Grid(Grid),
    /// A navigation mesh.
    Mesh(NavMesh),
}

impl From<Grid> for Terrain {
    fn from(grid: Grid) -> Self {
        Self::Grid(grid)
    }
}

impl From<NavMesh> for Terrain {
    fn from(mesh: NavMesh) -> Self {
        Self::Mesh(mesh)
    }
}

/// Calls the method that a grid and a mesh both have.
macro_rules! either {
    ($terrain:ident.$method:ident($($argument:expr),*)) => {
        match $terrain {
            Terrain::Grid(grid) => grid.$method($($argument),*),
            Terrain::Mesh(mesh) => mesh.$method($($argument),*),
        }
    };
}

impl Terrain {
    /// Its grid, unless it is a mesh.
    pub fn grid(&self) -> Option<&Grid> {
        match self {
            Self::Grid(grid) => Some(grid),
            Self::Mesh(_) => None,
        }
    }

    /// Its mesh, if the map is in 3D.
    pub fn mesh(&self) -> Option<&NavMesh> {
        match self {
            Self::Grid(_) => None,
            Self::Mesh(mesh) => Some(mesh),
        }
    }

    /// Whether an entity may stand at the point. On a mesh, it must be within 0.5 m of the floor.
    pub fn is_free(&self, point: Point) -> bool {
        either!(self.is_free(point))
    }

    /// The point itself if it is free, else the nearest that is. On a mesh, it is put on the floor.
    /// `None` if the point is not finite, or is deep in obstacles.
    pub fn nearest_free(&self, point: Point) -> Option<Point> {
        either!(self.nearest_free(self.footing(point)))
    }

    /// Where a walk to this point would end. On a mesh that is the nearest floor within 2 m as seen
    /// from above, so the height only has to tell the storeys apart.
    pub fn snap(&self, point: Point) -> Result<Point, PathError> {
        match self {
            Self::Grid(grid) => check_destination(grid, point).map(|()| point.with_height(0.0)),
            Self::Mesh(mesh) => mesh.snap(point),
        }
    }

    /// Whether both points are free, and a walker gets from one to the other in a straight line.
    pub fn is_clear(&self, from: Point, to: Point) -> bool {
        either!(self.is_clear(from, to))
    }

    /// Whether both points are free, and there is a route if the obstacles are left out.
    pub fn is_reachable(&self, from: Point, to: Point) -> bool {
        either!(self.is_reachable(from, to))
    }

    /// Finds a route at once. It keeps off the map's portals, other than those at its two ends,
    /// unless there is no other way. On a mesh, both ends are [snapped](Self::snap).
    pub fn find_route(&self, from: Point, to: Point) -> Result<Route, PathError> {
        let mut finder = RouteFinder::default();
        finder.start(self, from, to);
        loop {
            if let Some(result) = finder.run(self, &mut { u32::MAX }) {
                return result;
            }
        }
    }

    /// Checks a walk from `from` through `waypoints`, and returns the waypoints to give to
    /// [`advance`](super::advance). On a mesh, they follow the floor that the walk starts on.
    pub fn check_path(&self, from: Point, waypoints: &[Point]) -> Result<Vec<Point>, PathError> {
        match self {
            Self::Grid(grid) => {
                let level = Vec::from_iter(waypoints.iter().map(|it| it.with_height(0.0)));
                let mut path = check_path(grid, from.with_height(0.0), &level)?;
                path.iter_mut().for_each(|it| it.y = from.y);
                Ok(path)
            }
            Self::Mesh(mesh) => mesh.check_path(from, waypoints),
        }
    }

    /// Moves `distance` in `direction`, whose length and height do not matter, sliding along the
    /// walls that it meets. From a position that is not free, the walker stands, or goes on to the
    /// end of the link that it is on.
    pub fn steer(&self, position: Point, direction: Point, distance: f32) -> Point {
        self.steer_through(position, direction, distance, |_| {})
    }

    /// [`Terrain::steer`], which calls `visit` with the end of each straight piece of the way.
    #[doc(hidden)]
    #[inline]
    pub fn steer_through(
        &self,
        position: Point,
        direction: Point,
        distance: f32,
        visit: impl FnMut(Point),
    ) -> Point {
        match self {
            Self::Grid(grid) => {
                steer_through(grid, position.with_height(0.0), direction, distance, visit)
                    .with_height(position.y)
            }
            Self::Mesh(mesh) => mesh.steer_through(position, direction, distance, visit),
        }
    }

    /// The point without what this terrain ignores: on a grid, its height.
    #[doc(hidden)]
    #[inline]
    pub fn footing(&self, point: Point) -> Point {
        match self {
            Self::Grid(_) => point.with_height(0.0),
            Self::Mesh(_) => point,
        }
    }

    /// Where a walker at `point` is once it has moved to `footing`.
    #[doc(hidden)]
    #[inline]
    pub fn with_footing(&self, point: Point, footing: Point) -> Point {
        match self {
            Self::Grid(_) => footing.with_height(point.y),
            Self::Mesh(_) => footing,
        }
    }

    /// Whether a leg of a path can still be walked.
    #[doc(hidden)]
    pub fn is_safe(&self, from: Point, to: Point) -> bool {
        either!(self.is_safe(from, to))
    }

    /// Blocks the way. Other clones are not affected.
    #[doc(hidden)]
    pub fn add_obstacle(&mut self, obstacle: Obstacle) {
        either!(self.add_obstacle(obstacle));
    }

    /// Undoes one [`Terrain::add_obstacle`].
    #[doc(hidden)]
    pub fn remove_obstacle(&mut self, obstacle: Obstacle) {
        either!(self.remove_obstacle(obstacle));
    }

    /// Whether there is any obstacle.
    #[doc(hidden)]
    pub fn has_obstacles(&self) -> bool {
        either!(self.has_obstacles())
    }

    /// False only if no obstacle can affect a step of this length.
    #[doc(hidden)]
    pub fn has_obstacle_within(&self, point: Point, reach: f32) -> bool {
        self.has_obstacles() && either!(self.has_obstacle_within(point, reach.abs() + 1.0))
    }

    /// Whether a clone's ground and obstacles are still those of this terrain.
    #[doc(hidden)]
    pub fn has_same_obstacles(&self, clone: &Self) -> bool {
        match (self, clone) {
            (Self::Grid(one), Self::Grid(other)) => one.has_same_obstacles(other),
            (Self::Mesh(one), Self::Mesh(other)) => one.has_same_obstacles(other),
            _ => false,
        }
    }

    /// Whether an obstacle covers the point.
    #[doc(hidden)]
    pub fn is_in_obstacle(&self, point: Point) -> bool {
        either!(self.is_in_obstacle(point))
    }

    /// Whether an obstacle can affect a walker that keeps within the box that two points span.
    #[doc(hidden)]
    pub fn is_near(&self, Obstacle { centre, size }: Obstacle, one: Point, other: Point) -> bool {
        let margins = self.mesh().map_or(0.0, |mesh| 2.0 * mesh.margin());
        let size = Point::new(size.x.abs() + margins, size.z.abs() + margins);
        Obstacle { centre, size }.is_near(one, other)
    }
}

/// [`Terrain::find_route`] in instalments, with the same result.
#[derive(Default)]
pub struct RouteFinder {
    on_grid: GridRouteFinder,
    on_mesh: Option<Result<MeshSearch, PathError>>,
    /// Of the start, on a grid.
    height: f32,
}

impl RouteFinder {
    /// Begins a route without searching yet, dropping any unfinished one.
    pub fn start(&mut self, terrain: &Terrain, from: Point, to: Point) {
        match terrain {
            Terrain::Grid(grid) => {
                self.height = from.y;
                (self.on_grid).start(grid, from.with_height(0.0), to.with_height(0.0));
            }
            Terrain::Mesh(mesh) => self.on_mesh = Some(MeshSearch::new(mesh, from, to)),
        }
    }

    /// Works on the started route, on the same terrain, taking about one from `budget` for the work
    /// that a tile takes. A call can overrun by one line of sight, or by one walk of the route.
    ///
    /// Returns the result once. `None` means that the budget is spent, or that no route is started.
    /// A refusal needs no budget. If obstacles were added meanwhile, the route may cross them.
    pub fn run(&mut self, terrain: &Terrain, budget: &mut u32) -> Option<Result<Route, PathError>> {
        if let Terrain::Grid(grid) = terrain {
            let mut result = self.on_grid.run(grid, budget)?;
            let points = result.iter_mut().flat_map(|route| &mut route.points);
            points.for_each(|it| it.y = self.height);
            return Some(result);
        }
        let result = match self.on_mesh.as_mut()? {
            Ok(search) => search.run(budget)?,
            Err(error) => {
                // Finding the two ends was work too.
                *budget = budget.saturating_sub(MeshSearch::START_COST);
                Err(*error)
            }
        };
        self.on_mesh = None;
        Some(result)
    }
}
