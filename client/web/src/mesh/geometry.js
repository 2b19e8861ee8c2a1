// Plane geometry, as seen from above. This folder does the arithmetic of `shared/protocol/src/terrain/mesh`
// in the same order, so that both come to the same bits.

import { clamp, distance, f32 } from "../terrain/point.js";

/** @import { Point, Point3 } from "../types.js" */

/** @typedef {{ low: Point, high: Point }} Rect */

/** A cross product nearer to zero than this is rounding error. */
const COLLINEAR = 1e-9;

/** @type {(at: Point, y: number) => Point3} */
export const atHeight = ({ x, z }, y) => ({ x: f32(x), y: f32(y), z: f32(z) });

/** @type {(a: Point, b: Point) => number} */
export const squaredDistance = (a, b) => (b.x - a.x) * (b.x - a.x) + (b.z - a.z) * (b.z - a.z);

/** @type {(a: Point, b: Point, fraction: number) => Point} */
export const between = (a, b, fraction) => ({ x: a.x + (b.x - a.x) * fraction, z: a.z + (b.z - a.z) * fraction });

/**
 * How far along the line from `a` to `b` a point is: 0 at `a`, and 1 at `b`.
 * @type {(at: Point, a: Point, b: Point) => number}
 */
export const fractionAlong = (at, a, b) => {
  const squared = squaredDistance(a, b);
  return squared > 0 ? ((at.x - a.x) * (b.x - a.x) + (at.z - a.z) * (b.z - a.z)) / squared : 0;
};

/** @type {(at: Point, a: Point, b: Point) => Point} */
export const nearestOn = (at, a, b) => between(a, b, clamp(fractionAlong(at, a, b), 0, 1));

/**
 * The nearest point of a convex outline or of its inside.
 * @param {Point} at
 * @param {readonly Point[]} outline
 */
export function nearestIn(at, outline) {
  let [least, best] = [Infinity, at];
  for (const [a, b] of edges(outline)) {
    if (side(a, b, at) >= 0) continue;
    const near = nearestOn(at, a, b);
    if (squaredDistance(at, near) < least) [least, best] = [squaredDistance(at, near), near];
  }
  return best;
}

/**
 * Twice the triangle's area: positive if `at` is left of the line from `a` to `b`. An outline has its
 * inside on the left of each edge.
 * @type {(a: Point, b: Point, at: Point) => number}
 */
export const side = (a, b, at) => {
  const cross = (b.x - a.x) * (at.z - a.z) - (b.z - a.z) * (at.x - a.x);
  return Math.abs(cross) < COLLINEAR ? 0 : cross;
};

/**
 * Each corner with the next.
 * @template T
 * @param {readonly T[]} corners
 * @returns {[T, T][]}
 */
export function edges(corners) {
  return corners.map((corner, index) => [corner, corners[(index + 1) % corners.length]]);
}

/**
 * Negative if the outline has its inside on the right.
 * @param {readonly Point[]} outline
 */
export function area(outline) {
  return edges(outline).reduce((sum, [a, b]) => sum + side(outline[0], a, b), 0) / 2;
}

/**
 * The fraction of the way from `from` to `to` at which it crosses the segment from `a` to `b`.
 * @type {(from: Point, to: Point, a: Point, b: Point) => number | null}
 */
export const crossing = (from, to, a, b) => {
  if (side(from, to, a) * side(from, to, b) > 0) return null;
  const [before, after] = [side(a, b, from), side(a, b, to)];
  return before * after < 0 ? before / (before - after) : null;
};

/**
 * The fraction of the way from `from` to `to` at which it is nearest to the segment from `a` to `b`,
 * and how near that is.
 * @type {(from: Point, to: Point, a: Point, b: Point) => { share: number, gap: number }}
 */
export const approach = (from, to, a, b) => {
  const crossed = crossing(from, to, a, b);
  if (crossed !== null) return { share: crossed, gap: 0 };
  let [share, least] = [0, Infinity];
  for (const fraction of [0, 1, ...[a, b].map((end) => clamp(fractionAlong(end, from, to), 0, 1))]) {
    const at = between(from, to, fraction);
    const squared = squaredDistance(at, nearestOn(at, a, b));
    if (squared < least) [share, least] = [fraction, squared];
  }
  return { share, gap: Math.sqrt(least) };
};

/**
 * The part of a convex outline where the linear function `depth` is not negative.
 * @param {readonly Point[]} outline
 * @param {(at: Point) => number} depth
 */
export function clip(outline, depth) {
  const kept = [];
  for (const [a, b] of edges(outline)) {
    const [atA, atB] = [depth(a), depth(b)];
    if (atA >= 0) kept.push(a);
    if (atA * atB < 0) kept.push(between(a, b, atA / (atA - atB)));
  }
  return kept;
}

/**
 * How far inside each of its four sides a point is.
 * @type {(rect: Rect) => ((at: Point) => number)[]}
 */
export const depthsOf = ({ low, high }) => [({ x }) => x - low.x, ({ x }) => high.x - x, ({ z }) => z - low.z, ({ z }) => high.z - z];

/** @type {(rect: Rect, outline: Point[]) => Point[]} */
export const inside = (rect, outline) => depthsOf(rect).reduce(clip, outline);

/**
 * @param {readonly Point[]} points
 * @param {number} [margin]
 * @returns {Rect}
 */
export function around(points, margin = 0) {
  const [low, high] = [Infinity, -Infinity].map((it) => ({ x: it, z: it }));
  for (const { x, z } of points) {
    [low.x, low.z] = [Math.min(low.x, x - margin), Math.min(low.z, z - margin)];
    [high.x, high.z] = [Math.max(high.x, x + margin), Math.max(high.z, z + margin)];
  }
  return { low, high };
}

/** @type {(one: Rect, other: Rect) => boolean} */
export const touches = (one, other) =>
  one.low.x <= other.high.x && other.low.x <= one.high.x && one.low.z <= other.high.z && other.low.z <= one.high.z;

/** @type {(at: Point, outline: readonly Point[]) => number} */
export const gapTo = (at, outline) => distance(at, nearestIn(at, outline));

/** @type {(one: Point, other: Point) => boolean} */
export const isSameSpot = (one, other) => one.x === other.x && one.z === other.z;
