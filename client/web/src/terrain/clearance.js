// Keeps rounding from carrying a walker into a wall. It drifts a little off its leg at every step,
// so a leg is safe if no wall in the box that it spans is within the greatest drift of it.

import { clamp, distance, toward, withoutRepeats } from "./point.js";
import { passage } from "./segment.js";

/** @import { Point } from "../types.js" */
/** @import { Grid, Avoided } from "./grid.js" */

/** The shortest step, in tiles, for which the drift bound holds. */
const SHORTEST_STEP = 0.01;
const GREATEST_DRIFT = 1;
const F32_EPSILON = 2 ** -23;

/**
 * Whether a leg is safe and, beyond that, passes walls no closer than `clearance`.
 * @param {Avoided} grid
 * @param {Point} from
 * @param {Point} to
 * @param {number} clearance
 */
export function isSafe(grid, from, to, clearance) {
  const magnitude = Math.max(...[from.x, from.z, to.x, to.z, 1].map(Math.abs));
  const drift = ((magnitude * F32_EPSILON) / 2) * (distance(from, to) / SHORTEST_STEP + 2);
  if (drift > GREATEST_DRIFT) return false;
  const margin = Math.max(drift, clearance);
  const [left, right] = from.x <= to.x ? [from, to] : [to, from];
  const [dx, dz] = [right.x - left.x, right.z - left.z];
  /** @type {(x: number, ifUpright: number) => number} */
  const zAt = (x, ifUpright) => left.z + dz * clamp(dx > 0 ? (x - left.x) / dx : ifUpright, 0, 1);
  for (let i = Math.floor(left.x); i <= right.x; i++) {
    const [enters, leaves] = [zAt(i - margin, 0), zAt(i + 1 + margin, 1)];
    const top = Math.max(Math.min(enters, leaves) - margin, Math.min(left.z, right.z));
    const bottom = Math.min(Math.max(enters, leaves) + margin, Math.max(left.z, right.z));
    for (let j = Math.floor(top); j <= bottom; j++) if (grid.isBlocked(i, j)) return false;
  }
  return true;
}

/**
 * The end of a clear leg, after the points along it that make it safe where it grazes a wall.
 * @param {Grid} grid
 * @param {Point} from
 * @param {Point} to
 */
export function safeLegs(grid, from, to) {
  if (grid.isOpenBetween(from, to) || isSafe(grid, from, to, 0)) return [to];
  const stops = (passage(grid, from, to) ?? []).map(({ i, j, middle }) => {
    const { x, z } = toward(from, to, middle);
    return { x: clamp(x, i, justBelow(i + 1)), z: clamp(z, j, justBelow(j + 1)) };
  });
  return safeHalves(grid, withoutRepeats([from, ...stops, to]));
}

/**
 * @param {Grid} grid
 * @param {Point[]} stops
 * @returns {Point[]}
 */
function safeHalves(grid, stops) {
  const [last, middle] = [stops[stops.length - 1], stops.length >> 1];
  if (stops.length <= 2 || isSafe(grid, stops[0], last, 0)) return [last];
  return [...safeHalves(grid, stops.slice(0, middle + 1)), ...safeHalves(grid, stops.slice(middle))];
}

/**
 * The greatest 32-bit float below a whole number.
 * @param {number} float
 */
function justBelow(float) {
  const floats = Float32Array.of(float || -0);
  new Uint32Array(floats.buffer)[0] += float > 0 ? -1 : 1;
  return floats[0];
}
