//! Route finding that can stop when a tick's budget is spent and go on in the next.

use std::mem;

use super::{
    Grid, MAX_TILES, PathError, Point, TileRect,
    clearance::check_clearance,
    flood::Flood,
    path::{check_destination, check_start},
    search::{Expansion, Search},
};

/// How far a shortcut stays from the corners that it passes, in tiles.
const CORNER_CLEARANCE: f64 = 0.25;
/// How far a route on an open plane may stray from the box that its ends span, in tiles.
const PLANE_DETOUR: i32 = 128;
/// The largest room that is found to be closed without a search of all that is outside it.
const MAX_ROOM_TILES: usize = 16_384;
/// For each tile of the destination's room that is looked at, the search takes this many steps.
const STEPS_PER_ROOM_TILE: u32 = 4;

/// A way between two points, in straight legs at any angle.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// The sum of the legs.
    pub length: f32,
    /// The start, each turn or change of slope, and the destination: always two points or more.
    pub points: Vec<Point>,
}

impl Route {
    pub(super) fn through(points: Vec<Point>) -> Self {
        let length: f64 = points
            .windows(2)
            .map(|leg| leg[0].precise_distance_3d(leg[1]))
            .sum();
        Self {
            length: length as f32,
            points,
        }
    }
}

/// Finds a route at once. Between tile centres it is no longer than the best route in eight
/// directions that cuts no corner.
///
/// It keeps off the map's portals, other than those at its two ends, unless there is no other way.
pub fn find_route(grid: &Grid, from: Point, to: Point) -> Result<Route, PathError> {
    let mut finder = GridRouteFinder::default();
    finder.start(grid, from, to);
    loop {
        let mut budget = u32::MAX;
        if let Some(result) = finder.run(grid, &mut budget) {
            return result;
        }
    }
}

/// [`find_route`] in instalments, with the same result.
///
/// It allocates 8 bytes a tile when a route first has to go round a wall, and reuses them.
#[derive(Default)]
pub(super) struct GridRouteFinder {
    from: Point,
    to: Point,
    avoided: Avoided,
    state: RouteState,
    search: Search,
    /// Spreads from the destination, for as long as obstacles may turn out to enclose that.
    room: Option<Flood>,
    steps: u32,
}

/// What a route goes round.
#[derive(Default)]
enum Avoided {
    #[default]
    Walls,
    WallsAndPortals {
        except: Vec<TileRect>,
    },
}

impl Avoided {
    fn between(grid: &Grid, from: Point, to: Point) -> Self {
        let is_at_an_end = |it: &TileRect| it.contains(from.tile()) || it.contains(to.tile());
        let except: Vec<_> = (grid.portals().iter().copied().filter(is_at_an_end)).collect();
        if except.len() == grid.portals().len() {
            Self::Walls
        } else {
            Self::WallsAndPortals { except }
        }
    }

    fn block(&self, grid: &Grid, i: i32, j: i32) -> bool {
        grid.is_blocked(i, j)
            || matches!(self, Self::WallsAndPortals { except }
                if grid.is_portal((i, j)) && !except.iter().any(|it| it.contains((i, j))))
    }

    fn is_in_sight(&self, grid: &Grid, from: Point, to: Point, budget: &mut u32) -> bool {
        let checked = check_clearance(|i, j| self.block(grid, i, j), from, to, CORNER_CLEARANCE);
        *budget = budget.saturating_sub(checked.tiles_visited);
        checked.is_safe
    }
}

#[derive(Default)]
enum RouteState {
    #[default]
    Idle,
    TryingStraight,
    Searching,
    /// Following the search back from the destination, with the points so far.
    Tracing((i32, i32), Vec<Point>),
    Smoothing(Smoothing),
    Done(Result<Route, PathError>),
}

impl GridRouteFinder {
    /// Begins a route without searching yet, dropping any unfinished one.
    pub fn start(&mut self, grid: &Grid, from: Point, to: Point) {
        (self.from, self.to) = (from, to);
        self.avoided = Avoided::between(grid, from, to);
        (self.room, self.steps) = (grid.has_obstacles().then(|| Flood::new(to)), 0);
        self.state = match check_start(grid, from).and(check_destination(grid, to)) {
            Err(error) => RouteState::Done(Err(error)),
            Ok(()) if !grid.is_reachable(from, to) => RouteState::Done(Err(PathError::Unreachable)),
            Ok(()) => RouteState::TryingStraight,
        };
    }

