// The waypoints that the server will give a character that is told to walk.

import { isSafe, safeLegs } from "./clearance.js";
import { distance, f32, isSamePoint, withoutRepeats } from "./point.js";
import { search } from "./search.js";
import { isClear } from "./segment.js";

/** @import { Point } from "../types.js" */
/** @import { Grid, Avoided } from "./grid.js" */

/** How far a shortcut stays from the corners that it passes, in tiles. */
const CORNER_CLEARANCE = 0.25;
export const MAX_WAYPOINTS = 256;
export const MAX_PATH_LENGTH = 4096;

/**
 * Each turn and the destination, or null if there is no route. It keeps off portals, other than
 * those at its two ends, unless there is no other way.
 * @param {Grid} grid
 * @param {Point} from
 * @param {Point} to
 */
export function findRoute(grid, from, to) {
  if (!grid.isFree(from) || !grid.isFree(to)) return null;
  for (const avoided of new Set([grid.avoidedBetween(from, to), grid])) {
    if (grid.isOpenBetween(from, to) || isSafe(avoided, from, to, CORNER_CLEARANCE)) return [to];
    const centres = search(avoided, from, to);
    if (!centres) break;
    if (centres.length > 0) return shortcuts(avoided, withoutRepeats([from, ...centres, to]));
  }
  return null;
}

/**
 * The waypoints to walk, or null if the server will refuse them.
 * @param {Grid} grid
 * @param {Point} from
 * @param {readonly Point[]} waypoints
 */
export function checkPath(grid, from, waypoints) {
  if (waypoints.length > MAX_WAYPOINTS || !grid.isFree(from)) return null;
  const path = [];
  let length = 0;
  for (const waypoint of waypoints) {
    if (isSamePoint(waypoint, from)) continue;
    length = f32(length + f32(distance(from, waypoint)));
    if (length > MAX_PATH_LENGTH || !isClear(grid, from, waypoint)) return null;
    path.push(...safeLegs(grid, from, waypoint));
    from = waypoint;
  }
  return path;
}

/**
 * From each turn, finds a far point in sight by doubling its reach and then bisecting.
 * @param {Avoided} grid
 * @param {Point[]} points
 */
function shortcuts(grid, points) {
  const turns = [];
  const last = points.length - 1;
  let [anchor, seen, hidden] = [0, 1, Infinity];
  while (seen < last) {
    const probe = hidden === Infinity ? Math.min(2 * seen - anchor, last) : (seen + hidden) >> 1;
    if (probe === seen) {
      turns.push(points[probe]);
      [anchor, seen, hidden] = [probe, probe + 1, Infinity];
    } else if (isSafe(grid, points[anchor], points[probe], CORNER_CLEARANCE)) {
      seen = probe;
    } else {
      hidden = probe;
    }
  }
  return [...turns, points[last]];
}
