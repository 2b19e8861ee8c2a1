// The server moves entities in 32-bit floats. This folder rounds wherever `shared/protocol/src/terrain` does,
// so that both come to the same bits.

/** @import { Point } from "../types.js" */

export const f32 = Math.fround;
export const ORIGIN = Object.freeze({ x: 0, z: 0 });

/**
 * @param {number} x
 * @param {number} z
 * @returns {Point}
 */
export function point(x, z) {
  return { x: f32(x), z: f32(z) };
}

/** @param {Point} at */
export function isFinitePoint({ x, z }) {
  return Number.isFinite(x) && Number.isFinite(z);
}

/**
 * Heights count only if both have one.
 * @param {Point} one
 * @param {Point} other
 */
export function isSamePoint(one, other) {
  return one.x === other.x && one.z === other.z && (one.y ?? other.y) === (other.y ?? one.y);
}

/**
 * Without each point that repeats the one before.
 * @param {Point[]} points
 */
export function withoutRepeats(points) {
  return points.filter((at, index) => index === 0 || !isSamePoint(at, points[index - 1]));
}

/**
 * @param {Point} from
 * @param {Point} to
 */
export function distance(from, to) {
  const [dx, dz] = [to.x - from.x, to.z - from.z];
  return Math.sqrt(dx * dx + dz * dz);
}

/**
 * With heights, if both have one.
 * @param {Point} from
 * @param {Point} to
 */
export function distance3d(from, to) {
  const [dx, dy, dz] = [to.x - from.x, from.y === undefined || to.y === undefined ? 0 : to.y - from.y, to.z - from.z];
  return Math.sqrt(dx * dx + dz * dz + dy * dy);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/**
 * The point a `fraction` of the way. Rounding never takes it out of the box that the two span.
 * @param {Point} from
 * @param {Point} to
 * @param {number} fraction
 * @returns {Point}
 */
export function toward(from, to, fraction) {
  /** @type {(start: number, end: number) => number} */
  const between = (start, end) =>
    clamp(f32(start + (end - start) * fraction), Math.min(start, end), Math.max(start, end));
  const [x, z] = [between(from.x, to.x), between(from.z, to.z)];
  return from.y === undefined || to.y === undefined ? { x, z } : { x, y: between(from.y, to.y), z };
}
