//! Checks the waypoints that a client sends.

use super::{Grid, Point, clearance::push_safe_legs};

/// The most waypoints in a path.
pub const MAX_WAYPOINTS: usize = 256;
/// The greatest length of a path's legs together, in tiles.
pub const MAX_PATH_LENGTH: f32 = 4096.0;

/// Why a character cannot walk somewhere, in words for its player.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    /// A coordinate is NaN or infinite.
    #[error("a coordinate is not a finite number")]
    NotFinite,
    /// A destination or waypoint is off the map.
    #[error("that place is outside the map")]
    OutOfMap,
    /// A destination or waypoint is on a blocked tile.
    #[error("that place is inside a wall")]
    Blocked,
    /// The start is on a blocked tile or off the map.
    #[error("the start is inside a wall or outside the map")]
    StartBlocked,
    /// A leg crosses a blocked tile or passes between two diagonal ones.
    #[error("a wall is in the way")]
    CrossesWall,
    /// There are more than [`MAX_WAYPOINTS`].
    #[error("a path may have at most {MAX_WAYPOINTS} waypoints")]
    TooManyWaypoints,
    /// The legs add up to more than [`MAX_PATH_LENGTH`].
    #[error("a path may be at most {MAX_PATH_LENGTH} tiles long")]
    TooLong,
    /// Walls or obstacles part the destination from the start.
    #[error("there is no route to that place")]
    Unreachable,
    /// Gameplay has vetoed the move. The player is told its reason instead.
    #[error("the game does not allow that move")]
    Vetoed,
}

/// Checks a walk from `from` through `waypoints`, and returns the waypoints to give to
/// [`advance`](super::advance).
///
/// Legs of zero length are dropped. A leg that grazes a wall gains points along its own line, so that
/// rounding cannot carry the walker in.
pub fn check_path(grid: &Grid, from: Point, waypoints: &[Point]) -> Result<Vec<Point>, PathError> {
    if waypoints.len() > MAX_WAYPOINTS {
        return Err(PathError::TooManyWaypoints);
    }
    check_start(grid, from)?;
    let mut path = Vec::with_capacity(waypoints.len());
    let (mut previous, mut length) = (from, 0.0);
    for &waypoint in waypoints {
        check_destination(grid, waypoint)?;
        if waypoint == previous {
            continue;
        }
        length += previous.distance(waypoint);
        if length > MAX_PATH_LENGTH {
            return Err(PathError::TooLong);
        }
        if !grid.is_clear(previous, waypoint) {
            return Err(PathError::CrossesWall);
        }
        push_safe_legs(grid, previous, waypoint, &mut path);
        previous = waypoint;
    }
    Ok(path)
}

pub(super) fn check_start(grid: &Grid, point: Point) -> Result<(), PathError> {
    check_destination(grid, point).map_err(|error| match error {
        PathError::NotFinite => error,
        _ => PathError::StartBlocked,
    })
}

pub(super) fn check_destination(grid: &Grid, point: Point) -> Result<(), PathError> {
    if !point.is_finite() {
        Err(PathError::NotFinite)
    } else if !grid.contains(point) {
        Err(PathError::OutOfMap)
    } else if !grid.is_free(point) {
        Err(PathError::Blocked)
    } else {
        Ok(())
    }
}
