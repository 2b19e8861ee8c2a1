// One tick's movement: along waypoints, or in a direction.

import { MAX_SIDE, PLANE_LIMIT } from "./grid.js";
import { ORIGIN, clamp, distance, distance3d, f32, isFinitePoint, isSamePoint, point, toward } from "./point.js";
import { isClear } from "./segment.js";

/** @import { Point } from "../types.js" */
/** @import { Grid } from "./grid.js" */

/** Under one tile, so that a slide meets at most one new row and one new column. */
const LONGEST_SLIDE = 0.5;
/** How far short of a wall a steered walker stops. */
const WALL_GAP = 1 / 16;

/**
 * Walks `length` along `waypoints`, landing exactly on each, and says how many it reached.
 * @param {Point} position
 * @param {readonly Point[]} waypoints
 * @param {number} length
 */
export function advance(position, waypoints, length) {
  let [left, reached] = [length > 0 ? length : 0, 0];
  for (const waypoint of waypoints) {
    const leg = distance3d(position, waypoint);
    if (leg > left) return { position: toward(position, waypoint, left / leg), reached };
    left -= leg;
    position = waypoint;
    reached++;
  }
  return { position, reached };
}

/**
 * Moves `length` in `direction`, sliding along the walls that it meets.
 * @param {Grid} grid
 * @param {Point} position
 * @param {Point} direction
 * @param {number} length
 * @returns {Point}
 */
export function steer(grid, position, direction, length) {
  const norm = distance(ORIGIN, direction);
  if (!(isFinitePoint(direction) && norm > 0 && length > 0 && grid.isFree(position))) return position;
  /** @type {(from: Point, by: number) => Point} */
  const ahead = (from, by) => point(from.x + (direction.x / norm) * by, from.z + (direction.z / norm) * by);
  if (grid.width === null) {
    const { x, z } = ahead(position, Math.min(length, 4 * PLANE_LIMIT));
    const end = { x: clamp(x, -PLANE_LIMIT, PLANE_LIMIT), z: clamp(z, -PLANE_LIMIT, PLANE_LIMIT) };
    if (grid.isOpenBetween(position, end)) return end;
  }
  const whole = Math.min(length, 2 * MAX_SIDE);
  const slides = Math.ceil(whole / LONGEST_SLIDE);
  for (let done = 0; done < slides; done++) {
    const next = slide(grid, position, ahead(position, whole / slides));
    if (isSamePoint(next, position)) break;
    position = next;
  }
  return position;
}

/**
 * Goes as far as the walls allow: all the way, else along one axis, the longer first.
 * @param {Grid} grid
 * @param {Point} from
 * @param {Point} wanted
 */
function slide(grid, from, wanted) {
  const [i, j] = [Math.floor(from.x), Math.floor(from.z)];
  const held = { x: hold(from.x, wanted.x, i), z: hold(from.z, wanted.z, j) };
  const x = grid.isBlocked(i + Math.sign(wanted.x - from.x), j) ? held.x : wanted.x;
  const z = grid.isBlocked(i, j + Math.sign(wanted.z - from.z)) ? held.z : wanted.z;
  const alongAxes = [
    { x, z: held.z },
    { x: held.x, z },
  ];
  if (Math.abs(f32(z - from.z)) > Math.abs(f32(x - from.x))) alongAxes.reverse();
  return [{ x, z }, ...alongAxes].find((choice) => isClear(grid, from, choice)) ?? held;
}

/**
 * `to`, held short of the edges of row or column `index`, but never pushed back behind `from`.
 * @param {number} from
 * @param {number} to
 * @param {number} index
 */
function hold(from, to, index) {
  return clamp(to, Math.min(index + WALL_GAP, from), Math.max(index + 1 - WALL_GAP, from));
}