    /// Works on the started route, on the same grid, taking one from `budget` for each tile that it
    /// expands or looks at. A line of sight is checked whole, so a call can overrun by one line.
    ///
    /// Returns the result once. `None` means that the budget is spent, or that no route is started.
    /// A refusal needs no budget. If obstacles were added meanwhile, the route may cross them.
    pub fn run(&mut self, grid: &Grid, budget: &mut u32) -> Option<Result<Route, PathError>> {
        loop {
            self.state = match mem::take(&mut self.state) {
                RouteState::Idle => return None,
                RouteState::Done(result) => return Some(result),
                state if *budget == 0 => {
                    self.state = state;
                    return None;
                }
                RouteState::TryingStraight => self.try_straight(grid, budget),
                RouteState::Searching => self.search(grid, budget),
                RouteState::Tracing(tile, points) => self.trace(tile, points, budget),
                RouteState::Smoothing(smoothing) => smoothing.probe(grid, &self.avoided, budget),
            };
        }
    }

    fn try_straight(&mut self, grid: &Grid, budget: &mut u32) -> RouteState {
        let (from, to) = (self.from, self.to);
        if grid.is_open_between(from, to) || self.avoided.is_in_sight(grid, from, to, budget) {
            return RouteState::Done(Ok(Route::through(vec![from, to])));
        }
        let area =
            (grid.known()).unwrap_or_else(|| TileRect::spanning(from, to).grown(PLANE_DETOUR));
        let (width, height) = area.size();
        if width.saturating_mul(height) > MAX_TILES {
            return RouteState::Done(Err(PathError::Unreachable));
        }
        self.search.begin(area, from.tile(), to.tile());
        RouteState::Searching
    }

    /// Looks at one more tile around the destination. Returns whether the start cannot get there.
    fn is_shut_out(&mut self, grid: &Grid) -> bool {
        let Some(room) = &mut self.room else {
            return false;
        };
        let next = room.spread(|i, j| grid.is_blocked(i, j));
        if next == Some(self.from.tile()) || room.tiles_seen() > MAX_ROOM_TILES {
            self.room = None;
        }
        next.is_none()
    }

    fn search(&mut self, grid: &Grid, budget: &mut u32) -> RouteState {
        while *budget > 0 {
            (*budget, self.steps) = (*budget - 1, self.steps + 1);
            if self.steps.is_multiple_of(STEPS_PER_ROOM_TILE) && self.is_shut_out(grid) {
                return RouteState::Done(Err(PathError::Unreachable));
            }
            match self.search.expand(|i, j| self.avoided.block(grid, i, j)) {
                Expansion::Continues => {}
                Expansion::FoundGoal => return RouteState::Tracing(self.to.tile(), vec![self.to]),
                Expansion::Exhausted => {
                    return match mem::take(&mut self.avoided) {
                        Avoided::WallsAndPortals { .. } => RouteState::TryingStraight,
                        Avoided::Walls => RouteState::Done(Err(PathError::Unreachable)),
                    };
                }
            }
        }
        RouteState::Searching
    }

    fn trace(&self, tile: (i32, i32), mut points: Vec<Point>, budget: &mut u32) -> RouteState {
        *budget -= 1;
        points.push(Point::tile_centre(tile.0, tile.1));
        if let Some(before) = self.search.tile_before(tile) {
            return RouteState::Tracing(before, points);
        }
        points.push(self.from);
        points.dedup();
        points.reverse();
        RouteState::Smoothing(Smoothing {
            turns: vec![self.from],
            points,
            anchor: 0,
            seen: 1,
            hidden: None,
        })
    }
}

/// Replaces a tile-by-tile route with shortcuts. From each turn it finds a far point in sight by
/// doubling its reach and then bisecting, so a leg of n tiles costs n log n.
struct Smoothing {
    points: Vec<Point>,
    turns: Vec<Point>,
    /// Indexes in `points`: the last turn, the furthest seen from it, and the nearest hidden.
    anchor: usize,
    seen: usize,
    hidden: Option<usize>,
}

impl Smoothing {
    fn probe(mut self, grid: &Grid, avoided: &Avoided, budget: &mut u32) -> RouteState {
        let last = self.points.len() - 1;
        if self.seen >= last {
            self.turns.push(self.points[last]);
            return RouteState::Done(Ok(Route::through(self.turns)));
        }
        let probe = match self.hidden {
            None => (2 * self.seen - self.anchor).min(last),
            Some(hidden) => self.seen.midpoint(hidden),
        };
        if probe == self.seen {
            self.turns.push(self.points[probe]);
            (self.anchor, self.seen, self.hidden) = (probe, probe + 1, None);
        } else if avoided.is_in_sight(grid, self.points[self.anchor], self.points[probe], budget) {
            self.seen = probe;
        } else {
            self.hidden = Some(probe);
        }
        RouteState::Smoothing(self)
    }
}
