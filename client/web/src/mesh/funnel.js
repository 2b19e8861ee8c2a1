// Pulls a way through a row of openings taut.

import { distance } from "../terrain/point.js";
import { isSameSpot, side } from "./geometry.js";

/** @import { Point } from "../types.js" */
/** @import { Opening } from "./cells.js" */

/**
 * What a walker at the apex can see through the openings so far, and the length of the way to the apex.
 * @typedef {{ apex: Point, right: Point, left: Point, length: number }} Funnel
 */

/** @type {(apex: Point, length: number) => Funnel} */
export const funnelAt = (apex, length) => ({ apex, right: apex, left: apex, length });

/**
 * The corner that hides the whole of an opening.
 * @type {(funnel: Funnel, right: Point, left: Point) => Point | null}
 */
const cornerBefore = (funnel, right, left) => {
  if (side(funnel.apex, funnel.left, right) > 0) return funnel.left;
  return side(funnel.apex, funnel.right, left) < 0 ? funnel.right : null;
};

/**
 * The funnel beyond one more opening. It turns at most one corner, so its length is an estimate.
 * @type {(funnel: Funnel, right: Point, left: Point) => Funnel}
 */
export const through = (funnel, right, left) => {
  const corner = cornerBefore(funnel, right, left);
  if (corner) return { apex: corner, right, left, length: funnel.length + distance(funnel.apex, corner) };
  return {
    ...funnel,
    right: side(funnel.apex, funnel.right, right) >= 0 ? right : funnel.right,
    left: side(funnel.apex, funnel.left, left) <= 0 ? left : funnel.left,
  };
};

/**
 * The length of the way to a point beyond the last opening.
 * @type {(funnel: Funnel, to: Point) => number}
 */
export const lengthTo = (funnel, to) => {
  const { apex, length } = through(funnel, to, to);
  return length + distance(apex, to);
};

/**
 * Each turn of the shortest way, and then `to`: with the number of openings that are before it.
 * @param {Point} from
 * @param {Opening[]} openings
 * @param {Point} to
 */
export function turns(from, openings, to) {
  const found = [];
  let [funnel, index, rightIndex, leftIndex] = [funnelAt(from, 0), 0, 0, 0];
  while (index <= openings.length) {
    const { right, left } = openings[index++] ?? { right: to, left: to };
    const corner = cornerBefore(funnel, right, left);
    if (corner) {
      index = isSameSpot(corner, funnel.left) ? leftIndex : rightIndex;
      found.push({ at: corner, before: index });
      funnel = funnelAt(corner, 0);
      continue;
    }
    funnel = through(funnel, right, left);
    if (isSameSpot(funnel.right, right)) rightIndex = index;
    if (isSameSpot(funnel.left, left)) leftIndex = index;
  }
  return [...found, { at: to, before: openings.length }];
}
