// A rotation in four bytes. docs/reference/protocol.md has the layout.

/** @import { Quaternion } from "../types.js" */

const STEPS = 511;

/**
 * @param {number} bits
 * @returns {Quaternion}
 */
export function unpackOrientation(bits) {
  const parts = [20, 10, 0].map((shift) => ((((bits >>> shift) & 1023) - STEPS) / STEPS) * Math.SQRT1_2);
  parts.splice(bits >>> 30, 0, Math.sqrt(Math.max(0, 1 - Math.hypot(...parts) ** 2)));
  const [x, y, z, w] = parts;
  return { x, y, z, w };
}

/**
 * A share of the shorter way.
 * @param {Quaternion} from
 * @param {Quaternion} to
 * @param {number} share
 * @returns {Quaternion}
 */
export function blendOrientation(from, to, share) {
  const side = from.x * to.x + from.y * to.y + from.z * to.z + from.w * to.w < 0 ? -1 : 1;
  const parts = /** @type {const} */ (["x", "y", "z", "w"]).map((part) => from[part] + (to[part] * side - from[part]) * share);
  const [x, y, z, w] = parts.map((part) => part / Math.hypot(...parts));
  return { x, y, z, w };
}
